"""Boxes of a linalg op's iteration space, and its operands as seen from a box."""

import itertools
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
)

from tilewright.compiler.reference.case import AssertionFailed
from tilewright.compiler.reference.subscripts import affine_value
from tilewright.compiler.reference.values import Buffer, Data, Value, strided

Box = tuple[range, ...]


def loops_in(expressions: Iterable[AffineExpr]) -> frozenset[int]:
    parts = (part for expression in expressions for part in expression.dfs())
    return frozenset(part.position for part in parts if isinstance(part, AffineDimExpr))


def counters(box: Box) -> list[Data]:
    """Each loop's counter, along an axis of its own."""
    return list(np.ix_(*(np.arange(loop.start, loop.stop, dtype=np.int64) for loop in box)))


def tile_sizes(
    box: Box, arrays: Collection[Collection[int]], limit: int, innermost: int | None = None
) -> list[int]:
    """Sizes with which none of `arrays`, each given by its loops, has over `limit` elements.

    The `innermost` loop is left long, because NumPy's ufuncs are quick only along it.
    """
    sizes = [len(loop) for loop in box]
    for loops in arrays:
        while math.prod(sizes[loop] for loop in loops) > limit:
            cut = max(loops, key=lambda loop: (sizes[loop] - 1) * (1 if loop == innermost else 64))
            sizes[cut] = -(-sizes[cut] // 2)
    return sizes


def tiles(box: Box, sizes: Sequence[int], loops: Collection[int]) -> Iterator[Box]:
    """The box cut along `loops`, in the order in which the loops run."""
    pieces = (
        [whole[start : start + size] for start in range(0, len(whole), size)]
        if loop in loops
        else [whole]
        for loop, (whole, size) in enumerate(zip(box, sizes, strict=True))
    )
    return itertools.product(*pieces)


def side_by_side(work: Callable[[Box], None], boxes: Sequence[Box]) -> None:
    """Work on independent boxes with all of this process's cores. NumPy releases the GIL."""
    threads = min(len(os.sched_getaffinity(0)), len(boxes))
    quietly = partial(np.seterr, **np.geterr())
    with (
        threadpool_limits(1 if threads > 1 else None, user_api="blas"),
        ThreadPoolExecutor(threads, initializer=quietly) as pool,
    ):
        list(pool.map(work, boxes))


class Access:
    """An array through an indexing map: one axis for each loop, of size 1 if the map ignores it."""

    def __init__(self, map: AffineMap, shape: Sequence[int], space: Box) -> None:
        self.loops = loops_in(map.results)
        self._subscripts, self._shape, self._space = map.results, shape, space
        self.is_linear = all(_is_linear(subscript) for subscript in map.results)

    def reader(self, array: Value) -> Callable[[Box], Value]:
        source = array.rearranged(self._view) if self.is_linear else array
        return lambda box: source[self.key(box)]

    def key(self, box: Box) -> Any:
        """What picks the box out of a linear access's view, or else out of the array itself."""
        if self.is_linear:
            return tuple(
                slice(steps.start, steps.stop) if loop in self.loops else slice(None)
                for loop, steps in enumerate(box)
            )
        grid = counters(box)
        key = tuple(np.asarray(affine_value(subscript, grid)) for subscript in self._subscripts)
        self._check((int(indices.min()), int(indices.max())) for indices in key)
        return key

    def target(self, buffer: Buffer) -> Buffer:
        """The buffer to which `key` applies."""
        if not self.is_linear:
            return buffer
        start, shape, steps = self._geometry(buffer.strides)
        offset = buffer.offset + int(np.dot(start, buffer.strides))
        return Buffer(buffer.storage, offset, shape, steps)

    def _view(self, array: Data) -> Data:
        return strided(array, *self._geometry(array.strides))

    def _geometry(
        self, strides: Sequence[int]
    ) -> tuple[list[int], tuple[int, ...], tuple[int, ...]]:
        """The first element's subscripts, and each loop's extent and step."""
        rank = len(self._space)
        corners = np.eye(rank, rank + 1, dtype=np.int64)  # a step along each loop, and the origin
        rows = [affine_value(subscript, list(corners)) for subscript in self._subscripts]
        points = np.array([np.broadcast_to(row, rank + 1) for row in rows], np.int64)
        points = points.reshape(len(rows), rank + 1)
        start, slopes = points[:, -1], points[:, :-1] - points[:, -1:]
        shape = [len(steps) if loop in self.loops else 1 for loop, steps in enumerate(self._space)]
        spans = slopes * (np.array(shape, np.int64) - 1)
        lowest, highest = start + spans.clip(max=0).sum(1), start + spans.clip(min=0).sum(1)
        self._check(zip(lowest, highest, strict=True))
        steps = np.array(strides, np.int64) @ slopes
        return start.tolist(), tuple(shape), tuple(steps.tolist())

    def _check(self, ranges: Iterable[tuple[int, int]]) -> None:
        for (lowest, highest), extent in zip(ranges, self._shape, strict=True):
            if lowest < 0 or highest >= extent:
                raise AssertionFailed(
                    f"a loop runs outside an operand of shape {list(self._shape)}"
                )


def _is_linear(expression: AffineExpr) -> bool:
    linear = (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
    parts = expression.dfs()
    return all(part.kind in linear for part in parts if isinstance(part, AffineBinaryOpExpr))
