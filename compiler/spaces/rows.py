"""Schedules for kernels of several stages, which run together a block of rows at a time."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from tilewright.compiler.index import ceil_div
from tilewright.compiler.records import KnobValue
from tilewright.compiler.schedule import (
    AT_BIND,
    READS,
    WRITES,
    Fuse,
    Pack,
    Prefetch,
    Reorder,
    Step,
    Tile,
)
from tilewright.compiler.space import Knobs
from tilewright.compiler.spaces import estimates
from tilewright.compiler.spaces.contractions import ContractionStage, TileSize
from tilewright.compiler.spaces.loops import SHARINGS, LoopStage, share_out
from tilewright.compiler.spaces.problem import Problem, balance

_ROW_BLOCKS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_BLOCK = "rows.block"


@dataclass(frozen=True)
class RowSchedules:
    problem: Problem
    contractions: Mapping[int, ContractionStage]  # the stages that have a tile template

    @cached_property
    def choices(self) -> dict[str, tuple[KnobValue, ...]]:
        rank, stages = self.problem.stages.row_rank, self.problem.stages.stages
        rows = self.problem.length(stages[0].loops[rank - 1]) if rank else 1
        return {
            "row_block": tuple(size for size in _ROW_BLOCKS if size == 1 or size < 2 * rows),
            "row_vectors": (1, 2, 4, 8),
            "prefetch": ("none",) if self.contractions else ("none", READS, "both"),
            "sharing": tuple(SHARINGS if self.problem.target.threads > 1 else ["none"]),
        }

    def violation(self, tile: TileSize | None, knobs: Knobs) -> str | None:
        return None

    def guesses(self, tile: TileSize | None) -> Iterator[dict[str, KnobValue]]:
        """Rows in hand stay in L1, or with contractions, which want many rows, in L2."""
        problem, kernel = self.problem, self.problem.stages
        rows = problem.volume(kernel.stages[0].loops[: kernel.row_rank])
        held = sum(
            tensor.array.bytes.evaluate(problem.kernel.sizes) for tensor in kernel.intermediates
        )
        room = problem.target.l2_bytes // 4 if self.contractions else problem.target.l1_bytes // 8
        longest = max(problem.volume([*stage.axes.values()]) for stage in kernel.stages) // rows
        row_bytes = max(held // rows, 1 if self.contractions else 4 * longest)
        threads = problem.target.threads if problem.is_worth_threads else 1
        fitting = [
            size
            for size in map(int, self.choices["row_block"])
            if size * row_bytes <= room
            and balance(math.prod(self._counts(self._block(tile, size))), threads) > 0.8
        ]
        sharing = "equal" if threads > 1 else "none"
        is_cached = problem.kernel.bytes <= threads * problem.target.l2_bytes
        yield {
            "row_block": max(fitting, default=1),
            "row_vectors": 4,
            "prefetch": "none" if is_cached or self.contractions else "both",
            "sharing": sharing,
        }

    def steps(self, tile: TileSize | None, knobs: Knobs) -> list[Step]:
        kernel, pieces = self.problem.stages, SHARINGS[str(knobs["sharing"])]
        rank, vectors = kernel.row_rank, int(knobs["row_vectors"])
        if not self._can_fuse:
            return self.unfused_steps(vectors=vectors, pieces=pieces, tile=tile)
        block = self._block(tile, int(knobs["row_block"]))
        steps: list[Step] = []
        for number, stage in enumerate(kernel.stages):
            *outer, last = (loop.name for loop in stage.loops[:rank])
            inner = [loop.name for loop in stage.loops[rank - 1 :]]
            steps.append(Tile(number, last, block, _BLOCK))
            if number in self.contractions:
                inner.sort(key=lambda name: (name == "m", name == "n"))
                steps += self._packs(self.contractions[number])
            else:
                loops = LoopStage(self.problem, number, rank)
                axis = next(iter(loops.vector_axes()), None)
                steps += loops.tile_steps(axis, vectors, 1)
            steps.append(Reorder(number, (*outer, _BLOCK, *inner)))
            steps += [Fuse(number, rank)] if number else []
        steps += self._prefetches(str(knobs["prefetch"]), block)
        if pieces is not None:
            steps.append(share_out(0, self._counts(block), self.problem.target.threads, pieces))
        return steps

    def unfused_steps(
        self,
        *,
        vectors: int = 4,
        pieces: int | None = 0,
        tile: TileSize | None = None,
        skipped: Collection[int] = (),
    ) -> list[Step]:
        """Each stage after the other, with loops and threads of its own."""
        steps: list[Step] = []
        for number in range(len(self.problem.stages.stages)):
            if tile and (contraction := self.contractions.get(number)):
                steps += contraction.steps(tile, next(estimates.guesses(contraction, tile)))
            elif number not in skipped:
                loops = LoopStage(self.problem, number)
                steps += loops.whole_steps(
                    next(iter(loops.vector_axes()), None), vectors, 1, pieces
                )
        return steps

    @property
    def _can_fuse(self) -> bool:
        """Whether there are rows, and a template's tile spans at most their innermost loop."""
        kernel = self.problem.stages
        rank = kernel.row_rank
        names = [
            [loop.name for loop in kernel.stages[number].loops[:rank]]
            for number in self.contractions
        ]
        return rank > 0 and not any("n" in rows or "m" in rows[:-1] for rows in names)

    def _block(self, tile: TileSize | None, rows: int) -> int:
        return ceil_div(rows, tile[0]) * tile[0] if tile else rows

    def _counts(self, block: int) -> list[int]:
        kernel = self.problem.stages
        counts = [self.problem.length(loop) for loop in kernel.stages[0].loops[: kernel.row_rank]]
        return [*counts[:-1], ceil_div(counts[-1], block)] if counts else []

    def _prefetches(self, which: str, block: int) -> list[Step]:
        """Fetch the next rows beside the busiest stage that touches them, so memory never idles."""
        kernel, steps = self.problem.stages, list[Step]()
        stages, arguments = kernel.stages, set(kernel.graph.arguments)
        readers = [x for x in stages if not arguments.isdisjoint(x.inputs)] or stages
        busiest = {READS: max(readers, key=self.problem.work), WRITES: stages[-1]}
        for operand in {READS: [READS], "both": [READS, WRITES]}.get(which, ()):
            rows = busiest[operand].loops[kernel.row_rank - 1].name
            steps.append(Prefetch(stages.index(busiest[operand]), operand, rows, block))
        return steps

    def _packs(self, contraction: ContractionStage) -> Iterator[Step]:
        for operand, loop in (("A", _BLOCK), ("B", "n")):
            if (packing := contraction.packings(operand)[0]) != "none":
                yield Pack(contraction.number, operand, AT_BIND if packing == "bind" else loop)
