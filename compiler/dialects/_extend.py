"""Completing xDSL's dialects without changing them.

An op that only needs other syntax or checks is a plain subclass of xDSL's. One that needs other
operands is defined anew, with xDSL's field names, since a finished definition cannot be extended.
"""

from collections.abc import Sequence

from xdsl.ir import Attribute, Dialect, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer


def extended(dialect: Dialect, *ops: type[Operation]) -> Dialect:
    """A copy of `dialect` in which `ops` are added, or replace the ops of the same names."""
    by_name = {op.name: op for op in (*dialect.operations, *ops)}
    return Dialect(dialect.name, list(by_name.values()), list(dialect.attributes))


def parse_result_types(parser: Parser) -> Sequence[Attribute]:
    """`-> A`, `-> A, B`, `-> (A, B)`, or nothing."""
    if not parser.parse_optional_punctuation("->"):
        return ()
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    if types is None:
        return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return types


def print_result_types(printer: Printer, types: Sequence[Attribute]) -> None:
    if types:
        printer.print_string(" -> (" if len(types) > 1 else " -> ")
        printer.print_list(types, printer.print_attribute)
        printer.print_string(")" if len(types) > 1 else "")
