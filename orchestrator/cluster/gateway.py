"""The processes between the driver and Ray: a relay, and a keeper that clears up after both.

They are two because Ray ends any process that is connected to it when its daemons die.
"""

import contextlib
import ctypes
import os
import select
import shutil
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from tilewright.orchestrator.cluster.embedded import Reply
from tilewright.orchestrator.measure.layout import Layout

_PR_SET_CHILD_SUBREAPER = 36


def main(descriptor: int) -> None:
    driver = Connection(descriptor)
    layout, folder, case_folder = driver.recv()
    # Orphans become the keeper's children, so that none of Ray's processes can slip out of sight.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    os.sched_setaffinity(0, layout.spare)
    relay_gone, relay_alive = os.pipe()
    if os.fork() == 0:
        _relay(driver, layout, case_folder)
    else:
        os.close(relay_alive)
        _keep(driver, relay_gone, folder)


def _relay(driver: Connection, layout: Layout, case_folder: Path) -> None:
    from tilewright.orchestrator.cluster.actors import Actors, start_ray

    sending = threading.Lock()

    def send(reply: Reply) -> None:
        with sending:
            driver.send(reply)

    start_ray(layout)
    actors = Actors(layout, case_folder)
    while True:
        actors.call(driver.recv(), send)


def _keep(driver: Connection, relay_gone: int, folder: Path) -> None:
    watch = select.poll()
    watch.register(driver, select.POLLRDHUP)
    watch.register(relay_gone, select.POLLHUP)
    watch.poll()
    # Ray holds nothing that we need, so there is no orderly shutdown to wait for.
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(descendants, timeout=0.2)
    # A driver that is still there reads the log first, and then removes the folder itself.
    if driver.fileno() in dict(watch.poll(0)):
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
