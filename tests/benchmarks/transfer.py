"""After the matmul suite is tuned: new shapes' winners of 20 trials against those of 300.

The search of 300 goes on from that of 20. The default and what `build` predicts run beside them.
"""

import shutil
import statistics

from tests.benchmarks import report
from tests.benchmarks.commands import run_tilewright
from tests.benchmarks.matmul import SHAPES, our_caller, race_matmuls, write_campaign

NEW_SHAPES = ("256x1024x512", "32x1536x2048", "96x2304x768", "384x384x1024", "200x1000x300")
SUITE_TRIALS, FEW_TRIALS, MANY_TRIALS = 64, 20, 300


def run(options):
    quick, folder = options.quick, options.folder
    shapes = options.names or NEW_SHAPES[: 1 if quick else None]
    few, many = (8, 16) if quick else (FEW_TRIALS, MANY_TRIALS)
    history, database = _tuned_suite(options), folder / "results.db"
    for leftover in folder.glob("results.db*"):
        leftover.unlink()

    stages = {
        "default": ["build"],
        "predicted": ["build"],
        f"{few} trials": ["tune", "--trials", few],
        f"{many} trials": ["tune", "--trials", many],
    }
    campaign = write_campaign(folder, *shapes, name="new")
    for name, (command, *budget) in stages.items():
        if name == "predicted":
            shutil.copy(history, database)
        flags = ("--db", database, "--out", folder / name, "--threads", options.threads)
        run_tilewright(command, campaign, *budget, *flags)

    *others, last = stages
    report.row(f"speed over {last}", *others, f"{last} ms")
    speeds = []
    for shape in shapes:
        callers = {name: our_caller(folder / name, shape) for name in stages}
        seconds = race_matmuls(shape, callers, options)
        speeds.append([seconds[last] / seconds[name] for name in others])
        report.row(shape, *(f"{speed:.2f}" for speed in speeds[-1]), f"{1e3 * seconds[last]:.3f}")
    for name, summary in (("geomean", statistics.geometric_mean), ("lowest", min)):
        report.row(name, *(f"{summary(column):.2f}" for column in zip(*speeds, strict=True)))


def _tuned_suite(options):
    """Its database. With `--keep`, a finished one is not measured again."""
    shapes, trials = (SHAPES[:1], 24) if options.quick else (SHAPES, SUITE_TRIALS)
    database = options.folder / "suite.db"
    campaign = write_campaign(options.folder, *shapes, name="suite")
    flags = ("--db", database, "--out", options.folder / "suite", "--threads", options.threads)
    run_tilewright("tune", campaign, "--trials", trials, *flags)
    return database
