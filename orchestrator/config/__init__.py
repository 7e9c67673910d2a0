"""Reading a campaign: its TOML file or lone MLIR file, and the options that override it."""

from tilewright.orchestrator.config.campaign import Campaign, database_of, read_campaign
from tilewright.orchestrator.config.files import read_mlir, template_folders
from tilewright.orchestrator.config.programs import Program

__all__ = ["Campaign", "Program", "database_of", "read_campaign", "read_mlir", "template_folders"]
