"""A team takes one row through its stages: part of a warp, a warp, or a block."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from tilewright.compiler.cuda.lowering import teams
from tilewright.compiler.cuda.lowering.forms import Rows
from tilewright.compiler.cuda.lowering.functions import GpuFunction
from tilewright.compiler.cuda.lowering.sweep import Slot, Sweep
from tilewright.compiler.cuda.lowering.vectors import GpuVectors
from tilewright.compiler.cuda.targets import WARP_THREADS
from tilewright.compiler.dialects import gpu
from tilewright.compiler.emitter import Values
from tilewright.compiler.graph.expr import Tensor
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.index import Index
from tilewright.compiler.lowering.loop_tile import emit_vectors, reduce_in_order
from tilewright.compiler.lowering.vectors import Coordinates, Lanes

_SCALAR = Lanes()


def emit_rows(
    function: GpuFunction, form: Rows, tile: Index, thread: Index, stored: Collection[Tensor]
) -> None:
    emitter, last = function.emitter, form.items - 1
    item = tile * form.tile_items + thread // form.team
    # A team past the end repeats the last row, because its warp's shuffles need it.
    origin = form.origin(emitter.minimum(item, last))
    swept = {stage: loops for stage in form.stages if (loops := form.swept(stage))}

    def version(vectors: GpuVectors) -> None:
        row = _Row(function, form, vectors, origin, thread % form.team, last - item, stored)
        counts = dict.fromkeys(row.sweep(stage).count for stage in swept)
        if len(swept) < 2 or all(count.constant is not None for count in counts):
            row.emit(is_short=False)
            return
        capacity = form.team * form.vectors
        emitter.if_non_negative(
            [fits for count in counts for fits in (count - 1, capacity - count)],
            functools.partial(row.emit, is_short=True),
            functools.partial(row.emit, is_short=False),
        )

    function.vectors.by_alignment([extent(x[-1]) for x in swept.values()], form.width, version)


@dataclass(frozen=True)
class _Row:
    function: GpuFunction
    form: Rows
    vectors: GpuVectors
    origin: Coordinates
    member: Index
    slack: Index  # negative for a team past the last row
    stored: Collection[Tensor]

    def emit(self, *, is_short: bool) -> None:
        for stage in self.form.stages:
            rows = (self.origin[loop] for loop in self.form.steps if loop != self.form.part)
            at = {**self.origin, **dict(zip(stage.loops, rows, strict=False))}
            if len(stage.loops) > self.form.rank:
                write = functools.partial(self._write_slots, stage)
                self.sweep(stage).run(at, write, is_short=is_short)
            else:
                self._one_value(stage, at, is_short)

    def sweep(self, stage: Stage) -> Sweep:
        loops, form = self.form.swept(stage), self.form
        lanes = Lanes(self.vectors.common_factor(extent(loops[-1]), form.width))
        member, team = teams.among_all_parts(form, self.origin, self.member)
        return Sweep(self.vectors, loops, lanes, member, team, form.vectors)

    def _write_slots(self, stage: Stage, slots: Sequence[Slot], _: Values) -> None:
        lanes, emitter = self.sweep(stage).lanes, self.vectors.emitter
        whole = [slot for slot in slots if slot.slack.is_non_negative]
        for batch in [whole, *([slot] for slot in slots[len(whole) :])]:
            places = [slot.at for slot in batch]
            emitter.if_non_negative(
                [self.slack, *(slot.slack for slot in batch)],
                functools.partial(emit_vectors, stage, self.vectors, places, lanes),
            )

    def _one_value(self, stage: Stage, at: Coordinates, is_short: bool) -> None:
        """A stage with one result for the row, which every member gets to know."""
        vectors = self.vectors
        shared = self._team_totals(stage, at, is_short) if self.form.swept(stage) else None

        def compute() -> Values:
            if shared is None:
                totals = reduce_in_order(stage, vectors, [at], _SCALAR)
            else:
                totals = teams.with_initials(vectors, stage, at, _SCALAR, shared)
            return teams.results(vectors, stage, at, _SCALAR, totals)

        def write(values: Values) -> None:
            for store, value in zip(stage.stores, values, strict=True):
                if store.tensor in self.stored:
                    teams.write(vectors, self.form, store, at, _SCALAR, value)

        is_writer = [self.slack, 0 - self.member]
        if stage is self.form.stages[-1]:
            # It may update an operand in place, which only the writer can then read safely.
            vectors.emitter.if_non_negative(is_writer, lambda: write(compute()))
            return
        values = compute()
        vectors.uniform.update(zip(stage.outputs, values, strict=True))
        if any(tensor in self.stored for tensor in stage.outputs):
            vectors.emitter.if_non_negative(is_writer, lambda: write(values))

    def _team_totals(self, stage: Stage, at: Coordinates, is_short: bool) -> Values:
        sweep, vectors = self.sweep(stage), self.vectors
        own = sweep.reduce(stage, at, sweep.lanes, is_short=is_short)
        lanes = list(zip(*(teams.lanes_of(vectors, x, sweep.lanes) for x in own), strict=True))
        totals: Values = functools.reduce(functools.partial(teams.combine, vectors, stage), lanes)
        totals = self._butterfly(stage, totals, min(self.form.team, WARP_THREADS))
        warps = self.form.team // WARP_THREADS
        return self._across_warps(stage, totals, warps) if warps > 1 else totals

    def _butterfly(self, stage: Stage, totals: Values, threads: int) -> Values:
        """Every thread of each run of `threads` ends with the same bits."""
        for bit in range(threads.bit_length() - 1):
            shuffles = (gpu.ShuffleOp(total, 1 << bit) for total in totals)
            others: list[SSAValue] = [self.vectors.emitter.insert(op).result for op in shuffles]
            totals = teams.combine(self.vectors, stage, totals, others)
        return totals

    def _across_warps(self, stage: Stage, totals: Values, warps: int) -> Values:
        # Each reduction has arrays of its own, so one barrier is enough.
        vectors, emitter = self.vectors, self.vectors.emitter
        arrays = [self.function.shared(update.dtype, warps) for update in stage.updates]

        def publish() -> None:
            for array, total in zip(arrays, totals, strict=True):
                vectors.store(array, self.member // WARP_THREADS, total, _SCALAR)

        emitter.if_non_negative([0 - self.member % WARP_THREADS], publish)
        emitter.insert(gpu.BarrierOp())
        gathered = [vectors.load(array, self.member % warps, _SCALAR) for array in arrays]
        return self._butterfly(stage, gathered, warps)
