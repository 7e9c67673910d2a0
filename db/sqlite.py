"""What only a SQLite file needs."""

import itertools
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

LOCK_SECONDS = 60


def configure(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    # With a write-ahead log, this loses nothing to a killed process and spares a sync each trial.
    connection.execute("PRAGMA synchronous = NORMAL")


def use_write_ahead_log(engine: sa.Engine) -> None:
    """Let readers and a writer work at once. The file remembers this."""
    deadline = time.monotonic() + LOCK_SECONDS
    with closing(engine.raw_connection()) as connection:
        while True:
            try:
                connection.cursor().execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                # When two processes switch at once, SQLite refuses one without waiting.
                is_busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not is_busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)


@contextmanager
def backed_up(path: Path, revision: str) -> Iterator[Path]:
    """A copy beside the file, which stays unless the change fails. Hold the write lock first."""
    suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (Path(f"{path}.schema{revision}{suffix}.bak") for suffix in suffixes)
    backup = next(name for name in names if not name.exists())
    partial = Path(f"{backup}.partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(path.stat().st_mode)
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(partial)) as copy:
            source.backup(copy)
        yield partial.replace(backup)
    except BaseException:
        partial.unlink(missing_ok=True)
        backup.unlink(missing_ok=True)
        raise
