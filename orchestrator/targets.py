"""What a campaign generates code for, and what that code is measured on."""

import os
import platform
from pathlib import Path

from tilewright.compiler.llvm.targets import resolve_target
from tilewright.compiler.records import Target
from tilewright.db.records import Device
from tilewright.orchestrator.config import Campaign


def resolve_targets(campaign: Campaign) -> tuple[Target, ...]:
    targets = (resolve_target(x.lower(), n) for x in campaign.targets for n in campaign.threads)
    return tuple(dict.fromkeys(targets))


def host_device() -> Device:
    facts: dict[str, str] = {}
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        facts.setdefault(name.strip(), " ".join(value.split()))
    # Arm kernels give the numbers of the maker and the part, and no name.
    numbers = (facts.get(name) for name in ("CPU implementer", "CPU part"))
    model = facts.get("model name") or " ".join(filter(None, [platform.machine(), *numbers]))
    return Device("cpu", model, resolve_target("cpu").features, os.cpu_count() or 1)
