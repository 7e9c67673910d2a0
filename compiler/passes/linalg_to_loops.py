"""`linalg-to-loops`: plain loops for the linalg ops that no schedule covers."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from tilewright.compiler.dialects.linalg import IndexOp, StructuredOp
from tilewright.compiler.emitter import INDEX, Emitter, Values
from tilewright.compiler.frontend import error_at
from tilewright.compiler.graph.affine import from_affine
from tilewright.compiler.index import Index

_UNBOUNDED = 2**62


@dataclass(frozen=True)
class LinalgToLoops(ModulePass):
    """Lowers linalg ops on memrefs, inside the user's own loops or templates, to `scf.for`.

    LLVM vectorises these loops where it can.
    """

    name = "linalg-to-loops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for structured in [x for x in op.walk() if isinstance(x, StructuredOp)]:
            if structured.results:
                raise error_at(structured, f"'{structured.name}' must work on memrefs here")
            emitter = Emitter(ctx, Block())
            with emitter.scope(Builder(InsertPoint.before(structured))):
                _lower(emitter, structured)
            Rewriter.erase_op(structured)


def _lower(emitter: Emitter, op: StructuredOp) -> None:
    extents: dict[int, Index] = {}
    for operand, map_ in zip(op.operands, op.maps, strict=True):
        for dim, expr in enumerate(map_.results):
            if isinstance(expr, AffineDimExpr) and expr.position not in extents:
                size = emitter.op("memref.dim", [operand, emitter.index(dim)], INDEX)
                extents[expr.position] = emitter.variable(size, _UNBOUNDED)

    def iteration(counters: Sequence[Index], _: Values) -> None:
        places = [
            [emitter.index(from_affine(e, counters)) for e in map_.results] for map_ in op.maps
        ]
        values: dict[SSAValue, SSAValue] = {}
        for operand, place, argument in zip(op.operands, places, op.body.block.args, strict=True):
            is_loaded = isinstance(operand.type, MemRefType) and argument.first_use is not None
            values[argument] = (
                emitter.op("memref.load", [operand, *place], argument.type)
                if is_loaded
                else operand
            )
        *body, terminator = op.body.block.ops
        for inner in body:
            if isinstance(inner, IndexOp):
                values[inner.results[0]] = emitter.index(counters[inner.loop])
            else:
                emitter.insert(inner.clone(values))
        for value, output, place in zip(
            terminator.operands, op.outputs, places[len(op.inputs) :], strict=True
        ):
            emitter.effect("memref.store", [values.get(value, value), output, *place])

    emitter.loops([extents[loop] for loop in range(len(op.iterators))], iteration)
