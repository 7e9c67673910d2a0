"""One request for a page: its address, its questions, and its rendering."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request

from tilewright.db import queries
from tilewright.db.queries import Filters, Row
from tilewright.db.readonly import ReadOnlyDatabase
from tilewright.db.store import Store
from tilewright.orchestrator.dashboard.cells import campaign_link, readable


@dataclass(frozen=True)
class Page:
    template: str
    title: str
    values: Mapping[str, Any]
    refresh_seconds: int | None = None


class Visit:
    """All that a page shows follows from its address, so every view can be linked to."""

    def __init__(self, store: Store, request: Request) -> None:
        self.store, self.request = store, request
        self.path = quote(request.scope["path"])
        self.parameters = {key: value for key, value in request.query_params.items() if value}

    def ask(self, name: str, /, **options: Any) -> list[Row]:
        return queries.ask(self.store, name, **options)

    @property
    def location(self) -> str:
        """The database, quoted for a shell. A password is left to PGPASSWORD or ~/.pgpass."""
        return shlex.quote(self.store.database.name.replace(":***@", "@"))

    def filters(self, *more: str) -> dict[str, str]:
        names = (*Filters.__annotations__, *more)
        return {key: value for key, value in self.parameters.items() if key in names}

    def link(self, **changes: object) -> str:
        """This page with other parameters. None removes one."""
        return address(self.path, **(self.parameters | changes))


class Renderer:
    def __init__(self, store: Store) -> None:
        self._database = store.database
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("tilewright.orchestrator.dashboard"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters["as"] = lambda value, column: readable(column, value)
        self._templates.globals.update(address=address, campaign_link=campaign_link)

    def render(self, visit: Visit, page: Page) -> str:
        return self._templates.get_template(f"{page.template}.html").render(
            page=page,
            visit=visit,
            database=PurePath(self._database.name.partition("?")[0]).name,
            is_copy=isinstance(self._database, ReadOnlyDatabase) and self._database.is_copy,
            **page.values,
        )


def address(path: str, /, **parameters: object) -> str:
    query = urlencode({key: value for key, value in parameters.items() if value is not None})
    return f"{path}?{query}" if query else path
