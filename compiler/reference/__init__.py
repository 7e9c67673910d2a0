"""The NumPy evaluation of MLIR that every variant and every built library is held to.

It shares only the parser with the compiler. `evaluate`, `make_case` and `kernel_case` live in
`api`, which is imported on first use, so a process that only receives a `Case` loads no xDSL.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tilewright.compiler.reference.case import AssertionFailed, Case, Expectation

if TYPE_CHECKING:
    from tilewright.compiler.reference.api import evaluate, kernel_case, make_case

__all__ = ["AssertionFailed", "Case", "Expectation", "evaluate", "kernel_case", "make_case"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
