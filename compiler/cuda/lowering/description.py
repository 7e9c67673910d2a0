"""Says which level of the GPU runs each loop, for `gpuSchedules` in the shape info."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from tilewright.compiler.cuda.lowering.forms import Form, Squares, Teams
from tilewright.compiler.graph.nest import extent, volume
from tilewright.compiler.index import Index, Variable, ceil_div
from tilewright.compiler.records import Launch

GRID, BLOCK, SEQUENTIAL = "grid", "block", "sequential"
_Axis = tuple[str, dict[str, Index | int]]  # its name, and the iterations at each level


def describe_launches(launches: Sequence[Launch], forms: Sequence[Form]) -> dict[str, Any]:
    """A launch that has no form comes from a template, or from the user's own loops."""
    by_name = {f"tw_{form.name}": form for form in forms}
    axes: dict[str, list[dict[str, Any]]] = {}
    structure, places = [], itertools.count()
    for launch in launches:
        form = by_name.get(launch.symbol)
        whole: _Axis = ("threads", {GRID: launch.blocks, BLOCK: launch.threads})
        own = dict(_axes(form) if form else [whole])
        structure.append(sum(map(len, own.values())))
        for axis, levels in own.items():
            name = f"{launch.symbol}.{axis}"
            axes[name] = [
                {
                    "name": f"{name}.{level}",
                    "loc": next(places),
                    "size": str(size),
                    "constSize": Index.of(size).constant,
                    "mapLevel": level,
                    "mapDim": 0,
                    "tileLevel": depth,
                }
                for depth, (level, size) in enumerate(levels.items())
            ]
    return {
        "scheduleSize": len(launches),
        "loopSize": sum(structure),
        "loopStructure": structure,
        "axisRootName": next(iter(axes), ""),
        "axisInfoMap": axes,
    }


def extent_levels(forms: Sequence[Form]) -> dict[str, str]:
    """The outermost level that walks each extent, by the extent's text."""
    stages = [(form, stage) for form in forms for stage in form.stages]
    shared = (x for form, stage in stages if isinstance(form, Teams) for x in form.swept(stage))
    levels = {
        SEQUENTIAL: [loop for _, stage in stages for loop in stage.axes.values()],
        BLOCK: list(shared),
        GRID: [loop for form in forms for loop in form.steps],
    }
    return {str(extent(loop)): level for level, loops in levels.items() for loop in loops}


def _axes(form: Form) -> Iterator[_Axis]:
    team = form.team if isinstance(form, Teams) else 1
    elements = math.prod(form.steps.values()) * form.tile_items * form.block_tiles
    threads = min(elements, form.threads) if isinstance(form, Squares) else form.threads // team
    levels: dict[str, Index | int] = {GRID: form.blocks, BLOCK: threads}
    yield _name(list(form.steps)), {**levels, SEQUENTIAL: ceil_div(elements, threads)}
    for stage in form.stages:
        if isinstance(form, Teams) and (loops := form.swept(stage)):
            sharers = team * (extent(form.part).offset if form.part else 1)
            yield _name(loops), {BLOCK: team, SEQUENTIAL: volume(loops).ceil_div(sharers)}
        elif stage.reductions:
            yield _name(stage.reductions), {SEQUENTIAL: volume(stage.reductions)}


def _name(loops: Sequence[Variable]) -> str:
    return "*".join(loop.name for loop in loops) or "scalar"
