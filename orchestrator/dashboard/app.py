"""The routes: the API, the pages, and the files that they load."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from tilewright.compiler.errors import InputError
from tilewright.db import queries
from tilewright.db.queries.sql import ROW_LIMIT, TIME_LIMIT
from tilewright.db.store import Store
from tilewright.orchestrator.dashboard import details, overviews
from tilewright.orchestrator.dashboard.code import CodeViewer
from tilewright.orchestrator.dashboard.guard import Guard
from tilewright.orchestrator.dashboard.visit import Page, Renderer, Visit
from tilewright.orchestrator.tables import csv_text

PAGES: tuple[tuple[str, Callable[..., Page]], ...] = (
    ("/", overviews.campaigns),
    ("/kernels", overviews.kernels),
    ("/best", overviews.best),
    ("/trials", overviews.trials),
    ("/compare", overviews.compare),
    ("/failures", overviews.failures),
    ("/sql", overviews.sql),
    ("/campaigns/{name:path}", details.campaign),
    ("/kernels/{task}", details.kernel),
    ("/variants/{variant}", details.variant),
)
_CEILINGS = {"limit": ROW_LIMIT, "timeout": TIME_LIMIT}


def create_app(store: Store, *, token: str | None = None) -> FastAPI:
    """`store` comes from `open_for_reading`."""
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(title="Tilewright", openapi_url=None)
    app.middleware("http")(Guard(token))
    renderer, viewer = Renderer(store), CodeViewer(store)

    @app.get("/api")
    def query_names() -> list[str]:
        return list(queries.QUERIES)

    @app.get("/api/code")
    def code(variant: str, stage: str) -> dict[str, str | None]:
        return viewer.show(variant, stage)

    @app.get("/api/{name}")
    def answer(name: str, request: Request) -> Response:
        return _answer(store, name, request)

    @app.get("/plotly.min.js")
    def plotly() -> Response:
        script = str(files("plotly") / "package_data" / "plotly.min.js")
        return FileResponse(script, headers={"Cache-Control": "private, max-age=86400"})

    def add_page(path: str, make: Callable[..., Page]) -> None:
        @app.get(path)
        def page(request: Request) -> Response:
            visit = Visit(store, request)
            return HTMLResponse(renderer.render(visit, make(visit, **request.path_params)))

    def explain(request: Request, error: Exception) -> Response:
        status, message = (400 if isinstance(error, InputError) else 503), str(error)
        if isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        if request.scope["path"].startswith("/api/"):
            return JSONResponse({"error": message}, status)
        page = Page("error", "Nothing to show", {"message": message})
        return HTMLResponse(renderer.render(Visit(store, request), page), status)

    for path, make in PAGES:
        add_page(path, make)
    for kind in InputError, OSError, HTTPException:
        app.add_exception_handler(kind, explain)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app


def _answer(store: Store, name: str, request: Request) -> Response:
    if name not in queries.QUERIES:
        raise HTTPException(404, f"there is no such query; they are {', '.join(queries.QUERIES)}")
    given = {key: value for key, value in request.query_params.items() if value and key != "token"}
    style = given.pop("format", "json")
    if style not in ("json", "csv"):
        raise InputError(f"format: {style!r} will not do; use json or csv")
    options: dict[str, Any] = queries.checked_options(name, given)
    options |= {key: min(options[key], most) for key, most in _CEILINGS.items() if key in options}
    if name == "trials":
        options.setdefault("limit", ROW_LIMIT)

    rows = queries.ask(store, name, **options)
    is_cut = getattr(rows, "is_cut", name == "trials" and len(rows) == options.get("limit"))
    headers = {"Tilewright-Limit-Reached": "true"} if is_cut else {}
    if style == "json":
        return JSONResponse(rows, headers=headers)
    columns = list(rows[0]) if rows else getattr(rows, "columns", [])
    headers["Content-Disposition"] = f'attachment; filename="{name}.csv"'
    return Response(csv_text(rows, columns), headers=headers, media_type="text/csv")
