"""How a value looks in a table, and where it leads."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from tilewright.db.queries import Row
from tilewright.orchestrator.tables import format_cell, format_raw

_SHORT_ID = 8
_LONGEST_TEXT = 2000
_TIMES = "\N{MULTIPLICATION SIGN}"
_KINDS = {
    **dict.fromkeys(("status", "state", "verdict"), "badge"),
    **dict.fromkeys(("progress", "share", "busy", "roofline_fraction"), "bar"),
    **dict.fromkeys(("started_at", "measured_at"), "time"),
    **dict.fromkeys(("variant", "variant_a", "variant_b"), "id"),
    **dict.fromkeys(("knobs", "cause", "device", "family"), "long"),
}


@dataclass(frozen=True)
class Cell:
    text: str
    kind: str = "text"
    value: Any = None  # what it sorts by
    link: str | None = None
    level: float = 0  # of a bar or a colour, from 0 to 1
    title: str | None = None


def cell_of(column: str, row: Row) -> Cell:
    value = row[column]
    if isinstance(value, Cell):
        return value
    if value is None or (column in ("failed", "gflops") and not value):
        return Cell(readable(column, value), "none")
    kind, text = _KINDS.get(column, "text"), readable(column, value)
    level = min(1, value) if kind == "bar" else 0
    shown = text[:_SHORT_ID] if kind == "id" else text
    return Cell(shown, kind, value, _link(column, row), level, text if kind == "long" else None)


def raw_cell_of(column: str, row: Row) -> Cell:
    text = format_raw(row[column])
    return Cell(text[:_LONGEST_TEXT], "none" if row[column] is None else "raw")


def readable(column: str, value: Any) -> str:
    if value is None or (column == "gflops" and not value):
        return "\N{EN DASH}"
    if column == "share" and value < 0.005:
        return "<1%"
    if column in ("trials", "failed", "count", "kernels", "trials_since_gain"):
        return f"{value:,}"
    if column == "gflops":
        return f"{value:,.0f}" if value >= 100 else f"{value:.{1 + (value < 10)}f}"
    text = format_cell(column, value)
    if column in ("speedup", "slowdown", "shape"):
        return text.replace("x", _TIMES) or "scalar"
    if column in ("status", "verdict"):
        return text.replace("_", " ")
    if "seconds" in column and text.endswith(" us"):
        return f"{value * 1e9:.4g} ns" if value < 1e-6 else text.replace("us", "\N{MICRO SIGN}s")
    return text


def campaign_link(name: str) -> str:
    return f"/campaigns/{quote(name, safe='')}"


def kernel_link(row: Row) -> str:
    return f"/kernels/{row['task']}"


def variant_link(variant: str) -> str:
    return f"/variants/{variant}"


def _link(column: str, row: Row) -> str | None:
    match column:
        case "campaign":
            return campaign_link(row[column])
        case "run":
            return f"{campaign_link(row['campaign'])}?run={row[column]}"
        case "kernel" if "task" in row:
            return kernel_link(row)
        case "variant" | "variant_a" | "variant_b":
            return variant_link(row[column])
        case "failed" if "task" in row:
            return f"/failures?task={row['task']}"
        case "failed" if "runs" in row:
            return f"/failures?campaign={quote(row['campaign'], safe='')}"
        case "failed":
            return f"/failures?run={row['run']}"
    return None
