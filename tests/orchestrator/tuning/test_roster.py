from collections import deque

import pytest

from tilewright.orchestrator.tuning.roster import Roster
from tilewright.tuner.standing import Standing


class Sleeper:
    """As much of a task as a roster sees."""

    def __init__(self):
        self.standing, self.launches = Standing(), 1
        self.is_awake, self.is_sleepy, self.wakes = False, False, 0

    def ask(self):
        self.wakes += not self.is_awake
        self.is_awake, self.is_sleepy = True, False
        self.standing.in_flight += 1

    def land(self):
        self.standing.in_flight -= 1
        self.standing.note(1.0)
        self.is_awake = not self.is_sleepy or self.standing.in_flight > 0

    def sleep(self):
        self.is_sleepy = True
        self.is_awake = self.standing.in_flight > 0


@pytest.mark.parametrize("slots", [1, 128])
def test_many_kernels_get_their_trials_with_few_searches_awake_and_few_wakes(slots):
    tasks = [Sleeper() for _ in range(200)]
    roster, flying, most_awake = Roster(tasks, 100), deque(), 0
    while (task := roster.next(slots)) or flying:
        if task:
            task.ask()
            flying.append(task)
            roster.budget.update(task)
        if not task or len(flying) > slots:
            flying[0].land()
            roster.budget.update(flying.popleft())
        if task and task.standing.in_flight == 1:
            most_awake = max(most_awake, sum(each.is_awake for each in tasks))
    assert {task.standing.trial_count for task in tasks} == {100}
    assert most_awake < 80
    assert max(task.wakes for task in tasks) <= 5
