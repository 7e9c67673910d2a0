"""Loops and vectors to CUDA C."""

from tilewright.compiler.cuda.printer.as_written import mark_as_written
from tilewright.compiler.cuda.printer.program import (
    CudaProgram,
    buffer_name,
    function_name,
    prelude,
    print_cuda,
)

__all__ = [
    "CudaProgram",
    "buffer_name",
    "function_name",
    "mark_as_written",
    "prelude",
    "print_cuda",
]
