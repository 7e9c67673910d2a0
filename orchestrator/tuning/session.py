"""The stages of a run, once its targets and its workers are settled."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from tilewright.compiler.plan import FunctionPlan
from tilewright.compiler.records import Kernel, Target
from tilewright.db.records import Best
from tilewright.db.store import Store
from tilewright.orchestrator.building import (
    Built,
    Planned,
    count_launches,
    plan_campaign,
    write_library,
)
from tilewright.orchestrator.cluster import Cluster
from tilewright.orchestrator.config import Campaign
from tilewright.orchestrator.library import check_destination
from tilewright.orchestrator.measure.cases import CaseCache
from tilewright.orchestrator.measure.layout import confined_to
from tilewright.orchestrator.targets import host_device
from tilewright.orchestrator.tuning.clock import Clock
from tilewright.orchestrator.tuning.finals import run_finals
from tilewright.orchestrator.tuning.progress import Progress
from tilewright.orchestrator.tuning.search import SearchLoop, has_work
from tilewright.orchestrator.tuning.task import Task


def run_session(
    campaign: Campaign,
    targets: Sequence[Target],
    started: float,
    progress: Progress,
    get_cluster: Callable[[], Cluster],
    release_cluster: Callable[[], None],
) -> dict[str, Any]:
    check_destination(campaign.output)
    planned = plan_campaign(campaign)
    planned.warn()
    plans = planned.plans
    with Store.open(campaign.database) as store:
        run, state = store.start_run(campaign.name, campaign.settings()), "failed"
        try:
            tasks = _create_tasks(store, run, campaign, targets, plans)
            earlier = sum(task.standing.trial_count for task in tasks)
            clock = Clock(started, campaign.seconds, tasks, plans)
            needs_final = any(task.needs_final for task in tasks)
            if needs_final or has_work(tasks, campaign.trials):
                _measure(get_cluster(), campaign, tasks, clock, progress)
            release_cluster()
            progress.show("building", tasks)
            winners = {task: task.best() for task in tasks}
            built = _build(campaign, targets, planned, winners)
            state = "finished"
        except KeyboardInterrupt:
            state = "interrupted"
            raise
        finally:
            store.finish_run(run, state)
    return {
        "campaign": campaign.name,
        "output": str(campaign.output),
        "elapsed_seconds": time.monotonic() - started,
        "new_trials": sum(task.standing.trial_count for task in tasks) - earlier,
        "kernels": [_describe(task, best) for task, best in winners.items()],
        **built.report(),
    }


def _create_tasks(
    store: Store,
    run: int,
    campaign: Campaign,
    targets: Sequence[Target],
    plans: Sequence[FunctionPlan],
) -> list[Task]:
    device, launches = host_device(), count_launches(plans)
    calls = (call for plan in plans for call in plan.calls if not call.at_bind)
    named = {(kernel.id, kernel.name): kernel for call in calls for kernel in call.kernels}
    tasks = []
    for target in targets:
        tasks += [
            Task(store, run, campaign, kernel, target, device, launches=count)
            for kernel, count in launches.items()
        ]
        # Equal kernels are tuned once, but their results are found under each of their names.
        for kernel in named.values():
            store.add_kernel(run, kernel, target, device, weight=launches[kernel])
    return tasks


def _measure(
    cluster: Cluster, campaign: Campaign, tasks: Sequence[Task], clock: Clock, progress: Progress
) -> None:
    # If the time runs out before every kernel has a trial, let it be the small ones that lack it.
    tasks = sorted(tasks, key=lambda task: -task.launches * (task.kernel.flops + task.bytes))
    progress.show("starting workers", tasks)
    with confined_to(cluster.layout.spare):
        _prepare_cases(cluster, campaign, tasks, clock)
        loop = SearchLoop(cluster, tasks, clock, campaign.trials, campaign.seed)
        loop.run(partial(progress.show, "searching", tasks))
        report = partial(progress.show, "timing the finalists", tasks)
        run_finals(cluster, tasks, clock, campaign.seed, report)


def _prepare_cases(
    cluster: Cluster, campaign: Campaign, tasks: Sequence[Task], clock: Clock
) -> None:
    """Run the reference while Ray starts. The slots work out whatever is left when they need it."""
    cases = CaseCache(cluster.case_folder)
    for task in tasks:
        cluster.wait(0)
        if cluster.idle(cluster.compilers) or cases.is_half_full or clock.search_left <= 0:
            return
        if task.needs_final or has_work([task], campaign.trials):
            cases.path(task.kernel, campaign.seed)


def _why_invalid(task: Task) -> str:
    failure = task.first_failure
    cause = f" The first failure is {failure.status}: {failure.log}" if failure else ""
    return (
        f"none of the {task.standing.trial_count} variants of {task.kernel.name} is valid;"
        f" `tilewright results trials --format json` has their logs.{cause}"
    )


def _build(
    campaign: Campaign,
    targets: Sequence[Target],
    planned: Planned,
    winners: Mapping[Task, Best | None],
) -> Built:
    by_target: dict[Target, dict[Kernel, Best]] = {target: {} for target in targets}
    failed: dict[Target, dict[Kernel, str]] = {target: {} for target in targets}
    for task, best in winners.items():
        if best is not None:
            by_target[task.target][task.kernel] = best
        elif task.standing.trial_count:  # with none, there was no time, and the default ships
            failed[task.target][task.kernel] = _why_invalid(task)
    binaries = {key: binary for task in winners for key, binary in task.binaries.items()}
    return write_library(campaign, planned, by_target, binaries, failed)


def _describe(task: Task, best: Best | None) -> dict[str, Any]:
    variant = best.variant if best else task.default
    seconds, default_seconds = (best.seconds, best.default_seconds) if best else (None, None)
    return {
        "kernel": task.kernel.name,
        "kernel_id": task.kernel.id,
        "sizes": list(task.kernel.sizes),
        "target": f"{task.target.kind}:{task.target.cpu}",
        "threads": task.target.threads,
        "device": task.device.name,
        "trials": task.standing.trial_count,
        "failed": task.failures,
        "variant": variant.id,
        "family": variant.point.family,
        "knobs": dict(variant.point.knobs),
        "seconds": seconds,
        "gflops": seconds and task.kernel.flops / seconds / 1e9,
        "default_seconds": default_seconds,
        "speedup": seconds and default_seconds and default_seconds / seconds,
        "confirmed": best is not None and best.confirmed,
    }
