import json
from importlib import metadata
from pathlib import Path

from tilewright.db.store import Store


def findings(cli, *flags):
    status, out, _ = cli("doctor", "--json", *flags)
    return status, {each["name"]: (each["status"], each["detail"]) for each in json.loads(out)}


def test_a_sound_machine_passes_and_nothing_is_written(cli, tmp_path, cache_folder):
    status, out, _ = cli("doctor")
    assert status == 0
    for name in ("CPU", "cores", "libgomp", "Ray", "GPUs", "CuPy", "NVRTC", "psycopg", "torch"):
        assert name in out
    assert not list(tmp_path.iterdir()) and not cache_folder.exists()
    Store.open("made.db").close()
    assert findings(cli, "--db", "made.db")[1]["database"] == ("ok", f"{tmp_path}/made.db opens")


def test_each_lack_has_its_cure(cli, tmp_path, monkeypatch):
    def version(name):
        raise metadata.PackageNotFoundError(name)

    Path("notes.db").write_text("This is no database, though its name says so.")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("TILEWRIGHT_CACHE", "notes.db/cache")
    monkeypatch.setattr(metadata, "version", version)
    status, found = findings(cli, "--db", "notes.db")
    assert status == 1
    for name, state, cure in [
        ("C compiler", "problem", "install cc"),
        ("cache", "problem", "TILEWRIGHT_CACHE"),
        ("database", "problem", "notes.db"),
        ("Ray", "problem", "install"),
        ("psycopg", "absent", "tilewright[postgres]"),
    ]:
        assert found[name][0] == state and cure in found[name][1]
