"""Shrinks the tensors between fused stages to the rows that a thread has in hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tilewright.compiler.graph.expr import Expr, Load, Tensor, rewrite
from tilewright.compiler.graph.nest import counter, extent, volume
from tilewright.compiler.graph.rows import KernelStages
from tilewright.compiler.graph.stage import Stage, Store
from tilewright.compiler.index import ZERO, Index, linearize
from tilewright.compiler.lowering.memory import MemoryPlan
from tilewright.compiler.polyhedral.loop_plan import LoopPlan


def place_intermediates(
    kernel: KernelStages, plans: Sequence[LoopPlan], depth: int, memory: MemoryPlan
) -> None:
    """Reserve memory for what these stages make. They share their outermost `depth` loops."""
    members, rank = [plan.stage for plan in plans], kernel.row_rank
    read_elsewhere = {x for stage in kernel.stages if stage not in members for x in stage.inputs}
    windows = {_row_window(plan, depth, rank) for plan in plans}
    window = windows.pop() if len(windows) == 1 else 0
    rows = members[0].loops[:rank]
    local = {}
    for tensor in (x for stage in members for x in stage.outputs if x in kernel.intermediates):
        if not window or tensor in read_elsewhere:
            memory.reserve(tensor)
            continue
        length = tensor.size // volume(rows)
        buffer = Tensor(tensor.dtype, (volume(rows[depth:]) * window * length,))
        local[tensor] = memory.reserve(buffer, per_thread=True), length
    for plan in plans if local else ():
        plan.stage = _redirected(plan.stage, local, _first_row(plan.stage, depth, rank, window))


def _row_window(plan: LoopPlan, depth: int, rank: int) -> int:
    """The last shared loop's block if the shared loops hold one run of rows, or else 0."""
    shared, rows = plan.loops[:depth], plan.stage.loops[: min(depth, rank)]
    if not shared or [loop.axis for loop in shared] != [loop.name for loop in rows]:
        return 0
    return shared[-1].size if all(loop.size == 1 for loop in shared[:-1]) else 0


def _first_row(stage: Stage, depth: int, rank: int, window: int) -> Index:
    *outer, blocked = map(counter, stage.loops[:depth])
    first = [*outer, blocked - blocked % window, *[ZERO] * (rank - depth)]
    return linearize(first, [extent(loop) for loop in stage.loops[:rank]])


def _redirected(
    stage: Stage, local: Mapping[Tensor, tuple[Tensor, Index]], first_row: Index
) -> Stage:
    def moved(tensor: Tensor, address: Index) -> tuple[Tensor, Index]:
        buffer, row_length = local.get(tensor, (tensor, ZERO))
        return buffer, address - first_row * row_length

    def rule(node: Expr) -> Expr:
        if not isinstance(node, Load):
            return node
        tensor, address = moved(node.tensor, node.address)
        return replace(node, tensor=tensor, subscripts=(address,))

    stage = stage.map(lambda value: rewrite(value, rule))
    stores = (Store(*moved(store.tensor, store.address), store.value) for store in stage.stores)
    return replace(stage, stores=tuple(stores))
