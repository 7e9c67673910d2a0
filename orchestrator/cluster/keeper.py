"""Leaving no process behind."""

import contextlib
import ctypes

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_LEAVE_SECONDS = 1.0


def adopt_orphans() -> None:
    """Orphans become this process's children, so that none of Ray's can slip out of sight."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def take_leave() -> None:
    """Let our raylet tell the head that it goes. Otherwise the head takes it for alive a while."""
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            if process.name() == "raylet":
                process.terminate()
                process.wait(_LEAVE_SECONDS)


def end_descendants() -> None:
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.2)
