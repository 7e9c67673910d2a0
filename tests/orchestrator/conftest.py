"""Running the `tilewright` command in this process, from an empty folder."""

import sys

import pytest

from tilewright.orchestrator.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Gives the exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TILEWRIGHT_DB", raising=False)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer sets its own

    def cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["tilewright", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return cli
