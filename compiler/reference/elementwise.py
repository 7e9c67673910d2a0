"""The handlers of `arith`, `math` and the affine ops that only compute."""

import functools

import numpy as np
from xdsl.ir import Operation

from tilewright.compiler.frontend import constant_array
from tilewright.compiler.reference import scalars
from tilewright.compiler.reference.arithmetic import ANYTHING, compare, select, with_slack
from tilewright.compiler.reference.interpreter import (
    Handler,
    Interpreter,
    Runtime,
    attribute,
    element_dtype,
)
from tilewright.compiler.reference.subscripts import apply_map
from tilewright.compiler.reference.values import Data, Value


def _scalar(interpreter: Interpreter, op: Operation, *operands: Value) -> Value:
    if op.name in scalars.INTEGER_DIVISIONS:
        interpreter.require(operands[1].data != 0, "an integer is divided by zero")
    return interpreter.arithmetic.apply(op.name, operands, element_dtype(op.results[0]))


def _two_results(_: Interpreter, op: Operation, a: Value, b: Value) -> list[Value]:
    halves = scalars.TWO_RESULTS[op.name](a.data, b.data)
    return [
        _opaque(scalars.converted(half, element_dtype(result)), a, b)
        for half, result in zip(halves, op.results, strict=True)
    ]


def _sincos(interpreter: Interpreter, op: Operation, angle: Value) -> list[Value]:
    return [interpreter.arithmetic.apply(name, [angle]) for name in ("math.sin", "math.cos")]


def _compare(_: Interpreter, op: Operation, a: Value, b: Value) -> Value:
    return compare(scalars.PREDICATES[op.name][attribute(op, "predicate").value.data], a, b)


def _select(_: Interpreter, op: Operation, condition: Value, a: Runtime, b: Runtime) -> Runtime:
    if isinstance(a, Value) and isinstance(b, Value):
        return select(condition, a, b)
    return a if condition.data else b


def _bitcast(_: Interpreter, op: Operation, source: Value) -> Value:
    return _opaque(source.data.view(element_dtype(op.results[0])), source)


def _affine(_: Interpreter, op: Operation, *operands: Value) -> Value:
    results = [result.data for result in apply_map(op, "map", operands)]
    extreme = np.maximum if op.name == "affine.max" else np.minimum
    return _opaque(np.asarray(functools.reduce(extreme, results)), *operands)


def _opaque(data: Data, *operands: Value) -> Value:
    """A result that may be anything wherever an operand is not exact."""
    doubts = [operand.slack for operand in operands if operand.slack is not None]
    if not doubts:
        return Value(data)
    data, is_unsure = np.broadcast_arrays(data, sum(doubts) > 0)
    return with_slack(data, is_unsure * ANYTHING)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(scalars.FUNCTIONS, _scalar),
    **dict.fromkeys(scalars.TWO_RESULTS, _two_results),
    **dict.fromkeys(scalars.PREDICATES, _compare),
    **dict.fromkeys(["affine.apply", "affine.min", "affine.max"], _affine),
    "arith.constant": lambda _, op: Value(constant_array(attribute(op, "value"))),
    "arith.select": _select,
    "arith.bitcast": _bitcast,
    "math.sincos": _sincos,
    "tilewright.size": lambda interpreter, op: Value.index(op.expr.evaluate(interpreter.sizes)),
}
