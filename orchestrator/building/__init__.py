"""From a campaign to its functions, and from the database's winners to a library."""

from tilewright.orchestrator.building.assembly import Built, write_library
from tilewright.orchestrator.building.command import build_campaign
from tilewright.orchestrator.building.planning import Planned, count_launches, plan_campaign
from tilewright.orchestrator.building.preview import preview_campaign

__all__ = [
    "Built",
    "Planned",
    "build_campaign",
    "count_launches",
    "plan_campaign",
    "preview_campaign",
    "write_library",
]
