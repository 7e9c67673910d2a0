"""The process that starts Ray, relays the driver's requests to it, and clears up after it."""

import contextlib
import ctypes
import os
import shutil
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import NoReturn

import psutil

from tilewright.orchestrator.cluster.embedded import Reply, Request

_PR_SET_CHILD_SUBREAPER = 36


def main(descriptor: int) -> NoReturn:
    connection = Connection(descriptor)
    layout, folder, case_folder = connection.recv()
    # Orphans become our children, so that none of Ray's processes can slip out of sight.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    os.sched_setaffinity(0, layout.spare)
    requests: SimpleQueue[Request] = SimpleQueue()
    threading.Thread(target=_listen, args=(connection, requests, folder), daemon=True).start()
    sending = threading.Lock()

    def send(reply: Reply) -> None:
        # If the driver is gone, the listener knows, and is clearing up.
        with sending, contextlib.suppress(BrokenPipeError):
            connection.send(reply)

    try:
        # Imported only now, so that the driver's death is noticed while Ray loads.
        from tilewright.orchestrator.cluster.actors import Actors, start_ray

        start_ray(layout)
        actors = Actors(layout, case_folder)
        while True:
            actors.call(requests.get(), send)
    except BaseException:  # noqa: BLE001 (the driver reports the log)
        traceback.print_exc()
        _end_descendants()
        os._exit(1)


def _listen(connection: Connection, requests: SimpleQueue[Request], folder: Path) -> NoReturn:
    """Queue requests until the driver closes its end or dies."""
    try:
        while True:
            requests.put(connection.recv())
    finally:
        _end_descendants()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def _end_descendants() -> None:
    # Ray holds nothing that we need, so there is no orderly shutdown to wait for.
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.2)


if __name__ == "__main__":
    main(int(sys.argv[1]))
