"""`apply-numerics`: decides the precision of sums and of widened sections."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tilewright.compiler.graph.expr import (
    Accumulator,
    Apply,
    Constant,
    Expr,
    Gather,
    Load,
    Tensor,
    apply,
    constant,
    load,
    rewrite,
    walk,
)
from tilewright.compiler.graph.nest import Graph, Nest, counters
from tilewright.compiler.graph.patterns import factors, reduced_term
from tilewright.compiler.graph.write import transform_graphs


@dataclass(frozen=True)
class ApplyNumerics(ModulePass):
    """Accumulates f16 and bf16 sums in f32, or with `strict` marks the function to be left exact.

    `narrow-f64` computes in f32 wherever f64 appears only inside the function. `tf32` marks
    the function, so that a GPU may cut the factors of its f32 contractions to TensorFloat-32.
    """

    name = "apply-numerics"

    strict: bool = False
    narrow_f64: bool = False
    tf32: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        transform_graphs(ctx, op, self._transform)

    def _transform(self, graph: Graph) -> Graph:
        if self.narrow_f64:
            graph = _narrow(graph)
        if self.strict or graph.strict:
            return replace(graph, strict=True)
        graph = replace(graph, tf32=self.tf32 or graph.tf32)
        return graph.with_nests(part for nest in graph.nests for part in _widen_sum(nest))


def _widen_sum(nest: Nest) -> Iterator[Nest]:
    output = nest.outputs[0]
    term = reduced_term(nest.values[0]) if nest.reductions and len(nest.values) == 1 else None
    if not term or term[0] != "arith.addf" or output.dtype not in ("f16", "bf16") or nest.template:
        yield nest
        return
    pair = factors(nest.values)
    summand = apply("arith.mulf", *map(_as_f32, pair)) if pair else _as_f32(term[1])
    total = Tensor("f32", output.shape)
    update = apply("arith.addf", Accumulator("f32", (), 0), summand)
    yield Nest((total,), (update,), nest.reductions, (_as_f32(nest.initials[0]),))
    rounded = apply("arith.truncf", load(total, counters(nest.loops)), dtype=output.dtype)
    yield Nest((output,), (rounded,))


def _as_f32(value: Expr) -> Expr:
    if isinstance(value, Constant):
        return constant("f32", value.value)
    return apply("arith.extf", value, dtype="f32")


def _narrow(graph: Graph) -> Graph:
    nodes = walk(*(value for nest in graph.nests for value in nest.expressions))
    if any(x.dtype == "f64" for x in (*graph.arguments, *graph.results, *graph.literals)) or any(
        isinstance(node, Apply) and node.op == "arith.bitcast" for node in nodes
    ):
        return graph
    narrowed = {x: Tensor("f32", x.shape) for x in graph.producers if x.dtype == "f64"}

    def rule(node: Expr) -> Expr:
        if isinstance(node, Load | Gather):
            node = replace(node, tensor=narrowed.get(node.tensor, node.tensor))
        if isinstance(node, Constant) and node.dtype == "f64":
            return constant("f32", node.value)
        if node.dtype == "f64":
            node = replace(node, dtype="f32")
        is_cast = isinstance(node, Apply) and node.op in ("arith.extf", "arith.truncf")
        return node.operands[0] if is_cast and node.operands[0].dtype == node.dtype else node

    return graph.with_nests(
        replace(
            nest.map(lambda value: rewrite(value, rule)),
            outputs=tuple(narrowed.get(output, output) for output in nest.outputs),
        )
        for nest in graph.nests
    )
