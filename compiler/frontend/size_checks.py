"""Holding a module to the limits of `compiler/limits.py`, before any pass works on it."""

import itertools
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, ShapedType, SymbolRefAttr, VectorType
from xdsl.ir import Attribute, Operation

from tilewright.compiler import limits
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend.locations import error_at
from tilewright.compiler.index import ceil_div

TOO_DEEP = f"this is nested too deeply (the limit is {limits.NESTING} levels): flatten it"
TOO_MANY_OPS = f"this is over the limit of {limits.OPS:,} ops: split the model into several files"

_DEFINITION = re.compile(r'%[\w$.:-]++ *= *["a-z]')


def check_text(source: str, file: str) -> None:
    """Count the ops that have a result, which is a thousand times quicker than parsing them."""
    if extra := next(itertools.islice(_DEFINITION.finditer(source), limits.OPS, None), None):
        raise InputError(TOO_MANY_OPS, file, source.count("\n", 0, extra.start()) + 1)


def oversize(type: Attribute) -> str | None:
    """What is too large about a type, if anything."""
    if not isinstance(type, ShapedType):
        return None
    if (rank := type.get_num_dims()) > limits.RANK:
        return f"a rank of {rank} is over the limit of {limits.RANK}: merge some dimensions"
    if isinstance(type, VectorType) and math.prod(type.get_shape()) > limits.VECTOR_ELEMENTS:
        return f"this vector is over the limit of {limits.VECTOR_ELEMENTS:,} elements: use a loop"
    if _least_bytes(type) > limits.TENSOR_BYTES:
        most = limits.format_bytes(limits.TENSOR_BYTES)
        return f"this array is over the limit of {most}: check its sizes, or split it"
    return None


@contextmanager
def refusing_deep_expressions(file: str) -> Iterator[None]:
    """The passes recurse along chains of scalar ops, which no real body has a thousand of."""
    try:
        yield
    except RecursionError:
        message = "a chain of scalar ops is too long to compile: split its body into several ops"
        raise InputError(message, file) from None


def check_module(module: ModuleOp) -> None:
    for op in module.ops:
        type = op.properties.get("type") if op.name == "memref.global" else None
        if isinstance(type, ShapedType):
            check_constant(op, _least_bytes(type))
    _check_calls(module)


def check_constant(op: Operation, size: int) -> None:
    """One repeated number takes few bytes in the file, and all of them in the library."""
    if size > limits.CONSTANT_BYTES:
        most = limits.format_bytes(limits.CONSTANT_BYTES)
        raise error_at(op, f"this constant is over the limit of {most}: make it an argument")


def _least_bytes(type: ShapedType) -> int:
    bits: int = getattr(getattr(type, "element_type", None), "bitwidth", 64)
    return ceil_div(bits, 8) * math.prod(size for size in type.get_shape() if size > 0)


def _check_calls(module: ModuleOp) -> None:
    """Calls are inlined, and a few dozen short functions can stand for billions of ops."""
    # Nothing is verified yet, so a name may be any attribute, or absent.
    defined = (op for op in module.ops if isinstance(op, func.FuncOp))
    functions = {op.properties.get("sym_name"): op for op in defined}
    measured: dict[Operation, tuple[int, int]] = {}  # ops and levels of calls, once inlined

    def measure(function: func.FuncOp, depth: int) -> tuple[int, int]:
        if depth > limits.NESTING:
            raise error_at(function, TOO_DEEP)
        if function not in measured:
            measured[function] = count, levels = 0, 0  # recursion is for the passes to refuse
            for op in function.walk():
                callee = op.properties.get("callee")
                called = isinstance(callee, SymbolRefAttr) and functions.get(callee.root_reference)
                inner = measure(called, depth + 1) if called else (0, -1)
                count, levels = count + 1 + inner[0], max(levels, 1 + inner[1])
                if count > limits.OPS:
                    raise error_at(op, f"with its calls inlined, {TOO_MANY_OPS}")
                if levels > limits.NESTING:
                    raise error_at(op, TOO_DEEP)
            measured[function] = count, levels
        return measured[function]

    for function in functions.values():
        measure(function, 0)
