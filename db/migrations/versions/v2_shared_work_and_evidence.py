"""Claims, heartbeats and nodes; peak rates, drift and intervals."""

import math
from typing import Any

import sqlalchemy as sa
from alembic import op

from tilewright.compiler.index import Index
from tilewright.compiler.records import Array

revision = "2"
down_revision = "1"

_MOMENT = sa.DateTime(timezone=True)
_BATCH = 5000


def upgrade() -> None:
    _add_columns("tw_runs", host=sa.Text, process=sa.Text, phase=sa.Text)
    _add_columns("tw_runs", budget_trials=sa.Integer, budget_seconds=sa.Double)
    _add_columns("tw_runs", heartbeat_at=_MOMENT, lease_ends_at=_MOMENT)
    _add_columns("tw_kernels", bytes=sa.BigInteger)
    _add_columns("tw_tasks", roofline_seconds=sa.Double)
    _add_columns(
        "tw_measurements", slowdown=sa.Double, seconds_low=sa.Double, seconds_high=sa.Double
    )
    op.create_index("ix_tw_measurements_run_id_id", "tw_measurements", ["run_id", "id"])
    op.create_table(
        "tw_nodes",
        _reference("run", sa.Integer),
        *_required(name=sa.Text, device=sa.Text, roles=sa.JSON),
        *_required(slots=sa.Integer, compilers=sa.Integer),
        *_required(slot_seconds=sa.Double, busy_seconds=sa.Double),
        *_required(trials=sa.Integer, is_alive=sa.Boolean),
        sa.PrimaryKeyConstraint("run_id", "name", "device"),
    )
    op.create_table(
        "tw_peaks",
        _reference("device", sa.Text),
        *_required(threads=sa.Integer, flops=sa.JSON, bandwidths=sa.JSON, measured_at=_MOMENT),
        sa.PrimaryKeyConstraint("device_id", "threads"),
    )
    op.create_table(
        "tw_claims",
        _reference("task", sa.Integer),
        *_required(variant_id=sa.Text),
        _reference("run", sa.Integer),
        sa.PrimaryKeyConstraint("task_id", "variant_id"),
    )
    _fill_in_bytes(op.get_bind())
    _fill_in_intervals(op.get_bind())


def _fill_in_bytes(connection: sa.Connection) -> None:
    query = sa.text("SELECT id, operands, sizes FROM tw_kernels")
    for kernel in connection.execute(query.columns(operands=sa.JSON, sizes=sa.JSON)).all():
        arrays = (Array(o["dtype"], tuple(map(Index.parse, o["shape"]))) for o in kernel.operands)
        size = sum(array.bytes.evaluate(kernel.sizes) for array in arrays)
        change = sa.text("UPDATE tw_kernels SET bytes = :size WHERE id = :id")
        connection.execute(change, {"id": kernel.id, "size": size})


def _fill_in_intervals(connection: sa.Connection) -> None:
    query = sa.text(
        "SELECT id, samples FROM tw_measurements WHERE status = 'ok' AND id > :last"
        f" ORDER BY id LIMIT {_BATCH}"
    ).columns(samples=sa.JSON)
    change = sa.text(
        "UPDATE tw_measurements SET seconds_low = :low, seconds_high = :high WHERE id = :id"
    )
    last = 0
    while rows := connection.execute(query, {"last": last}).all():
        connection.execute(change, [{"id": row.id, **_interval(row.samples)} for row in rows])
        last = rows[-1].id


def _interval(samples: list[float]) -> dict[str, float]:
    ordered, count = sorted(samples), len(samples)
    outside = max(0, math.floor((count - 1) / 2 - 0.98 * math.sqrt(count)))
    return {"low": ordered[outside], "high": ordered[-1 - outside]}


def _add_columns(table: str, **types: Any) -> None:
    for name, kind in types.items():
        op.add_column(table, sa.Column(name, kind))


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _reference(row: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(f"{row}_id", kind, sa.ForeignKey(f"tw_{row}s.id"), nullable=False)
