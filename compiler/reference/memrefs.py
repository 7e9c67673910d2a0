"""The `memref` dialect, and affine loads and stores."""

import math

import numpy as np
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation

from tilewright.compiler.frontend import constant_array
from tilewright.compiler.reference import tensors
from tilewright.compiler.reference.case import AssertionFailed
from tilewright.compiler.reference.interpreter import Handler, Interpreter, attribute, element_dtype
from tilewright.compiler.reference.subscripts import (
    apply_map,
    check_window,
    filled_in,
    kept_axes,
    mixed_lists,
    window,
)
from tilewright.compiler.reference.tensors import check_reshape, declared_shape, reassociation
from tilewright.compiler.reference.values import Buffer, Value, row_major_strides, updated


def _alloc(_: Interpreter, op: Operation, *sizes: Value) -> Buffer:
    shape = filled_in(declared_shape(op), iter(sizes))
    return Buffer.around(np.zeros(shape, element_dtype(op.results[0])))


def _get_global(interpreter: Interpreter, op: Operation) -> Buffer:
    name = attribute(op, "name").string_value()
    if name not in interpreter.globals:
        buffer = interpreter.globals[name] = _alloc(interpreter, op)
        initial = attribute(interpreter.symbols[name], "initial_value")
        if initial is not None and not isinstance(initial, UnitAttr):
            buffer.write(..., Value(constant_array(initial)))
    return interpreter.globals[name]


def _copy(_: Interpreter, op: Operation, source: Buffer, destination: Buffer) -> list[Value]:
    if source.shape != destination.shape:
        raise AssertionFailed("the operands of memref.copy disagree in size")
    return updated(destination, ..., source.read())


def _subview(_: Interpreter, op: Operation, source: Buffer, *operands: Value) -> Buffer:
    offsets, sizes, steps = window(op, operands)
    check_window(source.shape, offsets, sizes, steps)
    offset = source.offset + sum(a * b for a, b in zip(offsets, source.strides, strict=True))
    kept = kept_axes(attribute(op, "static_sizes").get_values(), declared_shape(op))
    strides = tuple(source.strides[axis] * steps[axis] for axis in kept)
    return Buffer(source.storage, offset, tuple(sizes[axis] for axis in kept), strides)


def _reinterpret(_: Interpreter, op: Operation, source: Buffer, *operands: Value) -> Buffer:
    (offset,), sizes, strides = window(op, operands)
    return Buffer(source.storage, offset, sizes, strides)


def _reshape(_: Interpreter, op: Operation, source: Buffer, sizes: Buffer) -> Buffer:
    shape = tuple(sizes.read().data.tolist())
    check_reshape(source, shape)
    return Buffer(source.storage, source.offset, shape, row_major_strides(shape))


def _collapse(_: Interpreter, op: Operation, source: Buffer) -> Buffer:
    groups = reassociation(op)
    shape = tuple(math.prod(source.shape[axis] for axis in group) for group in groups)
    # The stride of an axis of size 1 means nothing.
    moving = ([axis for axis in group if source.shape[axis] != 1] or group for group in groups)
    strides = tuple(source.strides[group[-1]] for group in moving)
    return Buffer(source.storage, source.offset, shape, strides)


def _expand(_: Interpreter, op: Operation, source: Buffer, *sizes: Value) -> Buffer:
    (shape,) = mixed_lists(op, ["output_shape"], sizes)
    check_reshape(source, shape)
    strides = tuple(
        outer * inner
        for outer, group in zip(source.strides, reassociation(op), strict=True)
        for inner in row_major_strides([shape[axis] for axis in group])
    )
    return Buffer(source.storage, source.offset, shape, strides or (1,) * len(shape))


def _metadata(_: Interpreter, op: Operation, source: Buffer) -> list[Value | Buffer]:
    numbers = (source.offset, *source.shape, *source.strides)
    return [Buffer(source.storage, 0, (), ()), *map(Value.index, numbers)]


def _affine_load(
    interpreter: Interpreter, op: Operation, source: Buffer, *operands: Value
) -> Value:
    return tensors.extract(interpreter, op, source, *apply_map(op, "map", operands))


def _affine_store(
    interpreter: Interpreter, op: Operation, element: Value, destination: Buffer, *operands: Value
) -> list[Value]:
    return tensors.insert(interpreter, op, element, destination, *apply_map(op, "map", operands))


HANDLERS: dict[str, Handler] = {
    "memref.alloc": _alloc,
    "memref.alloca": _alloc,
    "memref.assume_alignment": lambda _, op, source: [source] * len(op.results),
    "memref.cast": tensors.cast,
    "memref.collapse_shape": _collapse,
    "memref.copy": _copy,
    "memref.dealloc": lambda *_: [],
    "memref.dim": tensors.dim,
    "memref.expand_shape": _expand,
    "memref.extract_strided_metadata": _metadata,
    "memref.get_global": _get_global,
    "memref.load": tensors.extract,
    "memref.memory_space_cast": tensors.cast,
    "memref.rank": tensors.rank,
    "memref.reinterpret_cast": _reinterpret,
    "memref.reshape": _reshape,
    "memref.store": tensors.insert,
    "memref.subview": _subview,
    "affine.load": _affine_load,
    "affine.store": _affine_store,
    "tilewright.prefetch": lambda *_: [],
}
