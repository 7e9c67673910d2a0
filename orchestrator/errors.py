"""Failures that are neither bad input nor a bug, and so need a message but no traceback."""

from tilewright.compiler.errors import InputError


class CampaignError(RuntimeError):
    """The campaign cannot give a library. What it has measured is kept."""


Failure = InputError | CampaignError  # as a value: it costs one file or kernel, and not the rest
