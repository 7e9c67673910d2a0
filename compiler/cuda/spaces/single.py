"""The space of one stage that runs by itself."""

import math
from collections.abc import Iterator

from tilewright.compiler.cuda.lowering.forms import transposed_axes
from tilewright.compiler.cuda.lowering.splitting import may_add_atomically
from tilewright.compiler.cuda.spaces.section import (
    THREADS,
    Section,
    at_least,
    element_words,
    powers_of_two,
    row_block_threads,
    teams_for,
)
from tilewright.compiler.graph.contraction import contraction_of
from tilewright.compiler.graph.expr import loads
from tilewright.compiler.graph.patterns import may_reorder
from tilewright.compiler.index import ONE, Variable
from tilewright.compiler.records import KnobValue
from tilewright.compiler.schedule import (
    Bind,
    Hold,
    ShareColumns,
    Split,
    Step,
    Transpose,
    Unroll,
    Vectorize,
)
from tilewright.compiler.space import Knobs
from tilewright.compiler.spaces.problem import Problem

OWN, ROWS, COLUMNS, SQUARES = "own", "rows", "columns", "squares"
_VECTORS, _SQUARES = (1, 2, 4, 8), (16, 32, 64)
_MOST_PARTS = 1024
_SHORTEST_SHARED = 16  # a reduction of fewer terms is left to one thread
_SHORTEST_SHARE = 32  # a thread with fewer vectors is done before another launch could start
_MOST_SQUARE_ELEMENTS = 32  # for each thread, whose copies are unrolled


class SingleStage(Section):
    def __init__(self, problem: Problem, number: int) -> None:
        super().__init__(problem, range(number, number + 1))
        self._stage = stage = problem.stages.stages[number]
        self._results, self._terms = problem.volume(stage.loops), problem.volume(stage.reductions)
        self._dense, self._reuse = self._main_access()
        written = stage.contiguous_loop or next(reversed(stage.loops), None)
        self._along = self._dense if self._dense in stage.loops else written
        others = [x for x in stage.loops if x != self._along and x.extent != ONE]
        self._across = (
            others[-1] if others and (stage.is_windowed or contraction_of(stage)) else None
        )
        self._transposed = transposed_axes(stage)
        self._words = element_words([stage]) * max(1, len(stage.updates))

        axes = [x for x in (self._along, *stage.reductions[-1:]) if x]
        widths, self._width = self._widths((stage, axis) for axis in axes)
        self._teams = teams_for(self._terms)
        self._parts: tuple[int, ...] = (1,)
        forms = [OWN, SQUARES] if self._transposed else [OWN]
        self.choices = {"threads": THREADS, "width": widths, "vectors": _VECTORS}
        graph = problem.stages.graph
        if stage.reductions and may_reorder(stage.updates, strict=graph.strict):
            forms += [ROWS, COLUMNS] if self._along else [ROWS]
            self.choices["team"] = self._teams
            if self._results < self.enough_threads:
                self._parts = powers_of_two(min(_MOST_PARTS, self._terms // _SHORTEST_SHARE))
        is_atomic = len(self._parts) > 1 and may_add_atomically(stage, graph)
        self.choices |= {
            "form": tuple(forms),
            "rows": (1, 2, 4, 8) if self._across else (1,),
            "size": _SQUARES if self._transposed else (32,),
            "parts": self._parts,
            "join": ("launch", "atomic") if is_atomic else ("launch",),
        }

    def guesses(self) -> Iterator[Knobs]:
        plain = {name: values[0] for name, values in self.choices.items()} | {"threads": 128}
        makers = {OWN: self._own, ROWS: self._rows, COLUMNS: self._columns, SQUARES: self._squares}
        best = self._best_form()
        for form in sorted(map(str, self.choices["form"]), key=lambda form: form != best):
            for knobs in makers[form]():
                yield {**plain, "form": form, **knobs}
                if knobs.get("parts", 1) != 1 and "atomic" in self.choices["join"]:
                    yield {**plain, "form": form, **knobs, "join": "atomic"}
        yield plain

    def steps(self, knobs: Knobs) -> list[Step]:
        number, form, width = self.numbers[0], knobs["form"], int(knobs["width"])
        parts, hold = int(knobs["parts"]), Hold(number, int(knobs["vectors"]))
        split = [Split(number, parts, knobs["join"] == "atomic")] if parts > 1 else []
        if form == ROWS:
            return [*self._row_steps(knobs), *split]
        steps: list[Step] = [Bind(number, int(knobs["threads"]))]
        if self._along:
            steps.append(Vectorize(number, self._along.name, width))
        if form == COLUMNS:
            return [*steps, ShareColumns(number, int(knobs["team"])), hold, *split]
        if form == SQUARES:
            return [*steps, Transpose(number, int(knobs["size"]))]
        if self._across and knobs["rows"] != 1:
            return [*steps, Unroll(number, self._across.name, int(knobs["rows"]))]
        return steps if self._stage.reductions else [*steps, hold]

    def _own_violation(self, knobs: Knobs) -> str | None:
        form, threads, width = knobs["form"], int(knobs["threads"]), int(knobs["width"])
        if form == COLUMNS and int(knobs["team"]) > threads:
            return "a team is larger than its block"
        if form == SQUARES and int(knobs["size"]) ** 2 > threads * _MOST_SQUARE_ELEMENTS:
            return "the square is too large for so few threads"
        held = int(knobs["rows" if form == OWN and self._stage.reductions else "vectors"])
        threads = row_block_threads(knobs) if form == ROWS else threads
        return self._register_violation((held + 1) * width * self._words, threads)

    def _main_access(self) -> tuple[Variable | None, float]:
        """The axis along which a reduction's largest operand is dense, and how often it is read."""
        axes, volume = [*self._stage.axes.values()], self.problem.volume
        spans = {
            node: volume([axis for axis in axes if axis in node.address.variables])
            for node in loads(*self._stage.updates)
        }
        if not spans:
            return None, 1
        main = max(spans, key=spans.__getitem__)
        dense = (axis for axis in axes if main.address.stride(axis) == ONE)
        return next(dense, None), volume(axes) / spans[main]

    def _best_form(self) -> str:
        if self._transposed:
            return SQUARES if min(map(self.problem.length, self._transposed)) >= 16 else OWN
        if self._terms < _SHORTEST_SHARED:
            return OWN
        is_busy = self._results >= self.enough_threads // 2
        if self._dense in self._stage.loops:
            is_narrow = self._dense is not None and self.problem.length(self._dense) < 8
            return OWN if is_busy else ROWS if is_narrow else COLUMNS
        return OWN if is_busy and (self._stage.is_windowed or self._reuse > 8) else ROWS

    def _dividing_width(self, *axes: Variable | None) -> int:
        return math.gcd(self._width, *(self.problem.length(axis) if axis else 1 for axis in axes))

    def _own(self) -> Iterator[dict[str, KnobValue]]:
        is_flat = len(self._stage.axes) == 1 and self._along is not None
        width = self._width if is_flat else self._dividing_width(self._along)
        spare = self._results / width / self.enough_threads
        if not self._stage.reductions:
            yield {"width": width, "vectors": 2 if spare >= 8 else 1}
            yield {"width": width, "vectors": 4, "threads": 256}
            return
        if self._across and spare >= 1:
            yield {"width": width, "rows": 4 if spare >= 2 else 2}
        yield {"width": width if spare >= 1 / 8 else 1}

    def _rows(self) -> Iterator[dict[str, KnobValue]]:
        last = self._stage.reductions[-1]
        width = self._dividing_width(last) if self._dense == last else 1
        count = self._terms // width
        wanted = max(min(count / 4, 32), min(count / 2, self.enough_threads / self._results, 256))
        team = at_least(wanted, self._teams)
        parts = self._parts_for(self._results * team, count / team)
        yield {"team": team, "width": width, "vectors": 4, "parts": parts}

    def _columns(self) -> Iterator[dict[str, KnobValue]]:
        width = self._dividing_width(self._along)
        items = self._results // width
        # Eight neighbours still read whole cache lines.
        wanted = min(self._terms / 4, self.enough_threads / items, 256 / min(8, items))
        team = min(at_least(wanted, self._teams), 256)
        parts = self._parts_for(items * team, self._terms / team)
        yield {"threads": 256, "team": team, "width": width, "vectors": 4, "parts": parts}

    def _parts_for(self, threads: int, share: float) -> int:
        if share <= _SHORTEST_SHARE or 2 * threads > self.enough_threads:
            return 1
        return at_least(min(self.enough_threads / threads, share / 8), self._parts)

    def _squares(self) -> Iterator[dict[str, KnobValue]]:
        axes = self._transposed or ()
        shared = {"width": self._dividing_width(*axes), "threads": 256}
        if min(map(self.problem.length, axes)) >= 64 and self._results >= 16 * self.enough_threads:
            yield {**shared, "size": 64}
        yield {**shared, "size": 32, "threads": 128}
