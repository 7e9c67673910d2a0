"""`fold-scale-shift`: turns batch norm over constant weights into one multiply and one add."""

import functools
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tilewright.compiler.graph.expr import (
    Apply,
    Expr,
    Load,
    apply,
    constant,
    load,
    rewrite,
    substitute,
    variables,
)
from tilewright.compiler.graph.nest import Graph, Nest, counters, extent, volume
from tilewright.compiler.graph.write import transform_graphs

_SHORTEST_CHAIN = 3  # two steps are a multiply and an add already


@dataclass(frozen=True)
class FoldScaleShift(ModulePass):
    """Rewrites chains such as `(x - mean) * a * b + c`, with constant weights, as `x * s + t`.

    `s` and `t` get nests of their own, which run once. A strict function is left alone.
    """

    name = "fold-scale-shift"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        transform_graphs(ctx, op, lambda graph: graph if graph.strict else _fold(graph))


def _fold(graph: Graph) -> Graph:
    nests: list[Nest] = []
    for nest in graph.nests:
        is_candidate = not nest.reductions and nest.outputs[0] not in graph.constant_tensors
        nests.append(_Folder(graph, nest, nests).fold() if is_candidate else nest)
    return graph.with_nests(nests)


@dataclass
class _Folder:
    graph: Graph
    nest: Nest
    earlier: list[Nest]

    def fold(self) -> Nest:
        fold_chain = functools.cache(self._fold_chain)

        # A chain is folded from its last step: where something else uses it, or at the root.
        def rule(node: Expr) -> Expr:
            if self._step(node):
                return node
            return node.with_operands(tuple(map(fold_chain, node.operands)))

        return self.nest.map(lambda value: fold_chain(rewrite(value, rule)))

    def _step(self, node: Expr) -> tuple[str, Expr, Expr] | None:
        """`(op, x, weight)` if the node is `x + weight`, `x - weight` or `x * weight`."""
        if not isinstance(node, Apply) or node.op not in ("arith.addf", "arith.subf", "arith.mulf"):
            return None
        left, right = node.operands
        if self._is_weight(right):
            return node.op, left, right
        return (node.op, right, left) if self._is_weight(left) and node.op != "arith.subf" else None

    def _is_weight(self, node: Expr) -> bool:
        return isinstance(node, Load) and node.tensor in self.graph.constant_tensors

    def _fold_chain(self, end: Expr) -> Expr:
        chain, source = [], end
        while step := self._step(source):
            chain.append(step)
            source = step[1]
        used = variables(*(weight for _, _, weight in chain))
        loops = [loop for loop in self.nest.loops if loop in used]
        is_small = volume(loops).constant is not None and volume(loops) != volume(self.nest.loops)
        if len(chain) < _SHORTEST_CHAIN or len(loops) < len(used) or not is_small:
            return end
        if end.dtype not in ("f32", "f64"):
            return end  # in 16 bits, `x * s + t` would lose too much to cancellation
        scale: Expr = constant(end.dtype, 1.0)
        shift: Expr = constant(end.dtype, 0.0)
        for name, _, weight in reversed(chain):
            shift = apply(name, shift, weight)
            scale = apply(name, scale, weight) if name == "arith.mulf" else scale

        def stored(value: Expr) -> Expr:
            nest = Nest.define(
                tuple(map(extent, loops)),
                lambda at: substitute(value, dict(zip(loops, at, strict=True))),
            )
            self.earlier.append(nest)
            return load(nest.outputs[0], counters(loops))

        return apply("arith.addf", apply("arith.mulf", source, stored(scale)), stored(shift))
