"""Launches for a function that came with loops of its own."""

import math

from xdsl.dialects import func
from xdsl.dialects.builtin import IntegerAttr, StringAttr, UnitAttr
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from tilewright.compiler.cuda.printer.rules.control import ON_GRID
from tilewright.compiler.dialects import gpu
from tilewright.compiler.index import ceil_div

_THREADS = 128
_MOST_BLOCKS = 2048  # enough to fill any GPU; the threads loop over what is left
_VIEWS = (
    "assume_alignment cast collapse_shape dim expand_shape extract_strided_metadata get_global "
    "rank reinterpret_cast subview view"
)
# Every thread may repeat these.
_REPEATABLE = (
    *("arith.", "math.", "affine.apply", "affine.max", "affine.min", "tilewright.size"),
    *("builtin.", "llvm.extractvalue", "llvm.insertvalue", "llvm.mlir.", "llvm.add", "llvm.mul"),
    *("vector.broadcast", "func.return", *(f"memref.{name}" for name in _VIEWS.split())),
)
# These may draw on the device's heap, which is too small for a grid, or count on few threads.
_FOR_ONE_THREAD = ("memref.alloc", "memref.alloca", "llvm.alloca", "tilewright.thread_id")


def mark_as_written(function: func.FuncOp) -> None:
    """Makes the function a kernel of one thread, unless all its work is in `scf.parallel` loops.

    Each of those then gets a grid, and each after the first a function of its own.
    """
    work = _work(function)
    if not work or any(op.name != "scf.parallel" for op in work) or _needs_one_thread(function):
        gpu.mark_launch(function, blocks=1, threads=1)
        return
    parts = [function, *(function.clone() for _ in work[1:])]
    for position, part in enumerate(parts):
        if position:
            part.properties["sym_name"] = StringAttr(f"{function.sym_name.data}.part{position}")
            Rewriter.insert_op(part, InsertPoint.after(parts[position - 1]))
        loops = _work(part)
        kept = loops.pop(position)
        for other in loops:
            Rewriter.erase_op(other)
        kept.attributes[ON_GRID] = UnitAttr()
        gpu.mark_launch(part, _blocks(kept), _THREADS)


def _work(function: func.FuncOp) -> list[Operation]:
    ops = (op for block in function.body.blocks for op in block.ops)
    return [op for op in ops if not op.name.startswith(_REPEATABLE)]


def _needs_one_thread(function: func.FuncOp) -> bool:
    """Looks at the whole module, which holds all that the function may call."""
    return any(op.name in _FOR_ONE_THREAD for op in function.get_toplevel_object().walk())


def _blocks(loop: Operation) -> int:
    bounds = [bound for operand in loop.operands if (bound := _constant(operand)) is not None]
    if len(bounds) < len(loop.operands):
        return _MOST_BLOCKS
    rank = len(loop.regions[0].block.args)
    ranges = (bounds[axis::rank] for axis in range(rank))
    trips = math.prod(max(0, ceil_div(high - low, max(step, 1))) for low, high, step, *_ in ranges)
    return min(ceil_div(trips, _THREADS), _MOST_BLOCKS)


def _constant(value: SSAValue) -> int | None:
    if isinstance(value, OpResult) and value.op.name == "arith.constant":
        number = value.op.properties["value"]
        return number.value.data if isinstance(number, IntegerAttr) else None
    return None
