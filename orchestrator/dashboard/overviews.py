"""The pages that look across campaigns."""

import math
from collections.abc import Sequence
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.db.queries import Row
from tilewright.db.queries.compare import REGRESSIONS, THRESHOLD
from tilewright.db.queries.sql import ROW_LIMIT, TIME_LIMIT
from tilewright.db.queries.trials import LATEST_FAILURES
from tilewright.db.records import Status
from tilewright.db.views import definitions
from tilewright.orchestrator.dashboard import charts
from tilewright.orchestrator.dashboard.cells import Cell, kernel_link, readable
from tilewright.orchestrator.dashboard.grids import Grid, csv_link, grid, trial_grid
from tilewright.orchestrator.dashboard.guard import is_from_elsewhere
from tilewright.orchestrator.dashboard.visit import Page, Visit

LIVE_SECONDS, IDLE_SECONDS = 2, 5
KERNEL_COLUMNS = (
    *("kernel", "operator", "dtype", "shape", "device", "threads", "trials", "failed"),
    *("trials_since_gain", "seconds", "gflops", "speedup", "roofline_fraction"),
)
_METRICS = {
    "gflops": "GFLOP/s",
    "seconds": "Time",
    "speedup": "Gain over the default",
    "roofline_fraction": "Share of the roofline",
}


def campaigns(visit: Visit) -> Page:
    rows, nodes = visit.ask("campaigns"), visit.ask("nodes")
    if not rows:
        return Page("start", "No results yet", {}, LIVE_SECONDS)
    running = [row for row in rows if row["state"] == "running"]
    working = [node for node in nodes if node["state"] == "running"]
    slots = sum(node["slots"] for node in working)
    columns = ("campaign", "state", "phase", "progress", "kernels", "trials", "failed")
    more = ("trials_per_second", "speedup", "runs", "elapsed_seconds", "started_at")
    shown = [name for name in (*columns, *more) if name != "phase" or running]
    values = {
        "rows": rows,
        "running": running,
        "working": working,
        "busy": sum((x["busy"] or 0) * x["slots"] for x in working) / slots if slots else None,
        "campaigns": grid(visit, "campaigns", rows, shown, download=csv_link("campaigns")),
        "nodes": node_grid(visit, nodes),
    }
    return Page("campaigns", "Campaigns", values, LIVE_SECONDS if running else IDLE_SECONDS)


def kernels(visit: Visit) -> Page:
    rows = visit.ask("kernels", **visit.filters())
    download = csv_link("kernels", **visit.filters())
    table = grid(visit, "kernels", rows, KERNEL_COLUMNS, download=download)
    return Page(
        "table",
        "Kernels",
        {"table": table, "caption": "Each kernel on each device", "choices": _choices(visit)},
    )


def trials(visit: Visit) -> Page:
    columns = ("id", "kernel", "shape", "campaign", "status", "seconds", "gflops", "family")
    table = trial_grid(visit, (*columns, "variant", "measured_at"), visit.filters("status"), "-id")
    choices = _choices(visit) | {"status": list(Status)}
    return Page(
        "table",
        "Trials",
        {"table": table, "caption": "Each variant's first measurement", "choices": choices},
    )


def best(visit: Visit) -> Page:
    metric = visit.parameters.get("metric", "gflops")
    if metric not in _METRICS:
        raise InputError(f"metric: {metric!r} will not do; use one of {', '.join(_METRICS)}")
    rows = visit.ask("best", **visit.filters())
    table = _heat_map(visit, rows, metric)
    values = {"table": table, "metric": metric, "metrics": _METRICS, "choices": _choices(visit)}
    return Page("best", "Best by shape and device", values)


def compare(visit: Visit) -> Page:
    runs = visit.ask("runs")
    b = visit.parameters.get("b") or (f"#{runs[0]['run']}" if runs else None)
    a = visit.parameters.get("a") or _run_before(runs, b)
    options = {"a": a, "b": b, **visit.filters("threshold")}
    rows = visit.ask("compare", **options) if a and b else []
    ratios = [1 + row["change"] for row in rows if row["change"] is not None]
    columns = ("kernel", "shape", "device", "threads", "seconds_a", "seconds_b", "change", "noise")
    titles = {"variant_a": "winner before", "variant_b": "winner after"}
    shown = (*columns, "verdict", *titles)
    values = {
        "runs": runs,
        "sides": {"a": a, "b": b},
        "threshold": visit.parameters.get("threshold", THRESHOLD),
        "worse": sum(row["verdict"] in REGRESSIONS for row in rows),
        "better": sum(row["verdict"] == "gain" for row in rows),
        "paired": len(ratios),
        "change": math.exp(sum(map(math.log, ratios)) / len(ratios)) - 1 if ratios else None,
        "chart": charts.changes(rows),
        "table": grid(
            visit, "kernels", rows, shown, titles=titles, download=csv_link("compare", **options)
        ),
    }
    return Page("compare", "Compare two runs", values)


def failures(visit: Visit) -> Page:
    filters = visit.filters("status")
    rows = visit.ask("failures", **filters)
    counts = {row["status"]: row["trials"] for row in visit.ask("statuses", **visit.filters())}
    statuses = [status for status in Status if status is not Status.OK]
    columns = ("count", "status", "cause", "kernels", "kernel", "variant", "measured_at")
    titles = {"kernel": "latest in", "variant": "its log"}
    listed = sum(row["count"] for row in rows)
    values = {
        "counts": {status.value: counts.get(status, 0) for status in statuses},
        "total": sum(counts.values()),
        "latest": listed if listed == LATEST_FAILURES else None,
        "table": grid(
            visit, "causes", rows, columns, titles=titles, download=csv_link("failures", **filters)
        ),
        "choices": _choices(visit) | {"status": statuses},
    }
    return Page("failures", "Failures", values)


def sql(visit: Visit) -> Page:
    query = visit.parameters.get("query", "")
    values: dict[str, Any] = {
        "query": query,
        "views": {name: list(view.selected_columns.keys()) for name, view in definitions().items()},
        "limits": (ROW_LIMIT, TIME_LIMIT),
        "table": None,
        "remark": None,
        "error": None,
    }
    if query and is_from_elsewhere(visit.request):
        values["remark"] = "This query came by a link from another site. Read it, then run it."
    elif query:
        try:
            rows: Any = visit.ask("sql", query=query)
        except InputError as error:
            values["error"] = str(error)
        else:
            download = csv_link("sql", query=query)
            values["table"] = grid(visit, "rows", rows, rows.columns, download=download, raw=True)
            if rows.is_cut:
                values["remark"] = f"The answer was cut after {len(rows):,} rows."
    return Page("sql", "SQL", values)


def node_grid(visit: Visit, rows: Sequence[Row]) -> Grid:
    # A grid drops `device` where all rows agree, and here it is the news.
    nodes = [row | {"hardware": row["device"] or None} for row in rows]
    columns = ("node", "campaign", "state", "hardware", "roles", "slots", "compilers", "trials")
    return grid(visit, "nodes", nodes, (*columns, "busy"))


def place_of(row: Row) -> str:
    """Where a kernel ran. Times are added up or compared only within one place."""
    threads = f"{row['threads']} thread{'s' * (row['threads'] != 1)}"
    details = [row["target"], *[threads] * row["target"].startswith("cpu")]
    return f"{row['device']}\n{', '.join(details)}"


def _choices(visit: Visit) -> dict[str, Sequence[str]]:
    (row,) = visit.ask("choices")
    return row


def _run_before(runs: Sequence[Row], later: str | None) -> str | None:
    """The run of the same campaign before `later`, or else any other."""
    found = (n for n, run in enumerate(runs) if later in (f"#{run['run']}", run["campaign"]))
    if (place := next(found, None)) is None:
        return later
    others = [*runs[place + 1 :], *runs[:place]]
    others.sort(key=lambda run: run["campaign"] != runs[place]["campaign"])
    return f"#{others[0]['run']}" if others else None


def _heat_map(visit: Visit, rows: Sequence[Row], metric: str) -> Grid:
    """A line for each kernel and a column for each place, coloured on one logarithmic scale."""
    places = {place: f"at{n}" for n, place in enumerate(sorted(set(map(place_of, rows))))}
    logarithms = [math.log(row[metric]) for row in rows if row[metric]] or [0]
    high = max(logarithms)
    # Kernels that only copy would otherwise squeeze all others into one shade.
    low = max(min(logarithms), high - math.log(300)) if metric == "gflops" else min(logarithms)
    blanks = dict.fromkeys(places.values(), Cell(readable(metric, None), "heat"))
    lines: dict[str, Row] = {}
    for row in rows:
        line = lines.setdefault(row["kernel_id"], row | blanks)
        value, level = row[metric], 0.0
        if value and high > low:
            level = max(0, (math.log(value) - low) / (high - low))
        title = f"{readable('seconds', row['seconds'])}, {row['family']}"
        cell = Cell(readable(metric, value), "heat", value, kernel_link(row), level, title)
        line[places[place_of(row)]] = cell
    return grid(
        visit,
        "best",
        list(lines.values()),
        ("kernel", "operator", "dtype", "shape", *places.values()),
        titles={column: place for place, column in places.items()},
        download=csv_link("best", **visit.filters()),
    )
