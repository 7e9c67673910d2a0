"""The arguments of a scheduled kernel's functions."""

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, i8
from xdsl.ir import Attribute, Block, SSAValue

from tilewright.compiler.emitter import INDEX, Emitter
from tilewright.compiler.graph import signature
from tilewright.compiler.graph.rows import KernelStages
from tilewright.compiler.index import Index, symbol
from tilewright.compiler.lowering.memory import PREPARED, SCRATCH, Buffers, MemoryPlan
from tilewright.compiler.shape_info import runtime_variables


class KernelArguments:
    """The operands, the run-time variables, the size symbols, then the two areas."""

    def __init__(self, function: func.FuncOp, kernel: KernelStages) -> None:
        self.variables = runtime_variables(kernel)
        symbols = (Index.of(symbol(n)) for n in range(signature.symbol_count(function)))
        self._sizes = [*(variable.expr for variable in self.variables), *symbols]
        self._operands = len(function.args)
        self.types: list[Attribute] = [
            *(argument.type for argument in function.args),
            *[INDEX] * len(self._sizes),
            *[MemRefType(i8, [DYNAMIC_INDEX])] * 2,
        ]

    def open(self, emitter: Emitter, block: Block, memory: MemoryPlan) -> Buffers:
        """Tell the emitter the sizes in a block that starts with these arguments."""
        *others, scratch, prepared = block.args[: len(self.types)]
        for size, argument in zip(self._sizes, others[self._operands :], strict=True):
            emitter.bind(size, argument)
        areas: dict[int | str, SSAValue] = {SCRATCH: scratch, PREPARED: prepared}
        areas.update(enumerate(others[: self._operands]))
        buffers = Buffers(emitter, memory, areas)
        buffers.open_all()
        return buffers


def hand_over_to_launcher(module: ModuleOp, kernel: func.FuncOp) -> None:
    """Only a launcher can pass the new arguments, so it takes the place of the kernel's callers."""
    kernel.sym_visibility = None
    for function in signature.functions(module):
        calls = (op for op in function.body.ops if isinstance(op, func.CallOp))
        if any(call.callee.root_reference == kernel.sym_name for call in calls):
            module.body.block.detach_op(function)
