"""The processes between the driver and Ray: a relay, and a keeper that clears up after both.

Ray reads its settings from the environment, installs signal handlers, allows one connection to a
process, and ends that process when its daemons die. So the calling program never imports it.
"""

import os
import select
import shutil
import subprocess
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

from tilewright.orchestrator.cluster.environment import (
    LOOPBACK,
    last_words,
    locate,
    private_folder,
    ray_environment,
    spawn,
    throwaway_credentials,
    user_credentials,
)
from tilewright.orchestrator.cluster.keeper import adopt_orphans, end_descendants, take_leave

_STOP_SECONDS = 15
_FAREWELL_SECONDS = 5  # for the relay to dismiss its agents from a cluster that lives on


@dataclass(frozen=True)
class Settings:
    folder: Path
    ip: str
    head: str | None  # None starts a Ray of one node
    agent: str  # "module:Class"


class Gateway:
    """The driver's end. The processes start in the background, and end if the driver does."""

    def __init__(self, address: str | None, agent: str) -> None:
        head, ip = locate(address) if address else (None, LOOPBACK)
        credentials = user_credentials() if address else None
        self._folder = private_folder()
        credentials = credentials or throwaway_credentials(self._folder)
        self.connection, theirs = Pipe()
        variables = ray_environment(self._folder, credentials)
        self.process = spawn(__name__, theirs, self._folder, variables)
        self.connection.send(Settings(self._folder, ip, head, agent))

    def last_words(self) -> str:
        return last_words(self._folder)

    def close(self) -> None:
        self.connection.close()
        try:
            self.process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)


def main(descriptor: int) -> None:
    driver = Connection(descriptor)
    settings: Settings = driver.recv()
    adopt_orphans()
    relay_gone, relay_alive = os.pipe()
    if os.fork() == 0:
        from tilewright.orchestrator.cluster.relay import run_relay

        run_relay(driver, settings)
    else:
        os.close(relay_alive)
        _keep(driver, relay_gone, settings)


def _keep(driver: Connection, relay_gone: int, settings: Settings) -> None:
    watch = select.poll()
    watch.register(driver, select.POLLRDHUP)
    watch.register(relay_gone, select.POLLHUP)
    watch.poll()
    if settings.head is not None:
        select.select([relay_gone], [], [], _FAREWELL_SECONDS)
        take_leave()
    end_descendants()
    # A driver that is still there reads the log first, and then removes the folder itself.
    if driver.fileno() in dict(watch.poll(0)):
        shutil.rmtree(settings.folder, ignore_errors=True)
