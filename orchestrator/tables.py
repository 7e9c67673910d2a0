"""Rows of results, set for people to read, and as CSV."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_Row = Mapping[str, Any]

_HEADINGS = {
    "seconds": "time",
    "seconds_a": "before",
    "seconds_b": "after",
    "seconds_low": "low",
    "seconds_high": "high",
    "default_seconds": "default",
    "compile_seconds": "compiling",
    "elapsed_seconds": "elapsed",
    "gflops": "GFLOP/s",
    "speedup": "vs default",
    "operator": "op",
    "roofline_fraction": "of roofline",
    "trials_per_second": "trials/s",
    "trials_since_gain": "since a gain",
    "started_at": "started",
    "measured_at": "measured",
}
_ONLY_IF_THEY_DIFFER = {"sizes", "target"}
_UNLIMITED_WIDTH = 10_000
_TABLE_ROWS = 200  # Rich takes about a second for each thousand


def print_table(rows: Sequence[_Row], columns: Sequence[str], *, raw: bool = False) -> None:
    """With `raw`, the columns are a user's own, so their names mean nothing."""
    console = Console()
    if len(rows) > _TABLE_ROWS:
        print("\n".join(_plain_lines(rows, columns, raw=raw)))
        return
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH  # one row on each line, for grep
    console.print(make_table(rows, columns, raw=raw))


def make_table(rows: Sequence[_Row], columns: Sequence[str], *, raw: bool = False) -> Table:
    headings, numbers, cells = _set(rows, columns, raw=raw)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title, is_number in zip(headings, numbers, strict=True):
        justify: Any = "right" if is_number else "left"
        table.add_column(Text(title), justify=justify, no_wrap=is_number, overflow="fold")
    for line in cells:
        table.add_row(*map(Text, line))
    return table


def heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " "))


def holds_numbers(rows: Iterable[_Row], column: str) -> bool:
    first = next((row[column] for row in rows if row[column] is not None), 0)
    return isinstance(first, int | float) and not isinstance(first, bool)


def format_cell(column: str, value: Any) -> str:
    if value is None:
        return "-"
    match column:
        case "elapsed_seconds":
            minutes, seconds = divmod(round(value), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removeprefix("0:")
        case _ if "seconds" in column.split("_"):
            return format_seconds(value)
        case "gflops":
            return f"{value:.1f}"
        case "trials_per_second":
            return f"{value:.2f}"
        case "speedup" | "slowdown":
            return f"{value:.2f}x"
        case "share" | "progress" | "busy" | "roofline_fraction":
            return f"{value:.0%}"
        case "change":
            return f"{value:+.1%}"
        case "noise":
            return f"{value:.1%}"
        case "calls":
            return f"{value:g}"
        case "sizes":
            return " ".join(f"s{number}={size}" for number, size in enumerate(value))
        case "knobs":
            return " ".join(f"{name}={each}" for name, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def format_raw(value: Any) -> str:
    return json.dumps(value) if isinstance(value, list | dict | None) else str(value)


def format_seconds(seconds: float) -> str:
    for unit, scale in ("s", 1), ("ms", 1e-3):
        if seconds >= scale:
            return f"{seconds / scale:.4g} {unit}"
    return f"{seconds / 1e-6:.4g} us"


def printable(text: str) -> str:
    """Users' text without anything that would steer a terminal."""
    return text if text.isprintable() else "".join(map(_printable_character, text))


def csv_text(rows: Iterable[_Row], columns: Sequence[str]) -> str:
    lines = []
    for cells in [columns, *([row[name] for name in columns] for row in rows)]:
        # The writer quotes a lone carriage return only if its own line ending has one.
        csv.writer(line := io.StringIO()).writerow(map(_csv_cell, cells))
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def _csv_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value)
    # A spreadsheet would run such a name or log as a formula.
    if isinstance(value, str) and (
        value[:1] in ("\t", "\r") or value.lstrip()[:1] in tuple("=+-@")
    ):
        return f"'{value}"
    return value


def _printable_character(character: str) -> str:
    return character if character.isprintable() else repr(character)[1:-1]


def _set(
    rows: Sequence[_Row], columns: Sequence[str], *, raw: bool
) -> tuple[list[str], list[bool], list[list[str]]]:
    """The headings, which columns hold numbers, and the cells."""
    columns = [
        name
        for name in columns
        if raw or name not in _ONLY_IF_THEY_DIFFER or any(x[name] != rows[0][name] for x in rows)
    ]
    cells = [
        [printable(format_raw(row[x]) if raw else format_cell(x, row[x])) for x in columns]
        for row in rows
    ]
    headings = [printable(name if raw else heading(name)) for name in columns]
    return headings, [holds_numbers(rows, name) for name in columns], cells


def _plain_lines(rows: Sequence[_Row], columns: Sequence[str], *, raw: bool) -> Iterable[str]:
    headings, numbers, cells = _set(rows, columns, raw=raw)
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    form = "  ".join(f"{{:{'<>'[n]}{width}}}" for n, width in zip(numbers, widths, strict=True))
    title = form.format(*headings)
    rule = "\N{BOX DRAWINGS LIGHT HORIZONTAL}" if sys.stdout.encoding == "utf-8" else "-"
    return (title.rstrip(), rule * len(title), *(form.format(*line).rstrip() for line in cells))
