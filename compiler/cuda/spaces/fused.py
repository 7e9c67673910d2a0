"""The space of a softmax or a norm: stages that one team takes each row through."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tilewright.compiler.cuda.lowering.fusion import shared_rows
from tilewright.compiler.cuda.spaces.section import (
    THREADS,
    Section,
    at_least,
    element_words,
    row_block_threads,
    teams_for,
)
from tilewright.compiler.cuda.targets import WARP_THREADS, multiprocessors
from tilewright.compiler.graph.patterns import may_reorder
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.index import ceil_div
from tilewright.compiler.schedule import Fuse, Step
from tilewright.compiler.space import Knobs
from tilewright.compiler.spaces.problem import Problem

_VECTORS = (1, 2, 3, 4, 6, 8, 12, 16)
_THREAD_ELEMENTS = 16  # enough to pay for the shuffles, and few enough for many blocks at once
_WARP_ELEMENTS = 32  # for each thread of a warp, which needs no barrier
_LONGEST_LONE_ROW = 2**16  # with too few rows for the GPU, a longer one is split among blocks


class FusedRows(Section):
    def __init__(
        self, problem: Problem, numbers: range, stages: Sequence[Stage], rank: int
    ) -> None:
        super().__init__(problem, numbers)
        self._rank, self._words = rank, element_words(stages)
        inner = {
            stage: loops for stage in stages if (loops := (*stage.loops[rank:], *stage.reductions))
        }
        self.rows = problem.volume(stages[0].loops[:rank])
        self.length = max(map(problem.volume, inner.values()))
        widths, self._width = self._widths((stage, loops[-1]) for stage, loops in inner.items())
        for loops in inner.values():
            self._width = math.gcd(self._width, problem.length(loops[-1]))
        self._teams = teams_for(self.length)
        self.choices = {
            "threads": THREADS,
            "team": self._teams,
            "width": widths,
            "vectors": _VECTORS,
        }

    @staticmethod
    def of(problem: Problem, numbers: range) -> FusedRows | None:
        """The section, if the stages can be fused and gain by it."""
        stages, strict = [problem.stages.stages[x] for x in numbers], problem.stages.graph.strict
        reductions = [stage for stage in stages if stage.reductions]
        if not reductions or not all(may_reorder(x.updates, strict=strict) for x in reductions):
            return None
        if not (found := shared_rows(stages)):
            return None
        section = FusedRows(problem, numbers, *found)
        is_idle = section.rows < multiprocessors(problem.target) // 2
        is_hopeless = is_idle and section.length > _LONGEST_LONE_ROW
        return None if is_hopeless else section

    def guesses(self) -> Iterator[Knobs]:
        count = self.length // self._width
        team = at_least(self.length / _THREAD_ELEMENTS, self._teams)
        if self.length <= WARP_THREADS * _WARP_ELEMENTS:
            team = min(team, WARP_THREADS)
        # Eight threads cover a cache line, and few rows leave threads to spare.
        team = max(
            team, at_least(min(count, max(8, self.enough_threads / 4 / self.rows)), self._teams)
        )
        nearby = [x for x in (team, team // 2, team * 2, team // 4) if x in self._teams]
        shared = {"threads": 128, "width": self._width}
        for size in nearby:
            if ceil_div(count, size) <= _VECTORS[-1]:
                yield {**shared, "team": size, "vectors": at_least(count / size, _VECTORS)}
        for vectors in (4, 1):  # the row is read again for each stage
            yield {**shared, "team": team, "vectors": vectors}

    def steps(self, knobs: Knobs) -> list[Step]:
        return [*self._row_steps(knobs), *(Fuse(x, self._rank) for x in self.numbers[1:])]

    def _own_violation(self, knobs: Knobs) -> str | None:
        elements = min(int(knobs["vectors"]) * int(knobs["width"]), self.length)
        # An intermediate takes the row's place, unless it is a wider copy.
        words = 1 if self._words == 1 else 1 + self._words
        return self._register_violation(elements * words, row_block_threads(knobs))
