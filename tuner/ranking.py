"""Draws many candidates around the points that look best, and ranks them with the cost models."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tilewright.compiler.records import Point
from tilewright.compiler.space import Space
from tilewright.tuner.cost_model import TREES, Costs, Forest, costs_of
from tilewright.tuner.features import Features
from tilewright.tuner.lattice import Lattice, Rows
from tilewright.tuner.prior import Lesson, Prior, applicable, points_of

_PARENTS = 5  # the fastest points, whose surroundings are searched
_CLOSELY_SEARCHED = 3  # the parents for which every change of one knob is a candidate
_MATES = 16  # the fastest points, with which the parents are crossed
_BROOD = 100  # candidates are drawn in multiples of this
_LEAST_FITTED, _MOST_FITTED = 4, 256  # results

_OPTIMISM = 1.5  # where our own trees disagree, a point may be better than it looks
_CAUTION = 0.5  # where those of the lessons do, it is likely to be worse
_EVEN_TRUST = 30  # with so many results of its own, a search trusts them as much as its lessons
_LEAST_SPREAD = 0.05  # in log time: smaller differences are noise
# The lower these are, the more each proposal follows a few trees, and so differs from the last.
_OWN_CONSENSUS, _PAST_CONSENSUS = 4.0, 1.0


class Ranking:
    """One forest is fitted to the lessons, once, and another to the search's own results."""

    def __init__(self, space: Space, lessons: Sequence[Lesson], rng: np.random.Generator) -> None:
        lessons = applicable(lessons, space)
        self.families_met = {point.family for point in points_of(lessons)}
        self.lattice = lattice = Lattice(space, rng, points_of(lessons))
        self._rng, self._features = rng, Features(lattice)
        self._prior = Prior(lessons, lattice, self._features, rng) if lessons else None
        self._starts = lattice.rows(x.point(start) for x in lattice.families for start in x.starts)
        self._spent: set[int] = set()  # the keys of rows that were measured or offered
        self._candidates = self._starts[:0]
        self._is_spent = np.zeros(0, bool)
        self._own = self._past = np.zeros((TREES, 0))  # each tree's cost of each candidate
        self._trust_in_past = 0.0

    def update(self, rows: Rows, seconds: NDArray[np.float64]) -> None:
        """Draw new candidates, given all results so far. A failure has NaN seconds."""
        self._spent.update(self.lattice.keys(rows).tolist())
        order = np.argsort(seconds)
        if len(order) > _MOST_FITTED:
            half = _MOST_FITTED // 2
            order[half:_MOST_FITTED] = self._rng.choice(order[half:], half, replace=False)
        rows, costs = rows[order[:_MOST_FITTED]], costs_of(seconds[order[:_MOST_FITTED]])
        self._candidates = self._draw(rows if len(rows) else self._starts[:1])
        self._is_spent = np.zeros(len(self._candidates), bool)
        if len(self._candidates):
            self._predict(np.vstack([rows, self._candidates]), costs)

    def best_first(self) -> Iterator[Point]:
        """The candidates that were never offered, by a new random blend of the trees.

        So a batch of proposals is varied, though no result arrives between them.
        """
        if self._is_spent.all():
            return
        rng, trust = self._rng, self._trust_in_past
        if 0 < trust < 1:
            # Mostly near 0 or 1: misleading lessons then spoil only some of the proposals.
            trust = rng.beta(trust, 1 - trust)
        own = self._blend(self._own, _OWN_CONSENSUS, -_OPTIMISM) if trust < 1 else 0
        past = self._blend(self._past, _PAST_CONSENSUS, _CAUTION) if trust > 0 else 0
        order = np.argsort((1 - trust) * own + trust * past)
        for index in order[~self._is_spent[order]].tolist():
            self._is_spent[index] = True
            self._spent.add(int(self.lattice.keys(self._candidates[index])))
            yield self.lattice.point(self._candidates[index])

    def _blend(self, costs: Costs, consensus: float, doubt: float) -> Costs:
        weights = self._rng.dirichlet(np.full(TREES, consensus))
        blend: Costs = (weights[:, None] * costs).sum(axis=0) + doubt * costs.std(axis=0)
        return blend

    def _draw(self, fastest: Rows) -> Rows:
        """Distinct rows that are not spent, in a random order so that ties fall evenly."""
        lattice, parents = self.lattice, fastest[:_PARENTS]
        drawn = [
            self._starts,
            lattice.neighbours(parents[:_CLOSELY_SEARCHED]),
            lattice.mutations(parents, 4 * _BROOD, changes=2.5),
            lattice.crossings(parents, fastest[:_MATES], _BROOD),
            lattice.random(3 * _BROOD),
        ]
        if self._prior:
            drawn += [
                favourites := self._prior.favourites,
                lattice.mutations(favourites, 2 * _BROOD, changes=1.5),
                lattice.crossings(np.vstack([parents, self._starts]), favourites, 2 * _BROOD),
            ]
        rows = np.vstack(drawn)
        keys, firsts = np.unique(lattice.keys(rows), return_index=True)
        is_new = [key not in self._spent for key in keys.tolist()]
        return rows[self._rng.permutation(firsts[is_new])]

    def _predict(self, rows: Rows, costs: Costs) -> None:
        """The first rows have these costs, and the rest are the candidates."""
        known, features = len(costs), self._features.of(rows)
        if self._prior:
            past = self._prior.predict(rows, features)
            self._past, self._trust_in_past = past[:, known:], 1.0
            if known < _LEAST_FITTED:
                return
            expected = past.mean(axis=0, dtype=np.float32)
            features = np.column_stack([features, expected])
            # Our own costs are cut off lower, which must not make them count for less.
            self._past *= min(1, costs.std() / (expected[:known].std() + _LEAST_SPREAD) + 1e-3)
            self._trust_in_past = _EVEN_TRUST / (_EVEN_TRUST + known)
        self._own = Forest(features[:known], costs, self._rng).predict(features[known:])
