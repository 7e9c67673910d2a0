"""Modules to text that parses back to the same bits."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import AnyFloat, DenseIntOrFPElementsAttr, IntegerType, Signedness
from xdsl.ir import Attribute, Operation
from xdsl.printer import Printer

from tilewright.compiler.frontend.constants import constant_array, is_splat

_LONGEST_LIST = 100


def print_module(op: Operation) -> str:
    """The custom form of a module, or of any op, with its constants in line."""
    stream = io.StringIO()
    _Printer(stream=stream).print_op(op)
    return stream.getvalue() + "\n"


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        if not isinstance(attribute, DenseIntOrFPElementsAttr):
            super().print_attribute(attribute)
            return
        self.print_dense(attribute)
        self.print_string(" : ")
        self.print_attribute(attribute.type)

    def print_dense(self, attribute: DenseIntOrFPElementsAttr) -> None:
        """xDSL's own way unpacks every element, and takes 0.0 and -0.0 for a splat."""
        array, element = constant_array(attribute), attribute.get_element_type()
        if isinstance(element, IntegerType) and element.signedness.data == Signedness.UNSIGNED:
            array = array.view(f"u{array.itemsize}")
        self.print_string("dense<")
        if is_splat(array):
            self._print_elements(np.asarray(array.flat[0]), element)
        elif array.size > _LONGEST_LIST:
            self.print_string(f'"0x{array.tobytes().hex().upper()}"')
        elif array.size:
            self._print_elements(array, element)
        self.print_string(">")

    def _print_elements(self, array: NDArray[Any], element: Attribute) -> None:
        if array.ndim:
            with self.in_square_brackets():
                self.print_list(array, lambda row: self._print_elements(np.asarray(row), element))
        elif not isinstance(element, AnyFloat):
            self.print_string(str(array.item()).lower())
        elif not math.isfinite(array.item()):
            self.print_string(f"0x{array.tobytes()[::-1].hex().upper()}")
        else:
            self.print_float(float(array.item()), element)
