"""Emits a tile's prefetches, inside the template's loop, where they hide behind arithmetic."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tilewright.compiler.dtypes import byte_width
from tilewright.compiler.graph.contraction import Contraction
from tilewright.compiler.graph.expr import Expr, Load, Tensor, load, loads
from tilewright.compiler.graph.nest import Graph, extent
from tilewright.compiler.index import ONE, ZERO, Index, Variable, ceil_div, linearize, product
from tilewright.compiler.lowering.memory import CACHE_LINE
from tilewright.compiler.lowering.vectors import Coordinates, Lanes, Vectors
from tilewright.compiler.polyhedral.loop_plan import LoopPlan
from tilewright.compiler.schedule import READS

_MOST_LINES_PER_STEP = 4
_STEP = Variable("step", Index.of(2))  # one step of k, which stays inside a packed block


@dataclass(frozen=True)
class Prefetcher:
    vectors: Vectors
    plan: LoopPlan
    view: Contraction
    sources: Mapping[str, Expr]
    packed: Mapping[str, Load]

    @property
    def fetches_results(self) -> bool:
        return any(step.operand == "C" for step in self.plan.prefetches)

    def result_row(self, at: Coordinates, lanes: Lanes) -> None:
        """Fetch one row of each matrix that the epilogue will read or write."""
        stores, (m, n) = self.plan.stage.stores, self.view.axes("C")
        step = next(step for step in self.plan.prefetches if step.operand == "C")
        ahead = self.plan.stage.axes[step.axis]
        at = {**at, ahead: at[ahead] + step.distance}
        written = (load(store.tensor, [store.address]) for store in stores)
        for node in (*loads(*(store.value for store in stores)), *written):
            if node.address.stride(n) == ONE and m in node.address.variables:
                self.vectors.prefetch(
                    node.tensor, lanes.first(node.address.substitute(at)), lanes.width
                )

    def beside_read(self, operand: str, at: Coordinates, lanes: Lanes, offset: Index) -> None:
        """Along k: fetch what the same read will need some steps from now."""
        k, nodes = self.view.k, loads(self.packed.get(operand) or self.sources[operand])[:1]
        steps = (x for x in self.plan.prefetches if (x.operand, x.axis) == (operand, k.name))
        for step, node in itertools.product(steps, nodes):
            if (offset.offset * byte_width(node.dtype)) % CACHE_LINE == 0:
                stride = node.address.substitute({k: Index.of(_STEP)}).stride(_STEP) or ZERO
                now = lanes.first(node.address.substitute(at))
                self.vectors.prefetch(node.tensor, now + stride * step.distance, level=1)

    def next_block(self, origin: Coordinates, k: Index, length: Index) -> None:
        """Along m or n: the tiles that share a block of an operand each fetch part of the next."""
        for step in self.plan.prefetches:
            own, operand = self.view.own_axis(step.operand), step.operand
            if operand == "C" or step.axis != own.name:
                continue
            is_packed_whole = operand in self.packed and not self.plan.pack_depth(operand)
            value = self.packed[operand] if is_packed_whole else self.sources[operand]
            start = origin[own] - origin[own] % step.distance + step.distance
            for node in loads(value)[:1]:
                for row, column in self._share(node, origin, own.name, step.distance, k, length):
                    at = {**origin, own: start + column, self.view.k: origin[self.view.k] + row}
                    self.vectors.prefetch(node.tensor, node.address.substitute(at))

    def _share(
        self, node: Load, origin: Coordinates, axis: str, block: int, k: Index, length: Index
    ) -> Iterator[tuple[Index, Index]]:
        """Places in the next block, along k and across it, for this tile to fetch at step `k`.

        Say that a block is 3 lines wide. If 3 tiles use it, tile `t` fetches line `t` of row `k`.
        A single tile fetches all three. Of 12 tiles, each covers a quarter of the rows of one
        line, at a quarter of the pace, so that memory is asked evenly.
        """
        line = CACHE_LINE // byte_width(node.dtype)
        lines = ceil_div(block, line)
        visit, visits = self._visit(origin, axis, block)
        known = visits.constant or lines
        each = min(ceil_div(lines, known), _MOST_LINES_PER_STEP)
        parts = 1 << max(0, (known // lines).bit_length() - 1)
        for turn in (visit * each + number for number in range(each)):
            if node.address.stride(self.view.k) == ONE:
                rows = max(1, line // parts)
                yield k // rows * rows, turn % ceil_div(block, rows) * rows + k % rows
            else:
                yield (turn // lines % parts * length + k) // parts, turn % lines * line

    def _visit(self, origin: Coordinates, axis: str, block: int) -> tuple[Index, Index]:
        """This tile's number among those inside the loop over blocks, and how many they are."""
        plan, axes = self.plan, self.plan.stage.axes
        depth = max(
            (i + 1 for i, x in enumerate(plan.loops) if x.axis == axis and x.size >= block),
            default=0,
        )
        blocks, places, counts = plan.blocks(depth), [], []
        for name in dict.fromkeys(
            loop.axis for loop in plan.loops[depth:] if loop.axis in plan.tile
        ):
            start, length = origin[axes[name]], extent(axes[name])
            if name in blocks:
                start, length = start % blocks[name], Index.of(blocks[name])
            places.append(start // plan.tile[name])
            counts.append(length.ceil_div(plan.tile[name]))
        return linearize(places, counts), product(counts)


def lookaheads(plan: LoopPlan, graph: Graph) -> dict[Tensor, Index]:
    """For a stage with no template: how far ahead of its accesses each operand is fetched."""
    stage, offsets = plan.stage, {}
    for step in plan.prefetches:
        accesses = loads(*stage.expressions) if step.operand == READS else stage.stores
        for access in (x for x in accesses if x.tensor in (*graph.arguments, *graph.results)):
            stride = access.address.stride(stage.axes[step.axis])
            if stride is not None and stride != ZERO:
                offsets[access.tensor] = stride * step.distance
    return offsets
