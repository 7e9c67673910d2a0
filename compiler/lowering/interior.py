"""Finds the tiles that touch no padding, which can run without their masks."""

from collections.abc import Mapping

from tilewright.compiler.graph.expr import TRUE, Apply, Expr, Load, loads, rewrite, select
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.graph.scalars import as_inequalities
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.index import ZERO, Index, Variable


def interior(
    stage: Stage, origin: Mapping[Variable, Index], sizes: Mapping[Variable, int]
) -> tuple[list[Index], Stage] | None:
    """Values that are all `>= 0` where the guards hold over a tile, and the unguarded stage."""
    guards = dict.fromkeys(x for node in loads(*stage.updates) for x in node.operands)
    ends = {x: (start, start + sizes[x] - 1) for x, start in origin.items()}
    ends |= {x: (ZERO, extent(x) - 1) for x in stage.reductions}
    conditions = []
    for guard in guards:
        inequalities = as_inequalities(guard)
        if inequalities is None:
            return None
        for value in inequalities:
            steps = {x: (value.stride(x) or Index.of(x)).constant for x in ends}
            if None in steps.values():
                return None
            conditions.append(value.substitute({x: ends[x][(steps[x] or 0) < 0] for x in ends}))

    def unguarded(node: Expr) -> Expr:
        if node in guards:
            return TRUE
        if isinstance(node, Load) and node.operands == (TRUE,):
            return node.with_operands(())
        is_select = isinstance(node, Apply) and node.op == "arith.select"
        return select(*node.operands) if is_select else node

    return (conditions, stage.map(lambda value: rewrite(value, unguarded))) if guards else None
