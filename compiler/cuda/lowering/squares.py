"""A block's tile of a transpose: both its reads and its writes are coalesced."""

import functools
from collections.abc import Mapping, Sequence

from tilewright.compiler.cuda.lowering.forms import Squares
from tilewright.compiler.cuda.lowering.functions import GpuFunction
from tilewright.compiler.cuda.lowering.sweep import Slot, Sweep
from tilewright.compiler.cuda.lowering.vectors import GpuVectors
from tilewright.compiler.dialects import gpu
from tilewright.compiler.emitter import Values
from tilewright.compiler.graph.expr import Expr, Load, Tensor, load, rewrite
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.index import Index, Variable
from tilewright.compiler.lowering.loop_tile import emit_vectors
from tilewright.compiler.lowering.vectors import Coordinates, Lanes


def emit_squares(function: GpuFunction, form: Squares, tile: Index, thread: Index) -> None:
    arrays = {x: function.shared(x.dtype, form.size * form.pitch(x.dtype)) for x in form.turned}

    def version(vectors: GpuVectors) -> None:
        square = _Square(vectors, form, form.origin(tile), arrays)
        square.sweep(form.along, form.across, thread).run({}, square.read)
        vectors.emitter.insert(gpu.BarrierOp())
        square.sweep(form.across, form.along, thread).run({}, square.write)

    function.vectors.by_alignment(map(extent, (form.along, form.across)), form.width, version)


class _Square:
    def __init__(
        self, vectors: GpuVectors, form: Squares, origin: Coordinates, arrays: Mapping[Load, Tensor]
    ) -> None:
        self._vectors, self._form, self._origin, self._arrays = vectors, form, origin, arrays
        axes = (form.along, form.across)
        self._inside = {x: Variable(f"{x.name}_inside", Index.of(form.size)) for x in axes}
        self._lanes = {x: Lanes(vectors.common_factor(extent(x), form.width)) for x in axes}

    def sweep(self, outer: Variable, inner: Variable, thread: Index) -> Sweep:
        loops, form = [self._inside[outer], self._inside[inner]], self._form
        return Sweep(self._vectors, loops, self._lanes[inner], thread, form.threads, form.size**2)

    def read(self, slots: Sequence[Slot], _: Values) -> None:
        vectors, lanes, copies = self._vectors, self._lanes[self._form.across], []
        for slot in slots:
            at = dict(self._origin)
            # Past an edge, the last vector is read again.
            for axis, own in ((self._form.along, Lanes()), (self._form.across, lanes)):
                number = own.first(at[axis] + slot.at[self._inside[axis]]) // own.width
                number = vectors.emitter.minimum(number, extent(axis) // own.width - 1)
                at[axis] = number * own.width + own.offset
            for node, array in self._arrays.items():
                value = vectors.load(node.tensor, node.address.substitute(at), lanes)
                place = self._place(array).substitute(slot.at)
                copies.append((slot, functools.partial(vectors.store, array, place, value, lanes)))
        for slot, store in copies:
            vectors.emitter.if_non_negative([slot.slack], store)

    def write(self, slots: Sequence[Slot], _: Values) -> None:
        lanes = self._lanes[self._form.along]
        stage = self._form.stages[0].map(lambda value: rewrite(value, self._from_shared))
        for slot in slots:
            at = {**self._origin, **slot.at}
            at |= {axis: at[axis] + at[inside] for axis, inside in self._inside.items()}
            self._vectors.emitter.if_non_negative(
                [slot.slack, *(extent(x) - 1 - lanes.first(at[x]) for x in self._inside)],
                functools.partial(emit_vectors, stage, self._vectors, [at], lanes),
            )

    def _from_shared(self, node: Expr) -> Expr:
        if isinstance(node, Load) and node in self._arrays:
            return load(self._arrays[node], [self._place(self._arrays[node])])
        return node

    def _place(self, array: Tensor) -> Index:
        row, column = map(Index.of, self._inside.values())
        return row * self._form.pitch(array.dtype) + column
