"""The start of a run: what can be refused at once, and when Ray is started."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.compiler.llvm.targets import host_can_run
from tilewright.compiler.records import Target
from tilewright.orchestrator.cluster import Cluster
from tilewright.orchestrator.config import Campaign
from tilewright.orchestrator.measure.layout import Layout, plan_layout, usable_cores
from tilewright.orchestrator.targets import resolve_targets
from tilewright.orchestrator.tuning.progress import Progress


def tune_campaign(
    campaign: Campaign, started: float, cluster: Cluster | None = None
) -> dict[str, Any]:
    """Search, build, and report. The budget counts from `started`, a `time.monotonic()`.

    Without a `cluster`, one is started if there is something to measure, and stopped again.
    """
    targets = resolve_targets(campaign)
    layout = _layout_for(targets)
    end = started + (campaign.seconds or math.inf)
    with Progress(campaign.name, end, campaign.trials) as progress, ExitStack() as stack:
        progress.show("reading")
        get_cluster = cache(lambda: cluster or stack.enter_context(Cluster(layout)))
        if campaign.trials is None or not campaign.database_may_exist:
            get_cluster()  # there will be work, so let Ray start while the compiler loads and reads
        from tilewright.orchestrator.tuning.session import run_session

        return run_session(campaign, targets, started, progress, get_cluster, stack.close)


def _layout_for(targets: Sequence[Target]) -> Layout:
    for target in targets:
        if not host_can_run(target):
            raise InputError(
                f"this machine cannot run code for cpu:{target.cpu}, so it cannot time it: tune on"
                " a machine that can, or use `tilewright build`"
            )
    cores = usable_cores()
    threads, processors = targets[0].threads, sum(map(len, cores))
    if threads > processors:
        raise InputError(
            f"cannot time {threads} threads on {processors} processors: ask for fewer, or use"
            " `tilewright build`"
        )
    return plan_layout(threads, cores)
