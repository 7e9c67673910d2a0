"""A block's tile of a reduction whose data lie side by side along an axis that it keeps."""

from tilewright.compiler.cuda.lowering import teams
from tilewright.compiler.cuda.lowering.forms import Columns
from tilewright.compiler.cuda.lowering.functions import GpuFunction
from tilewright.compiler.cuda.lowering.sweep import Sweep
from tilewright.compiler.dialects import gpu
from tilewright.compiler.emitter import Values
from tilewright.compiler.index import Index
from tilewright.compiler.lowering.vectors import Lanes


def emit_columns(function: GpuFunction, form: Columns, tile: Index, thread: Index) -> None:
    (stage,), vectors, emitter = form.stages, function.vectors, function.emitter
    lanes, last = Lanes(form.steps[form.along]), form.items - 1
    member, column = thread // form.tile_items, thread % form.tile_items
    item = tile * form.tile_items + column
    at = form.origin(emitter.minimum(item, last))
    at[form.along] += lanes.offset
    among = teams.among_all_parts(form, at, member)
    own = Sweep(vectors, stage.reductions, Lanes(), *among, form.vectors).reduce(stage, at, lanes)

    def place(of_member: Index) -> Index:
        return (of_member * form.tile_items + column) * lanes.width + lanes.offset

    arrays = []
    if form.team > 1:
        arrays = [function.shared(x.dtype, form.threads * lanes.width) for x in stage.updates]
        for array, total in zip(arrays, own, strict=True):
            vectors.store(array, place(member), total, lanes)
        emitter.insert(gpu.BarrierOp())

    def add(other: Index, totals: Values) -> Values:
        theirs = [vectors.load(array, place(other + 1), lanes) for array in arrays]
        return teams.combine(vectors, stage, totals, theirs)

    def finish() -> None:
        totals = emitter.loop(form.team - 1, add, own, unroll=8)
        totals = teams.with_initials(vectors, stage, at, lanes, totals)
        values = teams.results(vectors, stage, at, lanes, totals)
        for store, value in zip(stage.stores, values, strict=True):
            teams.write(vectors, form, store, at, lanes, value)

    emitter.if_non_negative([last - item, 0 - member], finish)
