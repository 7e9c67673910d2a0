"""A warp's tile of a stage in which no thread needs another."""

import functools

from tilewright.compiler.cuda.lowering.forms import OwnResults
from tilewright.compiler.cuda.lowering.functions import GpuFunction
from tilewright.compiler.cuda.lowering.vectors import GpuVectors
from tilewright.compiler.cuda.targets import WARP_THREADS
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.index import Index
from tilewright.compiler.lowering.loop_tile import TileShape, emit_loop_tile, emit_vectors
from tilewright.compiler.lowering.vectors import Lanes


def emit_own_results(function: GpuFunction, form: OwnResults, tile: Index, thread: Index) -> None:
    (stage,), along, across = form.stages, form.along, form.across
    shape = TileShape(
        along, form.steps[along] if along else 1, across, form.steps[across] if across else 1
    )
    # Only where a row follows another does its length decide their alignment.
    lengths = [extent(along)] if along and len(stage.axes) > 1 else []
    emit = functools.partial(_emit_items, form, shape, tile * form.tile_items + thread)
    function.vectors.by_alignment(lengths, shape.width, emit)


def _emit_items(form: OwnResults, shape: TileShape, first: Index, vectors: GpuVectors) -> None:
    (stage,), emitter, along = form.stages, vectors.emitter, form.along

    def one(step: Index, _: object) -> None:
        item = first + step * WARP_THREADS
        origin = form.origin(emitter.variable(emitter.index(item), form.items))
        emitter.if_non_negative(
            [form.items - 1 - item], lambda: emit_loop_tile(stage, shape, vectors, origin)
        )

    def one_by_one() -> None:
        emitter.loop(form.vectors, one, unroll=1)

    if form.vectors == 1:
        one_by_one()
        return
    items, lanes = [first + step * WARP_THREADS for step in range(form.vectors)], Lanes(shape.width)
    places, are_whole = [form.origin(item) for item in items], [form.items - 1 - items[-1]]
    for place in places:
        if along and vectors.common_factor(extent(along), lanes.width) < lanes.width:
            are_whole.append(extent(along) - place[along] - lanes.width)
        if along:
            place[along] += lanes.offset
    emitter.if_non_negative(
        are_whole, lambda: emit_vectors(stage, vectors, places, lanes), one_by_one
    )
