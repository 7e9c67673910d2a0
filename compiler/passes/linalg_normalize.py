"""`linalg-normalize`: one form for everything that later passes see."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, TensorType, UnitAttr
from xdsl.passes import ModulePass

from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.graph import signature
from tilewright.compiler.graph.read import read_graph
from tilewright.compiler.graph.reader import UnsupportedError
from tilewright.compiler.graph.write import replace_function


@dataclass(frozen=True)
class LinalgNormalize(ModulePass):
    """Rewrites each public function as `linalg.generic` ops on tensors, with named sizes.

    Calls are inlined and dead results dropped. A memref argument that is written becomes an extra
    result. A function on memrefs that has loops or pointer casts of its own is marked opaque.
    """

    name = "linalg-normalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _check_element_types(op)
        for function in signature.public_functions(op):
            try:
                replace_function(ctx, function, read_graph(function))
            except UnsupportedError:
                if _uses_tensors(function):
                    raise
                function.attributes[signature.OPAQUE] = UnitAttr()


def _check_element_types(module: ModuleOp) -> None:
    for op in module.walk():
        arguments = (x for region in op.regions for block in region.blocks for x in block.args)
        try:
            for value in (*op.results, *arguments):
                if not value.type.name.startswith("llvm."):  # descriptors, from lowered casts
                    dtype_of(value.type)
        except InputError as error:
            raise error_at(op, error.message) from error


def _uses_tensors(function: func.FuncOp) -> bool:
    values = [*function.args, *(result for op in function.walk() for result in op.results)]
    return any(isinstance(value.type, TensorType) for value in values)
