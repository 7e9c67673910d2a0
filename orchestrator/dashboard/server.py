"""Starting the dashboard on an address."""

import gc
import ipaddress
import secrets
import signal
import socket
import sys
from urllib.parse import quote

import uvicorn

from tilewright.compiler.errors import InputError
from tilewright.db.queries.sql import TIME_LIMIT
from tilewright.db.readonly import open_for_reading
from tilewright.orchestrator.dashboard.app import create_app

_SHORTEST_TOKEN = 8


def serve(db: str, host: str, port: int, token: str | None) -> None:
    """Serve until interrupted. Port 0 is any that is free."""
    with (
        open_for_reading(db, time_limit=TIME_LIMIT, may_be_empty=True) as store,
        _listen(host, port) as listener,
    ):
        address, port = listener.getsockname()[:2]
        needed = token_for(address, token)
        url = url_of(address, port, None if token else needed)
        print(f"Showing {store.database.name}; Ctrl-C stops.", file=sys.stderr)
        print(url, flush=True)
        # An access log would hold the token.
        settings = uvicorn.Config(
            create_app(store, token=needed),
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        # By default, this signal would leave the copy of an older database behind.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        gc.freeze()  # or each full collection stalls a page to walk all that was imported
        uvicorn.Server(settings).run([listener])


def token_for(address: str, chosen: str | None) -> str | None:
    """Only loopback may go without a token. Any other address gets a random one by default."""
    if chosen and len(chosen) < _SHORTEST_TOKEN:
        raise InputError(f"the token is too short; give {_SHORTEST_TOKEN} characters or more")
    if chosen or ipaddress.ip_address(address).is_loopback:
        return chosen or None
    return secrets.token_urlsafe(24)


def url_of(address: str, port: int, token: str | None) -> str:
    parsed = ipaddress.ip_address(address)
    host = f"[{address}]" if parsed.version == 6 else address
    query = f"?token={quote(token)}" if token else ""
    return f"http://{socket.gethostname() if parsed.is_unspecified else host}:{port}/{query}"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError, UnicodeError) as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error}; choose another --port or --host"
        ) from error
