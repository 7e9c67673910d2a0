"""Rewrites a structured op for the new dimensions of its operands."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)
from xdsl.rewriter import Rewriter

from tilewright.compiler.dialects.linalg import GenericOp, IndexOp, NamedOp, StructuredOp
from tilewright.compiler.dialects.linalg.forms import Form, Map, Pointwise
from tilewright.compiler.passes.regrouping.analysis import Groups
from tilewright.compiler.passes.regrouping.sizes import SizeBuilder


def index_ops(op: Operation) -> Iterator[IndexOp]:
    """The `linalg.index` ops that count the loops of `op`, and not of an op inside it."""
    for inner in (each for region in op.regions for block in region.blocks for each in block.ops):
        if isinstance(inner, IndexOp):
            yield inner
        elif not isinstance(inner, StructuredOp):
            yield from index_ops(inner)


def divided(outer: AffineExpr, inner: AffineExpr) -> tuple[AffineExpr, AffineExpr] | None:
    """`(x, n)`, if the two subscripts are `x floordiv n` and `x mod n`."""
    match outer, inner:
        case (
            AffineBinaryOpExpr(AffineBinaryOpKind.FloorDiv, x, n),
            AffineBinaryOpExpr(AffineBinaryOpKind.Mod, y, m),
        ) if (x, n) == (y, m):
            return x, n
    return None


def misstates_extent(op: StructuredOp, subscript: AffineExpr, size: int) -> bool:
    """Whether `subscript` is a bare counter, which claims to span a dimension, and may not."""
    return isinstance(subscript, AffineDimExpr) and op.static_extents[subscript.position] != size


def renumbering(rank: int, groups: Groups) -> list[AffineExpr]:
    """What each old dimension becomes. A group's first stands for all of it; the others are 0."""
    firsts = {group[0]: AffineExpr.dimension(new) for new, group in enumerate(groups)}
    return [firsts.get(old, AffineExpr.constant(0)) for old in range(rank)]


def regroup_loops(
    op: StructuredOp, loops: Groups, operand_groups: Sequence[Groups], sizes: SizeBuilder
) -> None:
    iterators = op.iterators
    counters = renumbering(len(iterators), loops)
    maps = []
    for map, groups in zip(op.maps, operand_groups, strict=True):
        subscripts = (_joined([map.results[dim] for dim in group]) for group in groups)
        results = tuple(substitute(each, counters) for each in subscripts)
        maps.append(AffineMap(len(loops), 0, results))
    op.set_loops(maps, [iterators[group[0]] for group in loops])

    firsts = [group[0] for group in loops]
    for index in list(index_ops(op)):
        if index.loop in firsts:
            index.properties["dim"] = IntegerAttr(firsts.index(index.loop), i64)
        else:
            sizes.anchor = index
            Rewriter.replace_op(index, [], [sizes.value(0)])


def generalize_if_needed(op: StructuredOp) -> None:
    """Make a generic of a named op whose name no longer describes its loops."""
    if not isinstance(op, NamedOp):
        return
    if type(op.FORM) in (Form, Map, Pointwise) and list(op.maps) == op.FORM.maps(op):
        return
    generic = GenericOp(op.inputs, op.outputs, op.detach_region(0), op.maps, op.iterators)
    generic.attributes, generic.location = op.attributes, op.location
    Rewriter.replace_op(op, generic)


def _joined(subscripts: Sequence[AffineExpr]) -> AffineExpr:
    parts = divided(*subscripts) if len(subscripts) == 2 else None
    return parts[0] if parts else subscripts[0]


def substitute(expr: AffineExpr, counters: Sequence[AffineExpr]) -> AffineExpr:
    """Replace the dimensions. xDSL's own way cannot rebuild a product of two variables."""
    if not isinstance(expr, AffineBinaryOpExpr):
        return expr.replace_dims_and_symbols(counters, ())
    lhs, rhs = substitute(expr.lhs, counters), substitute(expr.rhs, counters)
    is_affine = expr.kind == AffineBinaryOpKind.Add or isinstance(rhs, AffineConstantExpr)
    return (AffineExpr.binary if is_affine else AffineBinaryOpExpr)(expr.kind, lhs, rhs)
