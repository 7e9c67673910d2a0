"""Rough models of a contraction's time, from which its default and its first trials are chosen."""

import itertools
from collections.abc import Iterator

from tilewright.compiler.dtypes import byte_width, is_float
from tilewright.compiler.index import ceil_div
from tilewright.compiler.records import KnobValue
from tilewright.compiler.space import Knobs
from tilewright.compiler.spaces.contractions import ContractionStage, TileSize
from tilewright.compiler.spaces.problem import balance

_FMA_LATENCY = 4
_STREAMED_ROWS = 32  # of B at a time: as many streams as the hardware's prefetcher follows
_ROWS_PER_PACKING = 192  # of A, over which the packing of a panel of B is well repaid


def cycles(contraction: ContractionStage, tile: TileSize) -> float:
    """The time for one m x n x k problem, by which tiles and templates are ranked."""
    (m, n, k), (rows, columns) = contraction.sizes.values(), tile
    heights = [(rows, m // rows), (m % rows, bool(m % rows))]
    widths = [(columns, n // columns), (n % columns, bool(n % columns))]
    total = sum(_tile_cycles(contraction, h, w) * i * j for h, i in heights for w, j in widths)

    splits: list[Knobs] = [{"m_parts": m, "n_parts": 1}, {"m_parts": 1, "n_parts": n}]
    threads = contraction.problem.target.threads
    total /= max(balance(contraction.pieces(tile, split), threads) for split in splits)
    if contraction.choices["pack_b"][0] == "block":
        view = contraction.view
        is_dense = view.is_dense_along("B", view.k if contraction.reads_along_k else view.n)
        total += n * k * (0.1 if is_dense else 0.3)
    return total


def guesses(contraction: ContractionStage, tile: TileSize) -> Iterator[dict[str, KnobValue]]:
    """Settings from the size of L2, the best guess first."""
    problem, stage, choices = contraction.problem, contraction.stage, contraction.choices
    sizes, room = contraction.sizes, problem.target.l2_bytes // 2
    depth_bytes = problem.volume(stage.reductions[:-1]) * byte_width(stage.updates[0].dtype)
    b_bytes = sizes["n"] * sizes["k"] * depth_bytes
    streams_b = choices["pack_b"][0] == "none" and b_bytes > room and not contraction.reads_along_k
    b_stays = b_bytes <= room and contraction.all_rows >= sizes["n"]
    for inner in ("n", "m") if b_stays else ("m", "n"):
        # Half the room is for the panel in use and the next; a block of the other operand stays.
        held = max(2 * tile[1], min(sizes[inner], _ROWS_PER_PACKING))
        deepest = _STREAMED_ROWS if streams_b else room // (held * depth_bytes)
        # Shallower blocks keep the panel in L1, if the sums that wait between them fit in L2.
        sums_fit = sizes["m"] * sizes["n"] * depth_bytes <= 2 * room * problem.target.threads
        packs_panels = inner == "m" and choices["pack_b"][0] == "block"
        if packs_panels and sums_fit and contraction.packs_rows_of_b:
            deepest = min(deepest, problem.target.l1_bytes // (tile[1] * depth_bytes))
        blocks = list(map(int, choices["k_block"]))
        k_block = max((size for size in blocks if size <= deepest), default=blocks[0])
        knobs = {name: values[0] for name, values in choices.items()}
        knobs |= {"k_block": k_block, "inner": inner, "prefetch": "block"}
        if streams_b and "block" in choices["pack_a"]:
            knobs["pack_a"] = "block"
        yield _best_split(
            contraction, tile, knobs, ceil_div(sizes[inner] * k_block * depth_bytes, room)
        )


def _tile_cycles(contraction: ContractionStage, height: int, width: int) -> float:
    probe, stage, problem = contraction.probe, contraction.stage, contraction.problem
    vectors = ceil_div(width, probe.column_grain)
    sums = height * vectors
    is_slow_multiply = not is_float(stage.updates[0].dtype) and not contraction.reads_along_k
    # Two multiply-adds and two loads a cycle, but B comes from L2, which is slower.
    step = max(sums * (1.5 if is_slow_multiply else 0.5), _FMA_LATENCY, height / 2, 2 * vectors)
    step += 0.15 * height + (0.5 if contraction.reads_along_k else 0.3) * vectors
    if sums > 0.75 * problem.target.vector_registers:
        step *= 1.03  # with so few registers to spare, an unrolled loop tends to spill
    steps = ceil_div(contraction.sizes["k"], probe.reads["A"].width)
    ending = 20 + sums * (8 if contraction.reads_along_k else 2)
    return step * steps * problem.volume(stage.reductions[:-1]) + ending


def _best_split(
    contraction: ContractionStage, tile: TileSize, knobs: dict[str, KnobValue], least_inner: int
) -> dict[str, KnobValue]:
    problem, choices = contraction.problem, contraction.choices
    threads = problem.target.threads if problem.is_worth_threads else 1

    def cost(split: Knobs) -> tuple[bool, bool, float]:
        """The busiest thread's share, with the traffic of reading each operand for each block."""
        height, width = (min(contraction.block(x, tile, split), contraction.sizes[x]) for x in "mn")
        share = ceil_div(contraction.pieces(tile, split), threads) * height * width
        overflows = int(split[f"{split['inner']}_parts"]) < least_inner
        is_illegal = contraction.violation(tile, split) is not None
        return is_illegal, overflows, share * (1 + 8 / height + 4 / width)

    counts = itertools.product(choices["m_parts"], choices["n_parts"])
    return min(({**knobs, "m_parts": i, "n_parts": j} for i, j in counts), key=cost)
