"""Runs generated loops one op at a time, with MLIR's arithmetic, and lists the statements met."""

import itertools
import math
import operator

from xdsl.dialects import scf


def _unsigned(function):
    return lambda left, right: function(left % 2**64, right % 2**64)


_BINARY = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.floordivsi": operator.floordiv,
    "arith.divsi": lambda left, right: int(left / right),
    "arith.remsi": lambda left, right: int(math.fmod(left, right)),
    "arith.divui": _unsigned(operator.floordiv),
    "arith.remui": _unsigned(operator.mod),
}
_SIGNED_PREDICATES = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def run(block, values, statements):
    """Yield `(name, indices)` for each op of `statements`, a map from op to occurrence."""
    for op in block.ops:
        operands = [values[operand] for operand in op.operands]
        if op in statements:
            indices = statements[op].indices
            yield statements[op].statement, tuple(values.get(index, index) for index in indices)
        elif isinstance(op, scf.ForOp | scf.ParallelOp):
            rank = len(op.body.block.args)
            for point in itertools.product(*(range(*operands[n::rank]) for n in range(rank))):
                inner = values | dict(zip(op.body.block.args, point, strict=True))
                yield from run(op.body.block, inner, statements)
        elif isinstance(op, scf.IfOp):
            for branch in (op.true_region if operands[0] else op.false_region).blocks:
                yield from run(branch, dict(values), statements)
        elif op.results:
            values[op.results[0]] = _evaluate(op, operands)


def _evaluate(op, operands):
    if op.name == "arith.constant":
        return op.value.value.data
    if op.name == "arith.cmpi":
        return _SIGNED_PREDICATES[op.predicate.value.data](*operands)
    if op.name == "arith.select":
        return operands[1] if operands[0] else operands[2]
    return _BINARY[op.name](*operands)
