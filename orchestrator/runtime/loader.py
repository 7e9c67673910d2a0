"""Choosing the build that suits this machine, and opening it."""

import ctypes
import os
import platform
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.runtime.contexts import Entries
from tilewright.orchestrator.runtime.function import Function
from tilewright.orchestrator.runtime.manifest import read_manifest
from tilewright.orchestrator.runtime.signature import Signature

_Build = Mapping[str, Any]


class Library:
    """A loaded library. Its functions are attributes, and also items: `lib["a.b"]`.

    It has no public attribute of its own, so that no function's name is taken.
    """

    def __init__(self, folder: Path, build: _Build) -> None:
        self.__path = folder / build["library"]
        code = _open_shared_library(self.__path)
        self.__functions = {
            entry["name"]: Function(Signature.from_json(entry), Entries(code, entry["c_prefix"]))
            for entry in build["functions"]
        }
        vars(self).update(self.__functions)

    def __getitem__(self, name: str) -> Function:
        if name not in self.__functions:
            raise KeyError(self.__lacks(name))
        return self.__functions[name]

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(name if name.startswith("_") else self.__lacks(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.__functions)

    def __repr__(self) -> str:
        return f"<tilewright library {self.__path}: {', '.join(self)}>"

    def __lacks(self, name: str) -> str:
        return f"{self.__path} has no function {name!r}: it has {', '.join(map(repr, self))}"


def load(
    path: str | os.PathLike[str], *, target: str | None = None, threads: int | None = None
) -> Library:
    """Load the best build in the folder `path` that this machine can run.

    `target` (`cpu`, or `cpu:<name>`) and `threads` narrow the choice.
    """
    folder = Path(path).absolute()
    while True:
        manifest = read_manifest(folder)
        library = Library(folder, _choose(manifest["builds"], target, threads, folder))
        # A rebuild in between could pair the old manifest with new code.
        if read_manifest(folder) == manifest:
            return library


def _choose(
    builds: Sequence[_Build], target: str | None, threads: int | None, folder: Path
) -> _Build:
    wanted = [
        build
        for build in builds
        if target in (None, build["target"]["kind"], _target_name(build))
        and threads in (None, build["target"]["threads"])
    ]
    if not wanted:
        raise InputError(
            f"no build has target={target!r} and threads={threads!r}: "
            f"the library holds {'; '.join(map(_describe, builds))}",
            str(folder),
        )
    flags = _cpu_flags()
    runnable = [build for build in wanted if not _missing(build, flags)]
    if not runnable:
        needs = (f"{_describe(build)} needs {_missing(build, flags)}" for build in wanted)
        raise InputError(
            f"this machine can run no build ({'; '.join(needs)}): "
            "build the library here, or with a --target for this CPU",
            str(folder),
        )
    return max(runnable, key=_merit)


def _merit(build: _Build) -> tuple[int, ...]:
    """More threads than cores cost more than anything that a wider vector gains."""
    target = build["target"]
    excess_threads = max(0, target["threads"] - len(os.sched_getaffinity(0)))
    lanes = target["threads"] * target["vector_bytes"]
    return target["kind"] == "cpu", -excess_threads, lanes, len(build["required_features"])


def _missing(build: _Build, flags: set[str]) -> str:
    architecture = build["target"]["triple"].partition("-")[0]
    if architecture != platform.machine():
        return f"an {architecture} CPU"
    return ", ".join(sorted(set(build["required_features"]) - flags))


def _cpu_flags() -> set[str]:
    with Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return set(flags.partition(":")[2].split())


def _target_name(build: _Build) -> str:
    return "{kind}:{cpu}".format_map(build["target"])


def _describe(build: _Build) -> str:
    return f"{_target_name(build)} with threads={build['target']['threads']}"


def _open_shared_library(path: Path) -> ctypes.CDLL:
    try:
        # dlopen answers a path that it has seen before with the code that it found then. Spelling
        # the file's inode into the path, in steps that lead nowhere, gives a rebuild a new one.
        detour = "".join("./" if bit == "1" else "/" for bit in f"{path.stat().st_ino:b}")
        return ctypes.CDLL(f"{path.parent}/{detour}{path.name}")
    except OSError as error:
        raise InputError(
            f"cannot be loaded ({error}): install what is missing, or build it again", str(path)
        ) from error
