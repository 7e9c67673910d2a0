"""Lays out a scheduled kernel: its statements, the loops around them, and the memory they share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import func

from tilewright.compiler.errors import ScheduleError
from tilewright.compiler.graph.contraction import Contraction, contraction_of
from tilewright.compiler.graph.expr import Expr, Load, Tensor, rewrite
from tilewright.compiler.graph.nest import counter, extent, volume
from tilewright.compiler.graph.rows import KernelStages
from tilewright.compiler.graph.stage import Stage, Store
from tilewright.compiler.index import ZERO, Index, Variable, linearize
from tilewright.compiler.lowering.loop_tile import LoopTile, TileShape, emit_region
from tilewright.compiler.lowering.memory import PREPARED, SCRATCH, MemoryPlan
from tilewright.compiler.lowering.packing import Packing, plan_packing
from tilewright.compiler.lowering.template_tile import (
    ContractionPlan,
    emit_template_tile,
    plan_sums,
)
from tilewright.compiler.lowering.vectors import Coordinates, Vectors
from tilewright.compiler.lowering.whole_op import plan_whole_op
from tilewright.compiler.polyhedral.ast import Loop
from tilewright.compiler.polyhedral.loop_plan import LoopPlan, TileLoop, plan_loops
from tilewright.compiler.polyhedral.tree import (
    Axis,
    Band,
    Dependence,
    Node,
    Statement,
    statements_in,
)
from tilewright.compiler.schedule import AT_BIND, Schedule
from tilewright.compiler.templates.forms import operand_as
from tilewright.compiler.templates.interface import TILE, TileTemplate


@dataclass(frozen=True)
class Code:
    """What a statement does, given the first element of its block along each of `axes`."""

    statement: Statement
    axes: Mapping[str, Variable]
    emit: Callable[[Vectors, Coordinates], None]


class KernelLayout:
    def __init__(
        self,
        kernel: KernelStages,
        schedule: Schedule,
        templates: Mapping[str, func.FuncOp],
        memory: MemoryPlan,
        vector_bytes: int,
    ) -> None:
        self._kernel, self._memory, self._vector_bytes = kernel, memory, vector_bytes
        self._templates = [templates.get(stage.nests[0].template or "") for stage in kernel.stages]
        self._tiles = [x and TILE in x.attributes and TileTemplate.of(x) for x in self._templates]
        self.code: dict[str, Code] = {}
        self.dependences: list[Dependence] = []
        self.run: list[Node] = []
        self.prepare: list[Node] = []

        if strays := [step for step in schedule if not 0 <= step.stage < len(kernel.stages)]:
            raise ScheduleError(f"{strays[0]}: the kernel has {len(kernel.stages)} stages")
        plans = [self._plan(number, schedule) for number in range(len(kernel.stages))]
        groups: list[list[int]] = []
        for number, plan in enumerate(plans):
            if not groups or not plan.fused_depth:
                groups.append([])
            groups[-1].append(number)
        self._producers: dict[Tensor, tuple[Statement, Stage]] = {}
        for group in groups:
            self._add_group({number: plans[number] for number in group})

    def _plan(self, number: int, schedule: Schedule) -> LoopPlan:
        stage, tile = self._kernel.stages[number], self._tiles[number]
        steps = [step for step in schedule if step.stage == number]
        if self._templates[number] and not contraction_of(stage):
            raise ScheduleError("a template can only implement a sum of products of two arrays")
        if self._templates[number] and not tile:
            if steps:
                raise ScheduleError(f"{steps[0]}: a whole-op template has its own loops")
            return LoopPlan(stage, {})
        shape = {"m": tile.rows, "n": tile.columns} if tile else {}
        return plan_loops(stage, steps, shape, strict=self._kernel.graph.strict)

    def _add_group(self, plans: dict[int, LoopPlan]) -> None:
        """Add stages that share their outer loops."""
        leader, *followers = plans.values()
        depth = followers[0].fused_depth if followers else 0
        if any(x.fused_depth != depth or x.parallel_depth for x in followers) or depth > len(
            leader.loops
        ):
            raise ScheduleError("fused stages share the same loops, which the first makes parallel")
        if followers and leader.parallel_depth > depth:
            raise ScheduleError("the parallel loops of fused stages must all be shared")
        self._place_intermediates(list(plans.values()), depth)
        bodies = {number: self._stage_nodes(number, plan, depth) for number, plan in plans.items()}
        nodes = [node for body in bodies.values() for node in body]
        for level in reversed(range(depth)):
            walks = {
                statement: (plans[number].loops[level].axis, plans[number].loops[level].size)
                for number, body in bodies.items()
                for statement in statements_in(body)
            }
            nodes = [Band(_label(leader, level), walks, nodes)]
        self.run += nodes

    def _place_intermediates(self, plans: Sequence[LoopPlan], depth: int) -> None:
        """Give each thread just the rows in hand of a tensor that only these stages use."""
        members, rank = [plan.stage for plan in plans], self._kernel.row_rank
        outsiders = {
            x for stage in self._kernel.stages if stage not in members for x in stage.inputs
        }
        windows = {_row_window(plan, depth, rank) for plan in plans}
        window = windows.pop() if len(windows) == 1 else None
        local = {}
        for stage, tensor in ((stage, x) for stage in members for x in stage.outputs):
            if tensor not in self._kernel.intermediates:
                continue
            if window is None or tensor in outsiders:
                self._memory.reserve(tensor)
                continue
            length = tensor.size // volume(stage.loops[:rank])
            rows = volume(stage.loops[depth:rank]) * window
            buffer = self._memory.reserve(Tensor(tensor.dtype, (rows * length,)), per_thread=True)
            local[tensor] = buffer, length
        for plan in plans if local and window else ():
            plan.stage = _with_local_rows(plan.stage, local, depth, rank, window or 1)

    def _stage_nodes(self, number: int, plan: LoopPlan, shared_depth: int) -> list[Node]:
        """The stage's statements, inside those of its loops that it does not share."""
        stage, template, view = plan.stage, self._templates[number], contraction_of(plan.stage)
        packs: dict[int, list[Node]] = {}
        name, early = f"stage{number}", list[Statement]()
        emit: Callable[[Vectors, Coordinates], None]
        if view and (tile := self._tiles[number]):
            contraction, early = self._contraction(name, plan, view, tile, packs)
            strict = self._kernel.graph.strict
            emit = lambda vectors, at: emit_template_tile(vectors, contraction, at, strict=strict)  # noqa: E731
        elif view and template:
            whole = plan_whole_op(stage, view, template, self._memory, self._vector_bytes)
            emit = lambda vectors, _: whole.emit(vectors)  # noqa: E731
        else:
            rows = plan.tile.get(plan.unrolled_axis or "", 1)
            axes = stage.axes.get(plan.vector_axis or ""), stage.axes.get(plan.unrolled_axis or "")
            shape = TileShape(axes[0], plan.vector_width, axes[1], rows)
            emit = lambda vectors, at: LoopTile(vectors, stage, shape).emit(at)  # noqa: E731
        statement = self._statement(name, stage, plan.blocks(), emit, accumulates=True)
        for source in early:
            self.dependences.append(Dependence(source, statement, [(x, x) for x in source.axes]))
        self._depend_on_producers(statement, stage, stage.inputs)
        self._producers.update(dict.fromkeys(stage.outputs, (statement, stage)))

        nodes: list[Node] = [statement]
        for level in reversed(range(shared_depth, len(plan.loops))):
            nodes = [
                _band(_label(plan, level), plan.loops[level], [*packs.get(level + 1, ()), *nodes])
            ]
        return [*packs.get(shared_depth, ()), *nodes]

    def _contraction(
        self,
        name: str,
        plan: LoopPlan,
        view: Contraction,
        tile: TileTemplate,
        packs: dict[int, list[Node]],
    ) -> tuple[ContractionPlan, list[Statement]]:
        """Plan the tile, and add its packing statements to `packs` by the depth that they run at."""
        stage, packed, early = plan.stage, {}, []
        sources = {x: operand_as(view.operand(x), tile.reads[x].dtype) for x in ("A", "B")}
        for operand, place in plan.packs.items():
            own, depth = view.own_axis(operand), plan.pack_depth(operand)
            axes = (view.m, view.k) if operand == "A" else (view.k, view.n)
            along = tile.reads[operand].along
            packing = plan_packing(
                stage,
                view,
                sources[operand],
                own,
                tile=plan.tile[own.name],
                along=None if along is None else axes[along],
                blocks=plan.blocks(depth),
                vector_bytes=self._vector_bytes,
            )
            packed[operand], buffer = packing.packed, packing.packed.tensor
            if place == AT_BIND and not self._is_constant(packing):
                raise ScheduleError(f"{operand} cannot be packed at bind: it is not a constant")
            self._memory.reserve(
                buffer, PREPARED if place == AT_BIND else SCRATCH, per_thread=depth > 0
            )
            # The whole of an operand is packed by all threads, a tile's width each.
            outer = [x.name for x in packing.copy.loops if x.name in plan.tile]
            blocks = plan.blocks(depth) if depth else {x: plan.tile[x] for x in outer}
            if not depth and packing.shape.row_axis == own:
                blocks[own.name] = packing.shape.rows
            emit = functools.partial(_emit_pack, packing, blocks)
            statement = self._statement(
                f"{name}_pack{operand}", stage, blocks, emit, accumulates=False
            )
            self._depend_on_producers(statement, stage, packing.copy.inputs)
            node: Node = statement
            for axis in () if depth else reversed(outer):
                node = _band(
                    Loop(f"{axis}.pack", "parallel"), TileLoop(axis, axis, blocks[axis]), [node]
                )
            if depth:
                packs.setdefault(depth, []).append(node)
            else:
                (self.prepare if place == AT_BIND else self.run).append(node)
            early += [statement] if place != AT_BIND else []
        sums = plan_sums(plan, view)
        self._memory.reserve(sums.tensor, per_thread=True)
        return ContractionPlan(plan, view, tile, sources, packed, sums), early

    def _statement(
        self,
        name: str,
        stage: Stage,
        blocks: Mapping[str, int],
        emit: Callable[[Vectors, Coordinates], None],
        *,
        accumulates: bool,
    ) -> Statement:
        axes = {axis: loop for axis, loop in stage.axes.items() if axis in blocks}
        statement = Statement(
            name,
            {
                axis: Axis(extent(loop), blocks[axis], accumulates and loop in stage.reductions)
                for axis, loop in axes.items()
            },
        )
        self.code[name] = Code(statement, axes, emit)
        return statement

    def _depend_on_producers(
        self, sink: Statement, stage: Stage, tensors: Sequence[Tensor]
    ) -> None:
        rank = self._kernel.row_rank
        for source, producer in dict.fromkeys(
            self._producers[x] for x in tensors if x in self._producers
        ):
            pairs = (
                (a.name, b.name) for a, b in zip(producer.loops[:rank], stage.loops, strict=False)
            )
            shared = [(a, b) for a, b in pairs if a in source.axes and b in sink.axes]
            self.dependences.append(Dependence(source, sink, shared))

    def _is_constant(self, packing: Packing) -> bool:
        constants = self._kernel.graph.constant_tensors
        is_static = all(
            name.extent is not None for x in packing.copy.indices for name in x.variables
        )
        return (
            is_static
            and volume(packing.copy.loops).constant is not None
            and constants.issuperset(packing.copy.inputs)
        )


def _emit_pack(
    packing: Packing, blocks: Mapping[str, int], vectors: Vectors, origin: Coordinates
) -> None:
    region = {
        axis: (start, vectors.emitter.minimum(extent(axis) - start, blocks[axis.name]))
        for axis, start in origin.items()
    }
    emit_region(vectors, packing.copy, packing.shape, region)


def _label(plan: LoopPlan, level: int) -> Loop:
    if level < plan.parallel_depth:
        return Loop(plan.loops[level].name, "parallel", plan.chunk)
    return Loop(plan.loops[level].name)


def _band(label: Loop, loop: TileLoop, body: Sequence[Node]) -> Band:
    return Band(label, dict.fromkeys(statements_in(body), (loop.axis, loop.size)), body)


def _row_window(plan: LoopPlan, depth: int, rank: int) -> int | None:
    """The last shared loop's block, if the shared loops hold one run of consecutive rows."""
    shared = plan.loops[:depth]
    in_order = [x.axis for x in shared] == [x.name for x in plan.stage.loops[: min(depth, rank)]]
    return (
        shared[-1].size if shared and in_order and all(x.size == 1 for x in shared[:-1]) else None
    )


def _with_local_rows(
    stage: Stage, local: Mapping[Tensor, tuple[Tensor, Index]], depth: int, rank: int, window: int
) -> Stage:
    rows = stage.loops[:rank]
    first = [*map(counter, rows[:depth]), *[ZERO] * (rank - depth)]
    first[depth - 1] -= first[depth - 1] % window
    first_row = linearize(first, [extent(loop) for loop in rows])

    def moved(tensor: Tensor, address: Index) -> tuple[Tensor, Index]:
        buffer, length = local.get(tensor, (tensor, ZERO))
        return buffer, address - first_row * length

    def rule(node: Expr) -> Expr:
        if not isinstance(node, Load):
            return node
        tensor, address = moved(node.tensor, node.address)
        return replace(node, tensor=tensor, subscripts=(address,))

    stage = stage.map(lambda value: rewrite(value, rule))
    return replace(
        stage, stores=tuple(Store(*moved(x.tensor, x.address), x.value) for x in stage.stores)
    )
