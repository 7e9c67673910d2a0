"""Five campaigns on one kernel, each with its own seed and an empty database. Do they agree?"""

import json
import shutil
from functools import partial

import numpy as np

import tilewright
from tests.benchmarks import method, report
from tests.benchmarks.commands import common_flags, run_tilewright, without_cache
from tests.benchmarks.matmul import SHAPES, write_campaign

SEEDS = range(1, 6)
MOST_SPREAD = 0.05


def run(options):
    """Exits with 1 if the slowest winner is over 5% behind the fastest."""
    seconds = options.time or (12 if options.quick else 38)
    spreads = [_compare(shape, seconds, options) for shape in options.names or SHAPES[:1]]
    return int(max(spreads) > MOST_SPREAD)


def _compare(shape, seconds, options):
    campaign = write_campaign(options.folder, shape)
    results = {seed: _tune(campaign, seed, seconds, options) for seed in SEEDS}
    m, n, k = map(int, shape.split("x"))
    a, b, c = _aligned(m, k), _aligned(k, n), _aligned(m, n)
    wanted = (a.astype(np.float64) @ b).astype(np.float32)
    contenders = {seed: partial(function, a, b, out=c) for seed, (function, _) in results.items()}
    for call in contenders.values():
        c.fill(np.nan)
        call()
        method.check(c, [wanted])
    times = method.race_closely(contenders, seconds=2 if options.quick else 15)

    report.row(shape, "trials", "reported ms", "raced ms", "behind")
    for seed, (_, kernel) in results.items():
        figures = (f"{1e3 * each:.4f}" for each in (kernel["seconds"], times[seed]))
        behind = times[seed] / min(times.values()) - 1
        report.row(f"seed {seed}", kernel["trials"], *figures, f"{behind:.1%}")
    spread = max(times.values()) / min(times.values()) - 1
    print(f"\nThe winners are within {spread:.1%} of each other; the aim is {MOST_SPREAD:.0%}.\n")
    return spread


def _tune(campaign, seed, seconds, options):
    folder = options.folder / f"{campaign.stem}-seed{seed}"
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    flags = ["--seed", seed, "--time", f"{seconds:g}s", "--json", *common_flags(folder, options)]
    with without_cache():
        (kernel,) = json.loads(run_tilewright("tune", campaign, *flags))["kernels"]
    if kernel["seconds"] is None:
        raise SystemExit(f"{seconds:g} s gave no trial: allow more with --time")
    library = tilewright.load(folder / "library")
    (name,) = library
    return library[name], kernel


def _aligned(rows, columns):
    """Random numbers that start on a cache line, as a framework's tensors do."""
    block = np.random.default_rng(0).standard_normal(rows * columns + 16, np.float32)
    start = -block.ctypes.data % 64 // 4
    return block[start : start + rows * columns].reshape(rows, columns)
