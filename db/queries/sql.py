"""A question in the user's own SQL."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.db.queries.catalog import Row
from tilewright.db.readonly import ReadOnlyDatabase
from tilewright.db.store import Store

ROW_LIMIT = 10_000
TIME_LIMIT = 10.0
_CHARACTERS_A_ROW = 5000  # on average, so that a few huge rows cannot fill the memory either


class Answer(list[Row]):
    """Rows that know their columns even if there are none, and whether more were left out."""

    def __init__(self, columns: Sequence[str]) -> None:
        super().__init__()
        self.columns = list(columns)
        self.is_cut = False


def sql_rows(
    store: Store, *, query: str, limit: int = ROW_LIMIT, timeout: float = TIME_LIMIT
) -> Answer:
    if not isinstance(store.database, ReadOnlyDatabase):
        raise TypeError("a user's SQL needs a store from open_for_reading")
    if not query.strip():
        raise InputError("the query is empty; try SELECT * FROM tilewright_best")
    room = max(limit, ROW_LIMIT) * _CHARACTERS_A_ROW
    with store.database.rows_of(query, timeout) as (columns, rows):
        answer = Answer(_distinct(columns))
        for row in rows:
            if len(answer) == limit or room < 0:
                answer.is_cut = True
                break
            values = list(map(_as_json, row))
            room -= sum(len(str(value)) for value in values)
            answer.append(dict(zip(answer.columns, values, strict=True)))
    return answer


def _distinct(names: Iterable[str]) -> list[str]:
    """A join may give two columns one name."""
    columns: list[str] = []
    for name in names:
        unique, number = name, 1
        while unique in columns:
            unique = f"{name}_{(number := number + 1)}"
        columns.append(unique)
    return columns


def _as_json(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case Decimal() if value.is_finite() and value == value.to_integral_value():
            return int(value)
        case float() | Decimal():
            return float(value) if math.isfinite(value) else str(float(value))
        case list() | tuple():
            return list(map(_as_json, value))
        case dict():
            return {key: _as_json(item) for key, item in value.items()}
        case bytes():
            return value.hex()
        case date() | time():
            return value.isoformat()
    return str(value)
