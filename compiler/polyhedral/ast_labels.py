"""What a schedule tree says about the loops to come: their names and kinds, and where to split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

import islpy as isl

from tilewright.compiler.errors import ScheduleError

LoopKind = Literal[
    "sequential",
    "parallel",
    "vector",
    "unroll",
    "gpu_block_x",
    "gpu_block_y",
    "gpu_block_z",
    "gpu_thread_x",
    "gpu_thread_y",
    "gpu_thread_z",
]
_PREFIX = "loop:"


@dataclass(frozen=True)
class Loop:
    name: str
    kind: LoopKind = "sequential"
    chunk: int = 0  # iterations that a thread takes at a time; 0 shares them out evenly

    def __post_init__(self) -> None:
        if self.kind not in get_args(LoopKind):
            kinds = ", ".join(get_args(LoopKind))
            raise ScheduleError(f"loop {self.name} cannot be {self.kind!r}; use one of {kinds}")

    def to_mark(self) -> str:
        """The label as text, so that it survives printing and parsing the schedule."""
        return f"{_PREFIX}{self.kind}:{self.chunk}:{self.name}"

    @staticmethod
    def from_mark(mark: str) -> "Loop | None":
        if not mark.startswith(_PREFIX):
            return None
        kind, chunk, name = mark.removeprefix(_PREFIX).split(":", 2)
        return Loop(name, cast(LoopKind, kind), int(chunk))


def mark_loop(node: isl.ScheduleNode, loop: Loop) -> isl.ScheduleNode:
    """Label the loop of a one-member band. Returns the mark, which is now the band's parent."""
    if not is_band(node) or node.band_n_member() != 1:
        raise ScheduleError(f"loop {loop.name} needs a band of one member; split the band first")
    return node.insert_mark(isl.Id(loop.to_mark(), user=None, context=node.get_ctx()))


def separate(node: isl.ScheduleNode, instances: isl.UnionSet) -> isl.ScheduleNode:
    """Give their own loops to the iterations of a band that run nothing but `instances`.

    `node` is the band or a mark above it, and the result is in the same place.
    """
    if node.get_type() == isl.schedule_node_type.mark:
        return separate(node.child(0), instances).parent()
    body = _band_body(node)
    others = body.get_domain().subtract(instances)
    return _isolate(node, _iterations(body, instances).subtract(_iterations(body, others)))


def separate_full_tiles(node: isl.ScheduleNode, sizes: Sequence[int]) -> isl.ScheduleNode:
    """Give a band's full tiles their own loops, in which the point loops have constant extents.

    `node` is the band of (innermost) tile loops or a mark above it, and the result is in the same
    place. `sizes` are the extents, in a full tile, of the loops directly inside the band.
    """
    if node.get_type() == isl.schedule_node_type.mark:
        return separate_full_tiles(node.child(0), sizes).parent()
    body = _band_body(node)
    depth = body.get_schedule_depth()
    while body.get_schedule_depth() < depth + len(sizes):
        if body.n_children() != 1:
            raise ScheduleError(f"the band does not have {len(sizes)} point loops directly inside")
        body = body.child(0)
    points = _iterations(body, body.get_domain())
    surplus = body.get_schedule_depth() - depth - len(sizes)
    points = points.project_out(isl.dim_type.set, depth + len(sizes), surplus)

    # A tile is full if it holds a whole box: a corner from which no offset leaves the tile.
    ranges = ["0"] * depth + [f"{1 - size}:0" for size in sizes]
    offsets = isl.Set(f"{{ [{', '.join(ranges)}] }}", context=node.get_ctx())
    offsets = offsets.align_params(points.get_space())
    corners = points.subtract(points.complement().sum(offsets))
    return _isolate(node, corners.project_out(isl.dim_type.set, depth, len(sizes)))


def is_band(node: isl.ScheduleNode) -> bool:
    return bool(node.get_type() == isl.schedule_node_type.band)


def _band_body(node: isl.ScheduleNode) -> isl.ScheduleNode:
    if not is_band(node):
        raise ScheduleError("only the iterations of a band can be separated")
    return node.child(0)


def _iterations(node: isl.ScheduleNode, instances: isl.UnionSet) -> isl.Set:
    """The values of the loops around `node` at which any of `instances` runs."""
    values = instances.intersect(node.get_domain()).apply(node.get_prefix_schedule_union_map())
    space = values.get_space().set_from_params()
    return values.extract_set(space.add_dims(isl.dim_type.set, node.get_schedule_depth()))


def _isolate(band: isl.ScheduleNode, iterations: isl.Set) -> isl.ScheduleNode:
    outer_to_own = isl.Map.from_range(iterations.coalesce()).move_dims(
        isl.dim_type.in_, 0, isl.dim_type.out, 0, band.get_schedule_depth()
    )
    option = isl.UnionSet.from_set(outer_to_own.wrap().set_tuple_name("isolate"))
    return band.band_set_ast_build_options(band.band_get_ast_build_options().union(option))
