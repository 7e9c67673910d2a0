"""isl's AST expressions as `arith` ops on `index`."""

import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import TypeAlias

import islpy as isl
from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Operation, SSAValue

from tilewright.compiler.errors import ScheduleError

Value = SSAValue | int
_Op: TypeAlias = isl.ast_expr_op_type
_Binary = Callable[[SSAValue, SSAValue], Operation]

# Each op, and the same on constants. Divisors are always positive.
_ARITHMETIC: Mapping[_Op, tuple[_Binary, Callable[[int, int], int]]] = {
    _Op.add: (arith.AddiOp, operator.add),
    _Op.sub: (arith.SubiOp, operator.sub),
    _Op.mul: (arith.MuliOp, operator.mul),
    _Op.min: (arith.MinSIOp, min),
    _Op.max: (arith.MaxSIOp, max),
    _Op.div: (arith.DivSIOp, operator.floordiv),  # leaves no remainder
    _Op.fdiv_q: (arith.FloorDivSIOp, operator.floordiv),
    _Op.pdiv_q: (arith.DivUIOp, operator.floordiv),  # the dividend is not negative
    _Op.pdiv_r: (arith.RemUIOp, operator.mod),
    _Op.zdiv_r: (arith.RemSIOp, operator.mod),  # only ever compared with zero
}
# An expression has no effects and cannot trap, so nothing needs to be evaluated lazily.
_LOGIC: Mapping[_Op, _Binary] = {
    _Op.and_: arith.AndIOp,
    _Op.and_then: arith.AndIOp,
    _Op.or_: arith.OrIOp,
    _Op.or_else: arith.OrIOp,
}
_PREDICATES = {_Op.eq: "eq", _Op.le: "sle", _Op.lt: "slt", _Op.ge: "sge", _Op.gt: "sgt"}


def arguments(expression: isl.AstExpr) -> list[isl.AstExpr]:
    return [expression.op_get_arg(n) for n in range(expression.op_get_n_arg())]


def names_in(expression: isl.AstExpr) -> set[str]:
    if expression.get_type() == isl.ast_expr_type.id:
        return {expression.id_get_id().get_name()}
    if expression.get_type() == isl.ast_expr_type.int:
        return set()
    return set().union(*map(names_in, arguments(expression)))


class Scope:
    """Evaluates expressions at one place, reusing what was computed on the way there."""

    def __init__(self, builder: Builder, names: Mapping[str, Value]) -> None:
        self.builder = builder
        self._names = names
        self._computed: dict[object, SSAValue] = {}

    def nested(self, names: Mapping[str, Value], builder: Builder) -> "Scope":
        inner = Scope(builder, {**self._names, **names})
        inner._computed.update(self._computed)
        return inner

    def value(self, expression: isl.AstExpr) -> Value:
        """The expression as a Python int if it is constant, and else as an `index`."""
        if expression.get_type() == isl.ast_expr_type.int:
            return int(expression.int_get_val().to_python())
        if expression.get_type() == isl.ast_expr_type.id:
            name = expression.id_get_id().get_name()
            if name not in self._names:
                raise ScheduleError(f"the schedule's parameter {name} was given no value")
            return self._names[name]
        kind, operands = expression.op_get_type(), arguments(expression)
        if kind in _ARITHMETIC:
            return reduce(partial(self._arithmetic, kind), map(self.value, operands))
        if kind == _Op.minus:
            return self._arithmetic(_Op.sub, 0, self.value(operands[0]))
        if kind in (_Op.select, _Op.cond):
            test, *choices = operands
            return self._emit(arith.SelectOp, self.condition(test), *map(self.index, choices))
        if kind in _LOGIC or kind in _PREDICATES:
            truth = self.condition(expression)
            return self._emit(arith.SelectOp, truth, self._materialize(1), self._materialize(0))
        raise ScheduleError(f"{expression.to_C_str()} is not an integer expression")

    def index(self, expression: isl.AstExpr) -> SSAValue:
        return self._materialize(self.value(expression))

    def condition(self, expression: isl.AstExpr) -> SSAValue:
        """The expression as an `i1`."""
        if expression.get_type() == isl.ast_expr_type.op:
            kind, operands = expression.op_get_type(), arguments(expression)
            if kind in _LOGIC:
                return reduce(partial(self._emit, _LOGIC[kind]), map(self.condition, operands))
            if kind in _PREDICATES:
                return self._emit(arith.CmpiOp, *map(self.index, operands), _PREDICATES[kind])
        return self._emit(arith.CmpiOp, self.index(expression), self._materialize(0), "ne")

    def _arithmetic(self, kind: _Op, left: Value, right: Value) -> Value:
        op, fold = _ARITHMETIC[kind]
        if isinstance(left, int) and isinstance(right, int):
            return fold(left, right)
        return self._emit(op, self._materialize(left), self._materialize(right))

    def _materialize(self, value: Value) -> SSAValue:
        return self._emit(_constant, value) if isinstance(value, int) else value

    def _emit(self, make: Callable[..., Operation], *operands: object) -> SSAValue:
        key = (make, operands)
        if key not in self._computed:
            self._computed[key] = self.builder.insert(make(*operands)).results[0]
        return self._computed[key]


def _constant(value: int) -> Operation:
    return arith.ConstantOp(IntegerAttr(value, IndexType()))
