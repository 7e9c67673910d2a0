from dataclasses import replace

import pytest

from tests.db.examples import CRASH, DEVICE, KERNEL, TARGET, TASK, ok, start, variant
from tilewright.compiler.errors import InputError
from tilewright.db.queries import ask


def night(store, edition, outcomes, campaign="nightly"):
    """A run of kernels by name. Another `edition` gives each a new text."""
    run = store.start_run(campaign, {})
    for name, outcome in outcomes.items():
        kernel = replace(KERNEL, name=name, text=f"{name} {edition}")
        store.add_kernel(run, kernel, TARGET, DEVICE)
        if outcome is not None:
            store.record_trial(run, kernel, TARGET, DEVICE, variant(1, kernel), outcome)
    store.finish_run(run, "finished")


def verdicts(store, a="nightly~1", b="nightly", **options):
    return {row["kernel"]: row["verdict"] for row in ask(store, "compare", a=a, b=b, **options)}


def test_only_a_change_beyond_the_noise_and_the_threshold_counts(store):
    cases = {
        "broken": (ok(1), CRASH, "broken"),
        "slower": (ok(0.99, 1, 1.01), ok(1.19, 1.2, 1.21), "regression"),
        "faster": (ok(1), ok(0.5), "gain"),
        "mended": (CRASH, ok(1), "mended"),
        "noisy": (ok(0.9, 1, 1.15), ok(1.1, 1.2, 1.3), "same"),
        "slight": (ok(1), ok(1.03), "same"),
        "untried": (ok(1), None, "no_result"),
    }
    night(store, 1, {name: case[0] for name, case in cases.items()} | {"old": ok(1)})
    night(store, 2, {name: case[1] for name, case in cases.items()} | {"new": ok(1)})
    expected = {name: case[2] for name, case in cases.items()} | {"old": "removed", "new": "added"}
    assert list(verdicts(store).items()) == list(expected.items())
    assert verdicts(store, "1", "#2", threshold=0.01, kernel="slight") == {"slight": "regression"}
    for missing in "nightly~2", "weekly", "3":
        with pytest.raises(InputError, match="there is no"):
            verdicts(store, missing)


def test_a_run_is_judged_by_what_was_known_at_its_end(store):
    first = start(store, "nightly")
    store.record_trial(first, *TASK, replace(variant(1), codegen_version=0), ok(1))
    store.finish_run(first, "finished")
    for size, seconds in (2, 3), (3, 2):
        run = start(store, "nightly")
        store.record_trial(run, *TASK, variant(size), ok(seconds))
        store.record_final(run, *TASK, {variant(size).id: ok(seconds)})
        store.finish_run(run, "finished")
    assert verdicts(store, "nightly~2", "nightly~1") == {"mm": "regression"}  # a new compiler
    assert verdicts(store) == {"mm": "gain"}

    run = start(store, "nightly", (replace(KERNEL, name="renamed"), TARGET, DEVICE))
    store.record_final(run, *TASK, {variant(3).id: replace(ok(3), slowdown=1.5)})
    (row,) = ask(store, "compare", a="nightly~1", b="nightly")
    assert (row["change"], row["verdict"]) == (0.5, "same")  # the whole machine was slower
