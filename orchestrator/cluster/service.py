"""Standing nodes: `cluster head` and `cluster join` start them, and `cluster stop` ends them.

Each is a supervisor process. It starts Ray's daemons again when they die, as they do when the head
has given the node up during a partition, and it is the ancestor of all that runs on the node.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NoReturn

import psutil

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.cluster import environment, records
from tilewright.orchestrator.cluster.keeper import adopt_orphans, end_descendants, take_leave
from tilewright.orchestrator.cluster.records import ClusterError

_START_SECONDS, _STOP_SECONDS = 180.0, 20.0
_RESTART_SECONDS = 3.0
_LABEL = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)


@dataclass(frozen=True)
class Service:
    name: str
    address: str  # the head's
    ip: str
    is_head: bool
    labels: dict[str, str]
    folder: str


def start_node(
    head: str | None,
    *,
    ip: str | None,
    port: int = environment.DEFAULT_PORT,
    name: str | None,
    role: str,
    slots: int | None,
) -> tuple[Service, subprocess.Popen[bytes]]:
    """Start a node of the cluster at `head`, or else a head. Returns once it is up."""
    if name is not None and not _LABEL.fullmatch(name):
        raise InputError(f"cannot call a node {name!r}: use up to 63 letters, digits, -, _ and .")
    if head is None:
        ip = _own_address(ip or environment.default_ip(), port)
        address = f"{ip}:{port}"
    else:
        address, towards_head = environment.locate(head)
        ip = _own_address(ip or towards_head, 0)
    credentials = environment.user_credentials(for_head=head is None)
    labels = {records.ROLE_LABEL: role, records.SLOTS_LABEL: str(slots or 0)}
    labels |= {records.NAME_LABEL: name} if name else {}
    folder = environment.private_folder()
    service = Service(name or socket.gethostname(), address, ip, not head, labels, str(folder))
    ours, theirs = Pipe()
    with ours:
        variables = environment.ray_environment(folder, credentials)
        process = environment.spawn(__name__, theirs, folder, variables)
        try:
            ours.send((service, _registry()))
            problem = ours.recv() if ours.poll(_START_SECONDS) else "Ray did not start in time"
        except EOFError:
            problem = f"Ray did not start:\n{environment.last_words(folder)}"
        except KeyboardInterrupt:
            process.terminate()
            raise
    if problem is not None:
        process.terminate()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)
        raise ClusterError(problem)
    return service, process


def running_nodes() -> list[tuple[Service, psutil.Process]]:
    """The nodes that this user started on this machine, the head last."""
    found = []
    for file in _registry().glob("*.json"):
        with suppress(FileNotFoundError):  # it has just stopped
            entry = json.loads(file.read_text())
            with suppress(psutil.Error):
                process = psutil.Process(int(file.stem))
                # After a reboot or a SIGKILL, the number may be another process's.
                if process.cwd() == os.path.realpath(entry["folder"]):
                    found.append((Service(**entry), process))
                    continue
            file.unlink()
    return sorted(found, key=lambda pair: pair[0].is_head)


def stop_node(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.terminate()
        process.resume()
        deadline = time.monotonic() + _STOP_SECONDS
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                raise ClusterError(f"the node's process {process.pid} does not stop")
            time.sleep(0.05)


def _registry() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "tilewright", "nodes", socket.gethostname()).absolute()  # homes are shared


def _own_address(host: str, port: int) -> str:
    try:
        ip = socket.gethostbyname(host)
        socket.create_server((ip, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port} ({error.strerror}): choose another --host or --port,"
            " or end what is there (`tilewright cluster stop` ends an earlier head)"
        ) from error
    if ip == "0.0.0.0":
        raise InputError("--host is the one address at which the other nodes reach this machine")
    return ip


def main(descriptor: int) -> None:
    starter = Connection(descriptor)
    service, registry = starter.recv()
    entry = registry / f"{os.getpid()}.json"
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        registry.mkdir(parents=True, exist_ok=True)
        entry.with_suffix(".partial").write_text(json.dumps(asdict(service)))
        entry.with_suffix(".partial").replace(entry)
        _supervise(service, starter)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        take_leave()
        end_descendants()
        entry.unlink(missing_ok=True)
        shutil.rmtree(service.folder, ignore_errors=True)


def _supervise(service: Service, starter: Connection) -> NoReturn:
    report: Callable[[str | None], None] = starter.send
    while True:
        if (runner := os.fork()) == 0:
            _run_daemons(service, report)
        while (ended := os.wait())[0] != runner:
            pass  # an orphan
        if ended[1] and report is not _log:
            report(f"Ray did not start:\n{environment.last_words(Path(service.folder))}")
        report = _log
        end_descendants()
        for old in Path(service.folder).glob("session_2*"):
            shutil.rmtree(old, ignore_errors=True)
        time.sleep(_RESTART_SECONDS)


def _log(problem: str | None) -> None:
    print(time.ctime(), problem or "Ray's daemons run again", flush=True)


def _run_daemons(service: Service, report: Callable[[str | None], None]) -> NoReturn:
    """Ends when one of them does, or the supervisor. The status is 0 if `report` was called."""
    status = 1
    try:
        supervisor = os.getppid()
        from tilewright.orchestrator.cluster import daemons

        folder, port = Path(service.folder), int(service.address.rpartition(":")[2])
        try:
            if service.is_head:
                node = daemons.start_head(folder, service.ip, port, service.labels)
            else:
                node = daemons.start_member(folder, service.ip, service.address, service.labels)
        except daemons.FAILURES as error:
            report(str(error))
            status = 0
        else:
            report(None)
            status = 0
            daemons.wait_for_a_death(node, supervisor)
    except Exception:  # noqa: BLE001 (a forked child must not unwind into its parent's code)
        sys.excepthook(*sys.exc_info())
    finally:
        end_descendants()
        os._exit(status)
