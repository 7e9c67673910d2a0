"""Python's operators as builders of `arith` and `math` ops, so that formulas read as formulas."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import VectorType, i1
from xdsl.dialects.vector import CombiningKindAttr, CombiningKindFlag
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.rewriter import InsertPoint

from tilewright.compiler.dialects.arith import CmpfOp, SelectOp
from tilewright.compiler.dialects.scf import IfOp
from tilewright.compiler.dtypes import byte_width, is_float
from tilewright.compiler.frontend import array_attribute, dtype_of, element_type


@dataclass(frozen=True)
class Term:
    """A scalar or a vector. A Python number beside it becomes a constant of its type."""

    context: Context
    builder: Builder
    value: SSAValue

    @property
    def dtype(self) -> str:
        return dtype_of(self.value.type)

    def apply(self, name: str, *others: Term | float, dtype: str | None = None) -> Term:
        operands = [self.value, *(self.like(other).value for other in others)]
        type = self.value.type if dtype is None else self._type_with(dtype)
        op = self.context.get_op(name).create(operands=operands, result_types=[type])
        return replace(self, value=self.builder.insert(op).results[0])

    def like(self, other: Term | float) -> Term:
        if isinstance(other, Term):
            return other
        type = self.value.type
        shape = type.get_shape() if isinstance(type, VectorType) else ()
        value = array_attribute(np.broadcast_to(other, shape), type)
        op = arith.ConstantOp.create(properties={"value": value}, result_types=[type])
        return replace(self, value=self.builder.insert(op).result)

    def to(self, dtype: str) -> Term:
        """The nearest value of another float type."""
        if dtype == self.dtype:
            return self
        is_wider = byte_width(dtype) > byte_width(self.dtype)
        return self.apply("arith.extf" if is_wider else "arith.truncf", dtype=dtype)

    def reinterpreted(self, dtype: str) -> Term:
        return self.apply("arith.bitcast", dtype=dtype)

    def compare(self, predicate: str, other: Term | float) -> Term:
        op = CmpfOp(self.value, self.like(other).value, predicate)
        return replace(self, value=self.builder.insert(op).result)

    def where(self, condition: Term, otherwise: Term | float) -> Term:
        op = SelectOp(condition.value, self.value, self.like(otherwise).value)
        return replace(self, value=self.builder.insert(op).result)

    def unless(self, rare: Term, compute: Callable[[Term], Term], argument: Term) -> Term:
        """This, but `compute(argument)` in the `rare` lanes. It runs only if there are any."""
        condition = rare.value
        if isinstance(condition.type, VectorType):
            kind = {"kind": CombiningKindAttr(CombiningKindFlag.OR)}
            reduction = self.context.get_op("vector.reduction")
            op = reduction.create(operands=[condition], result_types=[i1], properties=kind)
            condition = self.builder.insert(op).results[0]
        slow = Block()
        inside = replace(argument, builder=Builder(InsertPoint.at_end(slow)))
        slow.add_op(scf.YieldOp(compute(inside).where(rare, self).value))
        branch = IfOp(condition, [self.value.type], [slow], [scf.YieldOp(self.value)])
        return replace(self, value=self.builder.insert(branch).results[0])

    def fma(self, factor: Term | float, addend: Term | float) -> Term:
        return self.apply("math.fma", factor, addend)

    def polynomial(self, coefficients: Sequence[float]) -> Term:
        """By Horner's rule. The constant term comes first."""
        result = self.like(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            result = result.fma(self, coefficient)
        return result

    def at_most(self, limit: float) -> Term:
        return self.apply("arith.minimumf", limit)

    def at_least(self, limit: float) -> Term:
        return self.apply("arith.maximumf", limit)

    def __abs__(self) -> Term:
        return self.apply("math.absf")

    def __add__(self, other: Term | float) -> Term:
        return self._arithmetic("add", other)

    def __sub__(self, other: Term | float) -> Term:
        return self._arithmetic("sub", other)

    def __rsub__(self, other: float) -> Term:
        return self.like(other) - self

    def __mul__(self, other: Term | float) -> Term:
        return self._arithmetic("mul", other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.apply("arith.divf", other)

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __lshift__(self, count: int) -> Term:
        return self.apply("arith.shli", count)

    def __rshift__(self, count: int) -> Term:
        return self.apply("arith.shrsi", count)

    def _arithmetic(self, name: str, other: Term | float) -> Term:
        return self.apply(f"arith.{name}{'f' if is_float(self.dtype) else 'i'}", other)

    def _type_with(self, dtype: str) -> Attribute:
        if isinstance(self.value.type, VectorType):
            return VectorType(element_type(dtype), self.value.type.get_shape())
        return element_type(dtype)
