import random
import statistics
import subprocess
import sys

import optuna
import pytest

from tests.tuner.spaces import family, line, outcome, run, tile_seconds, tiles
from tilewright.compiler.errors import InputError
from tilewright.compiler.space import Space
from tilewright.tuner.search import SAMPLERS, KernelSearch


def ids(trials):
    return [trial.variant.id for trial in trials]


def test_the_default_comes_first_and_then_the_starts_interleaved():
    choices = {"x": range(9)}
    space = Space(
        (
            family("none", choices, [], legal=lambda knobs: False),
            family("a", choices, [{"x": 4}, {"x": 2}, {"x": 7}]),
            family("b", choices, [{"x": 5}]),
        )
    )
    search = KernelSearch(space, [], seed=0)
    asked = [search.ask() for _ in range(4)]
    assert asked[0] == space.default
    assert [str(variant.point) for variant in asked] == ["a x=4", "b x=5", "a x=2", "a x=7"]


@pytest.mark.parametrize("sampler", [*SAMPLERS, optuna.samplers.NSGAIISampler(seed=0)])
def test_a_small_space_gives_each_legal_variant_once(sampler):
    choices = {"x": range(6), "y": range(6), "unused": ("p", "q")}
    small = family("f", choices, legal=lambda k: k["x"] + k["y"] < 4, ignored=["unused"])
    search = KernelSearch(Space((small, family("bare", {}))), [], seed=0, sampler=sampler)
    found = ids(run(search, 100))
    assert len(found) == len(set(found)) == search.trial_count == 11
    assert search.exhausted


def test_a_start_may_lie_between_the_choices():
    space = Space((family("f", {"x": range(0, 40, 2), "y": (1, 2)}, [{"x": 7, "y": 1}]),))
    trials = run(KernelSearch(space, [], seed=0), 20)
    assert (trials[0].variant, len(set(ids(trials)))) == (space.default, 20)


def test_a_space_of_one_point_ends_normally():
    assert len(run(KernelSearch(line(1), [], seed=0), 100)) == 1


def test_the_last_legal_points_of_a_sparse_space_are_found():
    choices = {knob: range(12) for knob in "abcd"}
    sparse = family("f", choices, legal=lambda knobs: len(set(knobs.values())) == 1)
    assert len(run(KernelSearch(Space((sparse,)), [], seed=0), 100)) == 12


def test_a_huge_space_of_few_variants_ends():
    choices = {knob: range(10) for knob in "abcdefgh"}
    space = Space((family("f", choices, ignored="bcdefgh"),))
    assert len(run(KernelSearch(space, [], seed=0), 100)) == 10


def test_a_space_with_no_legal_point_says_why():
    space = Space((family("f", {"x": [8]}, [], lambda knobs: False), family("g", {"y": []}, [])))
    with pytest.raises(InputError, match="f x=8: too big; g: the knob y has no values"):
        KernelSearch(space, [], seed=0)


def test_an_unknown_sampler_is_refused():
    with pytest.raises(InputError, match="model, tpe, random"):
        KernelSearch(line(2), [], seed=0, sampler="magic")


def test_variants_in_flight_are_distinct_and_an_abandoned_one_returns():
    search = KernelSearch(line(40), [], seed=0)
    run(search, 10)
    flying = [search.ask() for _ in range(30)]
    assert len({variant.id for variant in flying}) == search.in_flight == 30
    assert search.ask() is None
    search.abandon(flying[7])
    assert not search.exhausted
    assert [search.ask(), search.ask()] == [flying[7], None]
    for variant in [*flying, flying[7]]:
        search.tell(variant, outcome(1))
    assert (search.trial_count, search.in_flight) == (40, 0)


def test_a_search_resumes_without_repeats():
    history = run(KernelSearch(line(20), [], seed=0), 7)
    search = KernelSearch(line(20), history, seed=0)
    assert [trial.user_attrs["variant"] for trial in search.study.trials] == ids(history)
    later = run(search, 100)
    assert (len(later), len(set(ids(history + later)))) == (13, 20)


def test_history_from_another_space_counts_but_does_not_guide():
    older = [
        family("gone", {"x": [0]}),
        family("line", {"x": [99]}),
        family("line", {"x": [0], "y": [0]}),
    ]
    history = run(KernelSearch(Space(tuple(older[:2])), [], seed=0), 2, lambda variant: 0.5)
    history += run(KernelSearch(Space((older[2],)), [], seed=0), 1)
    search = KernelSearch(line(12), history, seed=0)
    assert (search.trial_count, search.best_seconds, search.study.trials) == (3, 0.5, [])
    assert len(run(search, 100)) == 12


def test_failures_are_never_finalists():
    search = KernelSearch(line(12), [], seed=0)
    assert (search.best_seconds, search.finalists(3)) == (None, [])
    run(search, 12, lambda variant: {3: 2.0, 5: 1.0, 9: 3.0}.get(variant.point.knobs[0][1]))
    assert [str(variant.point) for variant in search.finalists(2)] == ["line x=5", "line x=3"]
    assert len(search.finalists(9)) == 3
    assert search.best_seconds == search.study.best_value == 1
    assert search.study.best_params == {"family": "line", "line.x": 5}


def test_a_seed_repeats_a_search():
    first, again, other = (
        ids(run(KernelSearch(tiles(), [], seed=seed), 16, tile_seconds)) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_the_model_beats_random_search_under_noise():
    def best(sampler, seed):
        rng = random.Random(seed)

        def noisy(variant):
            return tile_seconds(variant) * rng.lognormvariate(0, 0.1) * rng.choice([1] * 19 + [3])

        search = KernelSearch(tiles(), [], seed=seed, sampler=sampler)
        run(search, 80, noisy)
        return min(map(tile_seconds, search.finalists(5)))

    model, chance = (statistics.mean(best(s, n) for n in range(5)) for s in ("model", "random"))
    assert model < 0.85 * chance


def test_the_model_learns_to_avoid_failures():
    def seconds(variant):
        return None if dict(variant.point.knobs)["c"] > 6 else tile_seconds(variant)

    trials = run(KernelSearch(tiles(), [], seed=0), 80, seconds)
    assert sum(trial.outcome.seconds is None for trial in trials[30:]) < 15  # 31 by chance


def test_a_search_starts_quietly_and_without_scikit_learn(pytestconfig):
    root = pytestconfig.rootpath
    script = (
        "import sys; from tests.tuner.spaces import *; import tilewright.tuner.budget as budget;"
        "run(budget.KernelSearch(tiles(), [], seed=0), 6); print('sklearn' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=root, check=True
    )
    assert (done.stdout, done.stderr) == ("False\n", "")
