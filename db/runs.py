"""The life of a run: its start, its lease, its end, and noticing that its driver has died."""

import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tilewright.db import rows
from tilewright.db.records import NodeReport
from tilewright.db.schema import campaigns, claims, nodes, runs

LEASE = timedelta(seconds=30)


def is_live(now: datetime) -> sa.ColumnElement[bool]:
    """Of a row of `runs`: its driver has been heard from lately."""
    has_lease = runs.c.lease_ends_at.is_not(None) & (runs.c.lease_ends_at > now)
    return (runs.c.state == "running") & has_lease


def start(
    connection: sa.Connection, campaign: str, values: Mapping[str, Any], now: datetime
) -> int:
    _end_killed_runs(connection)
    name = {"name": rows.storable(campaign)}
    rows.add(connection, campaigns, name)
    key = {
        "campaign_id": connection.scalar(sa.select(campaigns.c.id).filter_by(**name)),
        "process": f"{_process_table()} {os.getpid()} {_start_time(os.getpid())}",
        "started_at": now,
    }
    run: int | None = connection.scalar(sa.select(runs.c.id).filter_by(**key))
    if run is not None:
        return run
    row = {**key, **values, **_lease(now), "state": "running", "host": socket.gethostname()}
    return int(connection.execute(runs.insert().returning(runs.c.id), row).scalar_one())


def renew(
    connection: sa.Connection, run: int, phase: str, reports: Sequence[NodeReport], now: datetime
) -> None:
    _end_killed_runs(connection)
    connection.execute(runs.update().where(runs.c.id == run).values(phase=phase, **_lease(now)))
    if reports:
        by_key = {(each.name, each.device): {"run_id": run, **asdict(each)} for each in reports}
        connection.execute(nodes.delete().where(nodes.c.run_id == run))
        connection.execute(nodes.insert(), list(by_key.values()))


def end(connection: sa.Connection, run: int, state: str, now: datetime) -> None:
    connection.execute(runs.update().where(runs.c.id == run).values(state=state, finished_at=now))
    connection.execute(claims.delete().where(claims.c.run_id == run))


def _lease(now: datetime) -> dict[str, datetime]:
    return {"heartbeat_at": now, "lease_ends_at": now + LEASE}


def _end_killed_runs(connection: sa.Connection) -> None:
    """A dead driver of this host need not be waited for until its lease ends."""
    is_local = runs.c.process.startswith(f"{_process_table()} ", autoescape=True)
    query = sa.select(*runs.c["id", "process", "heartbeat_at"]).order_by(runs.c.id)
    for run in connection.execute(query.where(runs.c.state == "running", is_local)).all():
        _, pid, start_time = run.process.split()
        if _start_time(int(pid)) != start_time:
            end(connection, run.id, "killed", run.heartbeat_at)


def _process_table() -> str:
    """Names this boot and this container, within which process ids mean the same."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{Path('/proc/self/ns/pid').stat().st_ino}/{os.getuid()}"


def _start_time(pid: int) -> str | None:
    """In ticks since the boot, which no change of the clock moves. None if the process is dead."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state in (b"Z", b"X") else fields[18].decode()
