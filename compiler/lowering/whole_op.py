"""A contraction computed by a whole-op template: a plain function over contiguous operands."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from tilewright.compiler.dialects.memref import ReinterpretCastOp
from tilewright.compiler.dtypes import byte_width
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.graph.contraction import Contraction
from tilewright.compiler.graph.expr import Accumulator, Expr, Load, Tensor, load, rewrite, variables
from tilewright.compiler.graph.nest import counters, extent, volume
from tilewright.compiler.graph.signature import type_shape
from tilewright.compiler.graph.stage import Stage, Store
from tilewright.compiler.index import ZERO, Shape, Variable, linearize, product
from tilewright.compiler.lowering.loop_tile import TileShape, emit_region
from tilewright.compiler.lowering.memory import MemoryPlan
from tilewright.compiler.lowering.vectors import Vectors
from tilewright.compiler.templates.forms import form_of_template, operand_as


@dataclass(frozen=True)
class WholeOp:
    """What was fused around the op runs before and after the template, through scratch."""

    template: func.FuncOp
    before: Sequence[Stage]
    operands: Sequence[tuple[Tensor, Shape]]
    sizes: Shape
    after: Sequence[Stage]
    vector_bytes: int

    def emit(self, vectors: Vectors) -> None:
        self._copy(vectors, self.before)
        emitter, body = vectors.emitter, self.template.body.block
        pairs = zip(self.operands, body.args, strict=False)
        arguments = [_view(vectors, *operand, argument.type) for operand, argument in pairs]
        values = dict(zip(body.args, [*arguments, *map(emitter.index, self.sizes)], strict=False))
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
    form = form_of_template(template)
    in_a, in_b = variables(view.a) | {view.m}, variables(view.b)
    m = [loop for loop in stage.loops if loop in in_a and loop not in in_b]
    n = [loop for loop in stage.loops if loop in in_b and loop not in in_a]
    batch, k = [loop for loop in stage.loops if loop not in m + n], list(stage.reductions)
    if batch and not form.batch_rank:
        raise error_at(template, f"a {form.name} template cannot run a batched contraction")
    batches = [[], [batch], [batch[:-1], batch[-1:]]][form.batch_rank] if form.batch_rank else []
    before, operands = [], []

    def dense(groups: Sequence[Sequence[Variable]], value: Expr, reuse: Expr | None) -> Load:
        loops = tuple(loop for group in (*batches, *groups) for loop in group)
        address = linearize(counters(loops), [extent(loop) for loop in loops])
        if isinstance(reuse, Load) and not reuse.operands and reuse.address == address:
            tensor = reuse.tensor
        else:
            tensor = memory.reserve(Tensor(value.dtype, (volume(loops),)))
        if reuse != value or tensor is not reuse.tensor:  # type: ignore[union-attr]
            before.append(Stage(loops, (), (), (), (Store(tensor, address, value),), stage.nests))
        operands.append((tensor, tuple(map(volume, (*batches, *groups)))))
        return load(tensor, [address])

    a, b = (
        operand_as(x, dtype_of(arg.type))
        for x, arg in zip((view.a, view.b), template.args, strict=False)
    )
    dense([m, k], a, a)
    dense([n, k] if form.transposes_b else [k, n], b, b)
    (store, *_) = stage.stores
    is_plain = len(stage.stores) == 1 and isinstance(store.value, Accumulator)
    output = load(store.tensor, [store.address]) if is_plain else None
    sums = dense([m, n], stage.initials[0], output)

    def from_sums(value: Expr) -> Expr:
        return rewrite(value, lambda node: sums if isinstance(node, Accumulator) else node)

    epilogue = Stage(stage.loops, (), (), (), stage.stores, stage.nests).map(from_sums)
    after = [] if sums.tensor is store.tensor else [epilogue]
    sizes = tuple(map(volume, (*batches, m, n, k)))
    for (_, shape), argument in zip(operands, template.args, strict=False):
        if any(
            n not in (None, x.constant)
            for n, x in zip(type_shape(argument.type), shape, strict=True)
        ):
            actual = "x".join(map(str, shape))
            raise error_at(
                template, f"the template takes {argument.type}, but the operand is {actual}"
            )
    return WholeOp(template, before, operands, sizes, after, vector_bytes)


def _view(vectors: Vectors, tensor: Tensor, shape: Shape, kind: object) -> SSAValue:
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
