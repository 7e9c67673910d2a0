"""`build`: a library from what is known, with nothing measured."""

from collections.abc import Collection, Sequence

from tilewright.compiler.records import Kernel, Target
from tilewright.compiler.targets import host_can_run
from tilewright.db.store import Store
from tilewright.orchestrator.building.assembly import Built, assemble, measured_choice
from tilewright.orchestrator.building.planning import count_launches, plan_campaign
from tilewright.orchestrator.config import Campaign
from tilewright.orchestrator.library import Choice, check_destination
from tilewright.orchestrator.library.binaries import Binaries
from tilewright.orchestrator.targets import host_device, resolve_targets


def build_campaign(campaign: Campaign) -> Built:
    targets = resolve_targets(campaign)
    check_destination(campaign.output)
    planned = plan_campaign(campaign)
    choices = _known_choices(campaign, count_launches(planned.plans), targets)
    return assemble(campaign, planned, choices, Binaries(), failures={})


def _known_choices(
    campaign: Campaign, kernels: Collection[Kernel], targets: Sequence[Target]
) -> dict[Target, dict[str, Choice]]:
    choices: dict[Target, dict[str, Choice]] = {target: {} for target in targets}
    if campaign.database_may_exist:
        with Store.open(campaign.database) as store:
            for target in targets:
                device = host_device() if target.kind == "cpu" and host_can_run(target) else None
                for kernel in kernels:
                    best = store.best(kernel, target, device) or store.best(kernel, target)
                    if best:
                        choices[target][kernel.id] = measured_choice(best)
    return choices
