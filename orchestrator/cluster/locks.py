"""Who may use a host's cores and GPUs just now, among all the drivers and clusters on it.

The locks are bytes of one empty file, so the kernel frees those of a process that dies.
"""

import fcntl
import os
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

_FILE = "/tmp/tilewright.lock"  # not in TMPDIR, which differs between the users of one host
_FIRST_GPU = 1 << 20


@contextmanager
def holding(cpus: Collection[int], gpu: str | None, *, alone: bool) -> Iterator[None]:
    """Wait for processors and a GPU, and keep them: `alone`, or beside others who are not."""
    wanted = sorted(cpus)  # all lock in one order, so none can wait in a circle
    if gpu is not None:
        wanted.append(_FIRST_GPU + zlib.crc32(gpu.encode()))
    descriptor = _open()
    try:
        for number in wanted:
            # Whoever waits holds the gate, so that a stream of compiles cannot starve a slot.
            gate, resource = 2 * number, 2 * number + 1
            _lock(descriptor, gate, fcntl.F_WRLCK)
            _lock(descriptor, resource, fcntl.F_WRLCK if alone else fcntl.F_RDLCK)
            _lock(descriptor, gate, fcntl.F_UNLCK)
        yield
    finally:
        os.close(descriptor)


def _open() -> int:
    path = os.environ.get("TILEWRIGHT_LOCK_FILE") or _FILE
    try:
        with suppress(FileExistsError):
            created = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(created, 0o666)
            return created
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except OSError as error:
        cure = "make it writable for all, or name another file in TILEWRIGHT_LOCK_FILE"
        raise OSError(f"cannot open the lock file {path} ({error.strerror}): {cure}") from error


def _lock(descriptor: int, byte: int, kind: int) -> None:
    # Unlike `lockf`'s, these locks belong to the descriptor, so threads exclude each other too.
    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLKW, struct.pack("hhqqi", kind, os.SEEK_SET, byte, 1, 0))
