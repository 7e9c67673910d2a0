"""The search of one kernel's space: an Optuna study that only ever yields new, legal variants."""

import random
from collections.abc import Sequence

import optuna
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import TrialState

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Point, Variant
from tilewright.compiler.space import Space
from tilewright.db.records import Outcome, Trial
from tilewright.tuner.model_sampler import ModelSampler
from tilewright.tuner.parameters import REJECTED, STATUS, Parameters, encode
from tilewright.tuner.study import create_study, frozen_trial, state_of
from tilewright.tuner.untried import Untried, interleave

SAMPLERS = ("model", "tpe", "random")
_ATTEMPTS = 8  # that a sampler gets at a new, legal point before one is chosen for it


class KernelSearch:
    """Proposes the default, then each family's good guesses, then what the sampler finds.

    Every variant from `ask` ends with one `tell` or `abandon`. Any number may be in flight.
    """

    def __init__(
        self,
        space: Space,
        history: Sequence[Trial] = (),
        *,
        seed: int | None = None,
        sampler: str | BaseSampler = "model",
    ) -> None:
        _require_a_legal_point(space)
        # A resumed search should not replay the random choices that gave its history.
        rng = random.Random(None if seed is None else f"{seed}/{len(history)}")
        self._parameters = Parameters(space)
        self._untried = Untried(space, (trial.variant.id for trial in history), rng)
        starts = interleave(map(family.point, family.starts) for family in space.families)
        self._queue = list(starts)
        self._in_flight: dict[str, optuna.Trial] = {}
        self._told: set[str] = set()
        self.study = create_study(_make_sampler(sampler, space, self._untried, rng))
        self.take_in(history)

    @property
    def in_flight(self) -> int:
        return len(self._in_flight)

    @property
    def exhausted(self) -> bool:
        """Whether `ask` has nothing more to give, unless a variant in flight is abandoned."""
        return self._untried.any_point() is None

    def ask(self) -> Variant | None:
        """The next variant to measure, or None if every legal one is tried or in flight."""
        while self._queue:
            if self._untried.variant(point := self._queue.pop(0)):
                return self._propose(point)
        spare = self._untried.any_point()
        if spare is None:
            return None
        for _ in range(_ATTEMPTS):
            if variant := self._propose():
                return variant
        return self._propose(spare)

    def tell(self, variant: Variant, outcome: Outcome) -> bool:
        """Report a result. Returns False, and ignores it, if the variant is not in flight."""
        if (trial := self._in_flight.pop(variant.id, None)) is None:
            return False
        trial.set_user_attr(STATUS, outcome.status.value)
        self.study.tell(trial, outcome.seconds, state_of(outcome))
        self._told.add(variant.id)
        return True

    def take_in(self, trials: Sequence[Trial]) -> None:
        """Learn from results that were measured elsewhere. Those already known are skipped."""
        for trial in trials:
            variant = trial.variant
            if variant.id in self._told or self.tell(variant, trial.outcome):
                continue
            self._told.add(variant.id)
            self._untried.take(variant)
            if variant.point in self._parameters:
                distributions = self._parameters.distributions
                self.study.add_trial(
                    frozen_trial(encode(variant.point), trial.outcome, distributions)
                )

    def cede(self, variant: Variant) -> None:
        """Give up a variant that is being measured elsewhere. It is not proposed again."""
        if (trial := self._in_flight.pop(variant.id, None)) is not None:
            self.study.tell(trial, state=TrialState.FAIL)

    def abandon(self, variant: Variant) -> None:
        """Take back a variant that got no result through no fault of its own. It comes next."""
        if variant.id in self._in_flight:
            self.cede(variant)
            self._untried.release(variant)
            self._queue.insert(0, variant.point)

    def _propose(self, point: Point | None = None) -> Variant | None:
        """Start a trial at `point`, or where the sampler likes, unless that is of no use."""
        if point is not None:
            self.study.enqueue_trial(encode(point))
        trial = self.study.ask()
        variant = self._untried.variant(self._parameters.suggest(trial))
        if variant is None:
            trial.set_user_attr(STATUS, REJECTED)
            self.study.tell(trial, state=TrialState.PRUNED)
        else:
            trial.set_user_attr("variant", variant.id)
            self._untried.take(variant)
            self._in_flight[variant.id] = trial
        return variant


def _require_a_legal_point(space: Space) -> None:
    if any(family.starts for family in space.families):
        return
    reasons = []
    for family in space.families:
        if empty := [knob for knob, values in family.choices.items() if not values]:
            reasons.append(f"{family.name}: the knob {empty[0]} has no values")
        else:
            first = {knob: values[0] for knob, values in family.choices.items()}
            reasons.append(f"{family.point(first)}: {family.violation(first)}")
    raise InputError(
        f"the search space has no legal point ({'; '.join(reasons) or 'it has no family'}); "
        "relax the template's constraints, or give its knobs other values"
    )


def _make_sampler(
    sampler: str | BaseSampler, space: Space, untried: Untried, rng: random.Random
) -> BaseSampler:
    match sampler:
        case BaseSampler():
            return sampler
        case "model":
            return ModelSampler(space, untried, rng)
        case "tpe":
            return TPESampler(seed=rng.getrandbits(32))
        case "random":
            return RandomSampler(seed=rng.getrandbits(32))
    raise InputError(f"there is no sampler {sampler!r}; use one of {', '.join(SAMPLERS)}")
