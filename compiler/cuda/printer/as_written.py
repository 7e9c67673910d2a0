"""Launches for a function that came with loops of its own."""

import itertools
import math
from collections.abc import Sequence

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import SymbolTable

from tilewright.compiler.cuda.printer.allocations import known_size, move_to_scratch
from tilewright.compiler.cuda.printer.bundles import c_type
from tilewright.compiler.cuda.printer.program import Parameters
from tilewright.compiler.cuda.printer.rules.control import ON_GRID
from tilewright.compiler.cuda.printer.rules.memory import LARGEST_LOCAL_ARRAY
from tilewright.compiler.dialects import gpu
from tilewright.compiler.index import ceil_div

_THREADS = 128
_MOST_BLOCKS = 2048  # enough to fill any GPU; the threads loop over what is left
_VIEWS = (
    "assume_alignment cast collapse_shape dim expand_shape extract_strided_metadata get_global "
    "rank reinterpret_cast subview view"
)
# Every thread of every launch may repeat these.
_REPEATABLE = (
    *("arith.", "math.", "affine.apply", "affine.max", "affine.min", "tilewright.size"),
    *("builtin.", "llvm.extractvalue", "llvm.insertvalue", "llvm.mlir.", "llvm.add", "llvm.mul"),
    *("vector.broadcast", "func.return", *(f"memref.{name}" for name in _VIEWS.split())),
)
_Phase = list[Operation]


def mark_as_written(function: func.FuncOp, parameters: Parameters = ()) -> None:
    """Gives each outermost `scf.parallel` a grid, and what lies between them one thread.

    Each launch after the first gets a function of its own. Given the kernel's `parameters`, the
    outermost allocations move to its scratch area, whose size the module then states.
    """
    module = function.parent_op()
    assert isinstance(module, ModuleOp)
    _inline_outer_calls(function)
    if parameters:
        move_to_scratch(module, function, parameters)
    phases = _phases(function, module)
    if not phases or not all(map(_stands_alone, phases)):
        gpu.mark_launch(function, blocks=1, threads=1)
        return
    parts = [function, *(function.clone() for _ in phases[1:])]
    for position, (earlier, part) in enumerate(itertools.pairwise(parts), 1):
        part.sym_name = StringAttr(f"{function.sym_name.data}.part{position}")
        part.sym_visibility = StringAttr("private")
        Rewriter.insert_op(part, InsertPoint.after(earlier))
    for position, part in enumerate(parts):
        others = _phases(part, module)
        first, *_ = others.pop(position)
        for op in reversed([op for phase in others for op in phase]):
            Rewriter.erase_op(op)
        if _fits_a_grid(first, module):
            first.attributes[ON_GRID] = UnitAttr()
            gpu.mark_launch(part, _blocks(first), _THREADS)
        else:
            gpu.mark_launch(part, blocks=1, threads=1)


def _inline_outer_calls(function: func.FuncOp, callers: Sequence[Operation] = ()) -> None:
    """What cannot be inlined is left for the printer to refuse."""
    for call in [op for op in function.body.ops if isinstance(op, func.CallOp)]:
        callee = SymbolTable.lookup_symbol(call, call.callee)
        if not isinstance(callee, func.FuncOp) or len(callee.body.blocks) != 1:
            continue
        if callee not in (*callers, function):
            _inline_outer_calls(callee, (*callers, function))
            values = dict[SSAValue, SSAValue](zip(callee.args, call.operands, strict=True))
            *body, end = callee.body.ops
            copies = [op.clone(values) for op in body]
            Rewriter.replace_op(call, copies, [values[result] for result in end.operands])


def _phases(function: func.FuncOp, module: ModuleOp) -> list[_Phase]:
    """The function's work, cut before and after each loop that fits a grid."""
    work = (op for op in function.body.ops if not _is_repeatable(op))
    runs = itertools.groupby(work, lambda op: op if _fits_a_grid(op, module) else None)
    return [list(ops) for _, ops in runs]


def _is_repeatable(op: Operation) -> bool:
    if isinstance(op, memref.LoadOp) and op.memref.owner is op.parent:
        # Scalar arguments arrive in memory.
        return all(isinstance(use.operation, memref.LoadOp) for use in op.memref.uses)
    return op.name.startswith(_REPEATABLE)


def _stands_alone(phase: _Phase) -> bool:
    """Whether no value leaves the phase, and no failure in it must stop the later ones."""
    inside = {each for op in phase for each in op.walk()}
    can_stop = any(op.name in ("cf.assert", "func.call") for op in inside)
    if can_stop and [op.name for op in phase] != ["scf.parallel"]:
        return False
    return all(use.operation in inside for op in phase for x in op.results for use in x.uses)


def _fits_a_grid(op: Operation, module: ModuleOp) -> bool:
    if op.name != "scf.parallel":
        return False
    has_calls = any(isinstance(each, func.CallOp) for each in op.walk())
    return not any(map(_needs_one_thread, (module if has_calls else op).walk()))


def _needs_one_thread(op: Operation) -> bool:
    """The device's heap is too small for a grid, and so is an array with a row for each thread."""
    if op.name == "memref.alloca" and isinstance(type := op.results[0].type, MemRefType):
        size = type.element_count() * c_type(type.element_type).bytes
        return not type.has_static_shape() or size > LARGEST_LOCAL_ARRAY
    return op.name in ("memref.alloc", "llvm.alloca", "tilewright.thread_id")


def _blocks(loop: Operation) -> int:
    sizes = (known_size(operand, {}) for operand in loop.operands)
    bounds = [size.constant for size in sizes if size and size.constant is not None]
    if len(bounds) < len(loop.operands):
        return _MOST_BLOCKS
    rank = len(loop.regions[0].block.args)
    ranges = (bounds[axis::rank] for axis in range(rank))
    trips = math.prod(max(0, ceil_div(high - low, max(step, 1))) for low, high, step, *_ in ranges)
    return min(ceil_div(trips, _THREADS), _MOST_BLOCKS)
