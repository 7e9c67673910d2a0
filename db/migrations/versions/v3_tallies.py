"""Tallies of trials and indexes of times, so that no question reads every measurement."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_COLUMNS = "task_id, run_id, codegen_version, status, trials, first_at"

_COUNT_ALL = f"""
INSERT INTO tw_tallies ({_COLUMNS})
SELECT task_id, run_id, codegen_version, status, count(*), min(measured_at)
FROM tw_measurements JOIN tw_variants ON tw_variants.id = variant_id
WHERE final = 0
GROUP BY task_id, run_id, codegen_version, status
"""

_COUNT_NEW = f"""
INSERT INTO tw_tallies ({_COLUMNS})
SELECT NEW.task_id, NEW.run_id, codegen_version, NEW.status, 1, NEW.measured_at
FROM tw_variants WHERE id = NEW.variant_id
ON CONFLICT (task_id, run_id, codegen_version, status)
DO UPDATE SET trials = tw_tallies.trials + 1;
"""

_TRIGGER = (
    "CREATE TRIGGER tw_tally AFTER INSERT ON tw_measurements FOR EACH ROW WHEN (NEW.final = 0)"
)


def upgrade() -> None:
    op.create_table(
        "tw_tallies",
        sa.Column("task_id", sa.Integer, sa.ForeignKey("tw_tasks.id"), primary_key=True),
        sa.Column("run_id", sa.Integer, sa.ForeignKey("tw_runs.id"), primary_key=True),
        sa.Column("codegen_version", sa.Integer, primary_key=True),
        sa.Column("status", sa.Text, primary_key=True),
        sa.Column("trials", sa.Integer, nullable=False),
        sa.Column("first_at", sa.DateTime(timezone=True), nullable=False),
    )
    # On PostgreSQL, the trigger's lock keeps writers out until the count is committed.
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{_TRIGGER} BEGIN {_COUNT_NEW} END")
    else:
        body = f"BEGIN {_COUNT_NEW} RETURN NULL; END"
        op.execute(f"CREATE FUNCTION tw_tally() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
        op.execute(f"{_TRIGGER} EXECUTE FUNCTION tw_tally()")
    op.execute(_COUNT_ALL)

    op.create_index("ix_tw_tallies_run_id", "tw_tallies", ["run_id"])
    steady = sa.text("(seconds / coalesce(slowdown, 1.0))")
    by_time: list[Any] = ["task_id", "final", steady, "id", "seconds", "slowdown", "status"]
    op.create_index("ix_tw_measurements_by_time", "tw_measurements", by_time)
    failed = sa.text("status <> 'ok'")
    op.create_index(
        "ix_tw_measurements_failed",
        "tw_measurements",
        ["id", "task_id", "status"],
        sqlite_where=failed,
        postgresql_where=failed,
    )
