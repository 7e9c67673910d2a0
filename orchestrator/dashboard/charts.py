"""Charts that set kernels beside one another."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from tilewright.db.queries import Row
from tilewright.db.records import Peaks
from tilewright.orchestrator.dashboard.cells import kernel_link, readable
from tilewright.orchestrator.dashboard.figures import (
    Figure,
    figure,
    hover,
    log_axis,
    plain,
    rows_axis,
    time_unit,
)

_MOST_BARS = 12
_HEIGHT = 300
_LEAST_INTENSITY = 0.01  # FLOP a byte; kernels below it only copy


def time_by_kernel(rows: Sequence[Row]) -> Figure:
    if not (rows := sorted(rows, key=lambda row: -row["share"])[:_MOST_BARS]):
        return None
    scale, unit = time_unit(rows[0]["calls"] * rows[0]["seconds"])
    notes = [
        f"{row['kernel']}\n{readable('seconds', row['seconds'])}, {row['calls']:g} a pass"
        f"\ndefault: {readable('seconds', row['default_seconds'])}"
        for row in rows
    ]

    def bars(column: str, name: str, colour: str) -> dict[str, Any]:
        lengths = [scale * row["calls"] * (row[column] or 0) for row in rows]
        return _bars(rows, lengths, notes, colour) | {"name": name}

    return figure(
        [bars("default_seconds", "default", "--faint-mark"), bars("seconds", "tuned", "--accent")],
        _HEIGHT,
        barmode="overlay",
        showlegend=True,
        xaxis={"title": {"text": unit}},
        yaxis=rows_axis([row["kernel"] for row in rows]),
    )


def gains(rows: Sequence[Row]) -> Figure:
    rows = sorted((row for row in rows if row["speedup"]), key=lambda row: -row["speedup"])
    if not (rows := rows[:_MOST_BARS]):
        return None
    texts = [readable("speedup", row["speedup"]) for row in rows]
    notes = [f"{row['kernel']}\n{text}" for row, text in zip(rows, texts, strict=True)]
    bars = _bars(rows, [row["speedup"] - 1 for row in rows], notes, "--good")
    reach = max(0.1, rows[0]["speedup"] - 1)
    return figure(
        [bars | {"base": 1, "text": texts, "textposition": "outside", "cliponaxis": False}],
        _HEIGHT,
        xaxis={
            "title": {"text": "default's time over winner's"},
            "range": [min(1, rows[-1]["speedup"]), 1 + 1.25 * reach],
        },
        yaxis=rows_axis([row["kernel"] for row in rows]),
    )


def roofline(rows: Sequence[Row], peaks: Row | None) -> Figure:
    rows = [x for x in rows if x["bytes"] and x["flops"] / x["bytes"] >= _LEAST_INTENSITY]
    if not rows:
        return None
    intensities = [row["flops"] / row["bytes"] for row in rows]
    rates = [row["gflops"] for row in rows]
    left, right = min(intensities) / 3, max(intensities) * 3
    roofs = _roofs(rows, peaks, left, right) if peaks else []
    low, high = min(rates) / 3, 1.6 * max([*rates, *(roof["y"][-1] for roof in roofs)])
    points = {
        "mode": "markers",
        "showlegend": False,
        "x": intensities,
        "y": rates,
        "marker": {
            "color": "--accent",
            "size": [7 + 16 * math.sqrt(row["share"]) for row in rows],
            "line": {"color": "--surface", "width": 1},
        },
        "customdata": list(map(kernel_link, rows)),
        **hover(
            f"{row['kernel']}\n{readable('gflops', row['gflops'])} GFLOP/s"
            f"\nof its roofline: {readable('roofline_fraction', row['roofline_fraction'])}"
            for row in rows
        ),
    }
    return figure(
        [*roofs, points],
        _HEIGHT,
        showlegend=True,
        xaxis=log_axis("FLOP a byte", left, right) | _log_range(left, right),
        yaxis=log_axis("GFLOP/s", low, high) | _log_range(low, high),
    )


def changes(rows: Sequence[Row]) -> Figure:
    rows = sorted((row for row in rows if row["change"]), key=lambda row: -abs(row["change"]))
    if not (rows := sorted(rows[: 2 * _MOST_BARS], key=lambda row: -row["change"])):
        return None
    colours = {"regression": "--bad", "gain": "--good", "same": "--faint-mark"}
    notes = [f"{row['kernel']}\n{readable('change', row['change'])}" for row in rows]
    bars = _bars(rows, [x["change"] for x in rows], notes, [colours[x["verdict"]] for x in rows])
    noise = {"array": [row["noise"] for row in rows], "color": "--muted", "thickness": 1}
    return figure(
        [bars | {"error_x": noise}],
        60 + 24 * len(rows),
        xaxis={"title": {"text": "change in time"}, "tickformat": "+.0%", "zeroline": True},
        yaxis=rows_axis([row["kernel"] for row in rows]),
    )


def _bars(
    rows: Sequence[Row], lengths: Sequence[float], notes: Sequence[str], colour: str | list[str]
) -> dict[str, Any]:
    return {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "width": min(0.62, 0.2 + 0.06 * len(rows)),
        "marker": {"color": colour},
        "customdata": list(map(kernel_link, rows)),
        **hover(notes),
    }


def _roofs(rows: Sequence[Row], peaks: Row, left: float, right: float) -> list[dict[str, Any]]:
    """For the commonest type: the roof for data in memory, and that for data in the cache."""
    rates = Peaks(peaks["flops"], tuple(map(tuple, peaks["bandwidths"])))
    ((dtype, _),) = Counter(row["dtype"] for row in rows).most_common(1)
    top = rates.flops_for([dtype]) / 1e9
    sizes = {"memory": rates.bandwidths[-1][0], "cache": min(row["bytes"] for row in rows)}
    slopes = {rates.bandwidth_at(size) / 1e9: name for name, size in reversed(sizes.items())}
    roofs = []
    for slope, name in slopes.items():
        corners = [left, min(max(top / slope, left), right), right]
        roofs.append(
            {
                "mode": "lines",
                "name": f"{name}, {slope:,.0f} GB/s",
                "x": corners,
                "y": [min(top, slope * corner) for corner in corners],
                "line": {
                    "color": "--muted",
                    "width": 1.5,
                    "dash": "dot" * (name == "cache") or None,
                },
                "hovertext": plain(f"{dtype} peak: {top:,.0f} GFLOP/s"),
                "hoverinfo": "text",
            }
        )
    return roofs


def _log_range(low: float, high: float) -> dict[str, list[float]]:
    return {"range": [math.log10(low), math.log10(high)]}
