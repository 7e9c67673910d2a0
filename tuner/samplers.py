"""Optuna samplers that know a space's constraints, and the choice among samplers."""

import copy
import random
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Point
from tilewright.compiler.space import Space
from tilewright.tuner.lattice import Rows
from tilewright.tuner.parameters import REJECTED, STATUS, Parameters, encode
from tilewright.tuner.prior import Lesson
from tilewright.tuner.ranking import RESULTS_BEFORE_MODEL, RESULTS_THAT_OUTWEIGH_LESSONS, Ranking
from tilewright.tuner.untried import Untried

SAMPLERS = ("model", "tpe", "random", "grid")

_MOST_PROPOSALS_FROM_ONE_RANKING = 64


def check_sampler(sampler: object) -> None:
    if not isinstance(sampler, BaseSampler) and sampler not in SAMPLERS:
        raise InputError(
            f"there is no sampler {sampler!r}: use one of {', '.join(SAMPLERS)}, or from Python an"
            " Optuna sampler"
        )


def make_sampler(
    sampler: object,
    space: Space,
    untried: Untried,
    rng: random.Random,
    lessons: Callable[[], Sequence[Lesson]],
) -> BaseSampler:
    check_sampler(sampler)
    match sampler:
        case BaseSampler():
            return _copy_of(sampler)
        case "tpe":
            return TPESampler(seed=rng.getrandbits(32))
        case "random":
            return _SimpleSampler(space, untried.random_point)
        case "grid":
            return _SimpleSampler(space, untried.next_in_order)
    return ModelSampler(space, untried, rng.getrandbits(64), lessons)


def _copy_of(sampler: BaseSampler) -> BaseSampler:
    """Samplers remember their study's parameters, and each kernel has others."""
    # Optuna's genetic samplers hold a lock, and locks cannot be copied.
    new_locks = {type(make()): make for make in (threading.Lock, threading.RLock)}
    held = vars(sampler).values()
    replaced = {id(each): new_locks[type(each)]() for each in held if type(each) in new_locks}
    try:
        return copy.deepcopy(sampler, replaced)
    except TypeError as error:
        raise InputError(
            f"each kernel needs a copy of the sampler, but {error}: give it a __deepcopy__ method"
        ) from error


class _PointSampler(BaseSampler):
    """Chooses a whole point at once, since the constraints tie its knobs together."""

    def __init__(self, space: Space) -> None:
        self._parameters = Parameters(space)

    @abstractmethod
    def choose(self, study: Study) -> Point | None: ...

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return self._parameters.distributions

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        point = self.choose(study)
        return encode(point) if point else {}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Reached only when no point was chosen. The search rejects what is of no use."""
        sampler = RandomSampler(trial.number)
        return sampler.sample_independent(study, trial, param_name, param_distribution)


class _SimpleSampler(_PointSampler):
    def __init__(self, space: Space, next_point: Callable[[], Point | None]) -> None:
        super().__init__(space)
        self._next_point = next_point

    def choose(self, study: Study) -> Point | None:
        return self._next_point()


class ModelSampler(_PointSampler):
    """Ranks many points with a cost model for each one that it proposes."""

    def __init__(
        self, space: Space, untried: Untried, seed: int, lessons: Callable[[], Sequence[Lesson]]
    ) -> None:
        super().__init__(space)
        self._space, self._untried, self._lessons = space, untried, lessons
        self._rng = np.random.default_rng(seed)
        self._rows: dict[int, Rows] = {}  # by trial number
        self._ranking: Ranking | None = None
        self._results_at_next_update = 0
        self._proposals_left = 0

    def handicaps(self, results: int) -> dict[str, float]:
        """See `prior.handicaps`. `results` is how many this search has of its own."""
        return self._get_ranking(results).handicaps

    def choose(self, study: Study) -> Point | None:
        trials = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        ranking = self._get_ranking(len(trials))
        if not ranking.has_lessons and len(trials) < RESULTS_BEFORE_MODEL:
            return self._untried.random_point()
        if len(trials) >= self._results_at_next_update or not self._proposals_left:
            self._update(ranking, [x for x in trials if x.user_attrs.get(STATUS) != REJECTED])
            # The more results there are, the more a fit costs and the less one result changes it.
            self._results_at_next_update = len(trials) + 3 + len(trials) // 25
            self._proposals_left = _MOST_PROPOSALS_FROM_ONE_RANKING
        self._proposals_left -= 1
        return ranking.first(self._untried.variant) or self._untried.random_point()

    def _get_ranking(self, results: int) -> Ranking:
        if self._ranking is None:
            lessons = self._lessons() if results < RESULTS_THAT_OUTWEIGH_LESSONS else ()
            self._ranking = Ranking(self._space, lessons, self._rng)
        return self._ranking

    def _update(self, ranking: Ranking, trials: Sequence[FrozenTrial]) -> None:
        new = [trial for trial in trials if trial.number not in self._rows]
        rows = ranking.lattice.rows(self._parameters.decode(trial.params) for trial in new)
        self._rows.update(zip((trial.number for trial in new), rows, strict=True))
        known = np.vstack([rows[:0], *(self._rows[trial.number] for trial in trials)])
        ranking.update(known, np.array([trial.value for trial in trials], np.float64))
