"""Predicts how good a point is from those measured so far, with extremely randomised trees."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tilewright.compiler.records import KnobValue, Point
from tilewright.compiler.space import Space

_TREES = 24
_FAILURE_PENALTY = 0.1  # in log time, beyond the slowest cost


class CostModel:
    """One model serves all families, so what a knob teaches carries over to its namesakes."""

    def __init__(self, space: Space, seed: int) -> None:
        values: dict[str, set[KnobValue]] = defaultdict(set)
        for family in space.families:
            for knob, choices in family.choices.items():
                values[knob].update(choices)
        self._knobs = {knob: _Feature(each) for knob, each in values.items() if len(each) > 1}
        self._family = _Feature({family.name for family in space.families})
        self._random = np.random.RandomState(seed)

    def scores(
        self, results: Mapping[Point, float | None], candidates: Sequence[Point]
    ) -> NDArray[np.float64]:
        """How much each candidate promises. A result is a time, or None for a failure."""
        # scikit-learn takes a second to import, and a short search never gets this far.
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        known, unknown = self._encode(list(results)), self._encode(candidates)
        costs = _costs(list(results.values()))
        # A forest object spends several times longer on checks than on trees as small as these.
        tree = ExtraTreeRegressor(random_state=self._random)
        with config_context(skip_parameter_validation=True):
            predictions = np.array(
                [
                    tree.fit(known, costs, check_input=False).predict(unknown, check_input=False)
                    for _ in range(_TREES)
                ]
            )
        # Where the trees disagree, a point may be better than it looks.
        optimism: NDArray[np.float64] = predictions.std(axis=0) - predictions.mean(axis=0)
        return optimism

    def _encode(self, points: Sequence[Point]) -> NDArray[np.float32]:
        knobs = [dict(point.knobs) for point in points]
        columns = [self._family.encode([point.family for point in points])]
        for knob, feature in self._knobs.items():
            columns.append(feature.encode([each.get(knob) for each in knobs]))
        return np.hstack(columns)


class _Feature:
    """The columns for one knob: one for each word, and a number's rank and alignment."""

    def __init__(self, values: set[KnobValue]) -> None:
        numbers = sorted(value for value in values if isinstance(value, int))
        words = sorted(value for value in values if isinstance(value, str))
        ordered: list[KnobValue] = [*numbers, *words]
        columns = [[int(value == word) for value in ordered] for word in words]
        # Hardware favours powers of two and their multiples, which rank alone would hide.
        ranks = list(range(len(numbers)))
        factors_of_two = [(number & -number).bit_length() for number in numbers]
        is_power_of_two = [int(number.bit_count() <= 1) for number in numbers]
        for column in (ranks, factors_of_two, is_power_of_two):
            if len(set(column)) > 1:
                columns.append(column + [-1] * len(words))
        self._rows: dict[KnobValue | None, int] = {value: n for n, value in enumerate(ordered)}
        # The last row stands for a family that lacks this knob.
        self._table = np.array([[*column, -1] for column in columns], np.float32).T

    def encode(self, values: Sequence[KnobValue | None]) -> NDArray[np.float32]:
        return self._table[[self._rows.get(value, -1) for value in values]]


def _costs(times: Sequence[float | None]) -> NDArray[np.float64]:
    """Log times, cut off at their median: how slow a slow point is, is noise to the search."""
    logs = np.log(np.array(times, np.float64))
    ceiling = np.nanmedian(logs)
    costs: NDArray[np.float64] = np.minimum(logs, ceiling)
    costs[np.isnan(logs)] = ceiling + _FAILURE_PENALTY
    return costs
