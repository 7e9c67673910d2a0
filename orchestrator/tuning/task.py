"""One kernel on one target: its search, and what the driver remembers about it."""

import hashlib
import math
from collections.abc import Sequence

from tilewright.compiler.driver import search_space
from tilewright.compiler.records import Binary, Kernel, Target, Variant
from tilewright.db.records import Best, Device, Outcome, Status
from tilewright.db.store import Store
from tilewright.orchestrator.config import Campaign
from tilewright.tuner.search import KernelSearch

_FINALISTS = 6
_NOISE = 1.3  # a variant this much slower than the leader was not just unlucky


class Task:
    """Each result goes to the database first, so nothing here is lost with the process."""

    def __init__(
        self,
        store: Store,
        run: int,
        campaign: Campaign,
        kernel: Kernel,
        target: Target,
        device: Device,
        *,
        launches: int,
    ) -> None:
        self.kernel, self.target, self.device, self.launches = kernel, target, device, launches
        self._store, self._run = store, run
        space = search_space(kernel, target, campaign.template_path)
        history = store.trials(kernel, target, device)
        self.search = KernelSearch(space, history, seed=campaign.seed)
        self.default = space.default
        store.add_kernel(run, kernel, target, device, weight=launches, default=self.default)

        self.bytes = sum(each.array.bytes.evaluate(kernel.sizes) for each in kernel.operands)
        self.binaries: dict[str, Binary] = {}  # of the finalists, by the variant's id
        self.failures = 0
        self.first_failure: Outcome | None = None
        self.default_seconds: float | None = None
        self._leaders: list[tuple[float, Variant]] = []
        self._by_code: dict[str, Outcome] = {}
        for trial in history:
            self._note(trial.variant, trial.outcome)
        self._holder = self.best()
        self.needs_final = self._holder is not None and not self._holder.confirmed
        self.finalists = self._choose_finalists()

    def best(self) -> Best | None:
        return self._store.best(self.kernel, self.target, self.device)

    def outcome_of_code(self, binary: Binary) -> Outcome | None:
        """What an earlier variant with the same machine code gave."""
        return self._by_code.get(code_hash(binary))

    def record_trial(self, variant: Variant, outcome: Outcome, binary: Binary | None) -> None:
        where = (self._run, self.kernel, self.target, self.device)
        outcome = self._store.record_trial(*where, variant, outcome).outcome
        self.search.tell(variant, outcome)
        self._note(variant, outcome)
        self.finalists = self._choose_finalists()
        if binary is not None and outcome.status is Status.OK:
            self.needs_final = True
            self.binaries[variant.id] = binary
            wanted = {finalist.id for finalist in self.finalists}
            self.binaries = {key: kept for key, kept in self.binaries.items() if key in wanted}

    def record_final(self, variants: Sequence[Variant], outcomes: Sequence[Outcome]) -> None:
        by_id = {variant.id: outcome for variant, outcome in zip(variants, outcomes, strict=True)}
        self._store.record_final(self._run, self.kernel, self.target, self.device, by_id)
        self.needs_final = False

    def time_limit(self) -> float:
        """The seconds after which a measurement counts as endless."""
        checking = self.bytes / 2e7
        as_scalar_code = 10 + self.kernel.flops / 5e7
        beside_the_best = 3 + 200 * (self.search.best_seconds or math.inf)
        return checking + min(as_scalar_code, beside_the_best)

    def _choose_finalists(self) -> dict[Variant, float]:
        """The fastest trials, the last final's winner and the default, with their times."""
        limit = _NOISE * (self.search.best_seconds or 0)
        chosen = {variant: seconds for seconds, variant in self._leaders if seconds <= limit}
        if self._holder is not None:
            chosen[self._holder.variant] = self._holder.seconds
        if self.default_seconds is not None:
            chosen[self.default] = self.default_seconds
        return chosen

    def _note(self, variant: Variant, outcome: Outcome) -> None:
        is_new_code = outcome.code_hash not in self._by_code
        if outcome.code_hash is not None and is_new_code:
            self._by_code[outcome.code_hash] = outcome
        if variant.id == self.default.id:
            self.default_seconds = outcome.seconds
        if outcome.seconds is None:
            self.failures += 1
            self.first_failure = self.first_failure or outcome
        elif is_new_code:
            ranked = sorted([*self._leaders, (outcome.seconds, variant)], key=lambda pair: pair[0])
            self._leaders = ranked[:_FINALISTS]


def code_hash(binary: Binary) -> str:
    areas = f"{binary.scratch_bytes},{binary.prepared_bytes},".encode()
    code = binary.code.replace(binary.run_symbol.encode(), b"")  # it is named after the variant
    return hashlib.sha256(areas + code).hexdigest()[:20]
