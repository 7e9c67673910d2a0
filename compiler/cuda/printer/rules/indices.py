"""Index expressions: affine maps, and sizes in terms of s0, s1, ..."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

from xdsl.dialects.builtin import AffineMapAttr, StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from tilewright.compiler.cuda.printer.printer import Printer, Rule
from tilewright.compiler.cuda.printer.rules.integers import compute
from tilewright.compiler.cuda.printer.values import INDEX, Value, index, product, variable
from tilewright.compiler.errors import InputError
from tilewright.compiler.index import Atom, Index, Variable
from tilewright.compiler.llvm.rules.attributes import attribute

_OPERATORS: dict[AffineBinaryOpKind, Callable[[Value, Value], Value]] = {
    AffineBinaryOpKind.Add: operator.add,
    AffineBinaryOpKind.Mul: operator.mul,
    AffineBinaryOpKind.Mod: partial(compute, "modulo"),
    AffineBinaryOpKind.FloorDiv: partial(compute, "floordivsi"),
    AffineBinaryOpKind.CeilDiv: partial(compute, "ceildivsi"),
}


def evaluate_index(expression: Index) -> Value:
    terms = (product(map(_evaluate_atom, atoms)) * index(n) for atoms, n in expression.terms)
    return sum(terms, index(0))


def evaluate_map(
    printer: Printer, op: Operation, name: str, operands: Sequence[SSAValue]
) -> list[Value]:
    """The results of the op's affine map called `name`."""
    map = attribute(op, name, AffineMapAttr).data
    values = printer.named(operands)
    return [evaluate_affine(each, values, map.num_dims) for each in map.results]


def evaluate_affine(expression: AffineExpr, operands: Sequence[Value], dimensions: int) -> Value:
    """`operands` are so many dimensions, and then the symbols."""
    if isinstance(expression, AffineConstantExpr):
        return index(expression.value)
    if isinstance(expression, AffineDimExpr):
        return operands[expression.position]
    if isinstance(expression, AffineSymExpr):
        return operands[dimensions + expression.position]
    assert isinstance(expression, AffineBinaryOpExpr)
    sides = (evaluate_affine(x, operands, dimensions) for x in (expression.lhs, expression.rhs))
    return _OPERATORS[expression.kind](*sides)


def extreme(name: str, values: Sequence[Value]) -> Value:
    """The `minsi` or the `maxsi` of them all."""
    return reduce(partial(compute, name), values)


def _evaluate_atom(atom: Atom) -> Value:
    if isinstance(atom, Variable):
        if not (atom.name.startswith("s") and atom.name[1:].isdecimal()):
            raise InputError(f"{atom} is not a size symbol: use s0, s1, ...")
        return variable(INDEX, atom.name)
    names = ("remui", "divui") if atom.dividend.is_non_negative else ("modulo", "floordivsi")
    operands = evaluate_index(atom.dividend), evaluate_index(atom.divisor)
    return compute(names[0] if atom.is_remainder else names[1], *operands)


def _extreme_result(name: str, printer: Printer, op: Operation) -> Value:
    return extreme(name, evaluate_map(printer, op, "map", op.operands))


def _size(_: Printer, op: Operation) -> Value:
    return evaluate_index(Index.parse(attribute(op, "expr", StringAttr).data))


RULES: dict[str, Rule] = {
    "affine.apply": lambda printer, op: evaluate_map(printer, op, "map", op.operands)[0],
    "affine.max": partial(_extreme_result, "maxsi"),
    "affine.min": partial(_extreme_result, "minsi"),
    "tilewright.size": _size,
}
