"""Index expressions: affine maps, and sizes in terms of s0, s1, ..."""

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

from tilewright.compiler.errors import InputError
from tilewright.compiler.index import Atom, Index, Variable
from tilewright.compiler.llvm.builder import Builder
from tilewright.compiler.llvm.emitter import Emitter, Rule
from tilewright.compiler.llvm.rules.attributes import attribute
from tilewright.compiler.llvm.rules.integers import ceil_divide, floor_divide, modulo
from tilewright.compiler.llvm.values import I64, Value, index

_Operator = Callable[[Builder, Value, Value], Value]
_OPERATORS: dict[AffineBinaryOpKind, _Operator] = {
    AffineBinaryOpKind.Add: Builder.add,
    AffineBinaryOpKind.Mul: Builder.multiply,
    AffineBinaryOpKind.Mod: modulo,
    AffineBinaryOpKind.FloorDiv: floor_divide,
    AffineBinaryOpKind.CeilDiv: ceil_divide,
}


def evaluate_index(emitter: Emitter, expression: Index) -> Value:
    builder, total = emitter.builder, index(0)
    for monomial, factor in expression.terms:
        term = builder.product(_evaluate_atom(emitter, atom) for atom in monomial)
        total = builder.add(total, builder.multiply(term, factor))
    return total


def evaluate_map(
    emitter: Emitter, op: Operation, name: str, operands: Sequence[SSAValue]
) -> list[Value]:
    """The results of the op's affine map called `name`."""
    map = attribute(op, name, AffineMapAttr).data
    values = emitter.all(operands)
    dimensions, symbols = values[: map.num_dims], values[map.num_dims :]
    return [evaluate_affine(emitter.builder, each, dimensions, symbols) for each in map.results]


def evaluate_affine(
    builder: Builder, expression: AffineExpr, dimensions: Sequence[Value], symbols: Sequence[Value]
) -> Value:
    if isinstance(expression, AffineConstantExpr):
        return index(expression.value)
    if isinstance(expression, AffineDimExpr):
        return dimensions[expression.position]
    if isinstance(expression, AffineSymExpr):
        return symbols[expression.position]
    assert isinstance(expression, AffineBinaryOpExpr)
    left = evaluate_affine(builder, expression.lhs, dimensions, symbols)
    right = evaluate_affine(builder, expression.rhs, dimensions, symbols)
    return _OPERATORS[expression.kind](builder, left, right)


def _evaluate_atom(emitter: Emitter, atom: Atom) -> Value:
    builder = emitter.builder
    if isinstance(atom, Variable):
        position = atom.name.removeprefix("s")
        if not position.isdecimal():
            raise InputError(f"{atom} is not a size symbol: use s0, s1, ...")
        return builder.load(I64, builder.advance(emitter.sizes, I64, index(int(position))))
    operands = evaluate_index(emitter, atom.dividend), evaluate_index(emitter, atom.divisor)
    return (modulo if atom.is_remainder else floor_divide)(builder, *operands)


def _combine_results(combine: _Operator, emitter: Emitter, op: Operation) -> Value:
    results = evaluate_map(emitter, op, "map", op.operands)
    return reduce(partial(combine, emitter.builder), results)


def _size(emitter: Emitter, op: Operation) -> Value:
    return evaluate_index(emitter, Index.parse(attribute(op, "expr", StringAttr).data))


RULES: dict[str, Rule] = {
    "affine.apply": lambda emitter, op: evaluate_map(emitter, op, "map", op.operands)[0],
    "affine.max": partial(_combine_results, Builder.maximum),
    "affine.min": partial(_combine_results, Builder.minimum),
    "tilewright.size": _size,
}
