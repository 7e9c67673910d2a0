"""A campaign for a CPU and for GPUs, on a Ray of one node."""

import os
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import tilewright
from tests.orchestrator.cluster import standins
from tests.orchestrator.tuning.campaigns import stored_trials, write_campaign
from tilewright.compiler.cuda.targets import missing_for_compiling, missing_for_measuring
from tilewright.orchestrator.cluster import Cluster, dispatcher
from tilewright.orchestrator.config import read_campaign
from tilewright.orchestrator.hosts import this_host
from tilewright.orchestrator.tuning import tune_campaign


@pytest.mark.skipif(missing_for_compiling() is not None, reason="needs NVRTC")
def test_a_cpu_and_two_kinds_of_gpu_are_tuned_together_and_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)
    gpus = standins.host(1, gpus=[standins.H100, standins.A100]).gpus
    host = replace(this_host(with_gpus=False), gpus=gpus)
    campaign = read_campaign(write_campaign(tmp_path), target=["cpu", "cuda"], trials=2, threads=1)
    with Cluster(host=host, agent=f"{standins.__name__}:GpulessAgent") as cluster:
        report = tune_campaign(campaign, time.monotonic(), cluster)

    tuned = {kernel["target"]: kernel["device"] for kernel in report["kernels"]}
    assert tuned == {
        host.native.name: host.cpu.name,
        "cuda:sm_90": standins.H100.name,
        "cuda:sm_80": standins.A100.name,
    }
    assert all(kernel["confirmed"] for kernel in report["kernels"])
    assert Counter((trial["device"], trial["log"]) for trial in stored_trials(tmp_path)) == {
        (host.cpu.name, ""): 2,
        (standins.H100.name, "GPU-0"): 2,
        (standins.A100.name, "GPU-1"): 2,
    }


@pytest.mark.skipif(missing_for_compiling() is not None, reason="needs NVRTC")
def test_one_device_is_finished_and_built_though_another_is_lost(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]), prepend=os.pathsep)
    monkeypatch.setattr(dispatcher, "PATIENCE_SECONDS", 0)
    slots = dispatcher.Dispatcher.slots
    monkeypatch.setattr(
        dispatcher.Dispatcher,
        "slots",
        lambda self, pool: [] if pool.device.kind == "cuda" else slots(self, pool),
    )
    host = replace(this_host(with_gpus=False), gpus=standins.host(1, gpus=[standins.H100]).gpus)
    campaign = read_campaign(write_campaign(tmp_path), target=["cpu", "cuda"], trials=2, threads=1)
    with Cluster(host=host, agent=f"{standins.__name__}:GpulessAgent") as cluster:
        while not cluster.nodes:
            cluster.wait(1)
        report = tune_campaign(campaign, time.monotonic(), cluster)
    assert [(x["device"], x["confirmed"]) for x in report["kernels"]] == [(host.cpu.name, True)]
    (omitted,) = report["omitted"]
    assert f"no node measures on {standins.H100.name}" in omitted["reason"]


@pytest.mark.skipif(missing_for_measuring() is None, reason="this machine has a GPU")
@pytest.mark.parametrize("target", ["cuda", "cuda:sm_90"])
def test_asking_for_a_missing_gpu_says_at_once_what_is_missing(tmp_path, target):
    with pytest.raises(tilewright.InputError) as refusal:
        tilewright.tune(write_campaign(tmp_path), target=["cpu", target])
    assert missing_for_measuring() in str(refusal.value)
    assert not (tmp_path / "results.db").exists()
