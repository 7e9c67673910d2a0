"""Connecting to a database: locations, transactions, and bringing its schema up to date."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from tilewright.compiler.errors import InputError
from tilewright.db import schema

_LOCK_SECONDS = 60
_MIGRATION_LOCK = 0x7711E  # any number that all PostgreSQL clients agree on


class Database:
    """A database with today's schema. A failure to read or write it is an `OSError`."""

    def __init__(self, location: str | Path, *, create: bool) -> None:
        url = _parse(location)
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self.name = url.render_as_string(hide_password=True)
        if self._is_sqlite and url.database and not url.query.get("uri"):
            self.name = url.database
            _check_file(Path(url.database), create=create)
        self._engine = self._connect(url)
        try:
            self._prepare(create=create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        """Commit on success, and roll back on any exception."""
        try:
            with self._transaction(write=write) as connection:
                yield connection
        except sa.exc.OperationalError as error:
            action = "write to" if write else "read"
            raise OSError(f"cannot {action} the database {self.name}: {error.orig}") from error

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            if self._is_sqlite:
                # A reader that turns into a writer cannot wait for the lock, so take it first.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def _connect(self, url: sa.URL) -> sa.Engine:
        options = {"timeout": _LOCK_SECONDS, "isolation_level": None} if self._is_sqlite else {}
        try:
            engine = sa.create_engine(
                url,
                connect_args=options,
                json_serializer=partial(json.dumps, default=str),
                pool_pre_ping=not self._is_sqlite,
            )
        except (ImportError, sa.exc.ArgumentError) as error:
            raise InputError(
                f"cannot use this URL: {error}; correct it, or install its driver", self.name
            ) from error
        if self._is_sqlite:
            sa.event.listen(engine, "connect", _configure_sqlite)
        return engine

    def _prepare(self, *, create: bool) -> None:
        try:
            with self._transaction(write=False) as connection:
                revision = self._revision(connection)
            if revision is None and not create:
                raise InputError(
                    "this database holds no Tilewright results; run `tilewright tune` first",
                    self.name,
                )
            if revision != schema.REVISION:
                self._migrate()
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
            raise InputError(
                f"cannot open the database: {cause}; name another one with --db", self.name
            ) from error

    def _revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(schema.VERSION_TABLE):
            return None
        versions = sa.table(schema.VERSION_TABLE, sa.column("version_num"))
        revision: str | None = connection.scalar(sa.select(versions.c.version_num))
        if revision is None or (revision.isdecimal() and int(revision) <= int(schema.REVISION)):
            return revision
        raise InputError(
            f"a newer Tilewright wrote this database (schema {revision}; this one reads up to "
            f"{schema.REVISION}); upgrade Tilewright, or name another database with --db",
            self.name,
        )

    def _migrate(self) -> None:
        # Alembic is slow to import, and an up-to-date database has no use for it.
        from alembic import command, config

        if self._is_sqlite:
            self._use_write_ahead_log()
        with self._transaction(write=True) as connection:
            if not self._is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", "tilewright.db:migrations")
            command.upgrade(settings, "head")

    def _use_write_ahead_log(self) -> None:
        """Let readers and a writer work at once. The file remembers this."""
        deadline = time.monotonic() + _LOCK_SECONDS
        with closing(self._engine.raw_connection()) as connection:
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


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    # With a write-ahead log, this loses nothing to a killed process and spares a sync each trial.
    connection.execute("PRAGMA synchronous = NORMAL")


def _parse(location: str | Path) -> sa.URL:
    if isinstance(location, Path) or "://" not in location:
        return sa.URL.create("sqlite", database=str(Path(location).expanduser().absolute()))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        # Neither the text nor the parser's complaint is shown: they may hold a password.
        raise InputError(
            "the database URL is malformed; write a file's path, or postgresql://user@host/name"
        ) from None
    if url.drivername == "postgres":
        url = url.set(drivername="postgresql")
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise InputError(
            f"{url.drivername} databases are not supported; use a file's path, or postgresql://"
        )
    return url


def _check_file(path: Path, *, create: bool) -> None:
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
