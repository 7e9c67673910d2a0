"""Linalg's enumerations, such as `#linalg.type_fn<cast_unsigned>`."""

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer


class KeywordAttr(Data[str]):
    """One word in angle brackets. The op that carries it says which words it knows."""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class IteratorTypeAttr(KeywordAttr):
    name = "linalg.iterator_type"


@irdl_attr_definition
class TypeFnAttr(KeywordAttr):
    name = "linalg.type_fn"


@irdl_attr_definition
class UnaryFnAttr(KeywordAttr):
    name = "linalg.unary_fn"


@irdl_attr_definition
class BinaryFnAttr(KeywordAttr):
    name = "linalg.binary_fn"


@irdl_attr_definition
class ElementwiseKindAttr(KeywordAttr):
    name = "linalg.elementwise_kind"


ATTRIBUTES = (IteratorTypeAttr, TypeFnAttr, UnaryFnAttr, BinaryFnAttr, ElementwiseKindAttr)
