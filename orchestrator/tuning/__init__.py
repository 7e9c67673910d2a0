"""The tuning run: search, finals and build, within the campaign's budget."""

from tilewright.orchestrator.tuning.run import tune_campaign

__all__ = ["tune_campaign"]
