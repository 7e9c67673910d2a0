"""Who may ask, and what a browser may do with the answer."""

import ipaddress
import re
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import quote, unquote, urlencode

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

_COOKIE = "tilewright_token"
_HEADERS = {
    # Plotly styles its elements in line. No script runs but the two that the server has.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;"
        " base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Guard:
    """Without a token, only requests that name loopback are answered.

    A page elsewhere can point its own name at 127.0.0.1, but cannot change the Host that it sends.
    """

    def __init__(self, token: str | None) -> None:
        self._token = token

    async def __call__(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._intercept(request) or await answer(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    def _intercept(self, request: Request) -> Response | None:
        is_api = request.scope["path"].startswith("/api/")
        is_link = request.headers.get("sec-fetch-mode") == "navigate" and not is_api
        if is_from_elsewhere(request) and not is_link:
            return PlainTextResponse("Other sites may link to pages, and nothing more.", 403)
        if self._token is None:
            if _is_loopback(request.headers.get("host", "")):
                return None
            return PlainTextResponse("Ask for localhost, or start with --token.", 403)
        if self._matches(request.query_params.get("token")):
            return None if is_api else self._remember(request)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._matches(bearer) or self._matches(unquote(request.cookies.get(_COOKIE, ""))):
            return None
        message = "Add ?token=... to the address, as `tilewright dashboard` printed it."
        return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})

    def _matches(self, offered: str | None) -> bool:
        assert self._token is not None
        return secrets.compare_digest((offered or "").encode(), self._token.encode())

    def _remember(self, request: Request) -> Response:
        """Move the token to a cookie, so that addresses can be shared without it."""
        rest = urlencode([pair for pair in request.query_params.items() if pair[0] != "token"])
        path = "/" + quote(request.scope["path"].lstrip("/"))
        response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
        response.set_cookie(_COOKIE, quote(self._token or ""), httponly=True, samesite="strict")
        return response


def is_from_elsewhere(request: Request) -> bool:
    """Whether a browser says that another site's page caused this request."""
    return request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")


def _is_loopback(host: str) -> bool:
    name = re.sub(r":[0-9]*$", "", host).lower()
    try:
        return name == "localhost" or ipaddress.ip_address(name.strip("[]")).is_loopback
    except ValueError:
        return False
