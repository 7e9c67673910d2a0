"""The one rule for which variant is best, as SQL.

The winner of a task's latest final is best, unless a later trial that no final has seen is faster,
as happens when a run is interrupted. A variant with any failed measurement never wins.
"""

import sqlalchemy as sa

from tilewright.compiler.records import CODEGEN_VERSION
from tilewright.db.records import Status
from tilewright.db.schema import TRIAL, measurements, tasks, variants


def winners(chosen: sa.ColumnElement[bool]) -> sa.Subquery:
    """A row for each task that meets `chosen` and has a winner.

    Its columns are `task_id`, `measurement_id`, `trial_count` and `default_seconds`.
    """
    current = (
        sa.select(*measurements.c["id", "task_id", "variant_id", "final", "seconds"])
        .add_columns(tasks.c.default_variant_id)
        .join_from(tasks, measurements)
        .join(variants, variants.c.id == measurements.c.variant_id)
        .where(chosen, variants.c.codegen_version == CODEGEN_VERSION)
        .cte("current_measurements")
    )
    ranked, totals = _ranked_candidates(current), _totals(current)
    default = measurements.alias("default_measurement")
    return (
        sa.select(
            ranked.c.task_id,
            ranked.c.id.label("measurement_id"),
            totals.c.trial_count,
            default.c.seconds.label("default_seconds"),
        )
        .join_from(ranked, totals, totals.c.task_id == ranked.c.task_id)
        .outerjoin(default, default.c.id == totals.c.default_measurement_id)
        .where(ranked.c.place == 1)
        .subquery("winners")
    )


def _ranked_candidates(current: sa.CTE) -> sa.Subquery:
    other = measurements.alias("other")
    same_variant = other.c.variant_id == current.c.variant_id
    in_a_final = sa.case((current.c.final != TRIAL, current.c.id), else_=0)
    sound = (
        sa.select(
            current,
            sa.func.max(current.c.final).over(partition_by=current.c.task_id).label("last_final"),
            sa.func.max(in_a_final).over(partition_by=current.c.task_id).label("last_final_id"),
        )
        .where(~sa.exists().where(same_variant, other.c.status != Status.OK.value))
        .subquery("sound")
    )
    is_candidate = sa.case(
        (sound.c.final == TRIAL, sound.c.id > sound.c.last_final_id),
        else_=sound.c.final == sound.c.last_final,
    )
    place = sa.func.row_number().over(
        partition_by=sound.c.task_id, order_by=[sound.c.seconds, sound.c.id]
    )
    return (
        sa.select(sound.c.id, sound.c.task_id, place.label("place"))
        .where(is_candidate)
        .subquery("ranked")
    )


def _totals(current: sa.CTE) -> sa.Subquery:
    is_default = current.c.variant_id == current.c.default_variant_id
    return (
        sa.select(
            current.c.task_id,
            sa.func.count(sa.case((current.c.final == TRIAL, 1))).label("trial_count"),
            sa.func.max(sa.case((is_default, current.c.id))).label("default_measurement_id"),
        )
        .group_by(current.c.task_id)
        .subquery("totals")
    )
