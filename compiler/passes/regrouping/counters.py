"""Loop counters, whether of a structured op or of an explicit loop, and the joining of two."""

from __future__ import annotations

from dataclasses import dataclass, replace

from xdsl.dialects import affine, scf
from xdsl.dialects.builtin import AffineMapAttr
from xdsl.ir import Operation
from xdsl.ir.affine import AffineConstantExpr
from xdsl.rewriter import InsertPoint, Rewriter

from tilewright.compiler.dialects.linalg import StructuredOp
from tilewright.compiler.passes.regrouping.accesses import constant_of
from tilewright.compiler.passes.regrouping.sizes import SizeBuilder


@dataclass(frozen=True)
class Counter:
    """Counts from 0 in steps of 1."""

    op: Operation
    loop: int = 0

    @staticmethod
    def of_explicit_loop(op: Operation) -> Counter | None:
        if isinstance(op, scf.ForOp):
            is_plain = (constant_of(op.lb), constant_of(op.step)) == (0, 1)
        elif isinstance(op, affine.ForOp):
            is_plain = (_bound(op.lowerBoundMap), op.step.value.data) == (0, 1)
            is_plain &= len(op.upperBoundMap.data.results) == 1
        else:
            return None
        return Counter(op) if is_plain and not op.results and not op.attributes else None

    @property
    def extent(self) -> int | None:
        if isinstance(self.op, StructuredOp):
            return self.op.static_extents[self.loop]
        if isinstance(self.op, affine.ForOp):
            return _bound(self.op.upperBoundMap)
        return constant_of(self.op.operands[1])

    def may_join(self, inner: Counter) -> bool:
        """Whether one loop can run through both counters without changing a result."""
        if not isinstance(self.op, StructuredOp):
            is_nested = list(self.op.regions[0].block.ops)[:-1] == [inner.op]
            return is_nested and bool(inner.extent)
        kinds = self.op.iterators
        if inner.op is not self.op or inner == self or kinds[self.loop] != kinds[inner.loop]:
            return False
        # A reduction keeps its order.
        is_next = self.loop < inner.loop and "reduction" not in kinds[self.loop + 1 : inner.loop]
        return is_next or kinds[self.loop] == "parallel"


def join_explicit_loops(outer: Counter, inner: Counter) -> None:
    """Make the outer loop take the inner loop's steps too. The inner counter must be unused."""
    op, steps, sizes = outer.op, inner.extent, SizeBuilder()
    assert steps is not None
    sizes.anchor = op
    if isinstance(op, affine.ForOp):
        bound = op.upperBoundMap.data
        op.upperBoundMap = AffineMapAttr(replace(bound, results=(bound.results[0] * steps,)))
    else:
        sizes.release([op.operands[1]])
        op.operands[1] = sizes.value(sizes.product([outer.extent or op.operands[1], steps]))
    body = inner.op.regions[0].block
    for moved in list(body.ops)[:-1]:
        Rewriter.insert_op(body.detach_op(moved), InsertPoint.before(inner.op))
    sizes.release(inner.op.operands)
    Rewriter.erase_op(inner.op)
    sizes.erase_unused()


def _bound(map: AffineMapAttr) -> int | None:
    match map.data.results:
        case [AffineConstantExpr(value=value)]:
            return value
    return None
