"""`tm_tensor.scan`, which is how torch-mlir prints `cumsum` and `cumprod`."""

from typing import Self

from xdsl.dialects.builtin import IntegerAttr, TensorType, i64
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Dialect
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.dialects.linalg import syntax
from tilewright.compiler.dialects.shapes import may_be_equal, shape


@irdl_op_definition
class ScanOp(IRDLOperation):
    name = "tm_tensor.scan"
    input = operand_def(TensorType)
    output = operand_def(TensorType)
    accumulator = operand_def(TensorType)
    dimension = prop_def(IntegerAttr)
    inclusive = prop_def(IntegerAttr)
    body = region_def("single_block")
    result = result_def(TensorType)
    total = result_def(TensorType)

    def verify_(self) -> None:
        if not self.inclusive.value.data or self.total.first_use is not None:
            raise VerifyException("only the first result of an inclusive scan is supported")
        if not may_be_equal(shape(self.input), shape(self.output)):
            raise VerifyException("the input and the output must have the same shape")
        if not 0 <= self.dimension.value.data < len(shape(self.input)):
            raise VerifyException(f"{self.input.type} has no such dimension")
        block, element = self.body.block, self.result.type.element_type
        yielded = block.last_op.operand_types if block.last_op else ()
        if [*block.arg_types, *yielded] != [element] * 3 or self.output.type != self.result.type:
            raise VerifyException(f"its body must combine two {element} into one")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("dimension")
        with parser.in_parens():
            dimension = IntegerAttr(parser.parse_integer(), i64)
        parser.parse_keyword("inclusive")
        with parser.in_parens():
            inclusive = IntegerAttr.from_bool(parser.parse_boolean())
        operands = [x for word in ("ins", "outs") for x in syntax.parse_operands(parser, word)]
        body = parser.parse_region()
        parser.parse_punctuation("->")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        properties = {"dimension": dimension, "inclusive": inclusive}
        return cls.build(
            operands=operands, result_types=types, regions=[body], properties=properties
        )


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    name = "tm_tensor.yield"
    traits = traits_def(IsTerminator())


DIALECT = Dialect("tm_tensor", [ScanOp, YieldOp])
