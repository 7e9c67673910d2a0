"""Timing each kernel's finalists again, side by side, so that no lucky sample wins."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from tilewright.compiler.records import Variant
from tilewright.orchestrator.cluster import Cluster
from tilewright.orchestrator.measure.race import FEWEST_ROUNDS, USUAL_ROUNDS
from tilewright.orchestrator.tuning.clock import Clock, final_seconds
from tilewright.orchestrator.tuning.task import Task
from tilewright.orchestrator.workers import COMPILE_LIMIT, Compiled

_OVERRUN_SECONDS = 1.0  # a final that is nearly over is worth waiting for


def run_finals(
    cluster: Cluster, tasks: Sequence[Task], clock: Clock, seed: int, report: Callable[[], None]
) -> None:
    """The costliest kernels go first. One that gets no final keeps its fastest trial."""
    if not cluster.drain(clock.finals_end):
        return
    waiting = [task for task in tasks if task.needs_final]
    waiting.sort(key=lambda task: task.launches * (task.standing.best_seconds or 0))
    while waiting:
        report()
        wanted_by_all = sum(map(final_seconds, waiting))
        task = waiting.pop()
        wanted = final_seconds(task)
        if wanted * FEWEST_ROUNDS / USUAL_ROUNDS > clock.finals_end - time.monotonic():
            continue
        if not _compile_finalists(cluster, task, clock):
            return
        variants = [variant for variant in task.finalists if variant.id in task.binaries]
        if not variants:
            continue
        share = wanted * min(1, (clock.finals_end - time.monotonic()) / wanted_by_all)
        binaries = [task.binaries[variant.id] for variant in variants]
        arguments = (task.kernel, seed, binaries, share * (len(variants) > 1), task.time_limit())
        then = partial(task.record_final, variants)
        cluster.submit(cluster.slots[0], "compare", *arguments, task.yardstick, then=then)
        if not cluster.drain(clock.finals_end + _OVERRUN_SECONDS):
            return


def _compile_finalists(cluster: Cluster, task: Task, clock: Clock) -> bool:
    """Compile those that an earlier run measured. Returns False if the time ran out."""

    def keep(variant: Variant, result: Compiled) -> None:
        if result.binary is not None:
            task.binaries[variant.id] = result.binary

    missing = [variant for variant in task.finalists if variant.id not in task.binaries]
    while missing:
        for worker in cluster.compilers[: len(missing)]:
            variant = missing.pop()
            arguments = (task.kernel, task.target, variant, COMPILE_LIMIT)
            cluster.submit(worker, "compile", *arguments, then=partial(keep, variant))
        if not cluster.drain(clock.finals_end):
            return False
    return True
