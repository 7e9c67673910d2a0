import json
import os
import platform
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import tilewright
from tests.orchestrator.test_cache import full_disk
from tilewright.compiler.driver import VariantCompiler, search_space
from tilewright.compiler.errors import ScheduleError
from tilewright.compiler.targets import resolve_target
from tilewright.db.records import Device, Outcome, Status
from tilewright.db.store import Store
from tilewright.orchestrator import parallel
from tilewright.orchestrator.building import count_launches, plan_campaign, preview
from tilewright.orchestrator.config import read_campaign
from tilewright.orchestrator.library import reuse

EXAMPLES = Path(str(files("tilewright.configs"))) / "examples"
X = np.arange(8, dtype=np.float32)
BROKEN = "func.func @f() {\n  %0 = = 1\n}\n"


def write_model(name, op, size=8):
    """Every exported model calls its function `main`."""
    type = f"tensor<{size}xf32>"
    Path("models").mkdir(exist_ok=True)
    Path("models", f"{name}.mlir").write_text(
        f"func.func @main(%x: {type}) -> {type} {{\n"
        f"  %y = arith.{op} %x, %x : {type}\n  return %y : {type}\n}}\n"
    )


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def manifest():
    return json.loads(Path("out/manifest.json").read_text())


@pytest.fixture
def build(cli):
    write_model("double", "addf")
    write_model("square", "mulf")
    entry = '[[kernel]]\nfile = "models/*.mlir"\nname = "{file}"\n'
    Path("c.toml").write_text(f'output = "out"\nthreads = 1\n{entry}')

    def build(*flags, status=0):
        ending, out, err = cli("build", "c.toml", "--json", *flags)
        assert ending == status, err
        return json.loads(out or "{}") | {"err": err}

    return build


def work(report):
    return report["compiled"], report["linked"], report["checked"]


def test_a_rebuild_does_only_what_changed(build, monkeypatch, cache_folder):
    assert work(build()) == (2, 1, 2)
    first = contents()
    shutil.rmtree("out")
    with monkeypatch.context() as patch:
        for owner, name in (VariantCompiler, "compile"), (reuse, "link"), (parallel, "Sandbox"):
            patch.delattr(owner, name)
        assert work(build()) == (0, 0, 0)
    assert contents() == first

    write_model("square", "subf")
    assert work(build()) == (1, 1, 1)
    library = tilewright.load("out")
    assert (library.double(X) == 2 * X).all() and not library.square(X).any()

    second = contents()
    for path in cache_folder.rglob("??/*"):
        path.write_bytes(path.read_bytes()[:-1])
    assert work(build()) == (2, 1, 2)
    assert contents() == second


def test_bad_files_are_left_out_and_the_rest_is_built(build):
    Path("models/broken.mlir").write_text(BROKEN)
    Path("models/bytecode.mlir").write_bytes(b"ML\xefR\x0d")
    report = build(status=2)
    assert report["err"].count("error: ") == 1
    assert "models/broken.mlir:2: " in report["err"] and "MLIR bytecode" in report["err"]
    assert report["omitted"] == manifest()["omitted"]
    assert {Path(each["file"]).stem for each in report["omitted"]} == {"broken", "bytecode"}
    assert (tilewright.load("out").square(X) == X * X).all()
    with pytest.raises(tilewright.InputError, match="these were left out"):
        tilewright.build("c.toml")

    before = contents()
    Path("models/square.mlir").write_text(BROKEN)
    assert "stays as it was, because the new one would lack @square" in build(status=2)["err"]
    assert contents() == before


def test_a_kernel_that_does_not_compile_costs_its_function(build, monkeypatch):
    def compile(self, kernel, *rest, works=VariantCompiler.compile):
        if kernel.name == "square":
            raise ScheduleError("it does not fit")
        return works(self, kernel, *rest)

    monkeypatch.setattr(VariantCompiler, "compile", compile)
    (omission,) = build(status=1)["omitted"]
    assert (omission["function"], omission["reason"]) == ("square", "it does not fit")
    assert [each["name"] for each in manifest()["builds"][0]["functions"]] == ["double"]


def test_namesakes_are_told_how_to_differ(cli, build):
    Path("c.toml").write_text('[[kernel]]\nfile = ["models/*.mlir", "models/double.mlir"]')
    status, out, err = cli("tune", "c.toml", "--dry-run", "--json")
    assert (status, json.loads(out)["functions"]) == (2, ["main"])
    assert err.count("@main is also defined in models/double.mlir") == 1 and "{file}" in err


def test_a_full_disk_leaves_the_previous_library(build, tmp_path):
    build()
    before = contents()
    with full_disk(8192):
        assert "stays as it was: make room" in build(status=1)["err"]
    assert contents() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.toml", "models", "out"]


def test_processes_give_what_one_does(build, monkeypatch):
    Path("models/broken.mlir").write_text(BROKEN)
    campaign = read_campaign(Path("c.toml"))
    alone = plan_campaign(campaign)
    monkeypatch.setattr(parallel, "_START_SECONDS", 1e-9)
    monkeypatch.setattr(
        os, "sched_getaffinity", lambda _, real=os.sched_getaffinity: [*real(0)] * 2
    )
    monkeypatch.setattr(parallel, "_MOST_PROCESSES", 2)
    together = plan_campaign(campaign)
    assert together.plans == alone.plans
    assert [x.to_json() for x in together.omissions] == [x.to_json() for x in alone.omissions]


def test_threads_are_swept_and_a_winner_comes_from_any_device(build):
    target, plans = resolve_target("cpu", 2), plan_campaign(read_campaign(Path("c.toml"))).plans
    kernel, _ = count_launches(plans)
    variant, device = search_space(kernel, target).default, Device("cpu", "Abacus")
    with Store.open("tilewright.db") as store:
        run = store.start_run("c", {})
        store.add_kernel(run, kernel, target, device)
        store.record_trial(run, kernel, target, device, variant, Outcome(Status.OK, (1e-3,)))
    assert build("--threads", "1,2")["tuned"] == 1
    one, two = manifest()["builds"]
    assert (one["target"]["threads"], two["target"]["threads"]) == (1, 2)
    assert "Abacus" in two["kernels"][0]["evidence"]["device"]


def test_what_this_machine_cannot_hold_is_built_unchecked_and_not_tuned(cli, build, caplog):
    write_model("square", "mulf", size=2**36)
    assert build()["checked"] == 1
    assert "checking @square needs about 2 TiB of memory" in caplog.text
    (entry,) = manifest()["builds"]
    for part in ("functions", "kernels"):
        assert [each["checked"] for each in entry[part]] == [True, False]
    (omission,) = plan_campaign(read_campaign(Path("c.toml")), to_tune_here=True).omissions
    assert "tuning @square needs about 2 TiB" in str(omission.failure)


def test_a_dry_run_lists_kernels_spaces_and_devices(cli, tmp_path):
    foreign = {"x86_64": "cpu:neoverse-n1", "aarch64": "cpu:haswell"}[platform.machine()]
    example = EXAMPLES / "linear_relu.mlir"
    report = tilewright.tune(example, target=["CPU", foreign], threads=1, dry_run=True)
    assert [(row["kernel"], row["points"] > 1000) for row in report["kernels"]] == [
        ("linear_relu", True)
    ] * 2
    assert [len(each["devices"]) for each in report["targets"]] == [1, 0]
    status, out, _ = cli("tune", example, "--dry-run", "--trials", 5)
    assert status == 0
    assert "linear_relu" in out and "Kernels: 1. Budget: 5 trials for each kernel." in out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
@pytest.mark.parametrize("every_space", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_example_runs_dry(cli, example, every_space, monkeypatch):
    def size_of_the_last(method, jobs, seconds):
        return parallel.run_compiler(method, jobs[-1:], seconds=0) * len(jobs)

    if not every_space:  # deriving them is most of the time
        monkeypatch.setattr(preview, "run_compiler", size_of_the_last)
    flags = ("--cluster", "local", "--target", "cpu", "--threads", 1, "--out", "out")
    status, out, err = cli("tune", example, "--dry-run", "--json", *flags)
    assert (status, err) == (0, "")
    assert all(row["points"] for row in json.loads(out)["kernels"])
