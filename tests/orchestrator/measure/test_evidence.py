"""Finals and drift, on made-up machines whose true times are known."""

import random
from collections import Counter

import pytest

from tests.db.examples import CRASH, ok, variant
from tilewright.db.records import Outcome, Status, median_interval
from tilewright.orchestrator.measure.drift import Pace, Yardstick
from tilewright.orchestrator.measure.race import FEWEST_ROUNDS, MOST_ROUNDS, race
from tilewright.orchestrator.tuning.finalists import Leaders


def final(times, *, noise=0.002, seed=0, pace=lambda entrant, turn: 1):
    """The outcomes, the winner, and each entrant's turns. `pace` sees the turns of all so far."""
    rng, turns = random.Random(seed), Counter()

    def turn(entrant, _):
        turns[entrant] += 1
        return ok(times[entrant] * pace(entrant, turns.total()) * rng.lognormvariate(0, noise))

    outcomes = race(len(times), turn, lambda: True, {0: times[0]})
    return outcomes, min(turns, key=lambda n: outcomes[n].steady_seconds), turns


def test_losers_leave_early_and_a_tie_ends_the_final():
    _, winner, turns = final([1.5, 1.0, 1.04, 1.001])
    assert winner in (1, 3)
    assert turns[0] == FEWEST_ROUNDS
    assert turns[2] == 6
    assert turns[1] < 12


def test_a_close_pair_on_a_noisy_machine_gets_more_rounds_and_the_better_one_wins():
    finals = [final([1.03, 1.0], noise=0.03, seed=seed) for seed in range(100)]
    assert sum(winner for _, winner, _ in finals) >= 95
    assert 10 < sum(turns[0] for *_, turns in finals) / 100 < MOST_ROUNDS


def test_a_loser_that_left_before_the_machine_slowed_does_not_win():
    outcomes, winner, _ = final(
        [1.0, 1.002, 1.15], noise=0.015, pace=lambda _, turn: 1 + 0.5 * (turn > 9)
    )
    assert winner != 2
    assert outcomes[2].steady_seconds / outcomes[winner].steady_seconds == pytest.approx(1.15, 0.04)


def test_a_busy_spell_that_suits_one_variant_does_not_decide():
    def pace(entrant, turn):
        return 1 if turn > 30 else (1.3, 1.8)[entrant]

    outcomes, winner, _ = final([1.05, 1.0], pace=pace)
    assert winner == 1
    assert outcomes[1].samples == pytest.approx([1.0] * len(outcomes[1].samples), 0.02)


def test_one_lucky_sample_does_not_win():
    assert final([1.0, 1.05], pace=lambda _, turn: 0.1 if turn == 2 else 1)[1] == 0


def test_a_final_in_which_all_fail_or_time_is_short_still_answers():
    assert race(2, lambda *_: CRASH, lambda: True, {0: 1}) == [CRASH, CRASH]
    assert race(1, lambda *_: ok(1), lambda: False, {})[0].samples == (1,) * FEWEST_ROUNDS


@pytest.mark.parametrize("count", [6, 9, 12, 25, 60])
def test_the_interval_holds_the_true_median_95_times_in_100(count):
    rng = random.Random(count)
    draws = ([rng.lognormvariate(0, 1) for _ in range(count)] for _ in range(2000))
    assert 0.95 <= sum(low <= 1 <= high for low, high in map(median_interval, draws)) / 2000 < 1


def trial(seconds, rival, turns, pace=None):
    """The steady time of a trial, given what each further turn would take."""
    pace = pace or Pace(Yardstick("default", 2.0), lambda: 0)
    turns = {name: list(times) for name, times in turns.items()}
    outcome = pace.correct("new", ok(seconds), rival, lambda name: ok(turns[name].pop(0)))
    assert not any(turns.values())
    assert outcome.samples == (seconds,)
    return outcome.steady_seconds


def test_a_good_variant_timed_in_a_slow_minute_is_neither_lost_nor_the_leader():
    good, better = (trial(x, 1.2, {"default": [2.8] * 3, "new": [x] * 2}) for x in (1.5, 1.4))
    assert 1.2 < better < good < 1.05 * 1.2


def test_one_that_beats_the_leader_even_in_a_slow_minute_leads():
    assert trial(1.1, 1.2, {"default": [2.8] * 3, "new": [1.1] * 2}) == pytest.approx(1.1)


def test_one_disturbed_reading_of_the_yardstick_crowns_nobody():
    assert trial(1.3, 1.2, {"default": [4, 2, 2], "new": [1.3] * 2}) == pytest.approx(1.3)


def test_a_slow_spell_that_ends_before_the_yardstick_runs_buries_nobody():
    pace = Pace(Yardstick("default", 2.0), lambda: 0)
    trial(9, 1.2, {"default": [3.6]}, pace)
    assert trial(1.8, 1.2, {"default": [2] * 3, "new": [1, 1]}, pace) == pytest.approx(1.0, 0.01)


def test_a_steady_machine_changes_no_time_and_clear_losers_seldom_cost_a_reading():
    pace = Pace(Yardstick("default", 2.0), lambda: 0)
    assert trial(1.3, 1.2, {"default": [2.01]}, pace) == 1.3
    assert trial(5, 1.2, {}, pace) == 5


def test_finalists_are_chosen_by_steady_time_and_unknown_paces_crowd_nobody_out():
    leaders = Leaders()
    for size in range(10):
        leaders.note(variant(size), ok(0.7 + size / 100))
        leaders.note(variant(10 + size), Outcome(Status.OK, (1.1 + size / 10,), slowdown=1))
    leaders.note(variant(99), Outcome(Status.OK, (1.6,), slowdown=1.6))
    assert [each.schedule[0].size for each in leaders.finalists()] == [99, 10, 11, 12, 0, 1, 2]


def test_a_final_in_a_slow_minute_compares_with_trials():
    slow = {name: Outcome(Status.OK, (s,), slowdown=1) for name, s in [("a", 1.5), ("default", 3)]}
    assert Leaders().at_the_pace_of_trials(slow, "default", 2.0)["a"].steady_seconds == 1


@pytest.mark.parametrize(("pace", "winner"), [(1.0, 2), (1.6, 1)])
def test_only_a_calm_final_overturns_the_trials(pace, winner):
    leaders = Leaders()
    for size, seconds in (0, 1.1), (1, 1.0), (2, 1.03):
        leaders.note(variant(size), Outcome(Status.OK, (seconds,), slowdown=1))
    timed = {
        variant(size).id: Outcome(Status.OK, (pace * seconds,), slowdown=1)
        for size, seconds in enumerate([1.1, 1.0, 0.8])
    }
    restated = leaders.at_the_pace_of_trials(timed, variant(0).id, 1.1)
    assert min(restated, key=lambda key: restated[key].steady_seconds) == variant(winner).id
