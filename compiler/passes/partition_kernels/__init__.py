"""`partition-kernels`: cuts each function into kernels, and gives every tensor a buffer."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tilewright.compiler.graph import signature
from tilewright.compiler.graph.read import read_graph
from tilewright.compiler.passes.partition_kernels.grouping import partition
from tilewright.compiler.passes.partition_kernels.opaque import outline_opaque
from tilewright.compiler.passes.partition_kernels.outlining import outline


@dataclass(frozen=True)
class PartitionKernels(ModulePass):
    """Leaves each public function as allocations and calls to private kernels on memrefs.

    Results become trailing arguments. Calls that read only constants are marked to run at bind.
    """

    name = "partition-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in signature.public_functions(op):
            if signature.OPAQUE in function.attributes:
                outline_opaque(ctx, op, function)
            else:
                outline(ctx, op, function, *partition(read_graph(function)))
