"""A made-up database as a team would have it after months: 10 campaigns, 50 runs, 1,000 tasks.

A twentieth of the trials belong to one task. One in twelve failed. The last run is still going.
"""

import hashlib
import itertools
import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import psycopg
import sqlalchemy as sa

from tilewright.compiler.index import Index
from tilewright.compiler.records import CODEGEN_VERSION, Array, Kernel, Operand
from tilewright.compiler.targets import resolve_target
from tilewright.db import schema
from tilewright.db.records import Device, NodeReport, Peaks, Status
from tilewright.db.store import Store

CAMPAIGNS, RUNS, KERNELS, FINALISTS = 10, 5, 50, 7
DEVICES = (Device("cpu", "Example A", "", 16), Device("cpu", "Example B", "", 64))
_STREAK = 4
_KNOBS = {f"knob{number}": (1, 2, 4, 8, 16) for number in range(12)}
_SCHEDULE = json.dumps(
    [{"step": "tile", "stage": 0, "axis": "m", "size": 8, "loop": "m.block"}] * 5
)
_LOG = (
    "operand 2 is wrong: {} of 98304 elements differ; at [3, 7] got 1.5, wanted 2.25 within 1e-05"
)
_VARIANT = "id kernel_id target_id codegen_version family knobs template_knobs schedule"
_MEASUREMENT = (
    "run_id task_id variant_id final status seconds seconds_low seconds_high slowdown"
    " compile_seconds measured_at samples log"
)


def fill(url, measurements):
    tasks = CAMPAIGNS * KERNELS * len(DEVICES)
    trials = (measurements - tasks * RUNS * FINALISTS) // RUNS
    each = max(FINALISTS, trials * 19 // 20 // tasks)
    rng, target = random.Random(0), resolve_target("cpu:haswell", 1)
    knobs = [{name: rng.choice(values) for name, values in _KNOBS.items()} for _ in range(5000)]
    points = [(json.dumps(x), 1 + x["knob0"] / 8 + 1 / x["knob1"]) for x in knobs]
    with Store.open(url) as store:
        _on_postgresql(url, "ALTER TABLE tw_measurements ENABLE ALWAYS TRIGGER tw_tally")
        for device in DEVICES:
            store.record_peaks(device, 1, Peaks({"f32": 2e11}, ((2**15, 2e11), (2**28, 1e10))))
        for number, campaign in itertools.product(range(RUNS), range(CAMPAIGNS)):
            run = store.start_run(f"campaign{campaign}", {}, trials=(number + 1) * each)
            for kernel, device in itertools.product(range(KERNELS), DEVICES * (number == 0)):
                store.add_kernel(run, _kernel(campaign, kernel), target, device)
            with store.database.transaction(write=True) as connection:
                _hold_as_before(connection, run)
                held = sa.select(schema.tasks).join(schema.run_tasks).filter_by(run_id=run)
                found = connection.execute(held.order_by(schema.tasks.c.id)).all()
                counts = {task: each + (task.id == 1) * (trials - each * tasks) for task in found}
                _add_run(connection, run, number + 1, counts, points, rng)
            nodes = [
                NodeReport(f"node{n}", "Example", ("measure",), 4, 8, 100, 90) for n in range(32)
            ]
            store.renew_lease(run, "searching", nodes)
            if run < RUNS * CAMPAIGNS:
                store.finish_run(run, "finished")
    _on_postgresql(url, "VACUUM ANALYZE")  # as autovacuum would have; the tests' server has none


def keep_running(url):
    with Store.open(url) as store, store.database.transaction(write=True) as connection:
        lease = {"lease_ends_at": datetime.now(UTC) + timedelta(hours=1), "process": None}
        connection.execute(schema.runs.update().filter_by(state="running").values(lease))


def _hold_as_before(connection, run):
    """Give a run the kernels of its campaign's previous one, if there is one."""
    held = schema.run_tasks
    columns = (held.c.task_id, sa.literal(run), held.c.kernel_name, held.c.weight)
    earlier = sa.select(*columns).where(held.c.run_id == run - CAMPAIGNS)
    connection.execute(held.insert().from_select(held.c.keys(), earlier))


def _on_postgresql(url, statement):
    if url.startswith("postgresql"):
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)


def _kernel(campaign, number):
    m, n, k = 16 * (number + 1), 256 * (campaign + 1), 768
    shapes = [(m, k), (k, n), (m, n)]
    operands = [Operand(Array("f32", tuple(map(Index.of, x))), "input") for x in shapes]
    operands[-1] = replace(operands[-1], role="output")
    texts = [list(map(str, shape)) for shape in shapes]
    info = {"hostShapes": texts, "deviceShapes": texts, "SupportInfo": {"ReduceSizeStatic": k}}
    name = f"matmul_m{m}_n{n}_k{k}"
    return Kernel(name, f"// {name}\n" * 80, tuple(operands), (), "matmul", 2 * m * n * k, info)


def _add_run(connection, run, final, counts, points, rng):
    now = datetime.now(UTC)
    moment = str(now.replace(tzinfo=None) if connection.dialect.name == "sqlite" else now)
    failures = [status.value for status in Status if status is not Status.OK]

    def measured(task, variant, final, seconds):
        if seconds is None:
            outcome = (rng.choice(failures), None, None, None, None)
            return run, task.id, variant, final, *outcome, 0.2, moment, "[]", _LOG.format(run)
        outcome = ("ok", seconds, seconds * 0.99, seconds * 1.01, 1 + rng.random() / 50)
        samples = f"[{', '.join([repr(seconds)] * 7)}]"
        return run, task.id, variant, final, *outcome, 0.2, moment, samples, ""

    order = [(n // _STREAK, task.id, n, task) for task in counts for n in range(counts[task])]
    variants, rows, valid = [], [], {task: [] for task in counts}
    for *_, number, task in sorted(order):
        variant = hashlib.sha256(f"{run} {task.id} {number}".encode()).hexdigest()[:20]
        knobs, cost = rng.choice(points)
        seconds = None if number % 12 == 11 else 1e-3 * cost * (1 + rng.random() / 5)
        where = (variant, task.kernel_id, task.target_id, CODEGEN_VERSION)
        variants.append((*where, "matmul_f32_f32_f32", knobs, "{}", _SCHEDULE))
        rows.append(measured(task, variant, 0, seconds))
        valid[task] += [(seconds, variant)] * bool(seconds)
    for task, times in valid.items():
        rows += [measured(task, x, final, 1.02 * time) for time, x in sorted(times)[:FINALISTS]]
    _insert(connection, "tw_variants", _VARIANT.split(), variants)
    _insert(connection, "tw_measurements", _MEASUREMENT.split(), rows)
    if final == 1:
        for task, times in valid.items():
            change = schema.tasks.update().filter_by(id=task.id)
            connection.execute(change.values(default_variant_id=times[0][1]))


def _insert(connection, table, columns, rows):
    """By each driver's fastest way. The store's trigger and indexes stay in force."""
    driver, names = connection.connection.driver_connection, ", ".join(columns)
    if connection.dialect.name == "sqlite":
        driver.execute("PRAGMA cache_size = -500000")
        marks = ", ".join("?" * len(columns))
        driver.executemany(f"INSERT INTO {table} ({names}) VALUES ({marks})", rows)
        return
    driver.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    driver.execute("SET LOCAL session_replication_role = replica")  # checks no foreign keys
    with driver.cursor().copy(f"COPY {table} ({names}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
