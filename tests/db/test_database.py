import re
import sqlite3
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.db.examples import TASK, ok, start, variant
from tests.db.postgres import PASSWORD
from tilewright.compiler.errors import InputError
from tilewright.db import schema
from tilewright.db.store import Store


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_the_migrations_build_todays_schema(store):
    with store.database.transaction() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": schema.VERSION_TABLE}
        )
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_awkward_paths_urls_and_other_peoples_tables(tmp_path):
    path = tmp_path / "é 100%?#.db"
    execute(path, "CREATE TABLE trials AS SELECT 'theirs'")
    with Store.open(str(path)) as store:
        store.finish_run(store.start_run("c", {"output": tmp_path}), "finished")
    moved = path.rename(tmp_path / "moved.db")
    with Store.open(f"sqlite:///{moved}", create=False) as store:
        store.start_run("c", {})
    assert execute(moved, "SELECT state FROM tw_runs") == [("finished",), ("running",)]
    assert execute(moved, "SELECT * FROM trials") == [("theirs",)]


def test_another_kind_of_file_is_refused_and_kept(tmp_path):
    path = tmp_path / "notes.db"
    path.write_text("these are my notes\n" * 50)
    with pytest.raises(InputError, match=r"notes\.db: .*not a database"):
        Store.open(path)
    assert path.read_text() == "these are my notes\n" * 50


@pytest.mark.parametrize(
    ("name", "create", "message"),
    [
        ("missing/a.db", True, "folder .*missing does not exist"),
        ("a.db", False, "no such database"),
        (".", True, "is a folder"),
    ],
)
def test_a_bad_path_is_refused(tmp_path, name, create, message):
    with pytest.raises(InputError, match=message):
        Store.open(tmp_path / name, create=create)
    assert list(tmp_path.iterdir()) == []


def test_eight_campaigns_start_on_one_new_file_that_a_reader_holds(tmp_path):
    path = tmp_path / "shared.db"
    execute(path, "CREATE TABLE other (x)")
    reader = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM other").fetchall()
    threading.Timer(0.5, reader.close).start()

    def campaign(number):
        with Store.open(path) as store:
            run = start(store, f"campaign {number}")
            for size in [1000, *range(5 * number, 5 * number + 5)]:
                store.record_trial(run, *TASK, variant(size), ok(1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(campaign, range(8)))
    assert execute(path, "SELECT count(*) FROM tw_measurements") == [(41,)]
    assert execute(path, "SELECT * FROM tw_schema_version") == [(schema.REVISION,)]


def python(script, *arguments):
    command = [sys.executable, "-c", f"import sys\nfrom tilewright.db.store import Store\n{script}"]
    return subprocess.run(
        [*command, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[2],
    )


def test_an_up_to_date_database_opens_without_alembic(store, database_url):
    script = "Store.open(sys.argv[1]); print('alembic' in sys.modules)"
    assert python(script, database_url).stdout == "False\n"


def test_a_newer_schema_is_refused(store, database_url):
    store.database.write(
        lambda db: db.execute(sa.text("UPDATE tw_schema_version SET version_num = '99'"))
    )
    with pytest.raises(InputError, match=r"newer Tilewright.*schema 99.*upgrade"):
        Store.open(database_url)


def test_an_open_reader_does_not_block_a_writer(store):
    run = start(store)
    with store.database.transaction() as reader:
        reader.execute(sa.select(schema.measurements)).all()
        assert store.record_trial(run, *TASK, variant(1), ok(1)).id == 1


@pytest.mark.parametrize(
    "url",
    [
        "oracle://u:secret@127.0.0.1/d",
        "postgres://u:secret@127.0.0.1:port/d",
        "postgresql://u:my@secret@127.0.0.1/d",
        "postgresql://u:my@x/secret@127.0.0.1/d",
        "postgresql:/u:secret@127.0.0.1/d",
        "host=127.0.0.1 password=secret",
        "://",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="postgresql://") as caught:
        Store.open(url)
    assert "secret" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("scheme", ["postgres", "PostgreSQL", "postgresql+psycopg2"])
def test_every_spelling_of_postgresql_opens(postgres, scheme):
    with Store.open(postgres.create_database().replace("postgresql", scheme, 1)) as store:
        assert store.start_run("c", {}) == 1
        assert PASSWORD not in store.database.name


@pytest.mark.parametrize(
    ("path", "password", "message"),
    [
        ("missing", PASSWORD, '"missing" does not exist'),
        (f"missing?password={PASSWORD}", "", "does not exist"),
        ("postgres", f"{PASSWORD}-wrong", "authentication failed"),
        ("postgres?colour=red", PASSWORD, "colour"),
    ],
)
def test_a_servers_refusal_is_explained_without_the_password(postgres, path, password, message):
    url = postgres.url().replace(PASSWORD, password).removesuffix("postgres") + path
    with pytest.raises(InputError, match=message) as caught:
        Store.open(url)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_without_psycopg_the_message_names_the_extra(postgres, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r"pip install 'tilewright\[postgres\]'"):
        Store.open(postgres.url())


def test_a_disk_that_fills_is_reported_and_loses_nothing(tmp_path):
    path = tmp_path / "results.db"
    Store.open(path).close()
    script = """
import resource
from tests.db.examples import TASK, ok, start, variant
resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))
with Store.open(sys.argv[1]) as store:
    run = start(store)
    for size in range(1000):
        print(store.record_trial(run, *TASK, variant(size), ok(1)).id)
"""
    done = python(script, path)
    assert re.search(r"OSError: cannot write to .*results.db: .*disk is full", done.stderr)
    assert execute(path, "PRAGMA integrity_check") == [("ok",)]
    with Store.open(path) as store:
        assert [str(trial.id) for trial in store.trials(*TASK)] == done.stdout.split() != []
        store.record_trial(start(store), *TASK, variant(1000), ok(1))
