"""`linalg.softmax`, which is several loop nests and therefore not a structured op."""

from typing import Self

from xdsl.dialects.builtin import IntegerAttr, MemRefType, TensorType, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, prop_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.dialects._extend import parse_result_types, print_result_types
from tilewright.compiler.dialects.linalg import syntax
from tilewright.compiler.dialects.shapes import may_be_equal, shape


@irdl_op_definition
class SoftmaxOp(IRDLOperation):
    name = "linalg.softmax"
    input = operand_def(TensorType | MemRefType)
    output = operand_def(TensorType | MemRefType)
    dimension_attr = prop_def(IntegerAttr, prop_name="dimension")
    result = var_result_def(TensorType)

    def __init__(self, input: SSAValue, output: SSAValue, dimension: int) -> None:
        super().__init__(
            operands=[input, output],
            properties={"dimension": IntegerAttr(dimension, i64)},
            result_types=[[output.type] if isinstance(output.type, TensorType) else []],
        )

    @property
    def dimension(self) -> int:
        return self.dimension_attr.value.data

    def verify_(self) -> None:
        source = shape(self.input)
        if not may_be_equal(source, shape(self.output)):
            raise VerifyException("the input and the output must have the same shape")
        if not 0 <= self.dimension < len(source):
            raise VerifyException(f"{self.input.type} has no dimension {self.dimension}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        parser.parse_keyword("dimension")
        with parser.in_parens():
            dimension = parser.parse_integer()
        inputs, outputs = (syntax.parse_operands(parser, word) for word in ("ins", "outs"))
        if len(inputs) != 1 or len(outputs) != 1:
            raise VerifyException("it takes one input and one output")
        op = cls(inputs[0], outputs[0], dimension)
        op.attributes |= attributes
        if tuple(parse_result_types(parser)) != tuple(op.result_types):
            raise VerifyException("the result must have the type of the tensor in `outs`")
        return op

    def print(self, printer: Printer) -> None:
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" dimension({self.dimension})")
        syntax.print_operands(printer, "ins", [self.input])
        syntax.print_operands(printer, "outs", [self.output])
        print_result_types(printer, self.result_types)
