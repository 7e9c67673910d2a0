"""Campaigns, kernels, devices, variants and measurements."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "tw_campaigns",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(name=sa.Text),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "tw_runs",
        sa.Column("id", sa.Integer, primary_key=True),
        _reference("campaign", sa.Integer),
        *_required(config=sa.JSON, state=sa.Text, started_at=sa.DateTime(timezone=True)),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "tw_kernels",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(operator=sa.Text, operands=sa.JSON, sizes=sa.JSON, flops=sa.BigInteger),
        *_required(shape_info=sa.JSON, text=sa.Text),
    )
    op.create_table(
        "tw_targets",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(name=sa.Text, threads=sa.Integer, description=sa.JSON),
    )
    op.create_table(
        "tw_devices",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(name=sa.Text, description=sa.JSON),
    )
    op.create_table(
        "tw_tasks",
        sa.Column("id", sa.Integer, primary_key=True),
        _reference("kernel", sa.Text),
        _reference("target", sa.Text),
        _reference("device", sa.Text),
        sa.Column("default_variant_id", sa.Text),
        sa.UniqueConstraint("kernel_id", "target_id", "device_id"),
    )
    op.create_table(
        "tw_run_tasks",
        _reference("task", sa.Integer),
        _reference("run", sa.Integer),
        *_required(kernel_name=sa.Text, weight=sa.Double),
        sa.PrimaryKeyConstraint("task_id", "run_id", "kernel_name"),
    )
    op.create_table(
        "tw_templates",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(name=sa.Text, source=sa.Text, includes=sa.JSON),
    )
    op.create_table(
        "tw_variants",
        sa.Column("id", sa.Text, primary_key=True),
        _reference("kernel", sa.Text),
        _reference("target", sa.Text),
        *_required(codegen_version=sa.Integer),
        sa.Column("template_id", sa.Text, sa.ForeignKey("tw_templates.id")),
        *_required(family=sa.Text, knobs=sa.JSON, template_knobs=sa.JSON, schedule=sa.JSON),
    )
    op.create_table(
        "tw_measurements",
        sa.Column("id", sa.Integer, primary_key=True),
        _reference("run", sa.Integer),
        _reference("task", sa.Integer),
        _reference("variant", sa.Text),
        *_required(final=sa.Integer, status=sa.Text),
        sa.Column("seconds", sa.Double),
        sa.Column("compile_seconds", sa.Double),
        sa.Column("code_hash", sa.Text),
        *_required(measured_at=sa.DateTime(timezone=True), samples=sa.JSON, log=sa.Text),
        sa.UniqueConstraint("task_id", "final", "variant_id"),
        sa.Index("ix_tw_measurements_variant_id_status", "variant_id", "status"),
        sa.CheckConstraint(
            "(status = 'ok') = (seconds IS NOT NULL) AND (seconds IS NULL OR seconds > 0)",
            name="ck_tw_measurements_only_ok_has_a_time",
        ),
    )


def _required(**types: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in types.items()]


def _reference(row: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(f"{row}_id", kind, sa.ForeignKey(f"tw_{row}s.id"), nullable=False)
