"""A contraction computed by a whole-op template: a plain function over contiguous operands."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from tilewright.compiler.dialects.memref import ReinterpretCastOp
from tilewright.compiler.dtypes import byte_width
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.graph.contraction import Contraction
from tilewright.compiler.graph.expr import Accumulator, Expr, Load, Tensor, load, rewrite
from tilewright.compiler.graph.nest import counters, extent, volume
from tilewright.compiler.graph.signature import type_shape
from tilewright.compiler.graph.stage import Stage, Store
from tilewright.compiler.index import ZERO, Shape, Variable, linearize, product
from tilewright.compiler.lowering.loop_tile import TileShape, emit_region
from tilewright.compiler.lowering.memory import MemoryPlan
from tilewright.compiler.lowering.vectors import Coordinates, Vectors
from tilewright.compiler.templates.forms import form_of_template, matrix_axes, operand_as


@dataclass(frozen=True)
class WholeOp:
    """What was fused around the op runs before and after the template, through scratch."""

    template: func.FuncOp
    before: Sequence[Stage]
    operands: Sequence[tuple[Tensor, Shape]]
    sizes: Shape
    after: Sequence[Stage]
    vector_bytes: int

    def emit(self, vectors: Vectors, _origin: Coordinates) -> None:
        self._copy(vectors, self.before)
        emitter, body = vectors.emitter, self.template.body.block
        pairs = zip(self.operands, body.args, strict=False)
        arguments = [_view(vectors, *operand, argument.type) for operand, argument in pairs]
        arguments += map(emitter.index, self.sizes)
        values = dict[SSAValue, SSAValue](zip(body.args, arguments, strict=False))
        for op in list(body.ops)[:-1]:
            emitter.insert(op.clone(values))
        self._copy(vectors, self.after)

    def _copy(self, vectors: Vectors, stages: Sequence[Stage]) -> None:
        for stage in stages:
            lanes = self.vector_bytes // byte_width(stage.stores[0].tensor.dtype)
            with vectors.emitter.scope():
                emit_region(vectors, stage, TileShape(stage.contiguous_loop, lanes), {})


def plan_whole_op(
    stage: Stage, view: Contraction, template: func.FuncOp, memory: MemoryPlan, vector_bytes: int
) -> WholeOp:
    form, axes = form_of_template(template), matrix_axes(stage, view)
    if axes.batch and not form.batch_rank:
        raise error_at(template, f"a {form.name} template cannot run a batched contraction")
    batches = ([], [axes.batch], [axes.batch[:-1], axes.batch[-1:]])[form.batch_rank]
    before: list[Stage] = []
    operands: list[tuple[Tensor, Shape]] = []

    def dense(matrix: Sequence[Sequence[Variable]], value: Expr, home: Expr | None) -> Load:
        """`value` as a contiguous operand: in `home` if that has the layout, or else in scratch."""
        groups = (*batches, *matrix)
        loops = tuple(loop for group in groups for loop in group)
        address = linearize(counters(loops), [extent(loop) for loop in loops])
        if not isinstance(home, Load) or home.operands or home.address != address:
            home = load(memory.reserve(Tensor(value.dtype, (volume(loops),))), [address])
        if home != value:
            store = Store(home.tensor, address, value)
            before.append(Stage(loops, (), (), (), (store,), stage.nests))
        operands.append((home.tensor, tuple(map(volume, groups))))
        return home

    a = operand_as(view.a, dtype_of(template.args[0].type))
    b = operand_as(view.b, dtype_of(template.args[1].type))
    dense([axes.m, axes.k], a, a)
    dense([axes.n, axes.k] if form.transposes_b else [axes.k, axes.n], b, b)
    store, *others = stage.stores
    is_plain = not others and isinstance(store.value, Accumulator)
    output = load(store.tensor, [store.address]) if is_plain else None
    sums = dense([axes.m, axes.n], stage.initials[0], output)
    for (tensor, shape), argument in zip(operands, template.args, strict=False):
        _check_operand(template, argument.type, tensor.dtype, shape)

    def from_sums(value: Expr) -> Expr:
        return rewrite(value, lambda node: sums if isinstance(node, Accumulator) else node)

    epilogue = Stage(stage.loops, (), (), (), stage.stores, stage.nests).map(from_sums)
    after = [] if sums.tensor is store.tensor else [epilogue]
    sizes = tuple(map(volume, (*batches, axes.m, axes.n, axes.k)))
    return WholeOp(template, before, operands, sizes, after, vector_bytes)


def _check_operand(template: func.FuncOp, kind: Attribute, dtype: str, shape: Shape) -> None:
    sizes = zip(type_shape(kind), shape, strict=True)
    if dtype_of(kind) != dtype or any(n not in (None, size.constant) for n, size in sizes):
        actual = "x".join(map(str, (*shape, dtype)))
        raise error_at(template, f"the template takes {kind}, but the operand is {actual}")


def _view(vectors: Vectors, tensor: Tensor, shape: Shape, kind: Attribute) -> SSAValue:
    """The tensor as a memref of the template's own type, whose offset may have to be zero."""
    assert isinstance(kind, MemRefType)
    emitter = vectors.emitter
    buffer, offset = vectors.buffers.locate(tensor, ZERO)
    sizes = [
        emitter.index(size) if n is None else n
        for n, size in zip(type_shape(kind), shape, strict=True)
    ]
    dense = MemRefType(kind.element_type, kind.shape)
    if offset == ZERO:
        strides = [product(shape[dim + 1 :]) for dim in range(len(shape))]
        known = dense.get_strides() or ()
        mixed = [emitter.index(x) if n is None else n for n, x in zip(known, strides, strict=True)]
        op = ReinterpretCastOp(buffer, 0, sizes, mixed, dense)
        value = emitter.insert(op).results[0]
    else:
        dynamic = [size for size in sizes if not isinstance(size, int)]
        shift = emitter.index(offset * byte_width(tensor.dtype))
        value = emitter.insert(
            memref.ViewOp(vectors.buffers.area_of(tensor), shift, dynamic, dense)
        ).results[0]
    return value if kind == dense else emitter.op("memref.cast", [value], kind)
