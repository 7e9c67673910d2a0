"""A real campaign on this machine's GPU."""

import json
from collections import Counter

import numpy as np
import pytest

import tilewright
from tests.orchestrator.library.handmade import ADD_SOURCE
from tests.orchestrator.tuning.campaigns import (
    FUNCTION,
    MATMUL,
    run_json,
    stored_trials,
    write_campaign,
)
from tilewright.compiler.cuda.targets import local_gpus

pytestmark = pytest.mark.gpu

DYNAMIC = '\n[[kernel]]\nfile = "add.mlir"\nsizes = { s0 = [8, 5000] }\n'
ILLEGAL = """
// @let threads = 32
// @let blocks = 1
{{ kernel() }} {
#ifdef TW_EMULATED
  __trap();
#endif
  *(volatile int *)16 = 1;
}
"""
TRIALS = 10


def test_a_campaign_outlives_an_illegal_access_and_builds_a_right_library(tmp_path):
    cupy = pytest.importorskip("cupy")
    (tmp_path / "add.mlir").write_text(ADD_SOURCE)
    (tmp_path / "matmul_f32_f32_f32.illegal.cu").write_text(ILLEGAL)
    campaign = write_campaign(tmp_path, MATMUL + DYNAMIC)
    flags = "--target", "cuda", "--trials", str(TRIALS), "--template-path", ".", "--json"
    report = run_json(tmp_path, "tune", campaign, *flags)

    assert all(local_gpus()[0].model in kernel["device"] for kernel in report["kernels"])
    trials = stored_trials(tmp_path)
    failed = [trial for trial in trials if trial["status"] != "ok"]
    assert failed and len(failed) < TRIALS
    for trial in failed:
        assert trial["status"] == "crashed" and "illegal memory access" in trial["log"], trial
    assert set(Counter(trial["variant"] for trial in failed).values()) == {1}

    (build,) = json.loads((tmp_path / "out/manifest.json").read_text())["builds"]
    assert all(function["checked"] for function in build["functions"])
    records = list(tmp_path.glob("out/sm_*/kernel_meta/*.json"))
    assert records and all(json.loads(path.read_text())["gpuSchedules"] for path in records)

    lib, random = tilewright.load(tmp_path / "out"), np.random.default_rng(0).random
    a, b = random((24, 32), np.float32), random((32, 40), np.float32)
    np.testing.assert_allclose(lib[FUNCTION](*map(cupy.asarray, (a, b))).get(), a @ b, rtol=1e-5)
    for size in 0, 1, 8, 4097, 70_001:
        x = random(size, np.float32)
        np.testing.assert_array_equal(lib.add(cupy.asarray(x), cupy.asarray(x)).get(), 2 * x)
