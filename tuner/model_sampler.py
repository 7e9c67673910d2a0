"""An Optuna sampler that ranks many legal points with a cost model for each one it proposes."""

import random
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.trial import FrozenTrial, TrialState

from tilewright.compiler.records import Point
from tilewright.compiler.space import Space
from tilewright.tuner.cost_model import CostModel
from tilewright.tuner.parameters import REJECTED, STATUS, Parameters, encode
from tilewright.tuner.untried import Untried

_RESULTS_BEFORE_MODEL = 8
_PARENTS = 5  # the fastest points, whose surroundings are searched
_CLOSELY_SEARCHED = 3  # the parents for which every change of one knob is a candidate
_MUTATIONS = 150
_RANDOM_POINTS = 150


class ModelSampler(BaseSampler):
    def __init__(self, space: Space, untried: Untried, rng: random.Random) -> None:
        self._parameters = Parameters(space)
        self._untried = untried
        self._rng = rng
        self._model = CostModel(space, rng.getrandbits(32))
        self._independent = RandomSampler(rng.getrandbits(32))
        self._points: dict[int, Point] = {}  # by trial number
        self._shortlist: list[Point] = []  # the most promising last
        self._proposals_left = 0  # before the shortlist is made anew

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._parameters.distributions

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if self._proposals_left == 0 or not self._shortlist:
            results = self._results(study)
            self._shortlist = self._rank(results)
            # The more results there are, the more a fit costs and the less one result changes it.
            self._proposals_left = 2 + len(results) // 50
        self._proposals_left -= 1
        while self._shortlist:
            if self._untried.variant(point := self._shortlist.pop()):
                return encode(point)
        spare = self._untried.any_point()
        return encode(spare) if spare else {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

    def _results(self, study: Study) -> dict[Point, float | None]:
        results = {}
        for trial in study.get_trials(
            deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED)
        ):
            if trial.user_attrs.get(STATUS) != REJECTED:
                if trial.number not in self._points:
                    self._points[trial.number] = self._parameters.decode(trial.params)
                results[self._points[trial.number]] = trial.value
        return results

    def _rank(self, results: dict[Point, float | None]) -> list[Point]:
        times = {point: seconds for point, seconds in results.items() if seconds is not None}
        if len(results) < _RESULTS_BEFORE_MODEL or not times:
            return self._untried.random_points(_RESULTS_BEFORE_MODEL)
        parents = sorted(times, key=times.__getitem__)[:_PARENTS]
        candidates = [
            *(
                point
                for parent in parents[:_CLOSELY_SEARCHED]
                for point in self._untried.neighbours(parent)
            ),
            *self._untried.mutations(parents, _MUTATIONS),
            *self._untried.random_points(_RANDOM_POINTS),
        ]
        candidates = list(dict.fromkeys(candidates))
        if not candidates:
            return []
        self._rng.shuffle(candidates)  # so that ties fall evenly
        return [candidates[n] for n in np.argsort(self._model.scores(results, candidates))]
