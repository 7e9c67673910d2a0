"""Tilewright as a user installs it: in a new environment, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent
CAMPAIGN = """
[[kernel]]
einsum = "mk,kn->mn"
dtype = "f32"
shapes = [{ m = 33, n = 47, k = 29 }]
"""
CALLER = """
import numpy, tilewright
a, b = numpy.ones((33, 29), "f"), numpy.ones((29, 47), "f")
print(tilewright.__file__, tilewright.load("out").einsum_f32_m33_n47_k29(a, b).mean(), sep="\\n")
"""


def run(*command, cwd):
    environment = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_tunes_beside_the_users_own_modules(tmp_path, source):
    uv, environment = pytest.importorskip("uv").find_uv_bin(), tmp_path / "environment"
    if source == "wheel":
        run(uv, "build", "--python", sys.executable, "--out-dir", "dist", CHECKOUT, cwd=tmp_path)
        (requirement,) = tmp_path.glob("dist/*.whl")
    elif (CHECKOUT / ".git").exists():
        requirement = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    run(uv, "venv", "--python", sys.executable, environment, cwd=tmp_path)
    run(uv, "pip", "install", "--python", environment, requirement, cwd=tmp_path)

    work = tmp_path / "work"
    (work / "configs").mkdir(parents=True)
    for name in ("db.py", "compiler.py", "configs/__init__.py"):
        (work / name).write_text("raise SystemExit('a module of the user was imported')")
    (work / "gemm.toml").write_text(CAMPAIGN)
    python, command = environment / "bin/python", environment / "bin/tilewright"
    flags = ["--trials", "3", "--db", "results.db", "--out", "out"]
    run(python, "-m", "tilewright", "tune", "gemm.toml", *flags, cwd=work)

    listing = run(command, "results", "trials", "--db", "results.db", "--format", "json", cwd=work)
    assert len({row["variant"] for row in json.loads(listing) if row["status"] == "ok"}) == 3
    installed, mean = run(python, "-c", CALLER, cwd=work).splitlines()
    assert Path(installed).is_relative_to(environment) and mean == "29.0"
