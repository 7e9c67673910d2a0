"""Named questions about results. Each answer is a list of rows that are ready to print as JSON.

A kernel is identified by its content, so it may have several names in several campaigns, and they
all share its results. `campaign` keeps the kernels that the campaign holds, whoever measured them.
`kernel` is any of a kernel's names, or its id.
"""

from collections import defaultdict
from datetime import UTC
from typing import Any

import sqlalchemy as sa

from tilewright.compiler.errors import InputError
from tilewright.db.records import Status
from tilewright.db.schema import (
    TRIAL,
    campaigns,
    devices,
    kernels,
    measurements,
    run_tasks,
    runs,
    targets,
    tasks,
    templates,
    variants,
)
from tilewright.db.store import Store
from tilewright.db.winners import winners

Row = dict[str, Any]
_Select = sa.Select[*tuple[Any, ...]]


def best_rows(store: Store, *, campaign: str | None = None, kernel: str | None = None) -> list[Row]:
    """The winner for each name of each kernel, on each target and device."""
    holdings = _holdings(campaign, kernel)
    won = winners(tasks.c.id.in_(holdings.with_only_columns(run_tasks.c.task_id).correlate(None)))
    query = (
        _measurements()
        .add_columns(won.c.trial_count, won.c.default_seconds)
        .join(won, won.c.measurement_id == measurements.c.id)
    )
    with store.database.transaction() as connection:
        names = _names(connection, holdings)
        found = connection.execute(query.order_by(tasks.c.id)).all()
    return [
        {
            "kernel": name,
            **_describe(row),
            "default_seconds": row.default_seconds,
            "speedup": row.default_seconds and row.default_seconds / row.seconds,
            "trials": row.trial_count,
            "confirmed": row.final != TRIAL,
            "campaigns": holders,
        }
        for row in found
        for name, holders in names[row.task_id].items()
    ]


def trial_rows(
    store: Store,
    *,
    campaign: str | None = None,
    kernel: str | None = None,
    status: str | None = None,
) -> list[Row]:
    """Each trial once, the oldest first. Its `campaign` is the one that measured it."""
    holdings = _holdings(campaign, kernel)
    query = (
        _measurements()
        .add_columns(campaigns.c.name.label("campaign"))
        .join(runs, runs.c.id == measurements.c.run_id)
        .join(campaigns)
        .where(measurements.c.final == TRIAL)
        .where(tasks.c.id.in_(holdings.with_only_columns(run_tasks.c.task_id).correlate(None)))
    )
    if status is not None:
        if status not in tuple(Status):
            raise InputError(f"{status!r} is not a status; use one of {', '.join(Status)}")
        query = query.where(measurements.c.status == str(status))
    with store.database.transaction() as connection:
        names = _names(connection, holdings)
        return [
            {
                "id": row.id,
                "kernel": _name_in(row.campaign, names[row.task_id]),
                "status": row.status,
                **_describe(row),
                "campaign": row.campaign,
                "codegen_version": row.codegen_version,
                "compile_seconds": row.compile_seconds,
                "log": row.log,
            }
            for row in connection.execute(query.order_by(measurements.c.id))
        ]


def _holdings(campaign: str | None, kernel: str | None) -> _Select:
    """The tasks that pass the filters, with each name and campaign that they pass under."""
    query = (
        sa.select(run_tasks.c.task_id, run_tasks.c.kernel_name, campaigns.c.name)
        .join_from(run_tasks, runs)
        .join(campaigns)
        .join(tasks)
    )
    if campaign is not None:
        query = query.where(campaigns.c.name == campaign)
    if kernel is not None:
        query = query.where((run_tasks.c.kernel_name == kernel) | (tasks.c.kernel_id == kernel))
    return query


def _names(connection: sa.Connection, holdings: _Select) -> dict[int, dict[str, list[str]]]:
    """For each task, its names, and for each name the campaigns that use it."""
    names: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task, name, campaign in sorted(map(tuple, connection.execute(holdings.distinct()))):
        names[task][name].append(campaign)
    return names


def _name_in(campaign: str, names: dict[str, list[str]]) -> str:
    return min(names, key=lambda name: campaign not in names[name])


def _measurements() -> _Select:
    """The columns that `_describe` reads."""
    return (
        sa.select(
            measurements,
            tasks.c.kernel_id,
            *kernels.c["operator", "operands", "sizes", "flops"],
            *variants.c["family", "knobs", "codegen_version"],
            targets.c.threads,
            targets.c.name.label("target"),
            devices.c.name.label("device"),
            templates.c.name.label("template"),
        )
        .join_from(tasks, measurements)
        .join(kernels, kernels.c.id == tasks.c.kernel_id)
        .join(targets, targets.c.id == tasks.c.target_id)
        .join(devices, devices.c.id == tasks.c.device_id)
        .join(variants, variants.c.id == measurements.c.variant_id)
        .outerjoin(templates)
    )


def _describe(row: sa.Row[*tuple[Any, ...]]) -> Row:
    # SQLite forgets the time zone, which is always UTC.
    measured_at = row.measured_at.replace(tzinfo=row.measured_at.tzinfo or UTC)
    return {
        "device": row.device,
        "variant": row.variant_id,
        "seconds": row.seconds,
        "gflops": row.seconds and row.flops / row.seconds / 1e9,
        "kernel_id": row.kernel_id,
        "operator": row.operator,
        "operands": [f"{each['dtype']}[{', '.join(each['shape'])}]" for each in row.operands],
        "sizes": row.sizes,
        "target": row.target,
        "threads": row.threads,
        "template": row.template,
        "family": row.family,
        "knobs": row.knobs,
        "samples": row.samples,
        "measured_at": measured_at.isoformat(timespec="seconds"),
    }
