import json
import shutil
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from tests.orchestrator.library.handmade import Workshop
from tilewright.compiler.errors import InputError
from tilewright.orchestrator.library import build_library
from tilewright.orchestrator.runtime import load

THREADS = (1, 2, 4096)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A library whose `add` returns the thread count of its build."""
    out, host = tmp_path_factory.mktemp("loader") / "out", Workshop().target
    shops = {threads: Workshop(replace(host, threads=threads)) for threads in THREADS}
    builds = [shop.build(shop.add(f"*F(2) = {threads};")) for threads, shop in shops.items()]
    with mock.patch("tilewright.orchestrator.library.reuse.Reuse.check"):
        build_library(out, "demo", builds)
    return out


@pytest.fixture
def out(built, tmp_path):
    return shutil.copytree(built, tmp_path / "moved")


def loaded_threads(out, **choice):
    return load(out, **choice).add(*np.ones((2, 1), np.float32)).item()


def edit(out, change):
    manifest = json.loads((out / "manifest.json").read_text())
    change(manifest)
    (out / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(("cores", "threads"), [(1, 1), (2, 2), (64, 2)])
def test_the_most_threads_that_have_cores_win(out, monkeypatch, cores, threads):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cores)))
    assert loaded_threads(out) == threads


def test_the_caller_may_choose(out):
    assert loaded_threads(str(out), target="cpu", threads=4096) == 4096
    assert loaded_threads(out, target=f"cpu:{Workshop().target.cpu}", threads=1) == 1
    with pytest.raises(InputError, match=r"no build has .*threads=3: .* holds cpu:.*threads=1"):
        load(out, threads=3)
    with pytest.raises(InputError, match="no build has target='cuda'"):
        load(out, target="cuda")


def test_a_build_that_this_cpu_cannot_run_is_passed_over(out):
    edit(out, lambda manifest: manifest["builds"][1]["required_features"].append("avx4096"))
    assert loaded_threads(out) == 1
    with pytest.raises(InputError, match=r"can run no build .* needs avx4096"):
        load(out, threads=2)


def test_damage_is_explained(out):
    with pytest.raises(InputError, match="nowhere: no library is here"):
        load(out / "nowhere")
    for code in out.glob("*/*.so"):
        code.unlink()
    with pytest.raises(InputError, match=r"libdemo\.so: cannot be loaded"):
        load(out)
    edit(out, lambda manifest: manifest.update(format_version=2))
    with pytest.raises(InputError, match=r"has format 2.*upgrade Tilewright"):
        load(out)
    (out / "manifest.json").write_text("{")
    with pytest.raises(InputError, match=r"manifest\.json: cannot be read"):
        load(out)


def test_loading_imports_nothing_of_the_tuner(out):
    script = (
        "import sys; from tilewright.orchestrator.runtime import load; load(sys.argv[1]);"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, out], text=True).split()
    heavy = {"ray", "optuna", "xdsl", "sqlalchemy", "llvmlite", "islpy", "jinja2", "pydantic"}
    assert "numpy" in modules and heavy.isdisjoint(modules)


def test_a_manifest_of_the_first_release_loads(out):
    def forget_later_keys(manifest):
        manifest.pop("omitted", None)
        for build in manifest["builds"]:
            del build["functions"][0]["can_fail"]

    edit(out, forget_later_keys)
    x = np.ones(1, np.float32)
    assert load(out, threads=2).add(x, x).tolist() == [2]
