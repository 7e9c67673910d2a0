"""What a campaign had to leave out, so that the rest could go on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.errors import CampaignError, Failure

_MOST_LISTED = 20


@dataclass(frozen=True)
class Omission:
    failure: Failure
    file: str
    function: str | None = None  # None for the whole file
    target: str | None = None  # None for every target

    def to_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "function": self.function,
            "target": self.target,
            "reason": str(self.failure),
            "bad_input": isinstance(self.failure, InputError),
        }


def describe(omission: Mapping[str, Any]) -> str:
    reason: str = omission["reason"]
    if omission["target"]:
        return f"@{omission['function']} for {omission['target']}: {reason}"
    return reason if reason.startswith(omission["file"]) else f"{omission['file']}: {reason}"


def summary(heading: str, omitted: Sequence[Mapping[str, Any]]) -> Failure:
    """One error for all of `omitted`. It is bad input if each of them is."""
    lines = list(dict.fromkeys(map(describe, omitted)))
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED} more"]
    kind = InputError if all(each["bad_input"] for each in omitted) else CampaignError
    return kind("\n  ".join([heading, *lines]))


def nothing_left(omissions: Sequence[Omission]) -> Failure:
    if len({str(each.failure) for each in omissions}) == 1:
        return omissions[0].failure
    return summary("nothing could be built:", [each.to_json() for each in omissions])


def raise_if_incomplete(report: Mapping[str, Any]) -> None:
    """End a command whose `report` lists work not done as a failure, once all else is done."""
    if omitted := report.get("omitted"):
        raise summary("the rest of the campaign is done, but these were left out:", omitted)
    if unfinished := report.get("unfinished"):
        lines = [f"{x['kernel']} on {x['device']}: {x['reason']}" for x in unfinished]
        heading = "the library is built, but the search of these ended early:"
        raise CampaignError("\n  ".join([heading, *lines[:_MOST_LISTED]]))
