"""The one rule for which variant is best, as SQL.

The winner of a task's latest final is best, unless a later trial that no final has seen is faster,
as happens when a run is interrupted. A variant with any failed measurement never wins.
"Faster" is judged with the machine's drift taken out.
"""

from collections.abc import Collection

import sqlalchemy as sa

from tilewright.compiler.records import CODEGEN_VERSION
from tilewright.db.records import Status
from tilewright.db.schema import TRIAL, measurements, tasks, variants


def steady_seconds(rows: sa.FromClause) -> sa.ColumnElement[float]:
    """`Outcome.steady_seconds`, of `measurements` or an alias of it."""
    return rows.c.seconds / sa.func.coalesce(rows.c.slowdown, 1.0)


def winners(chosen: sa.ColumnElement[bool], without: Collection[str] = ()) -> sa.Subquery:
    """A row for each task that meets `chosen` and has a winner.

    Its columns are `task_id`, `measurement_id`, `trial_count` and `default_seconds`. Variants of
    the templates whose ids are in `without` do not win.
    """
    current = (
        sa.select(*measurements.c["id", "task_id", "variant_id", "final", "slowdown"])
        .add_columns(steady_seconds(measurements).label("steady"), tasks.c.default_variant_id)
        .add_columns(variants.c.template_id)
        .join_from(tasks, measurements)
        .join(variants, variants.c.id == measurements.c.variant_id)
        .where(chosen, variants.c.codegen_version == CODEGEN_VERSION)
        .cte("current_measurements")
    )
    ranked, totals = _ranked_candidates(current, without), _totals(current)
    default = measurements.alias("default_measurement")
    # The default's time at the pace that the machine had while the winner was timed.
    default_seconds = steady_seconds(default) * sa.func.coalesce(ranked.c.slowdown, 1.0)
    return (
        sa.select(
            ranked.c.task_id,
            ranked.c.id.label("measurement_id"),
            totals.c.trial_count,
            default_seconds.label("default_seconds"),
        )
        .join_from(ranked, totals, totals.c.task_id == ranked.c.task_id)
        .outerjoin(default, default.c.id == totals.c.default_measurement_id)
        .where(ranked.c.place == 1)
        .subquery("winners")
    )


def _ranked_candidates(current: sa.CTE, without: Collection[str]) -> sa.Subquery:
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
        .where(sa.func.coalesce(current.c.template_id, "").not_in(without))
        .subquery("sound")
    )
    is_candidate = sa.case(
        (sound.c.final == TRIAL, sound.c.id > sound.c.last_final_id),
        else_=sound.c.final == sound.c.last_final,
    )
    place = sa.func.row_number().over(
        partition_by=sound.c.task_id, order_by=[sound.c.steady, sound.c.id]
    )
    return (
        sa.select(sound.c.id, sound.c.task_id, sound.c.slowdown, place.label("place"))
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
