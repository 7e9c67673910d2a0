"""Progress on standard error: a live table in a terminal, and plain lines elsewhere."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from tilewright.orchestrator.tables import format_seconds, make_table, printable

if TYPE_CHECKING:  # the first line is shown while the compiler is still loading
    from tilewright.orchestrator.tuning.task import Task

_TERMINAL_SECONDS, _LOG_SECONDS = 0.5, 5.0
_COLUMNS = ("kernel", "sizes", "target", "trials", "failed", "seconds", "gflops", "speedup")
_MOST_ROWS = 12


class Progress:
    """Draws only when it is called: a thread of its own would run during measurements."""

    def __init__(self, name: str, end: float, trials: int | None) -> None:
        self._name, self._end, self._trials = name, end, trials
        self._console = Console(stderr=True)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._phase, self._next_draw = "", 0.0
        self._first_count: tuple[float, int] | None = None

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, message: str) -> None:
        """Print lines that stay, above the live table."""
        for line in message.splitlines():
            self._console.print(Text(printable(line)), soft_wrap=True)

    def show(self, phase: str, tasks: Sequence[Task] = ()) -> None:
        now = time.monotonic()
        if phase == self._phase and now < self._next_draw:
            return
        self._phase = phase
        parts = [f"{self._name}: {phase}", *self._counts(tasks, now)]
        # The kernels that take the most time are the ones to watch.
        costliest = sorted(
            tasks, key=lambda task: -task.launches * (task.standing.best_seconds or 0)
        )
        if self._live.is_started:
            self._next_draw = now + _TERMINAL_SECONDS
            rows = [_row(task) for task in costliest[:_MOST_ROWS]]
            heading = Text(printable(", ".join(parts)), style="bold")
            self._live.update(Group(heading, make_table(rows, _COLUMNS)) if rows else heading)
            self._live.refresh()
        else:
            self._next_draw = now + _LOG_SECONDS
            if total := sum(task.launches * (task.standing.best_seconds or 0) for task in tasks):
                parts.append(f"best so far {format_seconds(total)}")
            print(printable(", ".join(parts)), file=self._console.file, flush=True)

    def _counts(self, tasks: Sequence[Task], now: float) -> list[str]:
        if not tasks:
            return []
        done = sum(task.standing.trial_count for task in tasks)
        self._first_count = self._first_count or (now, done)
        left = self._end - now
        parts = [f"{done} trials"]
        if self._trials is not None:
            to_do = sum(max(0, self._trials - task.standing.trial_count) for task in tasks)
            parts = [f"{done} of {done + to_do} trials"]
            since, before = self._first_count
            if done > before:
                left = min(left, to_do * (now - since) / (done - before))
        if failures := sum(task.failures for task in tasks):
            parts.append(f"{failures} failed")
        if 0 < left < math.inf:
            parts.append(f"{int(left) // 60}:{int(left) % 60:02} left")
        return parts


def _row(task: Task) -> dict[str, Any]:
    best, default = task.standing.best_seconds, task.default_seconds
    return {
        "kernel": task.kernel.name,
        "sizes": task.kernel.sizes,
        "target": task.target.name,
        "trials": task.standing.trial_count,
        "failed": task.failures,
        "seconds": best,
        "gflops": best and task.kernel.flops / best / 1e9,
        "speedup": best and default and default / best,
    }
