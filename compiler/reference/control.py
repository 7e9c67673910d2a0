"""Calls, branches, loops and assertions.

In a linalg body, a condition or a bound may differ from point to point. Every path is then run,
with the other paths' points masked out.
"""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation

from tilewright.compiler.reference.arithmetic import select
from tilewright.compiler.reference.interpreter import Handler, Interpreter, Runtime, attribute
from tilewright.compiler.reference.subscripts import affine_value, apply_map
from tilewright.compiler.reference.values import Value

_RELATIONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq}


def _call(interpreter: Interpreter, op: Operation, *arguments: Runtime) -> list[Runtime]:
    return interpreter.call(interpreter.symbols[attribute(op, "callee").string_value()], arguments)


def _assert(interpreter: Interpreter, op: Operation, condition: Value) -> list[Runtime]:
    message = attribute(op, "msg" if op.name == "cf.assert" else "message")
    interpreter.require(condition.data, message.data)
    return []


def _if(interpreter: Interpreter, op: Operation, condition: Value) -> Sequence[Runtime]:
    def branch(is_taken: bool) -> list[Any]:
        region = op.regions[0 if is_taken else 1]
        return interpreter.run(region.block) if region.blocks else []

    is_uniform = condition.data.all() or not condition.data.any()
    if condition.data.size == 1 or (is_uniform and condition.slack is None):
        return branch(bool(condition.data.all()))
    with interpreter.only_where(condition.data):
        taken = branch(True)
    with interpreter.only_where(~condition.data):
        not_taken = branch(False)
    return [select(condition, a, b) for a, b in zip(taken, not_taken, strict=True)]


def _affine_if(interpreter: Interpreter, op: Operation, *operands: Value) -> Sequence[Runtime]:
    condition = attribute(op, "condition").data
    arrays = [operand.data for operand in operands]
    scope = arrays[: condition.num_dims], arrays[condition.num_dims :]
    holds = (
        _RELATIONS[each.kind.value](affine_value(each.lhs, *scope), affine_value(each.rhs, *scope))
        for each in condition.constraints
    )
    return _if(interpreter, op, Value(np.asarray(functools.reduce(operator.and_, holds, True))))


def _loop(
    interpreter: Interpreter, body: Block, bounds: Sequence[Value], carried: Sequence[Any]
) -> Sequence[Runtime]:
    counter, stop, step = (bound.data for bound in bounds)
    interpreter.require(step > 0, "a loop's step is not positive")
    while (goes_on := np.asarray((counter < stop) & interpreter.active)).any():
        with interpreter.only_where(goes_on):
            results = interpreter.run(body, [Value(counter), *carried])
        if not goes_on.all():
            results = [select(Value(goes_on), *pair) for pair in zip(results, carried, strict=True)]
        counter, carried = np.asarray(counter + step), results
    return carried


def _for(interpreter: Interpreter, op: Operation, *operands: Value) -> Sequence[Runtime]:
    return _loop(interpreter, op.regions[0].block, operands[:3], operands[3:])


def _affine_for(interpreter: Interpreter, op: Operation, *operands: Value) -> Sequence[Runtime]:
    bounds, rest = [], operands
    for name, extreme in (("lowerBoundMap", np.maximum), ("upperBoundMap", np.minimum)):
        map = attribute(op, name).data
        count = map.num_dims + map.num_symbols
        candidates = (result.data for result in apply_map(op, name, rest[:count]))
        bounds.append(Value.index(functools.reduce(extreme, candidates)))
        rest = rest[count:]
    step = Value.index(attribute(op, "step").value.data)
    return _loop(interpreter, op.regions[0].block, [*bounds, step], rest)


def _parallel(interpreter: Interpreter, op: Operation, *operands: Value) -> Sequence[Runtime]:
    body = op.regions[0].block
    assert body.last_op is not None
    rank = len(body.args)
    totals = list(operands[3 * rank :])
    loops = (range(*map(int, operands[loop : 3 * rank : rank])) for loop in range(rank))
    for point in itertools.product(*loops):
        terms = interpreter.run(body, [Value.index(counter) for counter in point])
        totals = [
            interpreter.run(region.block, [total, term])[0]
            for region, total, term in zip(body.last_op.regions, totals, terms, strict=True)
        ]
    return totals


def _while(interpreter: Interpreter, op: Operation, *carried: Runtime) -> Sequence[Runtime]:
    before, after = (region.block for region in op.regions)
    condition, *values = interpreter.run(before, carried)
    while condition.data.any():
        with interpreter.only_where(condition.data):
            following = interpreter.run(before, interpreter.run(after, values))
        if not condition.data.all():
            pairs = zip(following, [condition, *values], strict=True)
            following = [select(condition, *pair) for pair in pairs]
        condition, *values = following
    return values


def _inline(interpreter: Interpreter, op: Operation) -> Sequence[Runtime]:
    return interpreter.run(op.regions[0].block)


HANDLERS: dict[str, Handler] = {
    "func.call": _call,
    "cf.assert": _assert,
    "tilewright.check": _assert,
    "scf.if": _if,
    "scf.for": _for,
    "scf.parallel": _parallel,
    "scf.while": _while,
    "scf.execute_region": _inline,
    "memref.alloca_scope": _inline,
    "affine.if": _affine_if,
    "affine.for": _affine_for,
}
