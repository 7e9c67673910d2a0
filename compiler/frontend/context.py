"""The dialects that Tilewright reads. Each is imported when its first op is met."""

from functools import partial
from importlib import import_module

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.ir import Dialect

_OURS = (
    "affine",
    "arith",
    "gpu",
    "linalg",
    "math",
    "memref",
    "ml_program",
    "scf",
    "tensor",
    "tilewright",
    "tm_tensor",
    "vector",
)
_XDSL = {"cf": "Cf", "func": "Func", "llvm": "LLVM"}


def make_context() -> Context:
    context = Context()
    context.load_dialect(Builtin)
    for name in _OURS:
        load = partial(_load, f"tilewright.compiler.dialects.{name}", "DIALECT")
        context.register_dialect(name, load)
    for name, variable in _XDSL.items():
        context.register_dialect(name, partial(_load, f"xdsl.dialects.{name}", variable))
    return context


def _load(module: str, variable: str) -> Dialect:
    dialect: Dialect = getattr(import_module(module), variable)
    return dialect
