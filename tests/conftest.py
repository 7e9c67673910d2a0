import pytest


@pytest.fixture(scope="session")
def postgres():
    """One real server for all tests. A test that stops it must start it again."""
    from tests.db.postgres import Server, programs

    if programs() is None:
        pytest.skip("PostgreSQL is not installed")
    with Server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Where a new database can be made, on each engine."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'results.db'}"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture
def store(database_url):
    from tilewright.db.store import Store

    with Store.open(database_url) as opened:
        yield opened
