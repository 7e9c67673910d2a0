"""Affine expressions, mixed static and dynamic lists, and checked element access."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from tilewright.compiler.reference.arithmetic import ANYTHING, with_slack
from tilewright.compiler.reference.case import AssertionFailed
from tilewright.compiler.reference.interpreter import Interpreter, attribute
from tilewright.compiler.reference.values import Data, Value

_OPERATORS: dict[AffineBinaryOpKind, Callable[[Any, Any], Any]] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: operator.mod,
    AffineBinaryOpKind.FloorDiv: operator.floordiv,
    AffineBinaryOpKind.CeilDiv: lambda a, b: -(-a // b),
}


def affine_value(expr: AffineExpr, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
    """The expression's value, on integers or on arrays of them."""
    match expr:
        case AffineDimExpr():
            return dims[expr.position]
        case AffineSymExpr():
            return symbols[expr.position]
        case AffineConstantExpr():
            return expr.value
    assert isinstance(expr, AffineBinaryOpExpr)
    left, right = (affine_value(side, dims, symbols) for side in (expr.lhs, expr.rhs))
    return _OPERATORS[expr.kind](left, right)


def apply_map(op: Operation, name: str, operands: Sequence[Value]) -> list[Value]:
    """The results of the affine map that `op` holds under `name`."""
    map = attribute(op, name).data
    arrays = [operand.data for operand in operands]
    dims, symbols = arrays[: map.num_dims], arrays[map.num_dims :]
    return [Value.index(affine_value(result, dims, symbols)) for result in map.results]


def filled_in(static: Iterable[int], dynamic: Iterator[Value]) -> tuple[int, ...]:
    """`static` with the next of `dynamic` in place of each `?`."""
    return tuple(int(next(dynamic)) if item == DYNAMIC_INDEX else item for item in static)


def mixed_lists(op: Operation, names: Sequence[str], operands: Sequence[Value]) -> list[Any]:
    dynamic = iter(operands)
    return [filled_in(attribute(op, f"static_{name}").get_values(), dynamic) for name in names]


def window(op: Operation, operands: Sequence[Value]) -> list[Any]:
    """The offsets, sizes and strides of a slice."""
    return mixed_lists(op, ("offsets", "sizes", "strides"), operands)


def check_window(
    shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int], strides: Sequence[int]
) -> None:
    for extent, offset, size, stride in zip(shape, offsets, sizes, strides, strict=True):
        ends = (offset, offset + (size - 1) * stride)
        if size < 0 or (size and not (min(ends) >= 0 and max(ends) < extent)):
            raise AssertionFailed(f"a slice reaches outside its source, of shape {list(shape)}")


def kept_axes(sizes: Sequence[int], reduced: Sequence[int]) -> list[int]:
    """The axes of `sizes` that remain in the rank-reduced type whose shape is `reduced`."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        missing = len(reduced) - len(kept)
        may_drop = size == 1 and len(sizes) - axis > missing
        if missing and not (may_drop and reduced[len(kept)] != 1):
            kept.append(axis)
    return kept


def checked_key(
    interpreter: Interpreter, shape: Sequence[int], indices: Sequence[Value]
) -> tuple[Data, ...]:
    """Subscripts for NumPy. Those of points that are not active are replaced by 0."""
    key = []
    for extent, index in zip(shape, indices, strict=True):
        is_inside = (index.data >= 0) & (index.data < extent)
        interpreter.require(is_inside, f"an index is out of range for shape {list(shape)}")
        key.append(np.where(is_inside, index.data, 0))
    return tuple(key)


def gather(interpreter: Interpreter, source: Value, indices: Sequence[Value]) -> Value:
    key = checked_key(interpreter, source.shape, indices)
    if not source.data.size:  # No point is active, or the check would have failed.
        return Value(np.zeros((), source.data.dtype))
    element = source[key]
    doubts = [index.slack for index in indices if index.slack is not None]
    if not doubts:
        return element
    return with_slack(element.data, np.where(sum(doubts) > 0, ANYTHING, element.dense_slack))
