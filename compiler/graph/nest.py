"""Loop nests, and the graph of them that makes up a function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from xdsl.ir import Attribute, Operation

from tilewright.compiler.graph.expr import (
    Accumulator,
    Expr,
    Tensor,
    all_of,
    guarded,
    rewrite,
    substitute,
    tensors_read,
    variables,
    walk,
)
from tilewright.compiler.index import ONE, ZERO, Index, Shape, Variable, product
from tilewright.compiler.plan import Requirement


def make_loops(extents: Iterable[Index], prefix: str = "d") -> tuple[Variable, ...]:
    return tuple(Variable(f"{prefix}{place}", extent) for place, extent in enumerate(extents))


def extent(loop: Variable) -> Index:
    assert loop.extent is not None
    return loop.extent


def counter(loop: Variable) -> Index:
    """The loop's value. Unit loops never appear in expressions, so they never stop a fusion."""
    return ZERO if loop.extent == ONE else Index.of(loop)


def counters(loops: Iterable[Variable]) -> Shape:
    return tuple(map(counter, loops))


def volume(loops: Iterable[Variable]) -> Index:
    return product(map(extent, loops))


@dataclass(frozen=True, eq=False)
class Nest:
    """Defines tensors element by element, with one parallel loop for each of their dimensions.

    A reduction starts from `initials`, then takes `values` once for each step of `reductions`.
    """

    outputs: tuple[Tensor, ...]
    values: tuple[Expr, ...]
    reductions: tuple[Variable, ...] = ()
    initials: tuple[Expr, ...] = ()
    template: str | None = None  # the function that implements it, if one was chosen
    op: Operation | None = None  # what it was read from

    @staticmethod
    def define(shape: Shape, element: Callable[[Shape], Expr]) -> Nest:
        value = element(counters(make_loops(shape)))
        return Nest((Tensor(value.dtype, shape),), (value,))

    @cached_property
    def loops(self) -> tuple[Variable, ...]:
        return make_loops(self.outputs[0].shape)

    @cached_property
    def inputs(self) -> list[Tensor]:
        return tensors_read(*self.expressions)

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*self.initials, *self.values)

    def map(self, change: Callable[[Expr], Expr]) -> Nest:
        values, initials = tuple(map(change, self.values)), tuple(map(change, self.initials))
        return replace(self, values=values, initials=initials)

    def element(self, subscripts: Shape, guards: Sequence[Expr] = ()) -> Expr:
        """The expression for one element of an elementwise nest's output."""
        (value,) = self.values
        value = substitute(value, dict(zip(self.loops, subscripts, strict=True)))
        return guarded(value, all_of(guards))


@dataclass(frozen=True)
class Graph:
    arguments: tuple[Tensor, ...]
    nests: tuple[Nest, ...]  # each after the nests that it reads
    results: tuple[Tensor, ...]
    written: tuple[int, ...] = ()  # the arguments that the last results are stored into
    scalars: frozenset[int] = frozenset()  # the arguments that are passed by value
    constants: frozenset[int] = frozenset()  # the arguments that are given once, to `bind`
    literals: dict[Tensor, Attribute] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()
    strict: bool = False
    tf32: bool = False

    def with_nests(self, nests: Iterable[Nest]) -> Graph:
        """The graph of those of `nests` that the results need."""
        needed, kept = set(self.results), []
        for nest in reversed(list(nests)):
            if not needed.isdisjoint(nest.outputs):
                kept.append(_without_dead_outputs(nest, needed))
                needed.update(kept[-1].inputs)
        literals = {tensor: data for tensor, data in self.literals.items() if tensor in needed}
        return replace(self, nests=tuple(reversed(kept)), literals=literals)

    @cached_property
    def producers(self) -> dict[Tensor, Nest]:
        return {tensor: nest for nest in self.nests for tensor in nest.outputs}

    @cached_property
    def readers(self) -> dict[Tensor, list[Nest]]:
        readers: dict[Tensor, list[Nest]] = {tensor: [] for tensor in self.producers}
        for nest in self.nests:
            for tensor in nest.inputs:
                readers.setdefault(tensor, []).append(nest)
        return readers

    def is_constant(self, value: Expr, loops: Iterable[Variable]) -> bool:
        """Whether `value`, all over `loops`, is the same in every call."""
        reads_constants = self.constant_tensors.issuperset(tensors_read(value))
        return reads_constants and not _uses_sizes(loops, value)

    @cached_property
    def constant_tensors(self) -> frozenset[Tensor]:
        """The tensors that are the same in every call."""
        known = {*self.literals, *(self.arguments[position] for position in self.constants)}
        for nest in self.nests:
            loops = (*nest.loops, *nest.reductions)
            if known.issuperset(nest.inputs) and not _uses_sizes(loops, *nest.expressions):
                known.update(tensor for tensor in nest.outputs if tensor not in self.results)
        return frozenset(known)


def _uses_sizes(loops: Iterable[Variable], *values: Expr) -> bool:
    return volume(loops).constant is None or any(x.extent is None for x in variables(*values))


def _without_dead_outputs(nest: Nest, needed: set[Tensor]) -> Nest:
    live = {place for place, tensor in enumerate(nest.outputs) if tensor in needed}
    for _ in nest.outputs[1:]:
        nodes = walk(*(nest.values[place] for place in live))
        live |= {node.position for node in nodes if isinstance(node, Accumulator)}
    if len(live) == len(nest.outputs):
        return nest
    kept = sorted(live)

    def renumber(node: Expr) -> Expr:
        if isinstance(node, Accumulator):
            return replace(node, position=kept.index(node.position))
        return node

    return replace(
        nest,
        outputs=tuple(nest.outputs[place] for place in kept),
        values=tuple(rewrite(nest.values[place], renumber) for place in kept),
        initials=tuple(nest.initials[place] for place in kept),
    )
