"""The rule for winners, its view and the tallies, against a plain reading of all measurements."""

import random
from collections import Counter
from dataclasses import replace

import sqlalchemy as sa

from tests.db.examples import CRASH, DEVICE, KERNEL, TARGET, ok, variant
from tilewright.db import schema
from tilewright.db.queries import ask


def fill_at_random(store, rng):
    def outcome():
        timed = replace(ok(rng.randint(1, 9)), slowdown=rng.choice([None, 0.5, 2]))
        return CRASH if rng.random() < 0.15 else timed

    run = store.start_run("random", {})
    for number in range(10):
        kernel = replace(KERNEL, text=str(number))
        for device in DEVICE, replace(DEVICE, cores=4):
            store.add_kernel(run, kernel, TARGET, device)
            tried = []
            for size in rng.sample(range(1, 12), rng.randint(0, 7)):
                tried.append(variant(size, kernel))
                store.record_trial(run, kernel, TARGET, device, tried[-1], outcome())
                if rng.random() < 0.3:
                    final = {each.id: outcome() for each in rng.sample(tried, min(3, len(tried)))}
                    store.record_final(run, kernel, TARGET, device, final)


def plain_winner(rows, task):
    unsound = {row.variant_id for row in rows if row.status != "ok"}
    sound = [row for row in rows if row.task_id == task and row.variant_id not in unsound]
    last = max((row.final for row in sound), default=0)
    final = [row for row in sound if row.final == last > 0]
    later = [row for row in sound if not row.final and all(row.id > x.id for x in final)]
    return min(final + later, key=lambda x: (x.seconds / (x.slowdown or 1), x.id), default=None)


def test_the_query_the_view_and_the_tallies_agree_with_the_measurements(store):
    fill_at_random(store, random.Random(0))
    with store.database.transaction() as connection:
        rows = connection.execute(sa.select(schema.measurements)).all()
        tallies = connection.execute(sa.select(schema.tallies)).all()
        view = connection.exec_driver_sql("SELECT * FROM tilewright_best ORDER BY task").all()
        trials = connection.exec_driver_sql("SELECT count(*) FROM tilewright_trials").scalar()
        totals = connection.exec_driver_sql("SELECT trials, failed FROM tilewright_runs").one()
    won = filter(None, (plain_winner(rows, task) for task in sorted({x.task_id for x in rows})))
    expected = [(row.task_id, row.variant_id, row.seconds, row.final > 0) for row in won]
    best = ask(store, "best")
    assert len(expected) > 10 and {row["confirmed"] for row in best} == {False, True}
    assert [(x["task"], x["variant"], x["seconds"], x["confirmed"]) for x in best] == expected
    assert [(x.task, x.variant, x.seconds, x.confirmed) for x in view] == expected
    assert [(x.speedup, x.trials) for x in view] == [(x["speedup"], x["trials"]) for x in best]

    counts = Counter((row.task_id, row.status) for row in rows if not row.final)
    assert {(row.task_id, row.status): row.trials for row in tallies} == counts
    failed = sum(count for (_, status), count in counts.items() if status != "ok")
    assert tuple(totals) == (trials, failed) == (counts.total(), failed)
