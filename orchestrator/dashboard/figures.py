"""What all charts share. A figure is Plotly's JSON, or None if there is nothing to draw.

Colours are named `--like-this`, and the page fills them in from its theme. A point's `customdata`
is the address that a click opens.
"""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

Figure = dict[str, Any] | None

_LONGEST_LABEL = 26


def figure(traces: Sequence[dict[str, Any]], height: int, **layout: Any) -> Figure:
    return {"data": list(traces), "layout": {"height": height, **layout}}


def plain(text: str) -> str:
    """Plotly reads tags and entities in a label."""
    return html.escape(text, quote=False)


def label(text: str) -> str:
    if len(text) > _LONGEST_LABEL:
        half = _LONGEST_LABEL // 2
        text = f"{text[: half - 1]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"
    return plain(text)


def hover(texts: Iterable[str]) -> dict[str, Any]:
    return {"hovertext": [plain(x).replace("\n", "<br>") for x in texts], "hoverinfo": "text"}


def rows_axis(labels: Sequence[str]) -> dict[str, Any]:
    """An axis with a line for each label, from the top down. Labels may repeat."""
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(label, labels)),
        "range": [len(labels) - 0.4, -0.6],
        "showgrid": False,
        "fixedrange": True,
    }


def time_unit(seconds: float) -> tuple[float, str]:
    """How many of the unit that suits such a time make a second, and its name."""
    units = ((1.0, "s"), (1e3, "ms"), (1e6, "\N{MICRO SIGN}s"))
    return next((unit for unit in units if seconds * unit[0] >= 1), (1e9, "ns"))


def log_axis(title: str, low: float, high: float) -> dict[str, Any]:
    """Plotly's own labels on a logarithmic axis drop the power of ten from 2 and 5."""
    axis: dict[str, Any] = {"type": "log", "title": {"text": title}}
    if high / low > 4:
        steps = (1, 2, 5) if high / low < 300 else (1,)
        powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1)
        ticks = [step * 10.0**power for power in powers for step in steps]
        axis |= {"tickvals": ticks, "ticktext": [f"{tick:,g}" for tick in ticks]}
    return axis
