"""How a run's time is shared among the search, the finals and the build."""

import math
import os
import time
from collections.abc import Sequence

from tilewright.compiler.plan import FunctionPlan
from tilewright.orchestrator.measure.race import USUAL_ROUNDS
from tilewright.orchestrator.measure.worker import turn_seconds
from tilewright.orchestrator.tuning.task import Task

_FINALS_SHARE = 0.12  # of the whole budget, at most

# What a build costs, a little above what two cores take.
_LINK_SECONDS = 2.0
_FUNCTION_SECONDS = 0.7
_REFERENCE_FLOPS = 2e9  # a second on each core, as the finished library is checked
_REFERENCE_BYTES = 6e7


class Clock:
    """Deadlines on `time.monotonic()`. They move as the run learns what its work costs."""

    def __init__(
        self,
        started: float,
        seconds: float | None,
        tasks: Sequence[Task],
        plans: Sequence[FunctionPlan],
    ) -> None:
        self._seconds = seconds or math.inf
        self.end = started + self._seconds
        self._tasks = tasks
        self.compile_seconds = 0.3
        self.slots = 1  # that share the finals
        flops = _REFERENCE_FLOPS * max(2, len(os.sched_getaffinity(0)))
        targets = len({task.target for task in tasks})
        self._at_bind = targets * sum(call.at_bind for plan in plans for call in plan.calls)
        self._link_and_check = targets * (_LINK_SECONDS + _FUNCTION_SECONDS * len(plans)) + sum(
            task.launches * (task.kernel.flops / flops + task.kernel.bytes / _REFERENCE_BYTES)
            for task in tasks
        )

    def note_compile(self, seconds: float) -> None:
        # A moving average, which one endless compile cannot drag far.
        bounded = min(seconds, 4 * self.compile_seconds)
        self.compile_seconds += 0.1 * (bounded - self.compile_seconds)

    @property
    def finals_end(self) -> float:
        uncompiled = self._at_bind + sum(not task.binaries for task in self._tasks)
        return self.end - self._link_and_check - uncompiled * self.compile_seconds

    @property
    def search_end(self) -> float:
        if self.end == math.inf:
            return math.inf
        each = [final_seconds(task) for task in self._tasks]
        finals = max([*each, sum(each) / max(1, self.slots)])
        return self.finals_end - min(finals, _FINALS_SHARE * self._seconds)

    @property
    def search_left(self) -> float:
        return self.search_end - time.monotonic()


def final_seconds(task: Task) -> float:
    """How long the task's final takes if most finalists stay close, as they often do."""
    if not task.needs_final:
        return 0.0
    return USUAL_ROUNDS * sum(map(turn_seconds, task.finalists.values()))
