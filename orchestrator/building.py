"""From a campaign to its functions, and from the database's winners to a library."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tilewright.compiler.driver import plan_functions
from tilewright.compiler.errors import InputError
from tilewright.compiler.llvm.targets import host_can_run
from tilewright.compiler.plan import FunctionPlan
from tilewright.compiler.records import Binary, Kernel, Target
from tilewright.db.records import Best
from tilewright.db.store import Store
from tilewright.orchestrator.config import Campaign
from tilewright.orchestrator.errors import CampaignError
from tilewright.orchestrator.library import (
    Build,
    BuildError,
    Choice,
    build_library,
    check_destination,
)
from tilewright.orchestrator.targets import host_device, resolve_targets


def plan_campaign(campaign: Campaign) -> tuple[FunctionPlan, ...]:
    plans: dict[str, FunctionPlan] = {}
    for program in campaign.programs:
        for plan in plan_functions(
            program.source,
            program.file,
            constant_args=program.constant_args,
            sizes=program.sizes or None,
            numerics=campaign.numerics,
        ):
            if plan.name in plans:
                message = f"@{plan.name} is also defined in {plans[plan.name].file}: rename one"
                raise InputError(message, plan.file)
            plans[plan.name] = plan
    return tuple(plans.values())


def count_launches(plans: Sequence[FunctionPlan]) -> Counter[Kernel]:
    """The kernels to tune, and how often one call of every function launches each."""
    calls = (call for plan in plans for call in plan.calls if not call.at_bind)
    return Counter(kernel for call in calls for kernel in call.kernels)


def build_campaign(campaign: Campaign) -> tuple[int, int]:
    """Build without measuring. Returns how many kernels had a winner, and how many there are."""
    targets = resolve_targets(campaign)
    check_destination(campaign.output)
    plans = plan_campaign(campaign)
    kernels = count_launches(plans)
    winners: dict[Target, dict[Kernel, Best]] = {target: {} for target in targets}
    if campaign.database_may_exist:
        with Store.open(campaign.database) as store:
            for target in targets:
                found = {kernel: _best_known(store, kernel, target) for kernel in kernels}
                winners[target] = {kernel: best for kernel, best in found.items() if best}
    write_library(campaign, plans, winners, binaries={})
    return sum(map(len, winners.values())), len(kernels) * len(targets)


def write_library(
    campaign: Campaign,
    plans: tuple[FunctionPlan, ...],
    winners: Mapping[Target, Mapping[Kernel, Best]],
    binaries: Mapping[str, Binary],
) -> None:
    """`binaries` holds what is compiled already, by the variant's id."""
    builds = [
        Build(
            target,
            plans,
            {kernel.id: _choice(best, binaries) for kernel, best in of_target.items()},
            campaign.template_path,
        )
        for target, of_target in winners.items()
    ]
    try:
        build_library(campaign.output, campaign.name, builds)
    except BuildError as error:
        raise CampaignError(str(error)) from error


def _best_known(store: Store, kernel: Kernel, target: Target) -> Best | None:
    """The winner on a machine like this one, or else on any that the target ran on."""
    here = store.best(kernel, target, host_device()) if host_can_run(target) else None
    return here or store.best(kernel, target)


def _choice(best: Best, binaries: Mapping[str, Binary]) -> Choice:
    evidence = {
        "source": "measured",
        "device": best.device.name,
        "seconds": best.seconds,
        "default_seconds": best.default_seconds,
        "trials": best.trial_count,
        "confirmed": best.confirmed,
        "samples": list(best.samples),
    }
    return Choice(
        best.variant, checked=True, evidence=evidence, binary=binaries.get(best.variant.id)
    )
