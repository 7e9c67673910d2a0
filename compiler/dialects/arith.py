"""What xDSL lacks in arith: casts, comparisons and selects of vectors, `remf`, and some flags."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    IntegerAttr,
    IntegerType,
    TensorType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self

from tilewright.compiler.dialects._extend import extended

Value = SSAValue | Operation


def with_element(type: Attribute, element: Attribute) -> Attribute:
    """A scalar, vector or tensor like `type`, but of `element`."""
    if isinstance(type, VectorType):
        return VectorType(element, type.shape, type.scalable_dims)
    return TensorType(element, type.shape) if isinstance(type, TensorType) else element


class CastOperation(IRDLOperation):
    SIGNATURES: ClassVar[tuple[str, ...]]
    """The kinds of element that it converts between. `<` widens and `>` narrows."""

    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def __init__(self, input: Value, target_type: Attribute) -> None:
        super().__init__(operands=[input], result_types=[target_type])

    def verify_(self) -> None:
        source, target = map(get_element_type_or_self, (self.input.type, self.result.type))
        if (
            _signature(source, target) not in self.SIGNATURES
            or with_element(self.input.type, target) != self.result.type
        ):
            raise VerifyException(f"it cannot convert {self.input.type} to {self.result.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        (operand,), attributes = parse_up_to_types(parser)
        source = parser.resolve_operand(operand, parser.parse_type())
        parser.parse_keyword("to")
        return cls.create(
            operands=[source], result_types=[parser.parse_type()], attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        print_up_to_types(printer, self)
        printer.print_list([self.input.type, self.result.type], printer.print_attribute, " to ")


def _cast_op(name: str, *signatures: str) -> type[CastOperation]:
    fields: dict[str, object] = {
        "name": f"arith.{name}",
        "SIGNATURES": signatures,
        "__module__": __name__,
    }
    fields["__annotations__"] = {"SIGNATURES": ClassVar[tuple[str, ...]]}
    return irdl_op_definition(type(f"{name.title()}Op", (CastOperation,), fields))


ExtFOp = _cast_op("extf", "float<float")
TruncFOp = _cast_op("truncf", "float>float")
ConvertFOp = _cast_op("convertf", "float float")
ExtSIOp = _cast_op("extsi", "int<int")
ExtUIOp = _cast_op("extui", "int<int")
TruncIOp = _cast_op("trunci", "int>int")
SIToFPOp = _cast_op("sitofp", "int float")
UIToFPOp = _cast_op("uitofp", "int float")
FPToSIOp = _cast_op("fptosi", "float int")
FPToUIOp = _cast_op("fptoui", "float int")
IndexCastOp = _cast_op("index_cast", "int index", "index int")
IndexCastUIOp = _cast_op("index_castui", "int index", "index int")


class ComparisonOperation(IRDLOperation):
    PREDICATES: ClassVar[Sequence[str]]

    predicate = prop_def(IntegerAttr)
    result = result_def()
    traits = traits_def(Pure())

    def __init__(self, lhs: Value, rhs: Value, predicate: int | str) -> None:
        number = self.PREDICATES.index(predicate) if isinstance(predicate, str) else predicate
        super().__init__(
            operands=[lhs, rhs],
            properties={"predicate": IntegerAttr(number, i64)},
            result_types=[with_element(SSAValue.get(lhs).type, i1)],
        )

    def verify_(self) -> None:
        lhs, rhs = self.operand_types
        if lhs != rhs or self.result.type != with_element(lhs, i1):
            raise VerifyException(f"comparing {lhs} with {rhs} does not give {self.result.type}")
        if not 0 <= self.predicate.value.data < len(self.PREDICATES):
            raise VerifyException(f"there is no predicate {self.predicate.value.data}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        predicate = parser.parse_optional_identifier_or_str_literal()
        if predicate is None or predicate not in cls.PREDICATES:
            raise VerifyException(f"the predicate must be one of {', '.join(cls.PREDICATES)}")
        parser.parse_punctuation(",")
        operands, attributes = parse_up_to_types(parser)
        lhs, rhs = parser.resolve_operands(operands, [parser.parse_type()] * 2, parser.pos)
        op = cls(lhs, rhs, predicate)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.PREDICATES[self.predicate.value.data]},")
        print_up_to_types(printer, self)
        printer.print_attribute(self.operands[0].type)


@irdl_op_definition
class CmpiOp(ComparisonOperation):
    name = "arith.cmpi"
    PREDICATES: ClassVar[Sequence[str]] = arith.CMPI_COMPARISON_OPERATIONS
    lhs = operand_def(arith.signlessIntegerLike)
    rhs = operand_def(arith.signlessIntegerLike)


@irdl_op_definition
class CmpfOp(ComparisonOperation):
    name = "arith.cmpf"
    PREDICATES: ClassVar[Sequence[str]] = arith.CMPF_COMPARISON_OPERATIONS
    lhs = operand_def(arith.floatingPointLike)
    rhs = operand_def(arith.floatingPointLike)


@irdl_op_definition
class SelectOp(IRDLOperation):
    name = "arith.select"
    cond = operand_def(arith.boolLike)
    lhs = operand_def()
    rhs = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def __init__(self, cond: Value, lhs: Value, rhs: Value) -> None:
        super().__init__(operands=[cond, lhs, rhs], result_types=[SSAValue.get(lhs).type])

    def verify_(self) -> None:
        type = self.result.type
        if not self.lhs.type == self.rhs.type == type:
            raise VerifyException("both choices must have the result's type")
        if self.cond.type not in (i1, with_element(type, i1)):
            raise VerifyException(f"{self.cond.type} cannot choose between values of {type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, attributes = parse_up_to_types(parser)
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        operand_types = [*(types[:-1] or [i1]), types[-1], types[-1]]
        op = cls(*parser.resolve_operands(operands, operand_types, parser.pos))
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        print_up_to_types(printer, self)
        condition = [] if self.cond.type == i1 else [self.cond.type]
        printer.print_list([*condition, self.result.type], printer.print_attribute)


@irdl_op_definition
class RemfOp(arith.FloatingPointLikeBinaryOperation):
    name = "arith.remf"
    traits = traits_def(Pure())


def _allowing_exact(op_type: type[Operation]) -> type[Operation]:
    def parse(cls: type[Operation], parser: Parser) -> Operation:
        operands, attributes = parse_up_to_types(parser)
        result_type = parser.parse_type()
        values = parser.resolve_operands(operands, [result_type] * 2, parser.pos)
        return op_type.create(operands=values, result_types=[result_type], attributes=attributes)

    return type(op_type.__name__, (op_type,), {"parse": classmethod(parse)})


DIALECT = extended(
    arith.Arith,
    *(ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp, FPToSIOp, FPToUIOp),
    *(IndexCastOp, IndexCastUIOp, ConvertFOp, CmpiOp, CmpfOp, SelectOp, RemfOp),
    *map(_allowing_exact, (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)),
)


def _signature(source: Attribute, target: Attribute) -> str:
    growth = getattr(target, "bitwidth", 0) - getattr(source, "bitwidth", 0)
    change = " " if _kind(source) != _kind(target) or not growth else "<" if growth > 0 else ">"
    return f"{_kind(source)}{change}{_kind(target)}"


def _kind(type: Attribute) -> str:
    if isinstance(type, AnyFloat):
        return "float"
    return "int" if isinstance(type, IntegerType) else type.name


def parse_up_to_types(parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Attribute]]:
    """Operands, flags, attributes and the colon. The flags only permit, so they are dropped."""
    operands = parser.parse_comma_separated_list(
        parser.Delimiter.NONE, parser.parse_unresolved_operand
    )
    while (flag := parser.parse_optional_identifier()) is not None:
        if flag in ("fastmath", "overflow"):
            parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_identifier)
        elif flag not in ("exact", "nneg", "to_nearest_even"):
            raise VerifyException(f"the flag `{flag}` is not supported")
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    return operands, attributes


def print_up_to_types(printer: Printer, op: Operation) -> None:
    printer.print_string(" ")
    printer.print_list(op.operands, printer.print_ssa_value)
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
