"""`results`: questions to the database."""

import csv
import json
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

app = typer.Typer(no_args_is_help=True, help="Show what has been measured.")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


Db = Annotated[
    str | None,
    typer.Option(
        "--db",
        metavar="DB",
        help="A SQLite file or a SQLAlchemy URL. Default: $TILEWRIGHT_DB, else tilewright.db.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]
Campaign = Annotated[str | None, typer.Option(metavar="NAME", help="Only this campaign's kernels.")]
Kernel = Annotated[str | None, typer.Option(metavar="NAME", help="Only this kernel.")]


@app.command()
def best(
    db: Db = None,
    campaign: Campaign = None,
    kernel: Kernel = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """The winning variant of each kernel on each device."""
    from tilewright.db.queries import best_rows
    from tilewright.db.store import Store
    from tilewright.orchestrator.config import database_of

    with Store.open(database_of(db), create=False) as store:
        rows = best_rows(store, campaign=campaign, kernel=kernel)
    where = ("kernel", "sizes", "device", "target", "threads")
    _print(rows, (*where, "trials", "seconds", "gflops", "speedup", "variant"), output_format)


@app.command()
def trials(
    db: Db = None,
    campaign: Campaign = None,
    kernel: Kernel = None,
    status: Annotated[
        str | None, typer.Option(metavar="S", help="Only this status, such as wrong_result.")
    ] = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Every variant that was tried, the oldest first."""
    from tilewright.db.queries import trial_rows
    from tilewright.db.store import Store
    from tilewright.orchestrator.config import database_of

    with Store.open(database_of(db), create=False) as store:
        rows = trial_rows(store, campaign=campaign, kernel=kernel, status=status)
    columns = ("id", "kernel", "sizes", "status", "seconds", "gflops", "family", "variant")
    _print(rows, columns, output_format)


def _print(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], style: Format) -> None:
    """A table shows just `columns`. The other formats hold everything."""
    if style is Format.JSON:
        print(json.dumps(rows, indent=2, allow_nan=False))
    elif style is Format.CSV:
        names = list(rows[0] if rows else columns)
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([names, *([_csv_cell(row[name]) for name in names] for row in rows)])
    elif rows:
        from tilewright.orchestrator.tables import print_table

        print_table(rows, columns)
    else:
        print("No results match.", file=sys.stderr)


def _csv_cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value)
    # A spreadsheet would run such a name or log as a formula.
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value
