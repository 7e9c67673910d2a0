"""Putting a finished library in place, in one step and without harm to anything else there."""

import ctypes
import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.library.records import BuildError
from tilewright.orchestrator.runtime.manifest import MANIFEST, read_manifest

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_destination(out: Path) -> None:
    """Refuse an `out` that cannot take a library. Call it before spending time on tuning."""
    try:
        folder = out.resolve()
        _own_files(folder)
        parent = next(each for each in folder.parents if each.exists())
    except OSError as error:
        raise _unwritable(out, error.strerror) from error
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise _unwritable(out, f"{parent} is not a folder that you can write to")
    if folder.is_mount():
        raise _unwritable(out, "a mount point cannot be replaced, but a folder inside it can")


def published_functions(out: Path) -> set[tuple[str, str]]:
    """The target's and the function's name, for each function of the library in `out`, if any."""
    builds = read_manifest(out)["builds"] if _own_files(out) else []
    return {
        (f"{build['target']['kind']}:{build['target']['cpu']}", function["name"])
        for build in builds
        for function in build["functions"]
    }


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `out` unless the block raises."""
    check_destination(out)
    out = out.resolve()
    staging = out.with_name(f".tilewright-{secrets.token_hex(6)}")
    try:
        staging.mkdir(parents=True)
    except OSError as error:
        raise _no_room(out, error) or _unwritable(out, error.strerror) from error
    try:
        yield staging
        _refuse_clashes(staging, out, _own_files(out))
        _flush(staging)
        out.mkdir(exist_ok=True)
        shutil.copymode(out, staging)
    except BaseException as error:
        shutil.rmtree(staging)
        if no_room := _no_room(out, error):
            raise no_room from error
        raise
    _exchange(staging, out)
    _retire(staging, out, {staging / name for name in _own_files(staging)})


def _own_files(folder: Path) -> set[Path]:
    """The files of the library in `folder`, relative to it."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return set()
    try:
        return set(map(Path, [MANIFEST, *read_manifest(folder)["files"]]))
    except InputError as error:
        raise InputError(
            "this holds something other than a library that this Tilewright can replace: "
            "choose a new or empty folder for the output",
            str(folder),
        ) from error


def _refuse_clashes(new: Path, old: Path, own: Collection[Path]) -> None:
    for path in new.rglob("*"):
        name = path.relative_to(new)
        both_folders = path.is_dir() and _is_folder(old / name)
        if os.path.lexists(old / name) and name not in own and not both_folders:
            raise InputError("the new library needs this name: move the file", str(old / name))


def _flush(folder: Path) -> None:
    """Some file systems report a full disk only now, and a power cut must not find empty files."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())


def _exchange(first: Path, second: Path) -> None:
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if rename and not rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE):
        return
    # Some file systems, such as NFS, cannot swap two folders in one step.
    aside = second.rename(first.with_suffix(".old"))
    try:
        first.rename(second)
    except BaseException:
        aside.rename(second)
        raise
    aside.rename(first)


def _retire(old: Path, new: Path, own: Collection[Path]) -> None:
    """Delete the old library's own files, and move whatever else lay among them to `new`."""
    for path in list(old.iterdir()):
        heir = new / path.name
        if _is_folder(path) and (heir.exists() or any(path in file.parents for file in own)):
            _retire(path, heir, own)
        elif path in own and not _is_folder(path):
            path.unlink()
        else:
            new.mkdir(parents=True, exist_ok=True)
            path.rename(heir)
    old.rmdir()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _no_room(out: Path, error: BaseException) -> BuildError | None:
    causes = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
    cause = next((each for each in causes if each in str(error)), None)  # the linker's words too
    if cause is None or not isinstance(error, OSError | BuildError):
        return None
    return BuildError(
        f"cannot write the library ({cause.lower()}), so {out} stays as it was: make room there and"
        f" in {tempfile.gettempdir()}, or choose another output"
    )


def _unwritable(out: Path, cause: str | None) -> InputError:
    return InputError(f"cannot hold the library ({cause}): choose another folder", str(out))
