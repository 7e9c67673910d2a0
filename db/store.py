"""Writes results, and reads them back as records. Each method is one transaction."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from tilewright.compiler.records import CODEGEN_VERSION, Kernel, Target, Variant, content_id
from tilewright.compiler.schedule import schedule_to_json
from tilewright.db import schema
from tilewright.db.database import Database
from tilewright.db.records import Best, Device, Outcome, Trial
from tilewright.db.schema import TRIAL, measurements, tasks, templates, variants
from tilewright.db.winners import winners


class Store:
    """The results of any number of campaigns. Several processes may use one at the same time."""

    def __init__(self, database: Database) -> None:
        self.database = database

    @classmethod
    def open(cls, db: str | Path, *, create: bool = True) -> Self:
        """Open a SQLite file or a SQLAlchemy URL, and bring its schema up to date."""
        return cls(Database(db, create=create))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start_run(self, campaign_name: str, config: Mapping[str, Any]) -> int:
        with self.database.transaction(write=True) as connection:
            campaign = _find_or_add(connection, schema.campaigns, {"name": campaign_name})
            run = schema.runs.insert().values(
                campaign_id=campaign, config=dict(config), state="running", started_at=_now()
            )
            return int(connection.execute(run.returning(schema.runs.c.id)).scalar_one())

    def finish_run(self, run: int, state: str) -> None:
        """End a run as "finished", "interrupted" or "failed"."""
        change = schema.runs.update().where(schema.runs.c.id == run)
        with self.database.transaction(write=True) as connection:
            connection.execute(change.values(state=state, finished_at=_now()))

    def add_kernel(
        self,
        run: int,
        kernel: Kernel,
        target: Target,
        device: Device,
        *,
        weight: float = 1,
        default: Variant | None = None,
    ) -> None:
        """Note that a run holds `kernel` under its name, and calls it `weight` times.

        Gains are reported against `default`; without one, against the task's first trial.
        """
        with self.database.transaction(write=True) as connection:
            task = _add_task(connection, kernel, target, device)
            held = {"task_id": task, "run_id": run, "kernel_name": kernel.name, "weight": weight}
            _add(connection, schema.run_tasks, held)
            if default is not None:
                change = tasks.update().where(tasks.c.id == task)
                connection.execute(change.values(default_variant_id=default.id))

    def record_trial(
        self,
        run: int,
        kernel: Kernel,
        target: Target,
        device: Device,
        variant: Variant,
        outcome: Outcome,
    ) -> Trial:
        """Store a variant's first measurement on a device. A repeat gets that first one back."""
        with self.database.transaction(write=True) as connection:
            task = _lock_task(connection, run, kernel, target, device)
            _add_variant(connection, variant)
            key = {"task_id": task, "variant_id": variant.id, "final": TRIAL}
            _add(connection, measurements, key | _outcome_columns(run, outcome))
            lacks_default = (tasks.c.id == task) & tasks.c.default_variant_id.is_(None)
            connection.execute(
                tasks.update().where(lacks_default).values(default_variant_id=variant.id)
            )
            row = connection.execute(sa.select(measurements).filter_by(**key)).one()
        return Trial(row.id, variant, _outcome(row))

    def record_final(
        self,
        run: int,
        kernel: Kernel,
        target: Target,
        device: Device,
        outcomes: Mapping[str, Outcome],
    ) -> None:
        """Store one interleaved re-timing of variants that were trials, given by their ids."""
        with self.database.transaction(write=True) as connection:
            task = _lock_task(connection, run, kernel, target, device)
            of_task = measurements.c.task_id == task
            tried = connection.scalars(sa.select(measurements.c.variant_id).where(of_task))
            if untried := outcomes.keys() - set(tried):
                raise ValueError(f"these finalists were never trials: {sorted(untried)}")
            last = connection.scalar(sa.select(sa.func.max(measurements.c.final)).where(of_task))
            for variant_id, outcome in outcomes.items():
                key = {"task_id": task, "variant_id": variant_id, "final": (last or 0) + 1}
                connection.execute(measurements.insert(), key | _outcome_columns(run, outcome))

    def trials(self, kernel: Kernel, target: Target, device: Device) -> list[Trial]:
        """What any campaign has tried with today's code generator, the oldest first."""
        query = _measured_variants().where(
            _is_task(kernel, target, device),
            measurements.c.final == TRIAL,
            variants.c.codegen_version == CODEGEN_VERSION,
        )
        with self.database.transaction() as connection:
            rows = connection.execute(query.order_by(measurements.c.id))
            return [Trial(row.id, _variant(row), _outcome(row)) for row in rows]

    def best(self, kernel: Kernel, target: Target, device: Device | None = None) -> Best | None:
        """The winner on `device`, or else on the device that has had the most trials."""
        won = winners(_is_task(kernel, target, device))
        query = (
            _measured_variants()
            .add_columns(won.c.trial_count, won.c.default_seconds, schema.devices.c.description)
            .join(won, won.c.measurement_id == measurements.c.id)
            .join(schema.devices, schema.devices.c.id == tasks.c.device_id)
            .order_by(won.c.trial_count.desc(), measurements.c.id.desc())
        )
        with self.database.transaction() as connection:
            row = connection.execute(query).first()
        if row is None:
            return None
        return Best(
            _variant(row),
            row.seconds,
            row.default_seconds,
            row.trial_count,
            tuple(row.samples),
            Device(**row.description),
            confirmed=row.final != TRIAL,
        )


def _now() -> datetime:
    return datetime.now(UTC)


def _add(connection: sa.Connection, table: sa.Table, row: Mapping[str, Any]) -> None:
    """Insert a row unless its key is there already, which settles races between writers."""
    dialect = import_module(f"sqlalchemy.dialects.{connection.dialect.name}")
    connection.execute(dialect.insert(table).on_conflict_do_nothing(), row)


def _find_or_add(connection: sa.Connection, table: sa.Table, key: Mapping[str, Any]) -> int:
    _add(connection, table, key)
    return int(connection.execute(sa.select(table.c.id).filter_by(**key)).scalar_one())


def _is_task(kernel: Kernel, target: Target, device: Device | None) -> sa.ColumnElement[bool]:
    on_device = sa.true() if device is None else tasks.c.device_id == device.id
    return (tasks.c.kernel_id == kernel.id) & (tasks.c.target_id == target.id) & on_device


def _lock_task(
    connection: sa.Connection, run: int, kernel: Kernel, target: Target, device: Device
) -> int:
    """The id of a task that the run holds. Other writers to it wait until the commit."""
    query = (
        sa.select(tasks.c.id)
        .join(schema.run_tasks)
        .where(_is_task(kernel, target, device), schema.run_tasks.c.run_id == run)
    )
    task: int | None = connection.scalar(query.with_for_update(of=tasks))
    if task is None:
        raise ValueError(f"run {run} does not hold {kernel.name}: call add_kernel first")
    return task


def _add_task(connection: sa.Connection, kernel: Kernel, target: Target, device: Device) -> int:
    operands = [
        {"dtype": each.array.dtype, "shape": list(map(str, each.array.shape)), "role": each.role}
        for each in kernel.operands
    ]
    rows: dict[sa.Table, dict[str, Any]] = {
        schema.kernels: {
            "id": kernel.id,
            "operator": kernel.operator,
            "operands": operands,
            "sizes": kernel.sizes,
            "flops": kernel.flops,
            "shape_info": dict(kernel.shape_info),
            "text": kernel.text,
        },
        schema.targets: {
            "id": target.id,
            "name": f"{target.kind}:{target.cpu}",
            "threads": target.threads,
            "description": asdict(target),
        },
        schema.devices: {"id": device.id, "name": device.name, "description": asdict(device)},
    }
    for table, row in rows.items():
        _add(connection, table, row)
    key = {"kernel_id": kernel.id, "target_id": target.id, "device_id": device.id}
    return _find_or_add(connection, tasks, key)


def _add_variant(connection: sa.Connection, variant: Variant) -> None:
    template_id = None
    if variant.template is not None:
        template = asdict(variant.template)
        template_id = content_id(template)
        _add(connection, templates, {"id": template_id, **template})
    row = {
        "id": variant.id,
        "kernel_id": variant.kernel_id,
        "target_id": variant.target_id,
        "codegen_version": variant.codegen_version,
        "template_id": template_id,
        "family": variant.point.family,
        "knobs": dict(variant.point.knobs),
        "template_knobs": dict(variant.template_knobs),
        "schedule": schedule_to_json(variant.schedule),
    }
    _add(connection, variants, row)


def _outcome_columns(run: int, outcome: Outcome) -> dict[str, Any]:
    return {
        "run_id": run,
        "status": outcome.status.value,
        "seconds": outcome.seconds,
        "compile_seconds": outcome.compile_seconds,
        "code_hash": outcome.code_hash,
        "measured_at": _now(),
        "samples": outcome.samples,
        # A crashed process may print anything; SQL text holds neither NUL nor lone surrogates.
        "log": outcome.log.encode(errors="replace").decode().replace("\0", "?"),
    }


def _measured_variants() -> sa.Select[*tuple[Any, ...]]:
    """The columns that `_variant` and `_outcome` read."""
    return (
        sa.select(
            measurements,
            *(column for column in variants.c if column.name != "id"),
            *templates.c["name", "source", "includes"],
        )
        .join_from(tasks, measurements)
        .join(variants, variants.c.id == measurements.c.variant_id)
        .outerjoin(templates)
    )


def _variant(row: sa.Row[*tuple[Any, ...]]) -> Variant:
    template = {"name": row.name, "source": row.source, "includes": row.includes}
    return Variant.from_json(
        {
            "kernel_id": row.kernel_id,
            "target_id": row.target_id,
            "template": row.template_id and template,
            "template_knobs": row.template_knobs.items(),
            "schedule": row.schedule,
            "point": {"family": row.family, "knobs": row.knobs.items()},
            "codegen_version": row.codegen_version,
        }
    )


def _outcome(row: sa.Row[*tuple[Any, ...]]) -> Outcome:
    return Outcome(row.status, tuple(row.samples), row.log, row.compile_seconds, row.code_hash)
