import json
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.db.examples import CRASH, DEVICE, KERNEL, TARGET, TASK, ok, start, variant
from tilewright.compiler.errors import InputError
from tilewright.compiler.index import Index
from tilewright.compiler.records import Array, Operand
from tilewright.db import schema
from tilewright.db.queries import QUERIES, ask, best_rows, trial_rows
from tilewright.db.records import NodeReport, Outcome, Peaks, Status

ON_ONE_ENGINE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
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


def matmul(name, dtype, m, n, k, sizes=()):
    shapes = [[m, k], [k, n], [m, n]]
    arrays = [Array(dtype, tuple(map(Index.parse, shape))) for shape in shapes]
    operands = tuple(map(Operand, arrays, ("input", "constant", "output")))
    length = Index.parse(k)
    info = {
        "hostShapes": [["1", m, k], *shapes[1:]],
        "deviceShapes": shapes,
        "runtimeVars": [{"mark": "reduction", "expr": k}] * (length.constant is None),
        "SupportInfo": {"ReduceSizeStatic": length.evaluate([1])},
    }
    return replace(KERNEL, name=name, text=name, operands=operands, sizes=sizes, shape_info=info)


@ON_ONE_ENGINE
def test_filters_by_op_dtype_shape_device_and_target(store):
    gpu = replace(TARGET, kind="cuda", cpu="sm_90", threads=1), replace(DEVICE, model="H100")
    run = start(store, task=(matmul("wide", "f32", "16", "768", "64"), TARGET, DEVICE))
    store.add_kernel(run, matmul("half", "bf16", "16", "32", "4*s0", (5,)), *gpu)
    store.add_kernel(run, replace(KERNEL, name="sum", operator="reduction"), TARGET, DEVICE)
    assert columns(ask(store, "kernels"), "shape") == [("16x768x64",), ("16x32x20",), ("4x8",)]
    for filters, names in [
        ({"op": "matmul"}, "wide half"),
        ({"dtype": "BF16"}, "half"),
        ({"shape": "16x768x64"}, "wide"),
        ({"shape": "[1, 16, 20]"}, "half"),
        ({"shape": "16x*"}, "wide half"),
        ({"shape": "16"}, ""),
        ({"device": "h100"}, "half"),
        ({"device": DEVICE.id, "op": "reduction"}, "sum"),
        ({"device": "%"}, ""),
        ({"target": "cuda"}, "half"),
        ({"run": run + 1}, ""),
    ]:
        assert [row["kernel"] for row in ask(store, "kernels", **filters)] == names.split(), filters
        assert len(ask(store, "campaigns", **filters)) == bool(names)


def test_trials_sort_and_page_with_failures_last(results):
    def seconds(**options):
        return [row["seconds"] for row in ask(results, "trials", **options)]

    assert seconds(sort="seconds") == seconds(sort="-gflops") == [1, 4, None, None]
    assert seconds(sort="-seconds", limit=2, offset=1) == [1, None]
    assert seconds(sort="-id", limit="3") == [None, None, 1]
    assert columns(ask(results, "statuses"), "status", "trials")[0] == ("ok", 2)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("worst", {}, "the queries are campaigns"),
        ("best", {"colour": "red"}, "no option 'colour'"),
        ("compare", {"a": "first"}, "needs b"),
        ("trials", {"limit": -1}, "limit: -1 will not do"),
        ("trials", {"sort": "id; DROP"}, "cannot be sorted"),
        ("kernels", {"task": 2**70}, "will not do"),
        ("compare", {"a": "first", "b": "first", "threshold": "nan"}, "will not do"),
    ],
)
@ON_ONE_ENGINE
def test_a_bad_question_says_what_is_wrong(results, name, options, message):
    with pytest.raises(InputError, match=message):
        ask(results, name, **options)


def test_every_query_gives_strict_json_for_a_kernel_that_only_failed(results):
    failed = {"task": 2, "variant": variant(1, FAILING[0]).id[:6], "a": "first", "b": "second"}
    needs = {"compare": "a b", "variant": "variant", "measurements": "variant", "choices": ""}
    for name in QUERIES.keys() - {"sql"}:
        options = {key: failed[key] for key in needs.get(name, "task").split()}
        rows = ask(results, name, **options)
        assert json.loads(json.dumps(rows, allow_nan=False)) == rows
    assert columns(ask(results, "kernels", task=2), "seconds", "failed") == [(None, 1)]
    assert ask(results, "best", kernel="a\0b\udc80") == []


def test_kernels_share_out_the_time_and_tell_whether_the_search_still_gains(store):
    run, other = start(store, weight=3), replace(KERNEL, name="other", text="other")
    store.add_kernel(run, *TASK, default=variant(1))
    store.record_trial(run, *TASK, replace(variant(9), codegen_version=0), ok(0.1))
    for size, seconds in enumerate([4, 2, 3, 1.99, 5], 1):
        store.record_trial(run, *TASK, variant(size), ok(seconds))
    store.add_kernel(run, other, TARGET, DEVICE)
    store.record_trial(run, other, TARGET, DEVICE, variant(1, other), ok(1.99))
    store.record_peaks(DEVICE, TARGET.threads, Peaks({"f32": 2e9}, ((1, 1e9),)))
    first, second = ask(store, "kernels")
    assert (first["share"], second["share"]) == pytest.approx((0.75, 0.25))
    assert (first["trials_since_gain"], first["roofline_fraction"]) == (3, 1 / 1.99)
    curve = columns(ask(store, "convergence", task=1, limit=1), "trial", "best_seconds")
    assert curve == [(1, 4), (2, 2), (4, 1.99), (5, 1.99)]
    assert ask(store, "campaigns")[0]["speedup"] == pytest.approx((3 * 4 + 1.99) / (4 * 1.99))


def test_a_campaign_shows_its_progress_its_nodes_and_a_silent_driver(store):
    run = store.start_run("night", {}, trials=4)
    store.add_kernel(run, *TASK)
    store.record_trial(run, *TASK, variant(1), CRASH)
    store.renew_lease(run, "searching", [NodeReport("a", "CPU", ("measure",), 2, 0, 10.0, 9.0)])
    shown = ("state", "phase", "progress", "trials", "failed")
    assert columns(ask(store, "campaigns"), *shown) == [("running", "searching", 0.25, 1, 1)]
    assert ask(store, "campaigns")[0]["trials_per_second"] > 0
    assert columns(ask(store, "nodes"), "node", "state", "busy") == [("a", "running", 0.9)]
    with store.database.transaction(write=True) as connection:
        lapsed = store.database.now() - timedelta(seconds=1)
        connection.execute(schema.runs.update().values(lease_ends_at=lapsed))
    assert columns(ask(store, "campaigns"), "state") == [("lost",)]


@ON_ONE_ENGINE
def test_failures_that_differ_only_in_numbers_have_one_cause(store):
    run = start(store)
    logs = ["at [1, 2] got 1e-06 in f32", "at [7] got -nan in f32", "Traceback\n  f\nKeyError: x"]
    for size, log in enumerate(logs, 1):
        store.record_trial(run, *TASK, variant(size), Outcome(Status.WRONG_RESULT, log=log))
    assert columns(ask(store, "failures"), "count", "cause", "log") == [
        (2, "at [#] got # in f32", logs[1]),
        (1, "KeyError: x", logs[2]),
    ]
