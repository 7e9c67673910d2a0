import itertools

import pytest

from tilewright.orchestrator.measure.timing import Protocol, take_samples


def sample(call_seconds, **protocol):
    """The samples and the batches of a kernel that always takes `call_seconds`."""
    batches = []

    def time_calls(count):
        batches.append(count)
        return count * call_seconds

    return take_samples(time_calls, call_seconds, Protocol(**protocol), lambda: 0), batches


@pytest.mark.parametrize("seconds", [2e-7, 3e-5, 1e-3])
def test_short_calls_are_batched_and_cost_the_same_in_all(seconds):
    samples, batches = sample(seconds)
    assert samples == pytest.approx([seconds] * len(samples))
    assert batches[-1] * seconds >= 0.002
    assert 0.03 < sum(batches) * seconds < 0.045


def test_the_clearer_the_loser_the_fewer_its_samples():
    counts = [len(sample(ratio * 1e-3, rival_seconds=1e-3)[0]) for ratio in (10, 2.5, 1.5, 1.1)]
    assert counts == [1, 2, 3, 12]


def test_long_calls_are_not_repeated_needlessly():
    assert sample(2.0) == ([2.0] * 3, [1] * 3)
    assert sample(2.0, rival_seconds=0.01) == ([2.0], [])


@pytest.mark.parametrize(("waits", "expected"), [((4e-3, 4e-3, 0), 2e-3), ((4e-3,), 6e-3)])
def test_samples_that_had_to_share_their_core_count_only_if_all_did(waits, expected):
    upcoming, waited = itertools.cycle(waits), []

    def time_calls(count):
        waited.append(next(upcoming))
        return count * 2e-3 + waited[-1]

    samples = take_samples(time_calls, 2e-3, Protocol(rival_seconds=2e-3), lambda: sum(waited))
    assert len(samples) >= 3
    assert samples == pytest.approx([expected] * len(samples))


def test_a_clock_that_stands_still_ends_the_sampling():
    assert take_samples(lambda count: 0.0, 1.0, Protocol(), lambda: 0) == [0.0]
