"""One tile of a contraction, computed by a tile template.

The template's results go to a small buffer. They wait there for the next block of the reduction,
or after the last one go through the epilogue, which is a loop over rows and so is compiled once.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from tilewright.compiler.emitter import Values
from tilewright.compiler.graph.contraction import Contraction
from tilewright.compiler.graph.expr import Accumulator, Constant, Expr, Load, Tensor
from tilewright.compiler.graph.nest import counter, extent
from tilewright.compiler.graph.patterns import plain_load
from tilewright.compiler.index import ZERO, Index, Variable, ceil_div, linearize, product
from tilewright.compiler.lowering.inlining import TileInliner
from tilewright.compiler.lowering.prefetching import Prefetcher
from tilewright.compiler.lowering.vectors import Coordinates, Lanes, Vectors
from tilewright.compiler.polyhedral.loop_plan import LoopPlan
from tilewright.compiler.templates.interface import TileTemplate, width_of

RowCode = Callable[[Coordinates, Lanes], None]

_DYNAMIC_TAILS = 4  # a dynamic axis gets this many narrower copies of the template


@dataclass(frozen=True)
class Span:
    """The part of a tile along one axis: code for `bound` elements, of which `valid` exist."""

    bound: int
    valid: Index


@dataclass(frozen=True)
class ContractionPlan:
    loops: LoopPlan
    view: Contraction
    template: TileTemplate
    sources: Mapping[str, Expr]  # "A" and "B", in the types that the template reads
    packed: Mapping[str, Load]
    sums: Load  # where a tile's sums lie, at the tile's own m and n
    strict: bool


def plan_sums(plan: LoopPlan, view: Contraction) -> Load:
    """Room for the sums of all tiles that are under way between two blocks of the reduction."""
    stage = plan.stage
    depth = next((i for i, loop in enumerate(plan.loops) if loop.axis not in plan.tile), None)
    blocks, subscripts, sizes = plan.blocks(depth), [], []
    for axis in stage.loops:
        unit, block = plan.tile[axis.name], blocks.get(axis.name)
        subscripts.append((counter(axis) % block if block else counter(axis)) // unit)
        sizes.append((Index.of(block) if block else extent(axis)).ceil_div(unit))
    for axis in (view.m, view.n):
        subscripts.append(Index.of(axis) % plan.tile[axis.name])
        sizes.append(Index.of(plan.tile[axis.name]))
    buffer = Tensor(stage.updates[0].dtype, (product(sizes),))
    return Load(buffer.dtype, (), buffer, (linearize(subscripts, sizes),))


class TemplateTile:
    def __init__(self, plan: ContractionPlan, vectors: Vectors, origin: Coordinates) -> None:
        self._plan, self._vectors, self._emitter = plan, vectors, vectors.emitter
        self._stage, self._view = plan.loops.stage, plan.view
        reductions, sizes = self._stage.reductions, plan.loops.blocks()
        blocks = {axis: sizes[axis.name] for axis in reductions if axis.name in sizes}
        self._origin = {**dict.fromkeys(reductions, ZERO), **origin}
        self._lengths = {axis: extent(axis) for axis in reductions}
        for axis, size in blocks.items():
            self._lengths[axis] = self._emitter.minimum(self._remaining(axis), size)
        # Each holds where all its values are >= 0.
        self._is_first = [0 - origin[axis] for axis in blocks]
        self._is_last = [size - self._remaining(axis) for axis, size in blocks.items()]
        self._prefetcher = Prefetcher(vectors, plan.loops, plan.view, plan.sources, plan.packed)

    @staticmethod
    def emit(plan: ContractionPlan, vectors: Vectors, origin: Coordinates) -> None:
        tile, template = TemplateTile(plan, vectors, origin), plan.template
        tile._for_each_span(plan.view.n, template.columns, template.column_grain, tile._columns)

    def _columns(self, span: Span) -> None:
        def on_rows_if(condition: Sequence[Index], body: RowCode) -> None:
            self._emitter.if_non_negative(condition, lambda: self._for_each_row(span, body))

        if not isinstance(self._stage.initials[0], Constant):
            on_rows_if(self._is_first, self._begin)
        if self._prefetcher.fetches_results:
            on_rows_if(self._is_last, self._prefetcher.result_row)
        multiply = functools.partial(self._multiply, span)
        self._for_each_span(self._view.m, self._plan.template.rows, 1, multiply)
        on_rows_if(self._is_last, self._finish)

    def _begin(self, at: Coordinates, lanes: Lanes) -> None:
        sums, value = self._plan.sums, self._vectors.evaluate(self._stage.initials[0], at, lanes)
        self._vectors.store(sums.tensor, sums.address.substitute(at), value, Lanes(lanes.width))

    def _multiply(self, columns: Span, rows: Span) -> None:
        plan, view, template = self._plan, self._view, self._plan.template
        access = _Access(
            self._vectors,
            plan,
            self._prefetcher,
            dict(self._origin),
            {view.m: rows, view.n: columns},
            self._lengths,
            self._emitter.all_non_negative(self._is_first),
        )
        sizes = [Index.of(template.rows), Index.of(template.columns), self._lengths[view.k]]
        TileInliner(self._emitter, access, strict=plan.strict).inline(template.function, sizes)

    def _finish(self, at: Coordinates, lanes: Lanes) -> None:
        vectors, sums = self._vectors, self._plan.sums
        total = vectors.evaluate(sums, at, Lanes(lanes.width))
        for store in self._stage.stores:
            value = vectors.evaluate(
                store.value, at, lanes, {Accumulator(sums.dtype, (), 0): total}
            )
            vectors.store(store.tensor, store.address.substitute(at), value, lanes)

    def _for_each_row(self, span: Span, body: RowCode) -> None:
        origin, m, n, template = self._origin, self._view.m, self._view.n, self._plan.template
        grain = template.column_grain
        lanes = Lanes.up_to(ceil_div(span.bound, grain) * grain, span.valid)
        at = {**origin, n: origin[n] + lanes.offset}
        count = self._emitter.minimum(self._remaining(m), template.rows)
        self._emitter.loop(count, lambda row, _: body({**at, m: origin[m] + row}, lanes))

    def _for_each_span(
        self, axis: Variable, size: int, grain: int, emit: Callable[[Span], None]
    ) -> None:
        """Branch to the narrowest code that covers what is left of the axis."""
        remaining = self._remaining(axis)

        def choose(first: Span, *narrower: Span) -> None:
            if narrower:
                least = size if first.valid.constant == size else narrower[0].bound + 1
                self._emitter.if_non_negative(
                    [remaining - least], lambda: emit(first), lambda: choose(*narrower)
                )
            else:
                emit(first)

        choose(*_spans(extent(axis), size, grain, remaining))

    def _remaining(self, axis: Variable) -> Index:
        return extent(axis) - self._origin[axis]


def _spans(length: Index, size: int, grain: int, remaining: Index) -> list[Span]:
    """The full tile, then ever narrower ones. What they leave unused, LLVM deletes."""
    full = Span(size, Index.of(size))
    if (tail := (length % size).constant) is not None:
        return [full, Span(tail, Index.of(tail))] if tail else [full]
    steps = (
        ceil_div(size * part, _DYNAMIC_TAILS * grain) * grain
        for part in range(_DYNAMIC_TAILS, 0, -1)
    )
    return [full, *(Span(bound, remaining) for bound in dict.fromkeys([*steps, grain]))]


@dataclass
class _Access:
    """What a template's `tilewright.read` and `tilewright.write` become."""

    vectors: Vectors
    plan: ContractionPlan
    prefetcher: Prefetcher
    at: dict[Variable, Index]
    spans: Mapping[Variable, Span]
    lengths: Mapping[Variable, Index]
    is_first: SSAValue | bool

    def read(
        self, operand: str, subscripts: Sequence[Index], along: int | None, width: int, dtype: str
    ) -> SSAValue:
        vectors, view = self.vectors, self.plan.view
        axes = view.axes(operand)
        if self._is_outside(axes, subscripts):
            return vectors.spread(vectors.emitter.constant(dtype, 0), Lanes(width))
        if operand == "C":
            return self._read_sums(self._in_tile(subscripts, along, width), Lanes(width))
        value = self.plan.packed.get(operand) or self.plan.sources[operand]
        at, lanes = dict(self.at), Lanes(width)
        for dim, (axis, place) in enumerate(zip(axes, subscripts, strict=True)):
            valid = self.lengths[axis] if axis == view.k else self.spans[axis].valid
            if dim == along:
                is_padded = operand in self.plan.packed and axis != view.k
                lanes = lanes if is_padded else Lanes.up_to(width, valid - place)
                place += lanes.offset
            elif not place.is_within(valid):
                place = vectors.emitter.minimum(valid - 1, place)
            at[axis] += place
        result = vectors.evaluate(value, at, lanes)
        if along is not None:
            self.prefetcher.beside_read(operand, at, lanes, subscripts[along])
        if plain_load(value):
            return result
        return vectors.select(vectors.mask(lanes), result, vectors.emitter.constant(dtype, 0))

    def write(self, subscripts: Sequence[Index], along: int | None, value: SSAValue) -> None:
        sums, lanes = self.plan.sums, Lanes(width_of(value.type))
        if not self._is_outside((self.plan.view.m, self.plan.view.n), subscripts):
            address = sums.address.substitute(self._in_tile(subscripts, along, lanes.width))
            self.vectors.store(sums.tensor, address, value, lanes)

    def around_reduction(self, loop: Callable[[Values], Values], carried: Values) -> Values:
        outer, start = self.plan.loops.stage.reductions[:-1], dict(self.at)

        def step(counters: Sequence[Index], values: Values) -> Values:
            self.at |= {axis: start[axis] + i for axis, i in zip(outer, counters, strict=True)}
            return loop(values)

        results = self.vectors.emitter.loops([self.lengths[axis] for axis in outer], step, carried)
        self.at = start
        return results

    def start_of_step(self, k: Index) -> None:
        self.prefetcher.next_block(self.at, k, self.lengths[self.plan.view.k])

    def _is_outside(self, axes: Sequence[Variable], subscripts: Sequence[Index]) -> bool:
        pairs = zip(axes, subscripts, strict=True)
        return any(x in self.spans and (i - self.spans[x].bound).is_non_negative for x, i in pairs)

    def _in_tile(self, subscripts: Sequence[Index], along: int | None, width: int) -> Coordinates:
        at = dict(self.at)
        for dim, axis in enumerate((self.plan.view.m, self.plan.view.n)):
            at[axis] += subscripts[dim] + (Lanes(width).offset if dim == along else 0)
        return at

    def _read_sums(self, at: Coordinates, lanes: Lanes) -> SSAValue:
        vectors, sums, initial = self.vectors, self.plan.sums, self.plan.loops.stage.initials[0]
        if not isinstance(initial, Constant) or self.is_first is False:
            return vectors.evaluate(sums, at, lanes)
        start = vectors.evaluate(initial, at, lanes)
        if self.is_first is True:
            return start
        return vectors.select(self.is_first, start, vectors.evaluate(sums, at, lanes))
