"""The start of a run: what can be refused at once, and when Ray is started."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.cluster import Cluster, Pool
from tilewright.orchestrator.config import Campaign
from tilewright.orchestrator.hosts import Host, this_host
from tilewright.orchestrator.targets import Placement, place_targets
from tilewright.orchestrator.tuning.progress import Progress


def tune_campaign(
    campaign: Campaign, started: float, cluster: Cluster | None = None
) -> dict[str, Any]:
    """Search, build, and report. The budget counts from `started`, a `time.monotonic()`.

    With no cluster given or named, a Ray is started if there is something to measure.
    """
    end = started + (campaign.seconds or math.inf)
    with Progress(campaign.name, end, campaign.trials) as progress, ExitStack() as stack:
        if cluster is None and campaign.cluster:
            progress.show("connecting")
            cluster = stack.enter_context(Cluster(campaign.cluster, notify=progress.say))
            cluster.require_compilers()
        wants_gpu = any(name.lower().startswith("cuda") for name in campaign.targets)
        hosts = cluster.hosts() if cluster else [this_host(with_gpus=wants_gpu)]
        placements = place_targets(campaign, hosts)
        _require_nvrtc(placements, hosts)
        progress.show("reading")

        @cache
        def get_cluster() -> Cluster:
            ours = cluster or stack.enter_context(Cluster(host=hosts[0], notify=progress.say))
            ours.employ({Pool(device, target.threads) for target, device in placements})
            return ours

        if campaign.trials is None or not campaign.database_may_exist:
            get_cluster()  # there will be work, so let Ray start while the compiler loads and reads
        from tilewright.orchestrator.tuning.session import run_session

        return run_session(campaign, placements, started, progress, get_cluster, stack.close)


def _require_nvrtc(placements: Sequence[Placement], hosts: Sequence[Host]) -> None:
    for target, _ in placements:
        if not any(host.compiles_for(target.kind) for host in hosts):
            lacking = next(host for host in hosts if host.compiles)
            raise InputError(
                f"cannot compile for {target.name} on {lacking.name}: {lacking.why_no_nvrtc}"
            )
