"""How each op becomes CUDA C, by the op's name."""

from collections.abc import Mapping

from tilewright.compiler.cuda.printer.printer import Rule
from tilewright.compiler.cuda.printer.rules import (
    control,
    descriptors,
    floats,
    indices,
    integers,
    memory,
    threads,
    vector_memory,
    vectors,
    views,
)

RULES: Mapping[str, Rule] = {
    **control.RULES,
    **descriptors.RULES,
    **floats.RULES,
    **indices.RULES,
    **integers.RULES,
    **memory.RULES,
    **threads.RULES,
    **vector_memory.RULES,
    **vectors.RULES,
    **views.RULES,
}
