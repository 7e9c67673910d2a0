"""Other drivers that tune the same kernels into the same database."""

from collections.abc import Sequence

from tilewright.db.sharing import TrialFeed
from tilewright.db.store import Store
from tilewright.orchestrator.tuning.task import Task

_REFRESHES_AT_ONCE = 4  # each reads a task's whole history, while the slots wait


class OtherDrivers:
    """Create it before the tasks, so that no trial falls between their history and the news."""

    def __init__(self, store: Store, run: int) -> None:
        self._store, self._run, self._feed = store, run, TrialFeed(store, run)
        self._tasks: dict[tuple[str, str, str], Task] = {}
        self._stale: dict[Task, None] = {}
        self._ceded: set[Task] = set()

    def follow(self, tasks: Sequence[Task]) -> None:
        self._tasks = {(task.kernel.id, task.target.id, task.device.id): task for task in tasks}

    def await_result(self, task: Task) -> None:
        """Note that a variant of `task` was left to another driver."""
        self._ceded.add(task)

    def are_at_work(self) -> bool:
        return self._store.claims_of_others(self._run) > 0

    def news(self, *, everything: bool = False) -> list[Task]:
        """Bring tasks up to date with the others' trials, and return them."""
        changed = []
        for key, trial in self._feed.poll():
            if (task := self._tasks.get(key)) is None:
                continue
            if task.is_awake:
                task.take_in([trial])
                changed.append(task)
            else:
                self._stale[task] = None
        if everything:
            # A search that wakes afresh proposes again what a driver took and never finished.
            for task in self._ceded:
                task.sleep()
                task.standing.exhausted = False
            self._stale |= dict.fromkeys(self._ceded)
            self._ceded.clear()
        for task in list(self._stale)[: None if everything else _REFRESHES_AT_ONCE]:
            del self._stale[task]
            task.refresh()
            changed.append(task)
        return changed
