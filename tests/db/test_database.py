import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.db.examples import TASK, ok, start, variant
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


def test_an_up_to_date_database_opens_without_alembic(store):
    script = (
        "import sys; from tilewright.db.store import Store; Store.open(sys.argv[1]);"
        "print('alembic' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, store.database.name], text=True)
    assert output == "False\n"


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


def test_a_newer_schema_is_refused(store):
    execute(store.database.name, "UPDATE tw_schema_version SET version_num = '99'")
    with pytest.raises(InputError, match=r"newer Tilewright.*schema 99.*upgrade"):
        Store.open(store.database.name)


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


@pytest.mark.parametrize("url", ["oracle://u:secret@h/d", "postgres://u:secret@h:port/d", "://"])
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="postgresql://") as caught:
        Store.open(url)
    assert "secret" not in str(caught.value)


def test_a_full_disk_is_reported_and_loses_nothing(store):
    run = start(store)
    first = store.record_trial(run, *TASK, variant(1), ok(1))
    with store.database.transaction() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
    with pytest.raises(OSError, match=r"cannot write to the database .*full"):
        store.record_trial(run, *TASK, variant(2), ok(*range(1, 10**4)))
    assert store.trials(*TASK) == [first]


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


def test_an_open_reader_does_not_block_a_writer(store):
    run = start(store)
    with closing(sqlite3.connect(store.database.name, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM tw_measurements").fetchall()
        assert store.record_trial(run, *TASK, variant(1), ok(1)).id == 1
