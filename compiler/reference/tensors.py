"""The `tensor` dialect, and the ops that turn tensors into memrefs and back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ShapedType
from xdsl.ir import Operation

from tilewright.compiler.reference.arithmetic import select
from tilewright.compiler.reference.case import AssertionFailed
from tilewright.compiler.reference.interpreter import (
    Handler,
    Interpreter,
    Runtime,
    attribute,
    element_dtype,
)
from tilewright.compiler.reference.loops import counters
from tilewright.compiler.reference.subscripts import (
    check_window,
    checked_key,
    filled_in,
    gather,
    kept_axes,
    mixed_lists,
    window,
)
from tilewright.compiler.reference.values import Buffer, Value, contents, joined, updated


def declared_shape(op: Operation) -> tuple[int, ...]:
    type = op.results[0].type
    assert isinstance(type, ShapedType)
    return type.get_shape()


def reassociation(op: Operation) -> list[list[int]]:
    return [[axis.value.data for axis in group] for group in attribute(op, "reassociation")]


def check_reshape(source: Runtime, shape: Sequence[int]) -> None:
    if min(shape, default=0) < 0 or math.prod(shape) != math.prod(source.shape):
        raise AssertionFailed(f"shape {list(source.shape)} cannot be reshaped to {list(shape)}")


def cast(_: Interpreter, op: Operation, source: Runtime) -> Runtime:
    if isinstance(op.results[0].type, ShapedType):
        shape = declared_shape(op)
        pairs = zip(shape, source.shape, strict=False)
        if len(shape) != len(source.shape) or any(0 <= a != b for a, b in pairs):
            raise AssertionFailed(f"shape {list(source.shape)} is not a {op.results[0].type}")
    return source


def dim(interpreter: Interpreter, op: Operation, source: Runtime, axis: Value) -> Value:
    return gather(interpreter, Value.index(np.array(source.shape)), [axis])


def rank(_: Interpreter, op: Operation, source: Runtime) -> Value:
    return Value.index(len(source.shape))


def extract(interpreter: Interpreter, op: Operation, source: Runtime, *indices: Value) -> Value:
    return gather(interpreter, contents(source), indices).rearranged(np.copy)


def insert(
    interpreter: Interpreter, op: Operation, element: Value, destination: Runtime, *indices: Value
) -> list[Value]:
    key = checked_key(interpreter, destination.shape, indices)
    return updated(destination, tuple(index.item() for index in key), element.reshaped(()))


def _load_if(
    interpreter: Interpreter, op: Operation, condition: Value, source: Runtime, *indices: Value
) -> Value:
    with interpreter.only_where(condition.data):
        element = gather(interpreter, contents(source), indices)
    return select(condition, element, Value(np.zeros((), element.data.dtype)))


def _splat(_: Interpreter, op: Operation, element: Value, *sizes: Value) -> Value:
    return element.broadcast(filled_in(declared_shape(op), iter(sizes)))


def _empty(interpreter: Interpreter, op: Operation, *sizes: Value) -> Value:
    return _splat(interpreter, op, Value(np.zeros((), element_dtype(op.results[0]))), *sizes)


def _alloc_tensor(interpreter: Interpreter, op: Operation, *operands: Value) -> Value:
    is_copy = operands and op.operands[0].type == op.results[0].type
    return operands[0] if is_copy else _empty(interpreter, op, *operands)


def _from_elements(interpreter: Interpreter, op: Operation, *elements: Value) -> Value:
    if not elements:
        return _empty(interpreter, op)
    return joined(np.stack, elements).reshaped(declared_shape(op))


def _generated(interpreter: Interpreter, op: Operation, shape: Sequence[int]) -> Value:
    if 0 in shape:
        return Value(np.zeros(shape, element_dtype(op.results[0])))
    indices = [Value.index(counter) for counter in counters(tuple(map(range, shape)))]
    element: Value = interpreter.run(op.regions[0].block, indices)[0]
    return element.broadcast(shape)


def _generate(interpreter: Interpreter, op: Operation, *sizes: Value) -> Value:
    return _generated(interpreter, op, filled_in(declared_shape(op), iter(sizes)))


def _pad(interpreter: Interpreter, op: Operation, source: Value, *amounts: Value) -> list[Value]:
    low, high = mixed_lists(op, ("low", "high"), amounts)
    shape = [sum(parts) for parts in zip(low, source.shape, high, strict=True)]
    # A negative amount crops.
    kept = source[
        tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in zip(low, high, strict=True))
    ]
    inside = tuple(
        slice(max(a, 0), max(a, 0) + size) for a, size in zip(low, kept.shape, strict=True)
    )
    is_padding = np.ones(shape, bool)
    is_padding[inside] = False
    with interpreter.only_where(is_padding):
        padding = _generated(interpreter, op, shape)
    return updated(padding, inside, kept)


def _slices(op: Operation, shape: Sequence[int], operands: Sequence[Value]) -> tuple[Any, Any]:
    """A slice's key for NumPy, and its sizes."""
    offsets, sizes, strides = window(op, operands)
    check_window(shape, offsets, sizes, strides)
    key = tuple(
        slice(offset, end if (end := offset + size * stride) >= 0 else None, stride)
        for offset, size, stride in zip(offsets, sizes, strides, strict=True)
    )
    return key, sizes


def _extract_slice(_: Interpreter, op: Operation, source: Value, *operands: Value) -> Value:
    key, sizes = _slices(op, source.shape, operands)
    static = attribute(op, "static_sizes").get_values()
    return source[key].reshaped([sizes[axis] for axis in kept_axes(static, declared_shape(op))])


def _insert_slice(
    _: Interpreter, op: Operation, source: Value, destination: Value, *operands: Value
) -> list[Value]:
    key, sizes = _slices(op, destination.shape, operands)
    return updated(destination, key, _reshaped(source, sizes))


def _reshaped(source: Value, shape: Sequence[int]) -> Value:
    check_reshape(source, shape)
    return source.reshaped(shape)


def _collapse(_: Interpreter, op: Operation, source: Value) -> Value:
    groups = reassociation(op)
    return source.reshaped([math.prod(source.shape[axis] for axis in group) for group in groups])


def _expand(_: Interpreter, op: Operation, source: Value, *sizes: Value) -> Value:
    return _reshaped(source, *mixed_lists(op, ["output_shape"], sizes))


def _materialize(_: Interpreter, op: Operation, source: Value, destination: Runtime) -> list[Value]:
    return updated(destination, ..., source)


HANDLERS: dict[str, Handler] = {
    "tensor.cast": cast,
    "tensor.collapse_shape": _collapse,
    "tensor.concat": lambda _, op, *parts: joined(
        np.concatenate, parts, attribute(op, "dim").value.data
    ),
    "tensor.dim": dim,
    "tensor.empty": _empty,
    "tensor.expand_shape": _expand,
    "tensor.extract": extract,
    "tensor.extract_slice": _extract_slice,
    "tensor.from_elements": _from_elements,
    "tensor.generate": _generate,
    "tensor.insert": insert,
    "tensor.insert_slice": _insert_slice,
    "tensor.pad": _pad,
    "tensor.rank": rank,
    "tensor.reshape": lambda _, op, source, shape: _reshaped(source, shape.data.tolist()),
    "tensor.splat": _splat,
    "tilewright.load_if": _load_if,
    "bufferization.alloc_tensor": _alloc_tensor,
    "bufferization.materialize_in_destination": _materialize,
    "bufferization.to_buffer": lambda _, op, tensor: Buffer.holding(tensor),
    "bufferization.to_tensor": lambda _, op, memref: memref.read().rearranged(np.copy),
}
