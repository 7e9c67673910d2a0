"""Rows of results, set for people to read."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_HEADINGS = {"seconds": "time", "gflops": "GFLOP/s", "speedup": "vs default"}
_NUMBERS = {"id", "threads", "trials", "failed", "seconds", "gflops", "speedup"}
_ONLY_IF_THEY_DIFFER = {"sizes", "target"}
_UNLIMITED_WIDTH = 10_000


def print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH  # one row on each line, for grep
    console.print(make_table(rows, columns))


def make_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> Table:
    columns = [
        name
        for name in columns
        if name not in _ONLY_IF_THEY_DIFFER or any(row[name] != rows[0][name] for row in rows)
    ]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        is_number = name in _NUMBERS
        table.add_column(
            _HEADINGS.get(name, name),
            justify="right" if is_number else "left",
            no_wrap=is_number,
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(printable(_cell(name, row[name]))) for name in columns))
    return table


def format_seconds(seconds: float) -> str:
    for unit, scale in ("s", 1), ("ms", 1e-3):
        if seconds >= scale:
            return f"{seconds / scale:.4g} {unit}"
    return f"{seconds / 1e-6:.4g} us"


def printable(text: str) -> str:
    """Users' text without anything that would steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _cell(column: str, value: Any) -> str:
    if value is None:
        return "-"
    match column:
        case "seconds":
            return format_seconds(value)
        case "gflops":
            return f"{value:.1f}"
        case "speedup":
            return f"{value:.2f}x"
        case "sizes":
            return " ".join(f"s{number}={size}" for number, size in enumerate(value))
    return str(value)
