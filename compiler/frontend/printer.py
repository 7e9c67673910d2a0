"""Modules to text that parses back to the same bits."""

import io

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerAttr, i64
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from tilewright.compiler.dialects.elements import print_elements


def print_module(op: Operation) -> str:
    """The custom form of a module, or of any op, with its constants in line."""
    stream = io.StringIO()
    _Printer(stream=stream).print_op(op)
    return stream.getvalue() + "\n"


class _Printer(Printer):
    _depth = 0

    def print_attribute(self, attribute: Attribute) -> None:
        if self._depth and isinstance(attribute, IntegerAttr) and attribute.type == i64:
            self.print_int(attribute.value.data)  # As MLIR does: `[1, 3]`, `memref<4xf32, 1>`.
            return
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            print_elements(self, attribute)
            self.print_string(" : ")
            attribute = attribute.type
        self._depth += 1
        super().print_attribute(attribute)
        self._depth -= 1
