"""The search loop: ask, compile, measure and record, with every worker kept busy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tilewright.compiler.records import Binary, Variant
from tilewright.db.records import Outcome, Status
from tilewright.orchestrator.cluster import Cluster, Worker
from tilewright.orchestrator.tuning.clock import Clock
from tilewright.orchestrator.tuning.task import Task, code_hash
from tilewright.orchestrator.workers import COMPILE_LIMIT, Compiled
from tilewright.tuner.budget import next_kernel

# Where compiling and measuring take turns, a batch ends with compilers idle, so it is not small.
_BATCH_FOR_EACH_COMPILER = 6
_BACKLOG_FOR_EACH_WORKER = 2
_STREAK = 4  # trials of one kernel in a row, because a slot must load another's operands
_TICK_SECONDS = 1.0
_TYPICAL_MEASUREMENT_SECONDS = 0.05


@dataclass(frozen=True)
class _Candidate:
    task: Task
    variant: Variant
    binary: Binary
    compile_seconds: float


def has_work(tasks: Sequence[Task], trials: int | None) -> bool:
    return next_kernel({task: task.standing for task in tasks}, trials=trials) is not None


class SearchLoop:
    """Runs on the driver, which alone asks the searches and writes to the database.

    Where the slots have cores of their own, compiling runs ahead of them. Otherwise a batch is
    compiled, then measured, and the driver itself works only between two measurements.
    """

    def __init__(
        self, cluster: Cluster, tasks: Sequence[Task], clock: Clock, trials: int | None, seed: int
    ) -> None:
        self._cluster, self._clock, self._trials, self._seed = cluster, clock, trials, seed
        self._searches = {task: task.standing for task in tasks}
        self._launches = {task: task.launches for task in tasks}
        self._ready: list[_Candidate] = []
        self._compiling = 0
        self._is_measuring_batch = False
        self._streak: list[Task] = []
        self._loaded: dict[Worker, Task] = {}

    def run(self, report: Callable[[], None]) -> None:
        """Search until the trials or the time are spent. Some requests may still be under way."""
        cluster = self._cluster
        while (left := self._clock.search_left) > 0:
            report()
            if cluster.layout.overlaps:
                self._overlap(left)
            else:
                self._take_turns(left)
            if cluster.is_busy((*cluster.compilers, *cluster.slots)):
                cluster.wait(min(left, _TICK_SECONDS))
            elif not self._ready and self._next_task() is None:
                return

    def _overlap(self, left: float) -> None:
        self._start_measuring(left)
        workers = len(self._cluster.compilers) + len(self._cluster.slots)
        self._start_compiling(_BACKLOG_FOR_EACH_WORKER * workers, left)

    def _take_turns(self, left: float) -> None:
        cluster = self._cluster
        if self._is_measuring_batch and not self._ready and not cluster.is_busy(cluster.slots):
            self._is_measuring_batch = False
        if not self._is_measuring_batch:
            self._start_compiling(_BATCH_FOR_EACH_COMPILER * len(cluster.compilers), left)
            self._is_measuring_batch = not cluster.is_busy(cluster.compilers)
        if self._is_measuring_batch:
            self._start_measuring(left)

    def _start_compiling(self, backlog: int, left: float) -> None:
        for worker in self._cluster.idle(self._cluster.compilers):
            if len(self._ready) + self._compiling >= backlog or not self._has_time_for_more(left):
                return
            task = self._next_task()
            if task is None or (variant := task.ask()) is None:
                return
            self._streak = self._streak[1:]
            limit = min(COMPILE_LIMIT, left + _TICK_SECONDS)
            then = partial(self._on_compiled, task, variant, limit)
            self._compiling += 1
            self._cluster.submit(
                worker, "compile", task.kernel, task.target, variant, limit, then=then
            )

    def _has_time_for_more(self, left: float) -> bool:
        """Whether what is compiled already can still be measured after one more compile."""
        calls = sum(5 * (each.task.standing.best_seconds or 0) for each in self._ready)
        waiting = calls + len(self._ready) * _TYPICAL_MEASUREMENT_SECONDS
        return not self._ready or waiting + self._clock.compile_seconds < left

    def _next_task(self) -> Task | None:
        if self._streak and has_work(self._streak[:1], self._trials):
            return self._streak[0]
        task = next_kernel(self._searches, trials=self._trials, calls=self._launches)
        # With little time, one result for every kernel is worth more than four for some.
        self._streak = [task] * _STREAK if task and task.standing.trial_count else []
        return task

    def _on_compiled(self, task: Task, variant: Variant, limit: float, result: Compiled) -> None:
        self._compiling -= 1
        self._clock.note_compile(result.seconds)
        if result.binary is not None:
            self._ready.append(_Candidate(task, variant, result.binary, result.seconds))
        elif limit < COMPILE_LIMIT and result.seconds >= limit:
            task.abandon(variant)
        else:
            outcome = Outcome(Status.COMPILE_ERROR, log=result.log, compile_seconds=result.seconds)
            task.record_trial(variant, outcome, None)

    def _start_measuring(self, left: float) -> None:
        for slot in self._cluster.idle(self._cluster.slots):
            candidate = self._next_candidate(slot)
            if candidate is None:
                return
            task = self._loaded[slot] = candidate.task
            limit = min(task.time_limit(), left + _TICK_SECONDS)
            then = partial(self._on_measured, candidate, limit < task.time_limit())
            rival = task.standing.best_seconds or math.inf
            self._cluster.submit(
                slot,
                "measure",
                task.kernel,
                self._seed,
                candidate.binary,
                rival,
                limit,
                task.yardstick,
                then=then,
            )

    def _next_candidate(self, slot: Worker) -> _Candidate | None:
        """The oldest with new machine code, of the slot's present kernel if there is one."""
        while self._ready:
            loaded = self._loaded.get(slot)
            same = (n for n, candidate in enumerate(self._ready) if candidate.task is loaded)
            candidate = self._ready.pop(next(same, 0))
            known = candidate.task.outcome_of_code(candidate.binary)
            if known is None:
                return candidate
            self._on_measured(candidate, False, known)
        return None

    def _on_measured(self, candidate: _Candidate, was_cut_short: bool, outcome: Outcome) -> None:
        if was_cut_short and outcome.status is Status.TIMEOUT:
            candidate.task.abandon(candidate.variant)  # the run's time ended, not its own
            return
        outcome = replace(
            outcome,
            compile_seconds=candidate.compile_seconds,
            code_hash=code_hash(candidate.binary),
        )
        candidate.task.record_trial(candidate.variant, outcome, candidate.binary)
