"""Reads scalar ops into expressions, and keeps arithmetic on sizes and counters symbolic."""

import operator
from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import AffineMapAttr, IntegerAttr
from xdsl.ir import Operation

from tilewright.compiler.frontend import constant_array, dtype_of, error_at
from tilewright.compiler.graph.affine import from_affine
from tilewright.compiler.graph.expr import (
    FALSE,
    TRUE,
    Apply,
    Constant,
    Expr,
    Predicate,
    Subscript,
    all_of,
    apply,
    compare,
    constant,
    is_non_negative,
    negation,
    select,
    subscript,
)
from tilewright.compiler.graph.extended import PAIRED_OPS
from tilewright.compiler.index import ONE, ZERO, Index

# Below this, sums and products of sizes cannot wrap round, and exact arithmetic is right.
_SMALL = 2**31
# Exporters write "to the end" as INT64_MAX. No size comes near it.
_HUGE = 2**62

_EXACT: dict[str, Callable[[Index, Index], Index]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
}
_DIVISIONS: dict[str, Callable[[Index, Index], Index]] = {
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": Index.ceil_div,
}
_DIVISIONS_OF_NON_NEGATIVES: dict[str, Callable[[Index, Index], Index]] = {
    "arith.divsi": operator.floordiv,
    "arith.divui": operator.floordiv,
    "arith.ceildivui": Index.ceil_div,
    "arith.remsi": operator.mod,
    "arith.remui": operator.mod,
}


def as_index(expr: Expr) -> Index | None:
    if isinstance(expr, Subscript):
        return expr.index
    if isinstance(expr, Constant) and expr.dtype in ("index", "i64") and abs(expr.value) < _SMALL:
        return Index.of(int(expr.value))
    return None


def read_scalar_op(op: Operation, operands: Sequence[Expr]) -> Sequence[Expr] | None:
    """The results of an arith, math or affine op, or None if `op` is something else."""
    if op.name in PAIRED_OPS:
        return PAIRED_OPS[op.name](*operands)
    if len(op.results) != 1 or op.dialect_name() not in ("arith", "math", "affine") or op.regions:
        return None
    dtype = dtype_of(op.results[0].type)
    if op.name == "arith.constant":
        return [constant(dtype, constant_array(op.properties["value"]).item())]
    if op.dialect_name() == "affine":
        return _read_affine_op(op, operands)
    if op.name == "arith.select":
        return [_unless_broadcast(*operands) or select(*operands)]
    attribute = op.properties.get("predicate")
    predicate = attribute.value.data if isinstance(attribute, IntegerAttr) else None
    node = Apply(dtype, tuple(operands), op.name, predicate)
    return [fold(node) or node]


def sizes_that_must_agree(condition: Expr) -> tuple[Index, Index] | None:
    match condition:
        case Apply(op="arith.cmpi", predicate=Predicate.EQUAL):
            left, right = map(as_index, condition.operands)
            return None if left is None or right is None else (left, right)
    return None


def _unless_broadcast(condition: Expr, if_true: Expr, if_false: Expr) -> Expr | None:
    """`size == 1 ? 0 : i` is `i`, if that stays below the size."""
    sizes, place = sizes_that_must_agree(condition), as_index(if_false)
    if sizes is None or place is None or sizes[1] != ONE or as_index(if_true) != ZERO:
        return None
    return if_false if place.is_within(sizes[0]) else None


def as_inequalities(condition: Expr) -> list[Index] | None:
    """Values that are all `>= 0` exactly when `condition` holds, if there are such."""
    if condition == TRUE:
        return []
    if not isinstance(condition, Apply):
        return None
    if condition.op == "arith.andi":
        first, second = map(as_inequalities, condition.operands)
        return None if first is None or second is None else first + second
    if condition.op != "arith.cmpi":
        return None
    left, right = map(_as_comparable, condition.operands)
    if left is None or right is None or condition.predicate is None:
        return None
    inequalities: dict[int, list[Index]] = {
        Predicate.EQUAL: [left - right, right - left],
        Predicate.LESS: [right - left - 1],
        Predicate.LESS_OR_EQUAL: [right - left],
        Predicate.GREATER: [left - right - 1],
        Predicate.GREATER_OR_EQUAL: [left - right],
    }
    return inequalities.get(condition.predicate)


def _as_comparable(expr: Expr) -> Index | None:
    if isinstance(expr, Constant) and expr.dtype in ("index", "i64"):
        return Index.of(int(expr.value))
    return as_index(expr)


def _read_affine_op(op: Operation, operands: Sequence[Expr]) -> list[Expr] | None:
    attribute = op.properties.get("map")
    values = [index for operand in operands if (index := as_index(operand)) is not None]
    is_pure = op.name in ("affine.apply", "affine.min", "affine.max")
    if not is_pure or not isinstance(attribute, AffineMapAttr) or len(values) < len(operands):
        return None
    dims, symbols = values[: attribute.data.num_dims], values[attribute.data.num_dims :]
    try:
        result, *others = (subscript(from_affine(e, dims, symbols)) for e in attribute.data.results)
    except ZeroDivisionError as error:
        raise error_at(op, f"'{op.name}' divides by zero") from error
    for other in others:
        node = apply("arith.minsi" if op.name == "affine.min" else "arith.maxsi", result, other)
        result = fold(node) or node
    return [result]


def fold(node: Apply) -> Expr | None:
    """A simpler expression for arithmetic on sizes and constants, if there is one."""
    first = node.operands[0]
    if node.op in ("arith.truncf", "arith.extf") and isinstance(first, Constant):
        return constant(node.dtype, first.value)
    if node.op == "arith.extui" and first in (TRUE, FALSE):
        return constant(node.dtype, first == TRUE)
    if node.op == "arith.index_cast" and {node.dtype, first.dtype} == {"index", "i64"}:
        index = _as_comparable(first)
        return None if index is None else subscript(index, node.dtype)
    if node.op == "arith.cmpi":
        return _decide(node)
    if node.op in ("arith.minsi", "arith.maxsi"):
        is_less = _decide(compare(first, Predicate.LESS_OR_EQUAL, node.operands[1]))
        is_less = is_less or _decide(compare(first, Predicate.LESS, node.operands[1]))
        return is_less and node.operands[(is_less == TRUE) == (node.op == "arith.maxsi")]
    if node.op == "arith.andi" and node.dtype == "i1":
        return all_of(node.operands)
    if node.op == "arith.ori" and (TRUE in node.operands or FALSE in node.operands):
        return TRUE if TRUE in node.operands else node.operands[first == FALSE]
    left, right = as_index(first), as_index(node.operands[-1])
    if left is None or right is None:
        return None
    rules = dict(_EXACT)
    if right.is_non_negative and right.constant != 0:
        rules |= _DIVISIONS | (_DIVISIONS_OF_NON_NEGATIVES if left.is_non_negative else {})
    if node.op not in rules:
        return None
    result = rules[node.op](left, right)
    is_safe = all(abs(factor) < _HUGE // _SMALL for _, factor in result.terms)
    return subscript(result, node.dtype) if is_safe or result.constant is not None else None


def _decide(comparison: Apply) -> Expr | None:
    """The truth of a comparison of sizes, if it is the same for all of their values."""
    if comparison.predicate == Predicate.NOT_EQUAL:
        equal = _decide(compare(comparison.operands[0], Predicate.EQUAL, comparison.operands[1]))
        return equal and negation(equal)
    inequalities = as_inequalities(comparison)
    if inequalities is None:
        return None
    plain = (Index.of(x.offset) if abs(x.offset) >= _HUGE else x for x in inequalities)
    verdict = all_of(map(is_non_negative, plain))
    return verdict if isinstance(verdict, Constant) else None
