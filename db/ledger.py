"""Claims and measurements: the writes of every trial, with their statements built only once."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from tilewright.compiler.records import CODEGEN_VERSION, Variant
from tilewright.db import rows
from tilewright.db.records import Claim, Outcome, Trial
from tilewright.db.schema import TRIAL, claims, measurements, runs, tasks, variants

_TASK, _RUN = sa.bindparam("task", type_=sa.Integer), sa.bindparam("run", type_=sa.Integer)
_VARIANT = sa.bindparam("variant", type_=sa.Text)

_IS_TRIAL = (measurements.c.task_id == _TASK) & (measurements.c.final == TRIAL)
_TRIAL = sa.select(measurements).where(_IS_TRIAL, measurements.c.variant_id == _VARIANT)
_TRIAL_COUNT = (
    sa.select(sa.func.count())
    .join_from(measurements, variants)
    .where(_IS_TRIAL, variants.c.codegen_version == CODEGEN_VERSION)
)
_CLAIMS = (
    sa.select(claims.c.variant_id, claims.c.run_id)
    .add_columns((runs.c.lease_ends_at > sa.bindparam("now")).label("is_leased"))
    .join(runs)
    .where(claims.c.task_id == _TASK)
)
_ADD_CLAIM = claims.insert()
_DROP_CLAIM = claims.delete().where(claims.c.task_id == _TASK, claims.c.variant_id == _VARIANT)
_DROP_OWN_CLAIM = _DROP_CLAIM.where(claims.c.run_id == _RUN)
_LOCK = (
    sa.select(tasks.c.default_variant_id).where(tasks.c.id == _TASK).with_for_update(key_share=True)
)


class Ledger:
    """Writers to one task take turns. Each method may be repeated without harm."""

    def __init__(self, dialect: str) -> None:
        self._add_variant = rows.insert_new(dialect, variants)
        self._add_trial = rows.insert_new(dialect, measurements).returning(measurements.c.id)

    def claim(
        self,
        connection: sa.Connection,
        run: int,
        task: int,
        variant: Variant,
        limit: int | None,
        now: datetime,
    ) -> Claim:
        key = {"task": task, "variant": variant.id}
        connection.execute(_LOCK, key)
        holders = _standing_claims(connection, run, task, now)
        if variant.id in holders:
            return Claim.GRANTED if holders[variant.id] == run else Claim.TAKEN
        if limit is not None and _trial_count(connection, task) + len(holders) >= limit:
            return Claim.FULL
        if connection.execute(_TRIAL, key).first() is not None:
            return Claim.TAKEN
        connection.execute(_ADD_CLAIM, {"task_id": task, "variant_id": variant.id, "run_id": run})
        return Claim.GRANTED

    def release(self, connection: sa.Connection, run: int, task: int, variant: Variant) -> None:
        connection.execute(_DROP_OWN_CLAIM, {"task": task, "variant": variant.id, "run": run})

    def add_trial(
        self,
        connection: sa.Connection,
        run: int,
        task: int,
        variant: Variant,
        template_id: str | None,
        outcome: Outcome,
        limit: int | None,
        now: datetime,
    ) -> Trial | None:
        key = {"task": task, "variant": variant.id}
        default_id = connection.scalar(_LOCK, key)
        was_claimed = connection.execute(_DROP_CLAIM, key).rowcount > 0
        if was_claimed or limit is None or _has_room(connection, run, task, limit, now):
            connection.execute(self._add_variant, rows.variant_row(variant, template_id))
            row = _measurement(run, task, variant.id, TRIAL, outcome, now)
            if (trial_id := connection.scalar(self._add_trial, row)) is not None:
                if default_id is None:
                    change = tasks.update().where(tasks.c.id == task)
                    connection.execute(change.values(default_variant_id=variant.id))
                return Trial(trial_id, variant, replace(outcome, log=row["log"]))
        first = connection.execute(_TRIAL, key).first()
        return None if first is None else Trial(first.id, variant, rows.outcome_of(first))

    def add_final(
        self,
        connection: sa.Connection,
        run: int,
        task: int,
        outcomes: Mapping[str, Outcome],
        now: datetime,
    ) -> None:
        connection.execute(_LOCK, {"task": task})
        of_task = sa.select(measurements.c.variant_id).where(measurements.c.task_id == task)
        tried = connection.scalars(of_task.where(measurements.c.variant_id.in_(outcomes)))
        if untried := outcomes.keys() - set(tried):
            raise ValueError(f"these finalists were never trials: {sorted(untried)}")
        finals = of_task.where(measurements.c.final != TRIAL)
        if connection.scalar(finals.filter_by(run_id=run, measured_at=now)) is not None:
            return
        last = connection.scalar(finals.with_only_columns(sa.func.max(measurements.c.final))) or 0
        for variant_id, outcome in outcomes.items():
            row = _measurement(run, task, variant_id, last + 1, outcome, now)
            connection.execute(measurements.insert(), row)


def _standing_claims(
    connection: sa.Connection, run: int, task: int, now: datetime
) -> dict[str, int]:
    """The run that holds each claimed variant. Others' claims past their lease are dropped."""
    holders = {}
    for claim in connection.execute(_CLAIMS, {"task": task, "now": now}).all():
        if claim.is_leased or claim.run_id == run:
            holders[claim.variant_id] = claim.run_id
        else:
            connection.execute(_DROP_CLAIM, {"task": task, "variant": claim.variant_id})
    return holders


def _trial_count(connection: sa.Connection, task: int) -> int:
    return connection.execute(_TRIAL_COUNT, {"task": task}).scalar_one()


def _has_room(connection: sa.Connection, run: int, task: int, limit: int, now: datetime) -> bool:
    claimed = len(_standing_claims(connection, run, task, now))
    return _trial_count(connection, task) + claimed < limit


def _measurement(
    run: int, task: int, variant_id: str, final: int, outcome: Outcome, now: datetime
) -> rows.Columns:
    place = {"run_id": run, "task_id": task, "variant_id": variant_id, "final": final}
    return {**place, **rows.outcome_row(outcome), "measured_at": now}
