"""Turns the clamps that exporters put around dynamic slices into plain sizes.

`x[:, 1:]` arrives with the offset `min(s1, 1)`. Kernels are built for one side of each such
choice, and a call whose sizes fall on the other side is refused before it starts.
"""

from dataclasses import dataclass

from xdsl.ir import Operation

from tilewright.compiler.graph.expr import FALSE, TRUE, Apply, Constant, Expr, select, subscript
from tilewright.compiler.graph.scalars import as_index, as_inequalities, fold
from tilewright.compiler.graph.sizes import SizeConstraints, when_large
from tilewright.compiler.index import Index

_EXACT_IN_F32 = 2**24
_FINEST_SCALE = 256  # a scale is exact if it is a multiple of one over this


@dataclass(frozen=True)
class Settler:
    sizes: SizeConstraints
    op: Operation
    # A size that is not static in its type is rarely cut off: `table[:s0]` has s0 rows.
    is_size: bool = False
    may_assume: bool = True

    def settle(self, node: Expr) -> Expr:
        """`node`, with its choices between sizes made."""
        if not isinstance(node, Apply):
            return node
        if node.op == "arith.select":
            condition = self._decide(self.settle(node.operands[0]))
            is_decided = isinstance(condition, Constant)
            return self.settle(select(condition, *node.operands[1:])) if is_decided else node
        node = Apply(node.dtype, tuple(map(self.settle, node.operands)), node.op, node.predicate)
        return fold(node) or self._extreme(node) or self._scaled(node) or node

    def _decide(self, condition: Expr) -> Expr:
        match as_inequalities(condition):
            case [value] if (holds := self._holds(value, when_large(value) >= 0)) is not None:
                return TRUE if holds else FALSE
        return condition

    def _extreme(self, node: Apply) -> Expr | None:
        if node.op not in ("arith.minsi", "arith.maxsi"):
            return None
        left, right = map(as_index, node.operands)
        if left is None or right is None:
            return None
        if node.op == "arith.maxsi":
            lead, left_wins = left - right, when_large(left - right) >= 0
        elif self.is_size and (left - right).constant is None:
            lead, left_wins = right - left, left.constant is None
        else:
            lead, left_wins = right - left, when_large(right - left) >= 0
        # On a tie either side is right, so neither side's assumption excludes it.
        sides = [(lead, node.operands[0]), (0 - lead, node.operands[1])]
        for margin, winner in sides:
            if self.sizes.implies(margin):
                return winner
        margin, winner = sides[not left_wins]
        return winner if self._holds(margin, True) else None

    def _scaled(self, node: Expr) -> Expr | None:
        """`int(floor(float(size) * scale))`, as interpolation computes its sizes."""
        if not _is(node, "arith.fptosi") or node.dtype != "i64":
            return None
        (value,) = node.operands
        value = value.operands[0] if _is(value, "math.floor") else value
        if not _is(value, "arith.mulf") or value.dtype not in ("f32", "f64"):
            return None
        source, scale = value.operands
        size = as_index(source.operands[0]) if _is(source, "arith.sitofp") else None
        if size is None or not size.is_non_negative or not isinstance(scale, Constant):
            return None
        if not 0 < scale.value < _EXACT_IN_F32:
            return None
        numerator, denominator = scale.value.as_integer_ratio()
        if denominator > _FINEST_SCALE or not self._holds(_EXACT_IN_F32 - size * numerator, True):
            return None
        return subscript(size * numerator // denominator, node.dtype)

    def _holds(self, value: Index, likely: bool) -> bool | None:
        """Whether `value >= 0`. If that is open, it is made a requirement that it is `likely`."""
        for holds, margin in ((True, value), (False, -1 - value)):
            if self.sizes.implies(margin):
                return holds
        if not self.may_assume or any(name.extent is not None for name in value.variables):
            return None
        what = f"'{self.op.name}' is clamped at these sizes; export the model with them static"
        self.sizes.require(value if likely else -1 - value, self.op, what)
        return likely


def _is(node: Expr, op: str) -> bool:
    return isinstance(node, Apply) and node.op == op
