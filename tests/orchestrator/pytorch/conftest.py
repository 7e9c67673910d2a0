import pytest


@pytest.fixture(autouse=True)
def fresh_dynamo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the default database is here
    pytest.importorskip("torch").compiler.reset()
