"""How each op becomes LLVM IR, by the op's name."""

from collections.abc import Mapping

from tilewright.compiler.llvm.emitter import Rule
from tilewright.compiler.llvm.rules import (
    control,
    floats,
    indices,
    integers,
    llvm_dialect,
    memref,
    parallel,
    vector,
    vector_memory,
    views,
)

RULES: Mapping[str, Rule] = {
    **control.RULES,
    **floats.RULES,
    **indices.RULES,
    **integers.RULES,
    **llvm_dialect.RULES,
    **memref.RULES,
    **parallel.RULES,
    **vector.RULES,
    **vector_memory.RULES,
    **views.RULES,
}
