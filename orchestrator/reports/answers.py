"""Asking a database that the user names, from the command line or from Python."""

from pathlib import Path
from typing import Any, Unpack

from tilewright.db import queries
from tilewright.db.queries import Filters, Row
from tilewright.db.queries.compare import THRESHOLD, Standing, compare, standings
from tilewright.db.readonly import open_for_reading
from tilewright.orchestrator.config import database_of


def answer(name: str, db: str | None, /, **options: Any) -> list[Row]:
    if name == "compare":
        return _compare(db, **queries.checked_options(name, options))
    with open_for_reading(database_of(db)) as store:
        return queries.ask(store, name, **options)


def _compare(
    db: str | None, a: str, b: str, threshold: float = THRESHOLD, **filters: Unpack[Filters]
) -> list[Row]:
    """Here, unlike on the web, each side may be a database of its own."""

    def read(side: str) -> list[Standing]:
        location, run = (side, None) if _is_database(side) else (database_of(db), side)
        with open_for_reading(location) as store:
            return standings(store, run, filters)

    return compare(read(a), read(b), threshold)


def _is_database(side: str) -> bool:
    """A campaign's name holds no slash."""
    return "/" in side or Path(side).suffix in (".db", ".sqlite", ".sqlite3")
