"""Named questions about results, for the command line, Python and the web alike.

Each answer is a list of rows that are ready to print as JSON.
"""

import inspect
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, get_args

from tilewright.compiler.errors import InputError
from tilewright.db.queries.campaigns import campaign_rows, node_rows, run_rows
from tilewright.db.queries.catalog import Filters, Row
from tilewright.db.queries.compare import compare_rows
from tilewright.db.queries.kernels import (
    best_rows,
    choice_rows,
    finalist_rows,
    kernel_rows,
    peak_rows,
)
from tilewright.db.queries.sql import sql_rows
from tilewright.db.queries.trials import (
    convergence_rows,
    failure_rows,
    status_rows,
    trial_rows,
)
from tilewright.db.queries.variants import measurement_rows, variant_rows
from tilewright.db.rows import storable
from tilewright.db.store import Store

__all__ = ["QUERIES", "Filters", "Row", "ask", "best_rows", "checked_options", "trial_rows"]

QUERIES: Mapping[str, Callable[..., list[Row]]] = MappingProxyType(
    {
        "campaigns": campaign_rows,
        "runs": run_rows,
        "nodes": node_rows,
        "kernels": kernel_rows,
        "best": best_rows,
        "finalists": finalist_rows,
        "peaks": peak_rows,
        "trials": trial_rows,
        "statuses": status_rows,
        "convergence": convergence_rows,
        "failures": failure_rows,
        "variant": variant_rows,
        "measurements": measurement_rows,
        "compare": compare_rows,
        "choices": choice_rows,
        "sql": sql_rows,
    }
)
_LARGEST_INTEGER = 2**31 - 1  # of an id, on PostgreSQL


def ask(store: Store, name: str, /, **options: Any) -> list[Row]:
    """Answer the query of this name. Numbers may be given as text, and None means not given."""
    checked = checked_options(name, options)
    return QUERIES[name](store, **checked)


def checked_options(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if name not in QUERIES:
        raise InputError(f"there is no query {name!r}; the queries are {', '.join(QUERIES)}")
    types, required = _options_of(QUERIES[name])
    given = {key: value for key, value in options.items() if value is not None}
    if unknown := given.keys() - types.keys():
        raise InputError(f"{name} has no option {min(unknown)!r}; it takes {', '.join(types)}")
    if missing := [key for key in required if key not in given]:
        raise InputError(f"{name} needs {' and '.join(missing)}")
    return {key: _converted(key, value, types[key]) for key, value in given.items()}


def _options_of(query: Callable[..., list[Row]]) -> tuple[dict[str, Any], list[str]]:
    """The type of each option, and those that have no default."""
    types, required = {}, []
    for each in list(inspect.signature(query).parameters.values())[1:]:
        if each.kind is each.VAR_KEYWORD:
            types.update(Filters.__annotations__)
        else:
            types[each.name] = each.annotation
            required += [each.name] * (each.default is each.empty)
    return types, required


def _converted(option: str, value: Any, annotation: Any) -> Any:
    kind = (get_args(annotation) or (annotation,))[0]
    if kind is str:
        return storable(str(value))
    try:
        number = kind(value)
    except (TypeError, ValueError, OverflowError):
        number = -1
    if not 0 <= number <= _LARGEST_INTEGER:
        what = "a whole number" if kind is int else "a number"
        raise InputError(f"{option}: {value!r} will not do; give {what} that is not negative")
    return number
