"""The tests that need a GPU, run on the stand-in, so that they also run where there is none."""

import importlib
import re
import shutil
import subprocess
import sys

import pytest

from tests.cuda import stand_in

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="the stand-in needs g++")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return stand_in.environment(tmp_path_factory.mktemp("driver"))


@pytest.mark.parametrize(
    "files",
    [
        "runtime/test_gpu_function.py library/test_gpu_library.py",
        "measure/test_gpu_bench.py",
        pytest.param("tuning/test_gpu_campaign.py", marks=pytest.mark.slow),
    ],
)
def test_the_gpu_tests_pass_on_the_stand_in(environment, files, tmp_path):
    paths = [f"tests/orchestrator/{file}" for file in files.split()]
    options = ["-q", "-rs", "-m", "gpu", "-k", "not torch", f"--basetemp={tmp_path / 'inner'}"]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *options, *paths]
    root = stand_in.HERE.parents[2]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert "skipped" not in done.stdout, done.stdout


def test_the_stand_in_offers_only_what_cupy_has():
    real = pytest.importorskip("cupy")
    source = (stand_in.HERE / "site/cupy.py").read_text()
    names = re.findall(r"^        (\w+)=", source, re.MULTILINE)
    assert len(names) > 10
    assert [
        x for x in names if not hasattr(real.cuda.driver, x) and not hasattr(real.cuda.runtime, x)
    ] == []
    importlib.import_module("tilewright.orchestrator.measure.gpu.bench")
