"""Choosing the build that suits this machine, and opening it."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tilewright.compiler.cuda.targets import Gpu, local_gpus
from tilewright.compiler.errors import InputError
from tilewright.orchestrator.runtime.contexts import Entries
from tilewright.orchestrator.runtime.cpu import CpuFunction
from tilewright.orchestrator.runtime.driver import Driver
from tilewright.orchestrator.runtime.function import Function
from tilewright.orchestrator.runtime.gpu import GpuFunction
from tilewright.orchestrator.runtime.manifest import read_manifest
from tilewright.orchestrator.runtime.signature import Signature

_Build = Mapping[str, Any]


class Library:
    """A loaded library. Its functions are attributes, and also items: `lib["a.b"]`.

    It has no public attribute of its own, so that no function's name is taken.
    """

    def __init__(self, folder: Path, build: _Build) -> None:
        self.__path = folder / build["library"]
        entries = open_entries(folder, build)
        kind: Callable[[Signature, Entries], Function] = CpuFunction
        if _is_for_gpu(build):
            kind = partial(GpuFunction, driver=Driver())
        self.__functions = {name: kind(*parts) for name, parts in entries.items()}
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


def open_entries(folder: Path, build: _Build) -> dict[str, tuple[Signature, Entries]]:
    """Each function of a build, by name."""
    code = _open_shared_library(folder / build["library"])
    return {
        each["name"]: (
            Signature.from_json(each),
            Entries(code, each["c_prefix"], on_gpu=_is_for_gpu(build)),
        )
        for each in build["functions"]
    }


def load(
    path: str | os.PathLike[str], *, target: str | None = None, threads: int | None = None
) -> Library:
    """Load the best build in the folder `path` that this machine can run.

    A CPU build comes first. `target` (`cpu`, `cuda`, `cpu:<name>`, `cuda:sm_90`) and
    `threads` narrow the choice.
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
        and (threads in (None, build["target"]["threads"]) or (target and _is_for_gpu(build)))
    ]
    if not wanted:
        raise InputError(
            f"no build has target={target!r} and threads={threads!r}: "
            f"the library holds {'; '.join(map(_describe, builds))}",
            str(folder),
        )
    # Asking for a GPU starts its driver, which a program that runs on the CPU must be spared.
    for on_gpu in False, True:
        if runnable := [x for x in wanted if _is_for_gpu(x) == on_gpu and not _missing(x)]:
            return max(runnable, key=_merit)
    needs = (f"{_describe(build)} needs {_missing(build)}" for build in wanted)
    raise InputError(
        f"this machine can run no build ({'; '.join(needs)}): "
        "build the library here, or with a --target for this machine",
        str(folder),
    )


def _merit(build: _Build) -> tuple[int, ...]:
    """More threads than cores cost more than anything that a wider vector gains."""
    target = build["target"]
    if _is_for_gpu(build):
        return (-gpu_for(build).index,)
    excess_threads = max(0, target["threads"] - len(os.sched_getaffinity(0)))
    lanes = target["threads"] * target["vector_bytes"]
    return -excess_threads, lanes, len(build["required_features"])


def _missing(build: _Build) -> str:
    architecture = build.get("host") or build["target"]["triple"].partition("-")[0]
    if architecture != platform.machine():
        return f"an {architecture} CPU"
    if _is_for_gpu(build) and all(
        gpu.architecture != build["target"]["cpu"] for gpu in local_gpus()
    ):
        return f"an {build['target']['cpu']} GPU and NVIDIA's driver"
    return ", ".join(sorted(set(build["required_features"]) - _cpu_flags()))


def gpu_for(build: _Build) -> Gpu:
    """The first GPU that can run a build, of which there must be one."""
    return next(gpu for gpu in local_gpus() if gpu.architecture == build["target"]["cpu"])


def _is_for_gpu(build: _Build) -> bool:
    return bool(build["target"]["kind"] == "cuda")


def _cpu_flags() -> set[str]:
    with Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
        flags = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return set(flags.partition(":")[2].split())


def _target_name(build: _Build) -> str:
    return "{kind}:{cpu}".format_map(build["target"])


def _describe(build: _Build) -> str:
    if _is_for_gpu(build):
        return _target_name(build)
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
