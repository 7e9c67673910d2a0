"""Failures that are neither bad input nor a bug, and so need a message but no traceback."""


class CampaignError(RuntimeError):
    """The campaign cannot give a library. What it has measured is kept."""
