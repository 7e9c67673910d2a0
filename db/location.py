"""Reading where a database is, and naming it without its password."""

import re
from pathlib import Path

import sqlalchemy as sa

from tilewright.compiler.errors import InputError

# A mistyped URL or libpq's "host=... password=..." must not become the name of a file.
_MEANT_FOR_A_SERVER = re.compile(r"(?i)(^|/)postgres(ql)?(\+\w+)?:|\bpassword\s*=")
_MALFORMED = (
    "the database URL is malformed; write a file's path, or postgresql://user:password@host/name"
    " with any @ in the password as %40"
)


def parse_location(location: str | Path) -> sa.URL:
    """No message shows the text, or a parser's complaint about it: they may hold a password."""
    if isinstance(location, Path) or "://" not in location:
        if _MEANT_FOR_A_SERVER.search(str(location)):
            raise InputError(_MALFORMED)
        return sa.URL.create("sqlite", database=str(Path(location).expanduser().absolute()))
    try:
        url = sa.make_url(location.strip())
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(_MALFORMED) from None
    backend, plus, driver = url.drivername.lower().partition("+")
    if backend == "sqlite":
        return url.set(drivername=backend + plus + driver)
    if backend not in ("postgres", "postgresql"):
        raise InputError(
            f"{url.drivername} databases are not supported; use a file's path, or postgresql://"
        )
    if "@" in f"{url.host}{url.database}" or location.partition("?")[0].count("@") > 1:
        raise InputError(_MALFORMED)
    # A URL copied from another program may name that program's driver.
    return url.set(drivername="postgresql")


def file_of(url: sa.URL) -> Path | None:
    is_file = url.get_backend_name() == "sqlite" and not url.query.get("uri")
    return Path(url.database) if is_file and url.database and url.database != ":memory:" else None


def display_name(url: sa.URL) -> str:
    if (file := file_of(url)) is not None:
        return str(file)
    secrets = [key for key in url.query if re.search(r"(?i)pass|pwd|secret|token", key)]
    return url.difference_update_query(secrets).render_as_string(hide_password=True)


def check_file(path: Path, *, create: bool) -> None:
    if path.is_dir():
        raise InputError("this is a folder; name a database file, such as results.db", str(path))
    if not create and not path.exists():
        raise InputError(
            "there is no such database; run `tilewright tune` first, or name one with --db",
            str(path),
        )
    if not path.parent.is_dir():
        raise InputError(
            f"the folder {path.parent} does not exist; create it, or name another database",
            str(path),
        )
