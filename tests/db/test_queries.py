import json
from dataclasses import replace

import pytest

from tests.db.examples import CRASH, DEVICE, KERNEL, TARGET, TASK, ok, start, variant
from tilewright.compiler.errors import InputError
from tilewright.db.queries import best_rows, trial_rows

RENAMED = (replace(KERNEL, name="<script>"), TARGET, DEVICE)
FAILING = (replace(KERNEL, name="bad", text="bad"), TARGET, DEVICE)


@pytest.fixture
def results(store):
    run = start(store, "first")
    store.record_trial(run, *TASK, variant(2), ok(4))
    store.record_trial(run, *TASK, variant(3), ok(1))
    store.record_final(run, *TASK, {variant(3).id: ok(2)})
    run = start(store, "second", RENAMED)
    store.record_trial(run, *RENAMED, variant(4), CRASH)
    store.add_kernel(run, *FAILING)
    store.record_trial(run, *FAILING, variant(1, FAILING[0]), ok(float("nan")))
    return store


def columns(rows, *names):
    json.dumps(rows, allow_nan=False)
    return [tuple(row[name] for name in names) for row in rows]


def test_an_empty_database_has_no_rows(store):
    assert best_rows(store) == trial_rows(store) == []


def test_best_has_a_row_for_each_name(results):
    rows = best_rows(results)
    assert columns(rows, "kernel", "campaigns") == [("<script>", ["second"]), ("mm", ["first"])]
    expected = {
        "device": DEVICE.name,
        "variant": variant(3).id,
        "seconds": 2,
        "gflops": 1,
        "speedup": 2,
        "trials": 3,
        "confirmed": True,
        "operands": ["f32[s0, 8]"],
        "sizes": [4],
        "threads": 2,
        "template": "matmul_f32_f32_f32",
        "knobs": {"size": 3, "order": "mn"},
    }
    assert {name: rows[0][name] for name in expected} == expected
    assert columns(best_rows(results, campaign="first"), "kernel") == [("mm",)]
    assert best_rows(results, kernel="bad") == []


def test_each_trial_is_listed_once_and_finals_are_not(results):
    assert columns(trial_rows(results), "kernel", "campaign", "status", "seconds") == [
        ("mm", "first", "ok", 4),
        ("mm", "first", "ok", 1),
        ("<script>", "second", "crashed", None),
        ("bad", "second", "invalid_time", None),
    ]


def test_filters(results):
    assert columns(trial_rows(results, campaign="first"), "kernel") == [("mm",)] * 3
    assert columns(trial_rows(results, kernel="<script>"), "kernel") == [("<script>",)] * 3
    assert len(trial_rows(results, kernel=KERNEL.id)) == 3
    assert columns(trial_rows(results, status="crashed"), "log") == [(CRASH.log,)]
    assert trial_rows(results, campaign="first", kernel="bad") == []
    with pytest.raises(InputError, match="compile_error"):
        trial_rows(results, status="failed")
