"""The functions that take a kernel's place on a GPU."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import i32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from tilewright.compiler.cuda.lowering.vectors import GpuVectors
from tilewright.compiler.dialects import gpu
from tilewright.compiler.emitter import INDEX, Emitter, Values
from tilewright.compiler.frontend import element_type
from tilewright.compiler.graph.expr import Tensor
from tilewright.compiler.graph.read import read_graph
from tilewright.compiler.graph.rows import kernel_stages
from tilewright.compiler.index import Atom, Division, Index
from tilewright.compiler.lowering.arguments import KernelArguments
from tilewright.compiler.lowering.memory import MemoryPlan
from tilewright.compiler.records import Target


class KernelFunctions:
    """A kernel's stages, the places of its tensors, and the functions `finished` so far."""

    def __init__(self, context: Context, function: func.FuncOp, target: Target) -> None:
        self.context, self.target = context, target
        self.kernel = kernel_stages(read_graph(function))
        self.memory = MemoryPlan(self.kernel.graph)
        self.arguments = KernelArguments(function, self.kernel)
        self.finished: list[func.FuncOp] = []

    def open(self, name: str, extra: Sequence[Attribute] = ()) -> GpuFunction:
        """Start a function of the kernel's own arguments, and then of `extra` ones."""
        return GpuFunction(self, name, extra)


class GpuFunction:
    """A function that is being written. It joins the kernel's others when it is finished."""

    def __init__(self, owner: KernelFunctions, name: str, extra: Sequence[Attribute]) -> None:
        self._owner, self._name = owner, name
        self._block = Block(arg_types=[*owner.arguments.types, *extra])
        self.extra: Sequence[SSAValue] = self._block.args[len(owner.arguments.types) :]
        self.emitter = _GpuEmitter(owner.context, self._block)
        buffers = owner.arguments.open(self.emitter, self._block, owner.memory)
        self.vectors = GpuVectors(self.emitter, buffers)

    def shared(self, dtype: str, size: int) -> Tensor:
        """A new array in the block's shared memory, which `vectors` can load and store."""
        tensor, op = Tensor(dtype, (Index.of(size),)), gpu.SharedOp(element_type(dtype), [size])
        if self._block.first_op:
            self._block.insert_op_before(op, self._block.first_op)
        else:
            self._block.add_op(op)
        self.vectors.buffers.local[tensor] = op.result
        return tensor

    def finish_launch(self, blocks: Index | int, threads: int, *, at_bind: bool = False) -> None:
        gpu.mark_launch(self._finish(()), blocks, threads, at_bind=at_bind)

    def finish_device(self, results: Sequence[SSAValue] = ()) -> None:
        gpu.mark_device(self._finish(results))

    def _finish(self, results: Sequence[SSAValue]) -> func.FuncOp:
        self._block.add_op(func.ReturnOp(*results))
        kind = self._block.arg_types, [result.type for result in results]
        self._owner.finished.append(func.FuncOp(self._name, kind, Region(self._block)))
        return self._owner.finished[-1]


class _GpuEmitter(Emitter):
    def effect(self, name: str, operands: Values, **properties: Attribute) -> Operation:
        """No thread loads an element both before and after it is stored, so loads stay known."""
        op = self.context.get_op(name).create(operands=operands, properties=properties)
        return self.insert(op)

    def _atom(self, atom: Atom) -> SSAValue:
        """Divides in 32 bits where the numbers fit, because a GPU has no wider multiplier."""
        if not isinstance(atom, Division) or not atom.dividend.is_within(2**31):
            return super()._atom(atom)
        divisor = atom.divisor.constant
        if divisor is None or divisor >= 2**31 or divisor.bit_count() == 1:
            return super()._atom(atom)
        dividend = self.op("arith.index_cast", [self.index(atom.dividend)], i32)
        name = "arith.remui" if atom.is_remainder else "arith.divui"
        result = self.op(name, [dividend, self.constant("i32", divisor)], i32)
        return self.op("arith.index_castui", [result], INDEX)
