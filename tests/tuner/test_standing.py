import pytest

from tilewright.tuner.standing import Standing


def test_a_standing_follows_the_best_time_and_its_gains():
    standing = Standing()
    standing.note(None)
    assert (standing.best_seconds, standing.recent_gain(5)) == (None, 0)
    for seconds in (10, 12, 8, None, 7.99, 9):
        standing.note(seconds)
    assert (standing.trial_count, standing.best_seconds) == (7, 7.99)
    gains = [standing.recent_gain(trials) for trials in (1, 3, 4, 100)]
    assert gains == pytest.approx([0, 1 - 7.99 / 8, 0.201, 0.201])
