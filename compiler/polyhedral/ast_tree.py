"""Has isl build a schedule's AST, and reads it into a tree whose loops carry their own labels.

No isl callback is used: an exception that escapes from one crashes the process later.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import islpy as isl

from tilewright.compiler import limits
from tilewright.compiler.errors import ScheduleError
from tilewright.compiler.polyhedral.ast_expressions import arguments
from tilewright.compiler.polyhedral.ast_labels import Loop, is_band


@dataclass(frozen=True)
class For:
    label: Loop
    iterator: str
    start: isl.AstExpr
    end: isl.AstExpr  # exclusive
    step: isl.AstExpr
    body: "Body"
    marks: tuple[str, ...]


@dataclass(frozen=True)
class Let:
    """What is left of a loop that runs once."""

    iterator: str
    value: isl.AstExpr
    body: "Body"


@dataclass(frozen=True)
class If:
    condition: isl.AstExpr
    then: "Body"
    otherwise: "Body"


@dataclass(frozen=True)
class Call:
    statement: str
    axes: tuple[str | None, ...]
    indices: tuple[isl.AstExpr, ...]
    marks: tuple[str, ...]


Node = For | Let | If | Call
Body = tuple[Node, ...]


def build_tree(schedule: isl.Schedule, context: isl.Set, *, keep_unit_loops: bool) -> Body:
    reader = _Reader(keep_unit_loops)
    with _bounded_work(schedule.get_ctx()):
        schedule = reader.prepare(schedule.get_root()).get_schedule()
        iterators = isl.IdList.alloc(schedule.get_ctx(), reader.depth)
        for depth in range(reader.depth):
            iterators = iterators.add(_id(_iterator(depth), schedule.get_ctx()))
        build = isl.AstBuild.from_context(context.params()).set_iterators(iterators)
        root = build.node_from_schedule(schedule)
    return reader.read(root, _Path())


@contextmanager
def _bounded_work(context: isl.Context) -> Iterator[None]:
    previous = context.get_max_operations()
    context.reset_operations()
    context.set_max_operations(limits.ISL_OPERATIONS)
    try:
        yield
    except isl.Error as error:
        raise ScheduleError(
            f"isl cannot generate these loops ({error}); "
            "bound every loop, and use fewer loops or separate fewer tiles"
        ) from error
    finally:
        context.set_max_operations(previous)
        context.reset_operations()


@dataclass(frozen=True)
class _Mark:
    """A mark of the schedule or, with no text, the place where the body of a loop begins."""

    depth: int
    text: str | None


@dataclass(frozen=True)
class _Path:
    """What the nodes above have left for those below."""

    labels: Mapping[str, Loop] = field(default_factory=dict)  # by iterator
    marks: tuple[str, ...] = ()
    innermost: str | None = None  # the iterator of the nearest loop around


class _Reader:
    def __init__(self, keep_unit_loops: bool) -> None:
        self.depth = 0
        self._keep_unit_loops = keep_unit_loops
        self._marks: list[_Mark] = []
        self._axes: dict[tuple[str, int], tuple[str | None, ...]] = {}

    def prepare(self, node: isl.ScheduleNode) -> isl.ScheduleNode:
        """Note the axes of each statement, and replace each mark by its number in `_marks`.

        isl drops a loop that runs once but keeps its mark, so a mark must know its loop's depth.
        """
        depth = node.get_schedule_depth()
        self.depth = max(self.depth, depth)
        if self._keep_unit_loops and is_band(node) and node.band_n_member() > 1:
            node = node.band_split(1)
        for position in range(node.n_children()):
            node = self.prepare(node.child(position)).parent()
        match node.get_type():
            case isl.schedule_node_type.domain:
                self._note_axes(node.domain_get_domain())
            case isl.schedule_node_type.extension:
                self._note_axes(node.extension_get_extension().range())
            case isl.schedule_node_type.expansion:
                self._note_axes(node.expansion_get_expansion().range())
            case isl.schedule_node_type.mark:
                mark = _Mark(depth, node.mark_get_id().get_name())
                return self._insert(node.delete(), mark)
            case isl.schedule_node_type.band if self._keep_unit_loops and node.band_n_member():
                return self._insert(node.child(0), _Mark(depth, None)).parent()
        return node

    def read(self, node: isl.AstNode, path: _Path) -> Body:
        match node.get_type():
            case isl.ast_node_type.block:
                children = node.block_get_children()
                parts = (self.read(children.get_at(n), path) for n in range(len(children)))
                return tuple(child for part in parts for child in part)
            case isl.ast_node_type.mark:
                return self._read_mark(node, path)
            case isl.ast_node_type.for_:
                return (self._read_for(node, path),)
            case isl.ast_node_type.if_:
                then = self.read(node.if_get_then_node(), path)
                other = self.read(node.if_get_else_node(), path) if node.if_has_else_node() else ()
                return (If(node.if_get_cond(), then, other),)
            case _:
                callee, *indices = arguments(node.user_get_expr())
                name = callee.id_get_id().get_name()
                return (Call(name, self._axes[name, len(indices)], tuple(indices), path.marks),)

    def _read_mark(self, node: isl.AstNode, path: _Path) -> Body:
        mark, child = self._marks[int(node.mark_get_id().get_name())], node.mark_get_node()
        iterator = _iterator(mark.depth)
        if mark.text is None:
            if path.innermost == iterator:
                return self.read(child, path)
            zero, one = _number(0, node.get_ctx()), _number(1, node.get_ctx())
            return (self._loop(iterator, zero, one, one, child, path),)
        if label := Loop.from_mark(mark.text):
            return self.read(child, replace(path, labels={**path.labels, iterator: label}))
        return self.read(child, replace(path, marks=(*path.marks, mark.text)))

    def _read_for(self, node: isl.AstNode, path: _Path) -> Node:
        iterator = node.for_get_iterator().id_get_id().get_name()
        start, condition, body = node.for_get_init(), node.for_get_cond(), node.for_get_body()
        if node.for_is_degenerate() and not self._keep_unit_loops:
            return Let(iterator, start, self.read(body, path))
        if condition.get_type() != isl.ast_expr_type.op:
            raise ScheduleError(f"loop {_label(iterator, path).name} never ends; bound its domain")
        _, end = arguments(condition)
        if condition.op_get_type() == isl.ast_expr_op_type.le:
            end = end.add(_number(1, node.get_ctx()))
        return self._loop(iterator, start, end, node.for_get_inc(), body, path)

    def _loop(
        self,
        iterator: str,
        start: isl.AstExpr,
        end: isl.AstExpr,
        step: isl.AstExpr,
        body: isl.AstNode,
        path: _Path,
    ) -> For:
        inside = self.read(body, _Path(path.labels, innermost=iterator))
        return For(_label(iterator, path), iterator, start, end, step, inside, path.marks)

    def _insert(self, node: isl.ScheduleNode, mark: _Mark) -> isl.ScheduleNode:
        self._marks.append(mark)
        return node.insert_mark(_id(str(len(self._marks) - 1), node.get_ctx()))

    def _note_axes(self, instances: isl.UnionSet) -> None:
        statements = instances.get_set_list()
        for statement in map(statements.get_at, range(len(statements))):
            rank = statement.dim(isl.dim_type.set)
            axes = tuple(statement.get_dim_name(isl.dim_type.set, n) for n in range(rank))
            self._axes[statement.get_tuple_name() or "", rank] = axes


def _iterator(depth: int) -> str:
    return f"#{depth}"  # no parameter that isl has parsed can have this name


def _label(iterator: str, path: _Path) -> Loop:
    return path.labels.get(iterator) or Loop(iterator.replace("#", "loop"))


def _id(name: str, context: isl.Context) -> isl.Id:
    return isl.Id(name, user=None, context=context)


def _number(value: int, context: isl.Context) -> isl.AstExpr:
    return isl.AstExpr.from_val(isl.Val.int_from_si(context, value))
