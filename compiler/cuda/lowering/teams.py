"""What the forms in which a team shares a reduction have in common."""

from xdsl.dialects import vector
from xdsl.ir import SSAValue

from tilewright.compiler.cuda.lowering.forms import Teams
from tilewright.compiler.cuda.lowering.splitting import combiners
from tilewright.compiler.dialects import gpu
from tilewright.compiler.emitter import Values
from tilewright.compiler.frontend import dtype_of, element_type
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.graph.stage import Stage, Store
from tilewright.compiler.index import Index
from tilewright.compiler.lowering.vectors import Coordinates, Lanes, Vectors


def among_all_parts(form: Teams, at: Coordinates, member: Index) -> tuple[Index, int]:
    """The thread's number among all that share its result, and how many those are."""
    if form.part is None:
        return member, form.team
    return at[form.part] * form.team + member, extent(form.part).offset * form.team


def combine(vectors: Vectors, stage: Stage, first: Values, second: Values) -> Values:
    """Two sets of totals as one."""
    parts = zip(combiners(stage), stage.updates, first, second, strict=True)
    return [vectors.apply(name, [a, b], update.dtype) for name, update, a, b in parts]


def with_initials(
    vectors: Vectors, stage: Stage, at: Coordinates, lanes: Lanes, totals: Values
) -> Values:
    return combine(vectors, stage, [vectors.evaluate(x, at, lanes) for x in stage.initials], totals)


def results(
    vectors: Vectors, stage: Stage, at: Coordinates, lanes: Lanes, totals: Values
) -> Values:
    """The value of each of the stage's stores."""
    known = dict(zip(stage.accumulators, totals, strict=True))
    return [vectors.evaluate(store.value, at, lanes, known) for store in stage.stores]


def write(
    vectors: Vectors, form: Teams, store: Store, at: Coordinates, lanes: Lanes, value: SSAValue
) -> None:
    address, emitter = store.address.substitute(at), vectors.emitter
    if not form.is_atomic:
        vectors.store(store.tensor, address, value, lanes)
        return
    kind = combiners(form.stages[0])[0].removeprefix("arith.")
    for lane, element in enumerate(lanes_of(vectors, value, lanes)):
        own = address.substitute({lanes.variable: Index.of(lane)})
        buffer, place = vectors.buffers.locate(store.tensor, own)
        emitter.insert(gpu.atomic(kind, element, buffer, [emitter.index(place)]))


def lanes_of(vectors: Vectors, value: SSAValue, lanes: Lanes) -> Values:
    if lanes.width == 1:
        return [value]
    kind = element_type(dtype_of(value.type))
    parts = (vector.ExtractOp(value, [lane], kind) for lane in range(lanes.width))
    return [vectors.emitter.insert(part).result for part in parts]
