"""Tables that sort, filter and page. Their state is in the address, under each table's key."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright.db.queries import Row
from tilewright.db.queries.trials import TRIAL_ORDERS
from tilewright.orchestrator.dashboard.cells import Cell, cell_of, raw_cell_of
from tilewright.orchestrator.dashboard.visit import Visit, address
from tilewright.orchestrator.tables import heading, holds_numbers

PAGE_ROWS = 50
_ONLY_IF_THEY_DIFFER = ("device", "target", "threads", "calls")


@dataclass(frozen=True)
class Heading:
    text: str
    is_number: bool
    link: str | None
    order: str | None  # "ascending" or "descending", for the column that the rows are sorted by


@dataclass(frozen=True)
class Grid:
    key: str
    headings: list[Heading]
    lines: list[list[Cell]]
    first: int
    total: int
    previous: str | None
    next: str | None
    search: str | None  # None if it has no search box
    download: str | None


def grid(
    visit: Visit,
    key: str,
    rows: Sequence[Row],
    columns: Sequence[str],
    *,
    sort: str = "",
    titles: Mapping[str, str] | None = None,
    download: str | None = None,
    raw: bool = False,
) -> Grid:
    """A table of rows that are all at hand. With `raw`, the columns' names mean nothing."""
    cell = raw_cell_of if raw else cell_of
    columns = [
        name
        for name in columns
        if raw or name not in _ONLY_IF_THEY_DIFFER or len({row[name] for row in rows}) > 1
    ]
    state = _State(visit, key, sort, columns)
    search = visit.parameters.get(f"{key}.find", "")
    shown = [row for row in rows if _mentions(row, columns, cell, search)] if search else rows
    if column := state.sort.removeprefix("-"):
        keyed = [(_sort_key(row[column]), row) for row in shown]
        known = [(value, row) for value, row in keyed if value is not None]
        known.sort(key=lambda pair: pair[0], reverse=state.sort.startswith("-"))
        shown = [row for _, row in known] + [row for value, row in keyed if value is None]
    start = state.start(len(shown))
    names = {name: name if raw else heading(name) for name in columns} | dict(titles or {})
    lines = [[cell(name, row) for name in columns] for row in shown[start : start + PAGE_ROWS]]
    headings = [state.heading(name, names[name], holds_numbers(rows, name)) for name in columns]
    return state.grid(headings, lines, len(shown), search, download)


def trial_grid(visit: Visit, columns: Sequence[str], filters: Mapping[str, Any], sort: str) -> Grid:
    """Trials may be millions, so the database sorts and pages them."""
    state = _State(visit, "trials", sort, TRIAL_ORDERS)
    total = sum(row["trials"] for row in visit.ask("statuses", **filters))
    page = {"sort": state.sort, "limit": PAGE_ROWS, "offset": state.start(total)}
    rows = visit.ask("trials", **filters, **page)
    headings = [state.heading(x, heading(x), holds_numbers(rows, x)) for x in columns]
    lines = [[cell_of(name, row) for name in columns] for row in rows]
    return state.grid(headings, lines, total, None, csv_link("trials", **filters, sort=state.sort))


def csv_link(name: str, /, **options: object) -> str:
    return address(f"/api/{name}", **options, format="csv")


class _State:
    def __init__(self, visit: Visit, key: str, sort: str, sortable: Collection[str]) -> None:
        self._visit, self._key, self._sortable = visit, key, sortable
        wanted = visit.parameters.get(f"{key}.sort", sort)
        self.sort = wanted if wanted.removeprefix("-") in sortable else sort
        page = visit.parameters.get(f"{key}.page", "1")
        self._page = max(1, int(page)) if re.fullmatch("[0-9]{1,9}", page) else 1

    def start(self, total: int) -> int:
        return PAGE_ROWS * (min(self._page, max(1, math.ceil(total / PAGE_ROWS))) - 1)

    def heading(self, column: str, text: str, is_number: bool) -> Heading:
        order = {column: "ascending", f"-{column}": "descending"}.get(self.sort)
        wanted = f"-{column}" if order == "ascending" else column
        link = self._link(sort=wanted, page=None) if column in self._sortable else None
        return Heading(text, is_number, link, order)

    def grid(
        self,
        headings: list[Heading],
        lines: list[list[Cell]],
        total: int,
        search: str | None,
        download: str | None,
    ) -> Grid:
        start = self.start(total)
        page = start // PAGE_ROWS + 1
        before = self._link(page=page - 1) if page > 1 else None
        after = self._link(page=page + 1) if start + PAGE_ROWS < total else None
        return Grid(self._key, headings, lines, start + 1, total, before, after, search, download)

    def _link(self, **changes: object) -> str:
        return self._visit.link(**{f"{self._key}.{name}": x for name, x in changes.items()})


def _mentions(
    row: Row, columns: Sequence[str], cell: Callable[[str, Row], Cell], search: str
) -> bool:
    """Whether each word is in the row, as it is shown or as it would be typed."""
    cells = [cell(name, row) for name in columns]
    typed = (each.value for each in cells if isinstance(each.value, str))
    text = " ".join([*(each.text for each in cells), *typed]).lower()
    return all(word in text for word in search.lower().split())


def _sort_key(value: Any) -> tuple[int, Any] | None:
    """Numbers come before text, and numbers within text count as numbers."""
    value = value.value if isinstance(value, Cell) else value
    if value is None:
        return None
    if isinstance(value, int | float):
        return 0, value
    return 1, re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(value).lower())
