"""What lessons do for a search, and for a kernel that is never measured."""

import random
import statistics
from dataclasses import replace

import pytest

from tests.tuner.spaces import family, run, tile_seconds, tiles
from tilewright.compiler.records import Point
from tilewright.compiler.space import Space
from tilewright.tuner.prediction import predict
from tilewright.tuner.prior import Lesson, applicable, handicaps
from tilewright.tuner.search import KernelSearch


def lesson_of(space, seconds, count=150, sampler="model", **options):
    trials = run(KernelSearch(space, seed=7, sampler=sampler), count, seconds)
    results = [(trial.variant.point, trial.outcome.seconds) for trial in trials]
    return Lesson(results, default=space.default.point, **options)


@pytest.fixture(scope="module")
def lesson():
    """From a device that is three times slower."""
    return lesson_of(tiles(), lambda variant: 3 * tile_seconds(variant))


def mean_best(space, seconds, count, lessons):
    searches = (KernelSearch(space, seed=seed, lessons=lambda: lessons) for seed in range(4))
    runs = (run(search, count, seconds) for search in searches)
    return statistics.mean(min(trial.outcome.seconds for trial in trials) for trials in runs)


def test_a_lesson_makes_the_first_trials_good(lesson):
    assert mean_best(tiles(), tile_seconds, 8, [lesson]) < 1.15
    assert mean_best(tiles(), tile_seconds, 8, []) > 1.8


def test_a_search_gets_over_a_misleading_lesson():
    misleading = lesson_of(tiles(), lambda variant: 1 / tile_seconds(variant))
    assert mean_best(tiles(), tile_seconds, 100, [misleading]) < 1.5  # 5.6 where it points


def test_the_more_similar_of_two_lessons_counts_for_more(lesson):
    other = lesson_of(tiles(), lambda variant: 1 / tile_seconds(variant), similarity=0.05)
    lessons = [replace(other, differences=(5.0,)), replace(lesson, differences=(0.5,))]
    assert mean_best(tiles(), tile_seconds, 8, lessons) < 1.2


def test_what_a_knob_means_carries_over_to_another_shape():
    """The best distance is always 20, and each shape reaches it with another value of the knob."""

    def distance(x, shape):
        return (7 * x + shape) % 64

    def space_for(shape):
        def features(knobs, setting):
            return {"distance": distance(knobs["x"], setting or shape)}

        return Space((replace(family("f", {"x": range(64), "y": range(4)}), features=features),))

    def seconds_for(shape):
        return lambda variant: 1 + abs(distance(variant.point.knobs[0][1], shape) - 20) / 16

    lessons = [
        replace(lesson_of(space_for(n), seconds_for(n), 100, "random"), setting=n, default=None)
        for n in (5, 31, 47)
    ]
    space, seconds = space_for(60), seconds_for(60)
    knobs_alone = Space((replace(space.families[0], features=None),))
    assert mean_best(space, seconds, 3, lessons) < 1.2 < mean_best(knobs_alone, seconds, 3, lessons)


def test_lessons_are_matched_by_name_or_else_by_knobs():
    def lesson_in(name, knob, count=12):
        return Lesson([(Point(name, ((knob, value),)), 1.0) for value in range(count)])

    space = Space((family("f32", {"x": range(3)}),))
    lessons = [lesson_in("bf16", "x"), lesson_in("f32", "y"), lesson_in("f32", "x", count=2)]
    (kept,) = applicable(lessons, space)
    assert {point.family for point, _ in kept.results} == {"f32"}


def test_values_that_the_space_lacks_are_never_proposed(lesson):
    choices = dict.fromkeys("abcd", (1, 4, 7)) | {"order": ("mn",)}
    space = Space((family("packed", choices), family("new", {"x": (1, 2)})))
    trials = run(KernelSearch(space, seed=0, lessons=lambda: [lesson]), 200)
    assert len({trial.variant.id for trial in trials}) == len(trials) == 3**4 + 2


def test_distant_lessons_do_not_overrule_the_spaces_own_guesses(lesson):
    assert handicaps([lesson])["packed"] == 1 < handicaps([lesson])["plain"]
    assert handicaps([replace(lesson, similarity=0.05)]) == {}


def test_a_prediction_beats_a_poor_default(lesson):
    prediction = predict(tiles(), [lesson])
    assert tile_seconds(prediction.variant) < 1.3 < 4 < tile_seconds(tiles().default)
    assert prediction.evidence["source"] == "predicted"
    assert predict(tiles(), [lesson]) == prediction


def test_thin_or_distant_history_predicts_nothing(lesson):
    assert predict(tiles(), []) is None
    assert predict(tiles(), [replace(lesson, results=lesson.results[:12])]) is None
    assert predict(tiles(), [replace(lesson, similarity=0.3)]) is None
    assert predict(tiles(), [replace(lesson, similarity=0.1)] * 8) is None


def test_gains_as_small_as_noise_predict_nothing():
    rng = random.Random(0)
    flat = lesson_of(tiles(), lambda variant: rng.uniform(1, 1.025), 60, "random")
    assert predict(tiles(), [flat]) is None
