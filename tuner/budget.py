"""Which kernel gets the next trial."""

from collections.abc import Mapping
from typing import TypeVar

from tilewright.tuner.standing import Standing

Key = TypeVar("Key")

_RECENT_TRIALS = 16
# With no recent gain to go by, a kernel's nth trial is expected to cut its time by this over n.
_HOPE = 0.25


def next_kernel(
    searches: Mapping[Key, Standing],
    *,
    trials: int | None = None,
    calls: Mapping[Key, float] | None = None,
) -> Key | None:
    """The key of a search whose `ask` will give a variant, or None if none should be asked now.

    With `trials`, each kernel gets exactly that many in all, unless its space is smaller, and all
    advance together. Without, each gets its default measured, and then a trial goes where it is
    expected to save the most time; `calls` says how often each kernel runs (once if absent).
    """
    wanting = [
        key
        for key, search in searches.items()
        if (trials is None or _started(search) < trials) and not search.exhausted
    ]
    if not wanting:
        return None
    neediest = min(wanting, key=lambda key: _started(searches[key]))
    if trials is not None or _started(searches[neediest]) == 0:
        return neediest

    totals = {
        key: search.best_seconds * (calls or {}).get(key, 1)
        for key, search in searches.items()
        if search.best_seconds is not None
    }
    # Nothing can be built while a kernel has no working variant, so it counts as the slowest.
    slowest = max(totals.values(), default=1.0)
    return max(wanting, key=lambda key: totals.get(key, slowest) * _expected_gain(searches[key]))


def _started(search: Standing) -> int:
    return search.trial_count + search.in_flight


def _expected_gain(search: Standing) -> float:
    """The fraction of the kernel's time that one more trial may save."""
    # Trials in flight have already been spent on the recent trend.
    trend = search.recent_gain(_RECENT_TRIALS) / (_RECENT_TRIALS + search.in_flight)
    return trend + _HOPE / _started(search)
