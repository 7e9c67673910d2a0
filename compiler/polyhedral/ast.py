"""Generates `scf` loops that visit the statements of an isl schedule, in its order."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import islpy as isl
from xdsl.builder import Builder
from xdsl.dialects import scf
from xdsl.dialects.builtin import ArrayAttr, IndexType, IntegerAttr, StringAttr, i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from tilewright.compiler.polyhedral.ast_expressions import Scope, names_in
from tilewright.compiler.polyhedral.ast_labels import Loop, mark_loop, separate, separate_full_tiles
from tilewright.compiler.polyhedral.ast_tree import Body, Call, For, If, Let, build_tree

__all__ = ["Loop", "Occurrence", "generate_loops", "mark_loop", "separate", "separate_full_tiles"]


@dataclass(frozen=True)
class Occurrence:
    """One place where a statement runs. An index that is the same on every visit is an int."""

    statement: str
    indices: tuple[SSAValue | int, ...]
    axes: Mapping[str, SSAValue | int]  # the same, by the names that the domain gave them


EmitStatement = Callable[[Occurrence, Builder], None]


def generate_loops(
    schedule: isl.Schedule,
    context: isl.Set,
    parameters: Mapping[str, SSAValue],
    emit_statement: EmitStatement,
    builder: Builder,
    *,
    keep_unit_loops: bool = False,
) -> None:
    """Insert the schedule's loops at `builder`, and call `emit_statement` for each occurrence.

    `context` says what is known of the parameters, whose values are of type `index`. Nothing here
    checks that the schedule is legal. One that costs isl too much work is a `ScheduleError`.
    """
    tree = build_tree(schedule, context, keep_unit_loops=keep_unit_loops)
    _emit(tree, Scope(builder, parameters), emit_statement)


def _emit(body: Body, scope: Scope, emit_statement: EmitStatement) -> None:
    for node in body:
        match node:
            case For():
                nest = _parallel_nest(node) if node.label.kind == "parallel" else [node]
                _emit(nest[-1].body, _open_loop(nest, scope), emit_statement)
            case Let():
                inner = scope.nested({node.iterator: scope.value(node.value)}, scope.builder)
                _emit(node.body, inner, emit_statement)
            case If():
                _emit_if(node, scope, emit_statement)
            case Call():
                _emit_call(node, scope, emit_statement)


def _parallel_nest(outermost: For) -> list[For]:
    """The perfectly nested parallel loops from here whose bounds do not depend on one another."""
    nest = [outermost]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], For):
        used = names_in(inner.start) | names_in(inner.end)
        if inner.label.kind != "parallel" or inner.marks or any(x.iterator in used for x in nest):
            break
        nest.append(inner)
    return nest


def _open_loop(nest: Sequence[For], scope: Scope) -> Scope:
    """Insert one empty loop op for `nest`, and return the scope of its body."""
    starts = [scope.index(loop.start) for loop in nest]
    ends = [scope.index(loop.end) for loop in nest]
    steps = [scope.index(loop.step) for loop in nest]
    kind = nest[0].label.kind
    terminator = scf.ReduceOp() if kind == "parallel" else scf.YieldOp()
    block = Block([terminator], arg_types=[IndexType()] * len(nest))
    op: Operation
    if kind == "parallel":
        op = scf.ParallelOp(starts, ends, steps, Region(block))
        if (chunk := max(loop.label.chunk for loop in nest)) > 0:
            op.attributes["tilewright.chunk"] = IntegerAttr(chunk, i64)
    else:
        op = scf.ForOp(starts[0], ends[0], steps[0], [], block)
        if kind == "unroll":
            op.attributes["tilewright.unroll"] = IntegerAttr(0, i64)
        elif kind != "sequential":
            op.attributes["tilewright.loop"] = StringAttr(kind)
    _add_marks(op, nest[0].marks)
    scope.builder.insert(op)

    counters = {}
    for loop, counter in zip(nest, block.args, strict=True):
        counter.name_hint = _value_name(loop.label.name)
        counters[loop.iterator] = counter
    return scope.nested(counters, _before_terminator(block))


def _emit_if(node: If, scope: Scope, emit_statement: EmitStatement) -> None:
    then = Region(Block([scf.YieldOp()]))
    otherwise = Region(Block([scf.YieldOp()]) if node.otherwise else [])
    scope.builder.insert(scf.IfOp(scope.condition(node.condition), [], then, otherwise))
    for body, region in ((node.then, then), (node.otherwise, otherwise)):
        for block in region.blocks:
            _emit(body, scope.nested({}, _before_terminator(block)), emit_statement)


def _emit_call(call: Call, scope: Scope, emit_statement: EmitStatement) -> None:
    indices = tuple(map(scope.value, call.indices))
    axes = {name: index for name, index in zip(call.axes, indices, strict=True) if name}
    point = scope.builder.insertion_point
    earlier = set(point.block.ops) if call.marks else None
    emit_statement(Occurrence(call.statement, indices, axes), Builder(point))
    if earlier is not None:
        for op in set(point.block.ops) - earlier:
            _add_marks(op, call.marks)


def _add_marks(op: Operation, marks: Sequence[str]) -> None:
    if marks:
        op.attributes["tilewright.marks"] = ArrayAttr(map(StringAttr, marks))


def _before_terminator(block: Block) -> Builder:
    return Builder(InsertPoint(block, block.last_op))


def _value_name(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_$.-]", "_", name)
    name = re.sub(r"_(\d+)$", r".\1", name)  # xDSL would drop this as a suffix of its own
    return name if re.match(r"\D", name) else f"loop{name}"
