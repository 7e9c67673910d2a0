"""The tables as they are today. Every change to them needs a migration and a new `REVISION`."""

import sqlalchemy as sa

REVISION = "3"
VERSION_TABLE = "tw_schema_version"
TRIAL = 0  # the `final` of a measurement that belongs to no final

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

campaigns = sa.Table(
    "tw_campaigns",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
)

runs = sa.Table(
    "tw_runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("campaign_id", sa.ForeignKey(campaigns.c.id), nullable=False),
    sa.Column("config", sa.JSON, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("finished_at", sa.DateTime(timezone=True)),
    sa.Column("host", sa.Text),
    sa.Column("process", sa.Text),  # lets a later driver on that host see that this one is dead
    sa.Column("phase", sa.Text),
    sa.Column("budget_trials", sa.Integer),
    sa.Column("budget_seconds", sa.Double),
    sa.Column("heartbeat_at", sa.DateTime(timezone=True)),
    sa.Column("lease_ends_at", sa.DateTime(timezone=True)),
)

nodes = sa.Table(
    "tw_nodes",
    metadata,
    sa.Column("run_id", sa.ForeignKey(runs.c.id), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("device", sa.Text, primary_key=True),
    sa.Column("roles", sa.JSON, nullable=False),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("compilers", sa.Integer, nullable=False),
    sa.Column("slot_seconds", sa.Double, nullable=False),
    sa.Column("busy_seconds", sa.Double, nullable=False),
    sa.Column("trials", sa.Integer, nullable=False),
    sa.Column("is_alive", sa.Boolean, nullable=False),
)

kernels = sa.Table(
    "tw_kernels",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("operator", sa.Text, nullable=False),
    sa.Column("operands", sa.JSON, nullable=False),
    sa.Column("sizes", sa.JSON, nullable=False),
    sa.Column("flops", sa.BigInteger, nullable=False),
    sa.Column("shape_info", sa.JSON, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("bytes", sa.BigInteger),  # of all operands
)

targets = sa.Table(
    "tw_targets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("threads", sa.Integer, nullable=False),
    sa.Column("description", sa.JSON, nullable=False),
)

devices = sa.Table(
    "tw_devices",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("description", sa.JSON, nullable=False),
)

peaks = sa.Table(
    "tw_peaks",
    metadata,
    sa.Column("device_id", sa.ForeignKey(devices.c.id), primary_key=True),
    sa.Column("threads", sa.Integer, primary_key=True),
    sa.Column("flops", sa.JSON, nullable=False),
    sa.Column("bandwidths", sa.JSON, nullable=False),
    sa.Column("measured_at", sa.DateTime(timezone=True), nullable=False),
)

# A task is a kernel on a target on a device: times are comparable within one, and only there.
tasks = sa.Table(
    "tw_tasks",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kernel_id", sa.ForeignKey(kernels.c.id), nullable=False),
    sa.Column("target_id", sa.ForeignKey(targets.c.id), nullable=False),
    sa.Column("device_id", sa.ForeignKey(devices.c.id), nullable=False),
    sa.Column("default_variant_id", sa.Text),
    sa.Column("roofline_seconds", sa.Double),
    sa.UniqueConstraint("kernel_id", "target_id", "device_id"),
)

run_tasks = sa.Table(
    "tw_run_tasks",
    metadata,
    sa.Column("task_id", sa.ForeignKey(tasks.c.id), primary_key=True),
    sa.Column("run_id", sa.ForeignKey(runs.c.id), primary_key=True),
    sa.Column("kernel_name", sa.Text, primary_key=True),
    sa.Column("weight", sa.Double, nullable=False),
)

# A variant that a driver is working on. The claim holds for as long as its run's lease does.
claims = sa.Table(
    "tw_claims",
    metadata,
    sa.Column("task_id", sa.ForeignKey(tasks.c.id), primary_key=True),
    sa.Column("variant_id", sa.Text, primary_key=True),
    sa.Column("run_id", sa.ForeignKey(runs.c.id), nullable=False),
)

templates = sa.Table(
    "tw_templates",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("includes", sa.JSON, nullable=False),
)

variants = sa.Table(
    "tw_variants",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kernel_id", sa.ForeignKey(kernels.c.id), nullable=False),
    sa.Column("target_id", sa.ForeignKey(targets.c.id), nullable=False),
    sa.Column("codegen_version", sa.Integer, nullable=False),
    sa.Column("template_id", sa.ForeignKey(templates.c.id)),
    sa.Column("family", sa.Text, nullable=False),
    sa.Column("knobs", sa.JSON, nullable=False),
    sa.Column("template_knobs", sa.JSON, nullable=False),
    sa.Column("schedule", sa.JSON, nullable=False),
)

measurements = sa.Table(
    "tw_measurements",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("run_id", sa.ForeignKey(runs.c.id), nullable=False),
    sa.Column("task_id", sa.ForeignKey(tasks.c.id), nullable=False),
    sa.Column("variant_id", sa.ForeignKey(variants.c.id), nullable=False),
    sa.Column("final", sa.Integer, nullable=False),  # TRIAL, or n in the task's nth final
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("seconds", sa.Double),
    sa.Column("compile_seconds", sa.Double),
    sa.Column("code_hash", sa.Text),
    sa.Column("measured_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("samples", sa.JSON, nullable=False),
    sa.Column("log", sa.Text, nullable=False),
    sa.Column("slowdown", sa.Double),
    sa.Column("seconds_low", sa.Double),
    sa.Column("seconds_high", sa.Double),
    sa.UniqueConstraint("task_id", "final", "variant_id"),
    sa.Index(None, "variant_id", "status"),
    sa.Index(None, "run_id", "id"),
    sa.Index(
        "ix_tw_measurements_by_time",
        *("task_id", "final", sa.text("(seconds / coalesce(slowdown, 1.0))")),
        *("id", "seconds", "slowdown", "status"),
    ),
    sa.Index(
        "ix_tw_measurements_failed",
        *("id", "task_id", "status"),
        sqlite_where=sa.text("status <> 'ok'"),
        postgresql_where=sa.text("status <> 'ok'"),
    ),
    sa.CheckConstraint(
        "(status = 'ok') = (seconds IS NOT NULL) AND (seconds IS NULL OR seconds > 0)",
        name="ck_tw_measurements_only_ok_has_a_time",
    ),
)

# Counts of trials, which the trigger tw_tally keeps as measurements are added.
tallies = sa.Table(
    "tw_tallies",
    metadata,
    sa.Column("task_id", sa.ForeignKey(tasks.c.id), primary_key=True),
    sa.Column("run_id", sa.ForeignKey(runs.c.id), primary_key=True, index=True),
    sa.Column("codegen_version", sa.Integer, primary_key=True),
    sa.Column("status", sa.Text, primary_key=True),
    sa.Column("trials", sa.Integer, nullable=False),
    sa.Column("first_at", sa.DateTime(timezone=True), nullable=False),
)
