"""The scalar ops that have two results, in terms of ops that have one."""

from collections.abc import Callable
from functools import partial, reduce

from tilewright.compiler.dtypes import byte_width
from tilewright.compiler.graph.expr import Expr, Predicate, apply, compare, constant, select

_add, _subtract, _multiply = (partial(apply, f"arith.{op}i") for op in ("add", "sub", "mul"))


def _sincos(angle: Expr) -> tuple[Expr, Expr]:
    return apply("math.sin", angle), apply("math.cos", angle)


def _add_with_carry(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    total = _add(left, right)
    return total, compare(total, Predicate.UNSIGNED_LESS, left)


def _multiply_unsigned(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """Long multiplication by half words, so that no wider type is needed."""
    if left.dtype == "i1":
        return _multiply(left, right), constant("i1", 0)
    half = 4 * byte_width(left.dtype)

    def high(word: Expr) -> Expr:
        return apply("arith.shrui", word, constant(word.dtype, half))

    def low(word: Expr) -> Expr:
        return apply("arith.andi", word, constant(word.dtype, 2**half - 1))

    first = _add(_multiply(high(left), low(right)), high(_multiply(low(left), low(right))))
    second = _add(_multiply(low(left), high(right)), low(first))
    carries = [_multiply(high(left), high(right)), high(first), high(second)]
    return _multiply(left, right), reduce(_add, carries)


def _multiply_signed(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    (low, high), zero = _multiply_unsigned(left, right), constant(left.dtype, 0)
    for factor, other in ((left, right), (right, left)):
        high = _subtract(high, select(compare(factor, Predicate.LESS, zero), other, zero))
    return low, high


PAIRED_OPS: dict[str, Callable[..., tuple[Expr, Expr]]] = {
    "arith.addui_extended": _add_with_carry,
    "arith.mulsi_extended": _multiply_signed,
    "arith.mului_extended": _multiply_unsigned,
    "math.sincos": _sincos,
}
