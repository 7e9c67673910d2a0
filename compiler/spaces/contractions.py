"""Schedules for a contraction under a tile template: blocking, packing and prefetching."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tilewright.compiler.dtypes import byte_width, is_float
from tilewright.compiler.graph.contraction import Contraction, contraction_of
from tilewright.compiler.graph.expr import Expr, Load, loads, tensors_read, variables
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.graph.patterns import plain_load
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.index import Variable
from tilewright.compiler.records import KnobValue
from tilewright.compiler.schedule import (
    AT_BIND,
    EACH_CALL,
    Pack,
    Parallel,
    Prefetch,
    Reorder,
    Step,
    Tile,
)
from tilewright.compiler.space import Knobs
from tilewright.compiler.spaces.problem import Problem, balance, ceil_div
from tilewright.compiler.templates.interface import TileTemplate

TileSize = tuple[int, int]

_K_BLOCKS = (16, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 2048)
_PARTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
_STEPS_AHEAD = 12  # of k: enough to cover the latency of L2
_FMA_LATENCY = 4


@dataclass(frozen=True)
class ContractionStage:
    """`probe` is the template at any setting: it tells how the operands are read."""

    problem: Problem
    number: int
    probe: TileTemplate

    @property
    def stage(self) -> Stage:
        return self.problem.stages.stages[self.number]

    @cached_property
    def view(self) -> Contraction:
        view = contraction_of(self.stage)
        assert view is not None
        return view

    @cached_property
    def sizes(self) -> tuple[int, int, int]:
        length = self.problem.length
        return length(self.view.m), length(self.view.n), length(self.view.k)

    @property
    def reads_along_k(self) -> bool:
        return self.probe.reads["B"].along == 0

    def choices(self) -> dict[str, tuple[KnobValue, ...]]:
        m, n, k = self.sizes
        may_block = not self.reads_along_k and not (
            self.problem.stages.graph.strict and self._outer_sums
        )
        blocks = [size for size in _K_BLOCKS if size < k and may_block]
        return {
            "k_block": (*blocks, k),
            "m_parts": tuple(parts for parts in _PARTS if parts == 1 or parts <= m // 4),
            "n_parts": tuple(parts for parts in _PARTS if parts == 1 or parts <= n // 8),
            "inner": ("m", "n"),
            "pack_a": self.packings("A"),
            "pack_b": self.packings("B"),
            "prefetch": ("none", "block", "steps", "both"),
            "prefetch_c": ("no", "yes"),
            "sharing": ("equal", "dynamic") if self.problem.target.threads > 1 else ("equal",),
        }

    def violation(self, tile: TileSize, knobs: Knobs) -> str | None:
        (m, n, _), (rows, columns) = self.sizes, tile
        if int(knobs["m_parts"]) > ceil_div(m, rows) or int(knobs["n_parts"]) > ceil_div(
            n, columns
        ):
            return "there are more parts than tiles"
        pieces = self._pieces(tile, knobs)
        threads, most = (
            self.problem.target.threads,
            self._pieces(tile, {"m_parts": m, "n_parts": n}),
        )
        if self.problem.is_worth_threads and 4 * threads <= most and balance(pieces, threads) < 0.7:
            return f"{pieces} pieces cannot keep {threads} threads busy"
        return None

    def steps(self, tile: TileSize, knobs: Knobs) -> list[Step]:
        number, inner = self.number, str(knobs["inner"])
        outer = "n" if inner == "m" else "m"
        steps: list[Step] = []
        parts: dict[str, list[str]] = {"m": [], "n": []}
        for axis, length, size in zip("mn", self.sizes, tile, strict=False):
            if (count := int(knobs[f"{axis}_parts"])) > 1:
                steps.append(Tile(number, axis, _block(length, size, count), f"{axis}.block"))
                parts[axis] = [f"{axis}.block"]
        batches, own = self._outer_axes
        shared = [*batches, *own[outer], *parts[outer], *own[inner], *parts[inner]]
        blocked = []
        if int(knobs["k_block"]) < self.sizes[2]:
            steps.append(Tile(number, "k", self._k_block(int(knobs["k_block"])), "k.block"))
            blocked = ["k.block"]
        steps.append(Reorder(number, (*shared, *blocked, outer, inner)))
        if shared and self.problem.target.threads > 1 and self._pieces(tile, knobs) > 1:
            steps.append(Parallel(number, len(shared), int(knobs["sharing"] == "dynamic")))
        for operand, axis in (("A", "m"), ("B", "n")):
            in_block = outer if axis == outer else [EACH_CALL, *shared, *blocked][-1]
            places = {"block": in_block, "whole": EACH_CALL, "bind": AT_BIND}
            if place := places.get(str(knobs[f"pack_{operand.lower()}"])):
                steps.append(Pack(number, operand, place))
        if knobs["prefetch"] in ("block", "both"):
            steps.append(Prefetch(number, "B" if outer == "n" else "A", outer, tile[outer == "n"]))
        if knobs["prefetch"] in ("steps", "both"):
            steps.append(Prefetch(number, "B", "k", _STEPS_AHEAD * self.probe.reads["A"].width))
        if knobs["prefetch_c"] == "yes":
            steps.append(Prefetch(number, "C", "m", 0))
        return steps

    def packings(self, operand: str) -> tuple[str, ...]:
        """Where the operand may be packed, the likeliest first."""
        value, view = self.view.operand(operand), self.view
        along = self.probe.reads[operand].along
        axis = None if along is None else view.axes(operand)[along]
        in_place = plain_load(value) is not None and (
            axis is None or view.is_dense_along(operand, axis)
        )
        is_static = all(
            extent(x).constant is not None
            for x in self.stage.axes.values()
            if x in variables(value)
        )
        if is_static and self.problem.stages.graph.constant_tensors.issuperset(tensors_read(value)):
            return ("bind", "none") if in_place else ("bind",)
        # Packed inside loops that it does not depend on, it would be packed over and over.
        is_repeated = bool(self._outer_axes[1]["n" if operand == "A" else "m"])
        copies = ("whole", "block") if is_repeated else ("block", "whole")
        if not in_place:
            return copies
        uses = self.problem.volume([x for x in self.stage.loops if x not in variables(value)])
        is_widened = not isinstance(value, Load)
        if operand == "A":
            is_handy = not is_widened and (
                view.is_dense_along("A", view.k) or self.stage.is_windowed
            )
        else:
            is_handy = (
                self.reads_along_k or uses <= 8 or (self._is_compact(value) and not is_widened)
            )
        return ("none", *copies) if is_handy else (*copies, "none")

    def guesses(self, tile: TileSize) -> Iterator[dict[str, KnobValue]]:
        """Settings from the sizes of the caches, the best guess first."""
        (m, n, k), (rows, columns), target = self.sizes, tile, self.problem.target
        element, choices = byte_width(self.stage.updates[0].dtype), self.choices()
        m_all = m * self.problem.volume([self.stage.axes[x] for x in self._outer_axes[1]["m"]])
        depth_bytes = self.problem.volume(self._outer_sums) * element
        b_stays = n * k * depth_bytes <= target.l2_bytes // 2 and m_all >= n
        streams_b = m_all <= rows and choices["pack_b"][0] == "none" and not self.reads_along_k
        for inner in ("n", "m") if b_stays else ("m", "n"):
            # A panel of B is reused from L2 by every row; A's block has most of the rest.
            deepest = 32 if streams_b else target.l2_bytes // (4 * columns * depth_bytes)
            blocks = [int(size) for size in choices["k_block"]]
            k_block = max((size for size in blocks if size <= deepest), default=blocks[0])
            resident = m if inner == "m" else n
            inner_parts = ceil_div(resident * k_block * depth_bytes, target.l2_bytes // 2)
            knobs: dict[str, KnobValue] = {name: values[0] for name, values in choices.items()}
            knobs |= {
                "k_block": k_block,
                "inner": inner,
                "prefetch": "none" if streams_b else "block",
            }
            yield min(
                self._splits(tile, knobs, choices, inner_parts),
                key=lambda x: self._split_cost(tile, x),
            )

    def cycles(self, tile: TileSize) -> float:
        """A rough time for the whole contraction, by which tiles and templates are ranked."""
        (m, n, k), (rows, columns), probe = self.sizes, tile, self.probe
        grain, step = probe.column_grain, probe.reads["A"].width
        is_integer = not is_float(self.stage.updates[0].dtype)

        def one_tile(height: int, width: int) -> float:
            vectors = ceil_div(width, grain)
            products = height * vectors * (3 if is_integer and not self.reads_along_k else 1)
            # B comes from L2, at half the rate that L1 gives.
            each = (
                max(products / 2, _FMA_LATENCY, (height + vectors) / 2, 2 * vectors)
                + 0.1 * height
                + 0.3 * vectors
            )
            ending = height * vectors * (8 if self.reads_along_k else 2) + 20
            return each * ceil_div(k, step) * self.problem.volume(self._outer_sums) + ending

        heights = [(rows, m // rows), (m % rows, bool(m % rows))]
        widths = [(columns, n // columns), (n % columns, bool(n % columns))]
        total = sum(one_tile(h, w) * i * j for h, i in heights for w, j in widths)
        threads = self.problem.target.threads
        total /= max(
            balance(self._pieces(tile, parts), threads)
            for parts in ({"m_parts": m, "n_parts": 1}, {"m_parts": 1, "n_parts": n})
        )
        if self.packings("B")[0] == "block":
            is_dense = self.view.is_dense_along(
                "B", self.view.k if self.reads_along_k else self.view.n
            )
            total += n * k * (0.1 if is_dense else 0.4)
        return total

    @cached_property
    def _outer_axes(self) -> tuple[list[str], dict[str, list[str]]]:
        """The parallel axes besides m and n: those of both operands, and those of one alone."""
        in_a, in_b = variables(self.view.a), variables(self.view.b)
        rest = [loop for loop in self.stage.loops if loop.name not in ("m", "n")]
        own = {
            "m": [loop.name for loop in rest if loop in in_a - in_b],
            "n": [loop.name for loop in rest if loop in in_b - in_a],
        }
        return [loop.name for loop in rest if (loop in in_a) == (loop in in_b)], own

    @property
    def _outer_sums(self) -> tuple[Variable, ...]:
        return self.stage.reductions[:-1]

    @cached_property
    def _outer_volume(self) -> int:
        return self.problem.volume([x for x in self.stage.loops if x.name not in ("m", "n")])

    def _is_compact(self, value: Expr) -> bool:
        """Whether B's rows are so short that it lies in memory much as a packed panel would."""
        stride = loads(value)[0].address.stride(self.view.k)
        return stride is not None and (stride.constant or 2**20) * byte_width(value.dtype) <= 512

    def _pieces(self, tile: TileSize, knobs: Knobs) -> int:
        count = self._outer_volume
        for axis, length, size in zip("mn", self.sizes, tile, strict=False):
            count *= ceil_div(length, _block(length, size, int(knobs[f"{axis}_parts"])))
        return count

    def _k_block(self, most: int) -> int:
        """Blocks of even depth, in whole cache lines."""
        k = self.sizes[2]
        return ceil_div(ceil_div(k, ceil_div(k, most)), 16) * 16

    def _splits(
        self,
        tile: TileSize,
        knobs: Knobs,
        choices: dict[str, tuple[KnobValue, ...]],
        least_inner: int,
    ) -> list[dict[str, KnobValue]]:
        every = [
            {**knobs, "m_parts": i, "n_parts": j}
            for i in choices["m_parts"]
            for j in choices["n_parts"]
        ]
        legal = [x for x in every if not self.violation(tile, x)] or every[:1]
        return [x for x in legal if int(x[f"{x['inner']}_parts"]) >= least_inner] or legal

    def _split_cost(self, tile: TileSize, knobs: Knobs) -> float:
        """Idle threads, and the traffic of reading each operand once for each part of the other."""
        m, n, _ = self.sizes
        height, width = (
            _block(x, size, int(knobs[f"{axis}_parts"]))
            for axis, x, size in zip("mn", (m, n), tile, strict=True)
        )
        threads = self.problem.target.threads if self.problem.is_worth_threads else 1
        longest = ceil_div(self._pieces(tile, knobs), threads) * min(height, m) * min(width, n)
        return longest * (1 + 8 / height + 4 / width)


def _block(length: int, tile: int, parts: int) -> int:
    return ceil_div(ceil_div(length, tile), parts) * tile
