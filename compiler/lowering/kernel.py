"""Lays out a scheduled kernel: its statements, and the loops around them."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from xdsl.dialects import func

from tilewright.compiler.errors import ScheduleError
from tilewright.compiler.graph.contraction import Contraction, contraction_of
from tilewright.compiler.graph.expr import Expr, Load, Tensor
from tilewright.compiler.graph.rows import KernelStages
from tilewright.compiler.index import Index
from tilewright.compiler.lowering.local_rows import place_intermediates
from tilewright.compiler.lowering.loop_tile import TileShape, emit_loop_tile
from tilewright.compiler.lowering.memory import PREPARED, SCRATCH, MemoryPlan
from tilewright.compiler.lowering.packing import Packing, plan_packing
from tilewright.compiler.lowering.prefetching import lookaheads
from tilewright.compiler.lowering.statements import Emit, Statements
from tilewright.compiler.lowering.template_tile import ContractionPlan, TemplateTile, plan_sums
from tilewright.compiler.lowering.vectors import Coordinates, Vectors
from tilewright.compiler.lowering.whole_op import plan_whole_op
from tilewright.compiler.polyhedral.ast import Loop
from tilewright.compiler.polyhedral.loop_plan import LoopPlan, plan_loops
from tilewright.compiler.polyhedral.tree import Band, Node, statements_in
from tilewright.compiler.schedule import AT_BIND, Schedule
from tilewright.compiler.templates.forms import operand_as
from tilewright.compiler.templates.interface import TILE, TileTemplate


class KernelLayout:
    """`run` is the kernel's tree of loops, and `prepare` that of its packing at bind."""

    def __init__(
        self,
        kernel: KernelStages,
        schedule: Schedule,
        templates: Mapping[str, func.FuncOp],
        memory: MemoryPlan,
        vector_bytes: int,
    ) -> None:
        self._kernel, self._memory, self._vector_bytes = kernel, memory, vector_bytes
        # A matmul with a single result is no contraction, so the op's own body runs it.
        self._templates = [
            templates.get(stage.nests[0].template or "") if contraction_of(stage) else None
            for stage in kernel.stages
        ]
        self.statements = Statements(kernel.row_rank)
        self.run: list[Node] = []
        self.prepare: list[Node] = []

        if strays := [step for step in schedule if not 0 <= step.stage < len(kernel.stages)]:
            raise ScheduleError(f"{strays[0]}: the kernel has {len(kernel.stages)} stages")
        groups: list[dict[int, LoopPlan]] = []
        for number in range(len(kernel.stages)):
            plan = self._plan(number, schedule)
            if not groups or not plan.fused_depth:
                groups.append({})
            groups[-1][number] = plan
        for group in groups:
            self._add_group(group)

    def _tile_template(self, number: int) -> TileTemplate | None:
        function = self._templates[number]
        return TileTemplate.of(function) if function and TILE in function.attributes else None

    def _plan(self, number: int, schedule: Schedule) -> LoopPlan:
        stage, tile = self._kernel.stages[number], self._tile_template(number)
        steps = [step for step in schedule if step.stage == number]
        if self._templates[number] and not tile:
            if steps:
                raise ScheduleError(f"{steps[0]}: a whole-op template has its own loops")
            return LoopPlan(stage, {})
        shape = {"m": tile.rows, "n": tile.columns} if tile else {}
        return plan_loops(stage, steps, shape, strict=self._kernel.graph.strict)

    def _add_group(self, plans: Mapping[int, LoopPlan]) -> None:
        """Add stages that share their outer loops."""
        leader, *followers = plans.values()
        depth = followers[0].fused_depth if followers else 0
        disagree = any(plan.fused_depth != depth or plan.parallel_depth for plan in followers)
        if disagree or depth > len(leader.loops):
            raise ScheduleError("fused stages share the same loops, which the first makes parallel")
        if followers and leader.parallel_depth > depth:
            raise ScheduleError("the parallel loops of fused stages must all be shared")
        place_intermediates(self._kernel, list(plans.values()), depth, self._memory)
        bodies = [(plan, self._stage_nodes(number, plan, depth)) for number, plan in plans.items()]
        nodes = [node for _, body in bodies for node in body]
        for level in reversed(range(depth)):
            walks = {
                statement: (plan.loops[level].axis, plan.loops[level].size)
                for plan, body in bodies
                for statement in statements_in(body)
            }
            nodes = [Band(_label(leader, level), walks, nodes)]
        self.run += nodes

    def _stage_nodes(self, number: int, plan: LoopPlan, shared_depth: int) -> list[Node]:
        """The stage's statements, inside those of its loops that it does not share."""
        stage, template = plan.stage, self._templates[number]
        # Roles come from the stage as it was: a single row in hand no longer depends on m.
        view = contraction_of(self._kernel.stages[number])
        view = view and view.with_factors_of(stage, self._kernel.stages[number])
        name = f"stage{number}"
        before: dict[int, list[Node]] = defaultdict(list)  # by the number of loops around them
        packed: dict[str, Load] = {}
        emit: Emit
        if view and (tile := self._tile_template(number)):
            sources = {x: operand_as(view.operand(x), tile.reads[x].dtype) for x in ("A", "B")}
            for operand in plan.packs:
                packing = self._packing(plan, view, tile, operand, sources[operand])
                packed[operand] = packing.packed
                before[plan.pack_depth(operand)] += self._pack(name, plan, operand, packing)
            sums = plan_sums(plan, view)
            self._memory.reserve(sums.tensor, per_thread=True)
            strict = self._kernel.graph.strict
            contraction = ContractionPlan(plan, view, tile, sources, packed, sums, strict)
            emit = functools.partial(TemplateTile.emit, contraction)
        elif view and template:
            emit = plan_whole_op(stage, view, template, self._memory, self._vector_bytes).emit
        else:
            emit = functools.partial(_emit_own_body, plan, lookaheads(plan, self._kernel.graph))
        statement = self.statements.add(name, stage, stage, plan.blocks(), emit)
        copies = (copy.tensor for operand, copy in packed.items() if plan.packs[operand] != AT_BIND)
        self.statements.depend(statement, stage, copies)

        nodes: list[Node] = [statement]
        for level in reversed(range(shared_depth, len(plan.loops))):
            loop = plan.loops[level]
            nodes = [_band(_label(plan, level), loop.axis, loop.size, before[level + 1] + nodes)]
        return before[shared_depth] + nodes

    def _packing(
        self, plan: LoopPlan, view: Contraction, tile: TileTemplate, operand: str, value: Expr
    ) -> Packing:
        along, own = tile.reads[operand].along, view.own_axis(operand)
        return plan_packing(
            plan.stage,
            value,
            own,
            tile=plan.tile[own.name],
            along=None if along is None else view.axes(operand)[along],
            blocks=plan.blocks(plan.pack_depth(operand)),
            vector_bytes=self._vector_bytes,
        )

    def _pack(self, name: str, plan: LoopPlan, operand: str, packing: Packing) -> list[Node]:
        """The statement that packs a block. One that packs the whole gets loops of its own."""
        depth, at_bind = plan.pack_depth(operand), plan.packs[operand] == AT_BIND
        copy = packing.copy
        if at_bind and not self._kernel.graph.is_constant(copy.stores[0].value, copy.loops):
            raise ScheduleError(f"{operand} cannot be packed at bind: it is not a constant")
        area = PREPARED if at_bind else SCRATCH
        self._memory.reserve(packing.packed.tensor, area, per_thread=depth > 0)
        own_blocks = {
            loop.name: packing.shape.rows
            if loop == packing.shape.row_axis
            else plan.tile[loop.name]
            for loop in packing.copy.loops
            if loop.name in plan.tile
        }
        blocks = plan.blocks(depth) if depth else own_blocks
        emit = functools.partial(packing.emit, blocks)
        node: Node = self.statements.add(
            f"{name}_pack{operand}", plan.stage, packing.copy, blocks, emit
        )
        if depth:
            return [node]
        for axis, size in reversed(blocks.items()):
            node = _band(Loop(f"{axis}.pack", "parallel"), axis, size, [node])
        (self.prepare if at_bind else self.run).append(node)
        return []


def _emit_own_body(
    plan: LoopPlan, ahead: Mapping[Tensor, Index], vectors: Vectors, origin: Coordinates
) -> None:
    axes, across = plan.stage.axes, plan.unrolled_axis or ""
    along = axes.get(plan.vector_axis or "")
    shape = TileShape(along, plan.vector_width, axes.get(across), plan.tile.get(across, 1))
    emit_loop_tile(plan.stage, shape, Vectors(vectors.emitter, vectors.buffers, ahead), origin)


def _label(plan: LoopPlan, level: int) -> Loop:
    if level < plan.parallel_depth:
        return Loop(plan.loops[level].name, "parallel", plan.chunk)
    return Loop(plan.loops[level].name)


def _band(label: Loop, axis: str, size: int, body: Sequence[Node]) -> Band:
    return Band(label, dict.fromkeys(statements_in(body), (axis, size)), body)
