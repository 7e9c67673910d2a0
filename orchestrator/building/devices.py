"""The targets of a command that measures nothing, and so needs no device for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tilewright.compiler.errors import InputError
from tilewright.compiler.records import Target
from tilewright.db.records import Device
from tilewright.orchestrator.cluster import Cluster
from tilewright.orchestrator.config import Campaign
from tilewright.orchestrator.targets import device_here, place_targets, resolve_targets


@contextmanager
def connected(campaign: Campaign) -> Iterator[Cluster | None]:
    if campaign.cluster is None:
        yield None
        return
    with Cluster(campaign.cluster) as cluster:
        yield cluster


def find_devices(campaign: Campaign, cluster: Cluster | None) -> dict[Target, list[Device]]:
    """The targets that `tune` would take, and the kinds of device that would time each."""
    devices: dict[Target, list[Device]] = {}
    if cluster is None:
        here = {target: device_here(target) for target in resolve_targets(campaign)}
        return {target: [device] if device else [] for target, device in here.items()}
    for name in campaign.targets:
        for threads in campaign.threads:
            one = replace(campaign, targets=(name,), threads=(threads,))
            try:
                for target, device in place_targets(one, cluster.hosts()):
                    devices.setdefault(target, []).append(device)
            except InputError:  # no node offers it, but any can compile for it
                devices.setdefault(resolve_targets(one)[0], [])
    return {target: list(dict.fromkeys(found)) for target, found in devices.items()}
