"""Which of one device's kernels is asked next, and which searches stay in memory."""

from collections.abc import Sequence

from tilewright.orchestrator.tuning.task import Task
from tilewright.tuner.budget import Budget

_STREAK = 4  # trials of one kernel in a row, because a slot must load another's operands
_LONG_STREAK = 64  # enough to pay for waking a search
_IN_FLIGHT_FOR_A_KERNEL = 8  # a search learns nothing from a trial until it has landed
# Idle searches stay awake until they hold this many trials; a space weighs as much as some more.
_MOST_IDLE_TRIALS, _TRIALS_LIKE_A_SPACE = 4000, 60


class Roster:
    """Gives streaks of trials to the kernels that the budget names, several at once if need be."""

    def __init__(self, tasks: Sequence[Task], trials: int | None) -> None:
        self.budget = Budget(
            {task: task.standing for task in tasks},
            trials=trials,
            calls={task: task.launches for task in tasks},
        )
        self._streaks: dict[Task, int] = {}  # the trials left in each, the next in turn first
        self._idle: dict[Task, None] = {}  # the longest idle first
        self._asks_since_a_streak_began = 0
        self._is_exact, self._is_crowded = trials is not None, False

    def next(self, slots: int) -> Task | None:
        """The task to ask now, which is counted as asked."""
        self._asks_since_a_streak_began += 1
        while True:
            # Streaks begin apart, and so end apart: many wakes in a row would starve the slots.
            has_room = len(self._streaks) <= slots // _IN_FLIGHT_FOR_A_KERNEL
            is_due = self._asks_since_a_streak_began > 2 * _IN_FLIGHT_FOR_A_KERNEL
            if not self._streaks or (has_room and is_due):
                self._begin_streak(slots)
            if (task := next(iter(self._streaks), None)) is None:
                return None
            left = self._streaks.pop(task)
            is_wanted = self.budget.wants(task)
            if is_wanted and left > 1:
                self._streaks[task] = left - 1
            else:
                self._rest(task)
            if is_wanted:
                return task

    def _begin_streak(self, slots: int) -> None:
        task = self.budget.next()
        if task is None or task in self._streaks:
            return
        count = task.standing.trial_count
        # With little time, one result for every kernel is worth more than four for some.
        length = _STREAK if count else 1
        if not task.is_awake:
            # The slots must not run dry while the driver wakes one search after another.
            length = max(length, min(slots // 4, _LONG_STREAK))
            if self._is_crowded:
                # Where each kernel gets its number of trials anyway, their order matters less.
                length = max(length, 3 * count if self._is_exact else min(count, _LONG_STREAK))
        self._streaks[task], self._asks_since_a_streak_began = length, 0
        self._idle.pop(task, None)

    def _rest(self, task: Task) -> None:
        """Make room among the idle searches for one more."""
        weights = {each: each.standing.trial_count + _TRIALS_LIKE_A_SPACE for each in self._idle}
        total = sum(weights.values())
        for each, weight in weights.items():
            if total > _MOST_IDLE_TRIALS:
                each.sleep()
                del self._idle[each]
                total, self._is_crowded = total - weight, True
        self._idle[task] = None
