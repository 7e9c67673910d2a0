"""The driver's handle on a Ray instance that belongs to one run.

Ray reads its settings from the environment, installs signal handlers, and allows one connection
to a process. So it runs behind a gateway process, and the calling program is left as it was.
"""

import os
import shutil
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import cache_from_source, find_spec
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any, Literal, Self

from tilewright.orchestrator.errors import CampaignError
from tilewright.orchestrator.measure.layout import Layout

_GATEWAY = "tilewright.orchestrator.cluster.gateway"
_STOP_SECONDS = 15
# A socket's path holds 107 bytes, and Ray and we add up to 92 to the temporary folder's.
_LONGEST_TEMPORARY_PATH = 15


class ClusterError(CampaignError):
    """The workers cannot go on. This is never a variant's fault."""


@dataclass(frozen=True)
class Worker:
    role: Literal["compile", "measure"]
    number: int


@dataclass(frozen=True)
class Request:
    worker: Worker
    method: str
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Reply:
    worker: Worker
    value: Any = None
    error: Exception | None = None


class Cluster:
    """Compile workers and measuring slots. Each takes one request at a time.

    It starts in the background, and a worker is busy until it is up.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.compilers = tuple(Worker("compile", n) for n in range(layout.compilers))
        self.slots = tuple(Worker("measure", n) for n in range(len(layout.slots)))
        self._folder = _private_folder()
        self.case_folder = self._folder / "cases"
        self._connection, theirs = Pipe()
        with theirs, (self._folder / "gateway.log").open("wb") as log:
            self._gateway = subprocess.Popen(
                [sys.executable, "-P", "-m", _GATEWAY, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                cwd=self._folder,
                env=_environment(self._folder),
                start_new_session=True,  # Ctrl-C is for the driver alone
            )
        self._connection.send((layout, self._folder, self.case_folder))
        self._waiting: dict[Worker, Callable[[Any], None]] = {}
        for worker in (*self.compilers, *self.slots):
            self.submit(worker, "start", then=lambda _: None)

    def idle(self, workers: Sequence[Worker]) -> list[Worker]:
        return [worker for worker in workers if worker not in self._waiting]

    def is_busy(self, workers: Sequence[Worker]) -> bool:
        """Whether any of `workers` owes a reply."""
        return any(worker in self._waiting for worker in workers)

    def submit(
        self, worker: Worker, method: str, *arguments: object, then: Callable[[Any], None]
    ) -> None:
        """Call a method of an idle worker. A later `wait` passes the result to `then`."""
        assert worker not in self._waiting
        self._waiting[worker] = then
        try:
            self._connection.send(Request(worker, method, arguments))
        except OSError as error:
            raise self._lost() from error

    def wait(self, seconds: float) -> bool:
        """Handle the next reply, and say whether one came in time."""
        if not self._connection.poll(max(seconds, 0)):
            return False
        try:
            reply: Reply = self._connection.recv()
        except (EOFError, OSError) as error:
            raise self._lost() from error
        then = self._waiting.pop(reply.worker)
        if reply.error is not None:
            raise reply.error
        then(reply.value)
        return True

    def drain(self, deadline: float) -> bool:
        """Handle replies until none is owed. Returns False if `time.monotonic()` passed first."""
        while self._waiting:
            if not self.wait(min(deadline - time.monotonic(), 1)) and time.monotonic() >= deadline:
                return False
        return True

    def close(self) -> None:
        """End every process. The gateway does the same by itself if the driver is killed."""
        self._connection.close()
        try:
            self._gateway.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._gateway.kill()
            self._gateway.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lost(self) -> ClusterError:
        log = self._folder / "gateway.log"
        output = log.read_text(errors="replace")[-2000:] if log.exists() else ""
        return ClusterError(f"Ray stopped. Finished trials are kept: run again.\n{output}".strip())


def _private_folder() -> Path:
    parent = tempfile.gettempdir()
    is_short = len(os.fsencode(parent)) <= _LONGEST_TEMPORARY_PATH
    folder = Path(tempfile.mkdtemp(prefix="tilewright-", dir=parent if is_short else "/tmp"))
    # Without this file in its home, a Ray head asks the cloud's metadata address where it runs.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return folder


def _environment(folder: Path) -> dict[str, str]:
    environment = {name: v for name, v in os.environ.items() if not name.startswith("RAY_")}
    environment |= {
        "HOME": str(folder),
        "RAY_TMPDIR": str(folder),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps every port on loopback
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the folder
        "OPENBLAS_NUM_THREADS": "1",
        # Python must find the same packages from another home and another folder.
        "PYTHONUSERBASE": site.getuserbase(),
    }
    if paths := environment.get("PYTHONPATH"):
        absolute = (str(Path(path).absolute()) for path in paths.split(os.pathsep) if path)
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    if _would_recompile_ray():
        environment |= {"PYTHONPYCACHEPREFIX": str(folder / "pyc"), "PYTHONDONTWRITEBYTECODE": ""}
    return environment


def _would_recompile_ray() -> bool:
    """Whether each of Ray's processes would compile its source again, which triples the start."""
    spec = find_spec("ray")
    if spec is None or spec.origin is None or Path(cache_from_source(spec.origin)).exists():
        return False
    return sys.dont_write_bytecode or not os.access(Path(spec.origin).parent, os.W_OK)
