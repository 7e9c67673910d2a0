"""One tile of a stage that has no template: rows of one vector each, from the op's own body."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.vector import CombiningKindAttr, CombiningKindFlag
from xdsl.ir import SSAValue

from tilewright.compiler.emitter import Values
from tilewright.compiler.frontend import element_type
from tilewright.compiler.graph.expr import Expr, Load, loads
from tilewright.compiler.graph.nest import extent, volume
from tilewright.compiler.graph.patterns import COMBINERS, identity, reduced_term
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.index import ONE, ZERO, Index, Variable
from tilewright.compiler.lowering.interior import interior
from tilewright.compiler.lowering.vectors import Coordinates, Lanes, Vectors

_LONGEST_UNROLLED_WINDOW = 9  # a 3x3 window: unrolled, its rows share their loads


@dataclass(frozen=True)
class TileShape:
    vector_axis: Variable | None = None
    width: int = 1
    row_axis: Variable | None = None
    rows: int = 1
    pads_stores: bool = False  # whole vectors may be stored, even at the end of the axis

    def size(self, axis: Variable) -> int:
        return {self.vector_axis: self.width, self.row_axis: self.rows}.get(axis, 1)


def emit_region(
    vectors: Vectors, stage: Stage, shape: TileShape, region: Mapping[Variable, tuple[Index, Index]]
) -> None:
    """Loop over the tiles of a region, given by its start and length along each loop."""
    bounds = [region.get(loop, (ZERO, extent(loop))) for loop in stage.loops]
    sizes = [shape.size(loop) for loop in stage.loops]

    def tile(steps: Sequence[Index], _: Values) -> None:
        starts = (
            start + i * size for (start, _), i, size in zip(bounds, steps, sizes, strict=True)
        )
        emit_loop_tile(stage, shape, vectors, dict(zip(stage.loops, starts, strict=True)))

    counts = [length.ceil_div(size) for (_, length), size in zip(bounds, sizes, strict=True)]
    vectors.emitter.loops(counts, tile)


def emit_loop_tile(stage: Stage, shape: TileShape, vectors: Vectors, origin: Coordinates) -> None:
    anywhere = functools.partial(_LoopTile(vectors, stage, shape).emit, origin)
    found = interior(stage, origin, {loop: shape.size(loop) for loop in origin})
    if found is None:
        anywhere()
    else:
        inside = functools.partial(_LoopTile(vectors, found[1], shape).emit, origin)
        vectors.emitter.if_non_negative(found[0], inside, anywhere)


def emit_vectors(
    stage: Stage, vectors: Vectors, places: Sequence[Coordinates], lanes: Lanes
) -> None:
    """The stage's results at several places, with all the loads before the first store."""
    _LoopTile(vectors, stage, TileShape()).compute(places, lanes)


def reduce_in_order(
    stage: Stage, vectors: Vectors, rows: Sequence[Coordinates], lanes: Lanes
) -> Values:
    """Each lane runs the reduction in the program's own order, so any body is right."""

    def step(counters: Sequence[Index], carried: Values) -> Values:
        inner, running, results = (
            dict(zip(stage.reductions, counters, strict=True)),
            iter(carried),
            [],
        )
        for at in rows:
            known = dict(zip(stage.accumulators, running, strict=False))
            results += [vectors.evaluate(x, {**at, **inner}, lanes, known) for x in stage.updates]
        return results

    starts = [vectors.evaluate(initial, at, lanes) for at in rows for initial in stage.initials]
    is_short = (_LONGEST_UNROLLED_WINDOW - volume(stage.reductions)).is_non_negative
    counts = [extent(loop) for loop in stage.reductions]
    return vectors.emitter.loops(counts, step, starts, unroll=0 if is_short else None)


@dataclass(frozen=True)
class _LoopTile:
    vectors: Vectors
    stage: Stage
    shape: TileShape

    def emit(self, origin: Coordinates) -> None:
        axis, width = self.shape.vector_axis, self.shape.width
        if axis is None or axis not in origin:
            self._rows(origin, Lanes())
            return
        remaining = extent(axis) - origin[axis]
        tail = extent(axis) % width if extent(axis).constant is not None else remaining
        self.vectors.emitter.if_non_negative(
            [remaining - width],
            functools.partial(self._rows, origin, Lanes(width)),
            functools.partial(self._rows, origin, Lanes(width, tail)),
        )

    def _rows(self, origin: Coordinates, lanes: Lanes) -> None:
        at, emitter = dict(origin), self.vectors.emitter
        if self.shape.vector_axis and lanes.width > 1:
            at[self.shape.vector_axis] += lanes.offset
        axis = self.shape.row_axis
        if axis is None:
            self.compute([at], lanes)
            return
        rows = [{**at, axis: at[axis] + row} for row in range(self.shape.rows)]
        remaining = extent(axis) - at[axis]
        emitter.if_non_negative(
            [remaining - len(rows)],
            lambda: self.compute(rows, lanes),
            lambda: emitter.loop(
                remaining, lambda row, _: self.compute([{**at, axis: at[axis] + row}], lanes)
            ),
        )

    def compute(self, rows: Sequence[Coordinates], lanes: Lanes) -> None:
        stage, vectors = self.stage, self.vectors
        known: list[dict[Expr, SSAValue]] = [{} for _ in rows]
        if stage.reductions:
            along = self.shape.vector_axis in stage.reductions
            totals = iter(
                self._reduce_along_lanes(rows)
                if along
                else reduce_in_order(stage, vectors, rows, lanes)
            )
            known = [dict(zip(stage.accumulators, totals, strict=False)) for _ in rows]
        for node in loads(*(store.value for store in stage.stores)):
            if self._is_square_transpose(node, rows, lanes):
                lines = self._transposed(node, rows[0], lanes)
                known = [{**held, node: line} for held, line in zip(known, lines, strict=True)]
        # All loads come first: an output may be an input that is updated in place.
        results = [
            (store, at, vectors.evaluate(store.value, at, lanes, values))
            for at, values in zip(rows, known, strict=True)
            for store in stage.stores
        ]
        stored = Lanes(lanes.width) if self.shape.pads_stores else lanes
        for store, at, value in results:
            vectors.store(store.tensor, store.address.substitute(at), value, stored)

    def _reduce_along_lanes(self, rows: Sequence[Coordinates]) -> Values:
        """Each lane sums its own share, from the identity. The initial value joins once, last."""
        stage, vectors, emitter = self.stage, self.vectors, self.vectors.emitter
        axis, width = self.shape.vector_axis, self.shape.width
        assert axis is not None
        terms = [found for i, x in enumerate(stage.updates) if (found := reduced_term(x, i))]
        work = [(at, name, term) for at in rows for name, term in terms]
        others = [loop for loop in stage.reductions if loop != axis]

        def step(inner: Coordinates, lanes: Lanes, carried: Values) -> Values:
            results = []
            for (at, name, term), total in zip(work, carried, strict=True):
                value = vectors.evaluate(term, {**at, **inner}, lanes)
                updated = vectors.apply(name, [total, value], term.dtype)
                results.append(vectors.select(vectors.mask(lanes), updated, total))
            return results

        def sweep(counters: Sequence[Index], carried: Values) -> Values:
            outer, whole = dict(zip(others, counters, strict=True)), extent(axis) // width
            full, tail = Lanes(width), Lanes(width, extent(axis) % width)
            carried = emitter.loop(
                whole,
                lambda i, held: step({**outer, axis: i * width + full.offset}, full, held),
                carried,
            )
            assert tail.valid is not None
            return emitter.loop(
                tail.valid.ceil_div(width),
                lambda _, held: step({**outer, axis: whole * width + tail.offset}, tail, held),
                carried,
            )

        starts = [
            vectors.spread(
                emitter.constant(term.dtype, identity(name, term.dtype).value), Lanes(width)
            )
            for _, name, term in work
        ]
        partials = emitter.loops([extent(loop) for loop in others], sweep, starts)
        totals = []
        for (at, name, term), initial, partial in zip(
            work, stage.initials * len(rows), partials, strict=True
        ):
            if width > 1:
                kind = CombiningKindAttr(CombiningKindFlag(COMBINERS[name]))
                partial = emitter.op(
                    "vector.reduction", [partial], element_type(term.dtype), kind=kind
                )
            totals.append(
                vectors.apply(name, [vectors.evaluate(initial, at, Lanes()), partial], term.dtype)
            )
        return totals

    def _is_square_transpose(self, node: Load, rows: Sequence[Coordinates], lanes: Lanes) -> bool:
        across, along = self.shape.row_axis, self.shape.vector_axis
        is_square = len(rows) == lanes.width > 2 and lanes.width.bit_count() == 1
        if not is_square or node.operands or across is None or along is None:
            return False
        return node.address.stride(across) == ONE and node.address.stride(along) not in (ZERO, ONE)

    def _transposed(self, node: Load, at: Coordinates, lanes: Lanes) -> list[SSAValue]:
        """Load the tile's columns, which are dense, and turn them in registers."""
        vectors, width = self.vectors, lanes.width
        across, along, whole = self.shape.row_axis, self.shape.vector_axis, Lanes(width)
        assert across is not None and along is not None
        first, lines = at[along] - lanes.offset, []
        for lane in map(Index.of, range(width)):
            if lanes.valid is not None:
                lane = vectors.emitter.minimum(lanes.valid - 1, lane)
            column = {**at, along: first + lane, across: at[across] + whole.offset}
            lines.append(vectors.load(node.tensor, node.address.substitute(column), whole))
        half = width // 2
        low = [source + lane for lane in range(half) for source in (0, width)]
        for _ in range(width.bit_length() - 1):
            lines = [
                vectors.shuffle(lines[line], lines[line + half], [lane + shift for lane in low])
                for line in range(half)
                for shift in (0, half)
            ]
        return lines
