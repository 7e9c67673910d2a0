"""MLIR text to verified xDSL modules and back, and the values of their constants."""

from tilewright.compiler.dialects.elements import (
    array_attribute,
    constant_array,
    dtype_of,
    element_type,
)
from tilewright.compiler.frontend.context import make_context
from tilewright.compiler.frontend.locations import error_at, line_of
from tilewright.compiler.frontend.parser import parse_module
from tilewright.compiler.frontend.printer import print_module

__all__ = [
    "array_attribute",
    "constant_array",
    "dtype_of",
    "element_type",
    "error_at",
    "line_of",
    "make_context",
    "parse_module",
    "print_module",
]
