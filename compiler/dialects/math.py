"""What xDSL lacks in math: `erfc`, `clampf`, `sincos` and the tests for special values."""

from typing import ClassVar, Self

from xdsl.dialects import math
from xdsl.dialects.arith import FastMathFlagsAttr, boolLike
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from tilewright.compiler.dialects._extend import extended
from tilewright.compiler.dialects.arith import parse_up_to_types, print_up_to_types, with_element

_NO_FLAGS = FastMathFlagsAttr("none")


@irdl_op_definition
class ErfcOp(math.FloatingPointLikeUnaryMathOperation):
    name = "math.erfc"
    traits = traits_def(Pure())


@irdl_op_definition
class ClampFOp(IRDLOperation):
    name = "math.clampf"
    T: ClassVar = VarConstraint("T", math.floatingPointLike)
    value = operand_def(T)
    min = operand_def(T)
    max = operand_def(T)
    result = result_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=_NO_FLAGS)
    traits = traits_def(Pure())
    assembly_format = (
        "$value `to` ` ` `[` $min `,` $max `]` (`fastmath` `` $fastmath^)? "
        "attr-dict `:` type($result)"
    )


@irdl_op_definition
class SincosOp(IRDLOperation):
    name = "math.sincos"
    T: ClassVar = VarConstraint("T", math.floatingPointLike)
    operand = operand_def(T)
    sin = result_def(T)
    cos = result_def(T)
    fastmath = prop_def(FastMathFlagsAttr, default_value=_NO_FLAGS)
    traits = traits_def(Pure())
    assembly_format = "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($operand)"


class ClassifyOperation(IRDLOperation):
    operand = operand_def(math.floatingPointLike)
    result = result_def(boolLike)
    traits = traits_def(Pure())

    def __init__(self, operand: SSAValue | Operation) -> None:
        result_type = with_element(SSAValue.get(operand).type, i1)
        super().__init__(operands=[operand], result_types=[result_type])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        (operand,), attributes = parse_up_to_types(parser)
        op = cls(parser.resolve_operand(operand, parser.parse_type()))
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        print_up_to_types(printer, self)
        printer.print_attribute(self.operand.type)


@irdl_op_definition
class IsFiniteOp(ClassifyOperation):
    name = "math.isfinite"


@irdl_op_definition
class IsInfOp(ClassifyOperation):
    name = "math.isinf"


@irdl_op_definition
class IsNaNOp(ClassifyOperation):
    name = "math.isnan"


@irdl_op_definition
class IsNormalOp(ClassifyOperation):
    name = "math.isnormal"


DIALECT = extended(math.Math, ErfcOp, ClampFOp, SincosOp, IsFiniteOp, IsInfOp, IsNaNOp, IsNormalOp)
