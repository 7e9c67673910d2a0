"""Modules to text that parses back to the same bits."""

import io

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from tilewright.compiler.dialects.elements import print_elements


def print_module(op: Operation) -> str:
    """The custom form of a module, or of any op, with its constants in line."""
    stream = io.StringIO()
    _Printer(stream=stream).print_op(op)
    return stream.getvalue() + "\n"


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            print_elements(self, attribute)
            self.print_string(" : ")
            attribute = attribute.type
        super().print_attribute(attribute)
