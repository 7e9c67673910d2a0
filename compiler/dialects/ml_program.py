"""Weights that are named apart from their uses, in ml_program's spelling or in IREE's."""

from typing import Self

from xdsl.dialects import ml_program
from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, TypedAttribute
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from tilewright.compiler.dialects._extend import extended


class GlobalOp(ml_program.GlobalOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        """`@name(value) : type`, or IREE's `@name = value`."""
        visibility = parser.parse_optional_visibility_keyword() or StringAttr("public")
        mutable = UnitAttr() if parser.parse_optional_keyword("mutable") else None
        name, attributes = parser.parse_symbol_name(), parser.parse_optional_attr_dict()
        value: Attribute | None = None
        if parser.parse_optional_punctuation("("):
            value = parser.parse_attribute()
            parser.parse_punctuation(")")
        type: Attribute | None = None
        if parser.parse_optional_punctuation(":"):
            type = parser.parse_type()
        if parser.parse_optional_punctuation("="):
            value = parser.parse_attribute()
        if type is None and isinstance(value, TypedAttribute):
            type = value.get_type()
        if type is None:
            parser.raise_error("expected the global's type")
        op = cls(name, type, mutable, value, visibility)
        op.attributes |= attributes | parser.parse_optional_attr_dict()
        return op


class LoadOperation(IRDLOperation):
    symbol = prop_def(SymbolRefAttr, prop_name="global")
    result = result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_optional_keyword("immutable")
        symbol = SymbolRefAttr(parser.parse_symbol_name())
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(
            properties={"global": symbol}, attributes=attributes, result_types=[parser.parse_type()]
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list([self.symbol, self.result.type], printer.print_attribute, " : ")


@irdl_op_definition
class GlobalLoadOp(LoadOperation):
    name = "ml_program.global_load"


@irdl_op_definition
class GlobalLoadConstOp(LoadOperation):
    name = "ml_program.global_load_const"


DIALECT = extended(ml_program.MLProgram, GlobalOp, GlobalLoadOp, GlobalLoadConstOp)
