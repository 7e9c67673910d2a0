"""The basic ops of the `vector` dialect, outside linalg bodies."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import Operation
from xdsl.ir.affine import AffineDimExpr

from tilewright.compiler.reference import reductions
from tilewright.compiler.reference.arithmetic import select
from tilewright.compiler.reference.interpreter import (
    Handler,
    Interpreter,
    Runtime,
    attribute,
    element_dtype,
)
from tilewright.compiler.reference.loops import counters
from tilewright.compiler.reference.scalars import is_floating
from tilewright.compiler.reference.subscripts import apply_map, checked_key, gather
from tilewright.compiler.reference.tensors import declared_shape
from tilewright.compiler.reference.values import Data, Value, contents, joined, updated

_ALL = Value(np.asarray(True))


def _lanes(op: Operation, start: Sequence[Value], shape: Sequence[int]) -> list[Value]:
    """The subscripts of each lane. A vector runs along the last axes, unless the op has a map."""
    axes: Sequence[int | None] = range(len(start) - len(shape), len(start))
    if (map := attribute(op, "permutation_map")) is not None:
        axes = [a.position if isinstance(a, AffineDimExpr) else None for a in map.data.results]
    steps = dict(zip(axes, counters(tuple(range(size) for size in shape)), strict=True))
    return [
        Value.index(index.data + steps.get(axis, 0)).broadcast(shape)
        for axis, index in enumerate(start)
    ]


def _enabled(op: Operation, array: Runtime, lanes: Sequence[Value], mask: Value) -> Data:
    """The lanes that touch memory. A transfer leaves out those past the end."""
    enabled = mask.data
    if op.name.startswith("vector.transfer"):
        for lane, size in zip(lanes, array.shape, strict=True):
            enabled = enabled & (lane.data < size)
    return enabled


def _read(
    interpreter: Interpreter,
    op: Operation,
    source: Runtime,
    start: Sequence[Value],
    mask: Value = _ALL,
    otherwise: Value | None = None,
) -> Value:
    lanes = _lanes(op, start, declared_shape(op))
    enabled = _enabled(op, source, lanes, mask)
    with interpreter.only_where(enabled):
        vector = gather(interpreter, contents(source), lanes)
    return select(Value(enabled), vector, otherwise or vector).broadcast(declared_shape(op))


def _write(
    interpreter: Interpreter,
    op: Operation,
    vector: Value,
    destination: Runtime,
    start: Sequence[Value],
    mask: Value = _ALL,
) -> list[Value]:
    lanes = _lanes(op, start, vector.shape)
    enabled = np.broadcast_to(_enabled(op, destination, lanes, mask), vector.shape)
    key = checked_key(interpreter, destination.shape, [lane[enabled] for lane in lanes])
    return updated(destination, key, vector[enabled])


def _transfer_read(interpreter: Interpreter, op: Operation, source: Runtime, *rest: Value) -> Value:
    rank = len(source.shape)
    padding, mask, *_ = *rest[rank:], _ALL
    return _read(interpreter, op, source, rest[:rank], mask, padding)


def _transfer_write(
    interpreter: Interpreter, op: Operation, vector: Value, destination: Runtime, *rest: Value
) -> list[Value]:
    rank = len(destination.shape)
    return _write(interpreter, op, vector, destination, rest[:rank], *rest[rank:])


def _position(op: Operation, operands: Sequence[Value]) -> tuple[int, ...]:
    dynamic = iter(operands)
    static = attribute(op, "static_position").get_values()
    return tuple(int(next(dynamic)) if index < 0 else index for index in static)


def _create_mask(_: Interpreter, op: Operation, *sizes: Value) -> Value:
    mask = np.zeros(declared_shape(op), bool)
    mask[tuple(slice(max(int(size), 0)) for size in sizes)] = True
    return Value(mask)


def _shuffle(_: Interpreter, op: Operation, *vectors: Value) -> Value:
    return joined(np.concatenate, vectors)[list(attribute(op, "mask").get_values())]


def _reduction(interpreter: Interpreter, op: Operation, vector: Value, *start: Value) -> Value:
    kind = attribute(op, "kind").data
    name = f"arith.{kind}"
    if name not in reductions.ASSOCIATIVE:
        name += "f" if is_floating(element_dtype(op.results[0])) else "i"
    first, rest = (start[0], vector) if start else (vector[:1], vector[1:])
    return reductions.reduce(interpreter.arithmetic, name, rest, [0], first).reshaped(())


def _broadcast(_: Interpreter, op: Operation, source: Value) -> Value:
    return source.broadcast(declared_shape(op))


HANDLERS: dict[str, Handler] = {
    "vector.broadcast": _broadcast,
    "vector.splat": _broadcast,
    "vector.create_mask": _create_mask,
    "vector.extract": lambda _, op, vector, *at: vector[_position(op, at)],
    "vector.insert": lambda _, op, part, vector, *at: updated(vector, _position(op, at), part),
    "vector.fma": lambda run, op, *operands: run.arithmetic.apply("math.fma", operands),
    "vector.reduction": _reduction,
    "vector.shape_cast": lambda _, op, vector: vector.reshaped(declared_shape(op)),
    "vector.shuffle": _shuffle,
    "vector.step": lambda _, op: Value.index(np.arange(declared_shape(op)[0])),
    "vector.load": lambda run, op, source, *start: _read(run, op, source, start),
    "vector.store": lambda run, op, vector, to, *start: _write(run, op, vector, to, start),
    "vector.maskedload": lambda run, op, source, *rest: _read(
        run, op, source, rest[:-2], *rest[-2:]
    ),
    "vector.maskedstore": lambda run, op, to, *rest: _write(
        run, op, rest[-1], to, rest[:-2], rest[-2]
    ),
    "vector.transfer_read": _transfer_read,
    "vector.transfer_write": _transfer_write,
    "affine.vector_load": lambda run, op, source, *operands: _read(
        run, op, source, apply_map(op, "map", operands)
    ),
    "affine.vector_store": lambda run, op, vector, to, *operands: _write(
        run, op, vector, to, apply_map(op, "map", operands)
    ),
}
