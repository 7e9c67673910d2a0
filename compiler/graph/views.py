"""Reshapes, slices, padding and concatenation, each as an elementwise nest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tilewright.compiler.graph.expr import (
    Expr,
    Tensor,
    all_of,
    guarded,
    is_non_negative,
    load,
    select,
)
from tilewright.compiler.graph.nest import Nest
from tilewright.compiler.index import ONE, ZERO, Index, Shape, delinearize, linearize, product


@dataclass(frozen=True)
class Slice:
    offsets: Shape
    sizes: Shape
    strides: Shape


def copy(source: Tensor) -> Nest:
    return Nest.define(source.shape, lambda at: load(source, at))


def reshape(source: Tensor, shape: Shape) -> Nest:
    return Nest.define(shape, lambda at: load(source, _same_element(at, shape, source.shape)))


def permute(source: Tensor, order: Sequence[int]) -> Nest:
    """Dimension `d` of the result is dimension `order[d]` of the source."""
    shape = tuple(source.shape[dim] for dim in order)
    return Nest.define(shape, lambda at: load(source, (at[order.index(d)] for d in range(len(at)))))


def extract(source: Tensor, part: Slice) -> Nest:
    def element(at: Shape) -> Expr:
        steps = zip(at, part.offsets, part.strides, strict=True)
        return load(source, (offset + place * stride for place, offset, stride in steps))

    return Nest.define(part.sizes, element)


def insert(source: Tensor, part: Slice, shape: Shape, elsewhere: Callable[[Shape], Expr]) -> Nest:
    """A tensor of `shape` that holds `source` at `part`."""

    def element(at: Shape) -> Expr:
        conditions, subscripts = [], []
        for place, offset, size, stride in zip(
            at, part.offsets, part.sizes, part.strides, strict=True
        ):
            distance = place - offset
            conditions += [distance, size * stride - 1 - distance, 0 - distance % stride]
            subscripts.append(ZERO if size == ONE else distance // stride)
        inside = all_of(map(is_non_negative, conditions))
        return select(inside, guarded(load(source, subscripts), inside), elsewhere(at))

    return Nest.define(shape, element)


def block_at(offsets: Sequence[Index], source: Tensor) -> Slice:
    return Slice(tuple(offsets), source.shape, (ONE,) * len(source.shape))


def _same_element(at: Shape, shape: Shape, other: Shape) -> Shape:
    """Convert subscripts group by group, so that dimensions which both shapes share stay plain."""
    for split in range(1, len(shape)):
        size = product(shape[:split])
        for other_split in range(1, len(other)):
            if size != ZERO and product(other[:other_split]) == size:
                head = _same_element(at[:split], shape[:split], other[:other_split])
                return head + _same_element(at[split:], shape[split:], other[other_split:])
    return delinearize(linearize(at, shape), other)
