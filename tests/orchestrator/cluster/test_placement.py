"""What a target's name means on mixed hardware."""

from dataclasses import replace
from functools import cache

import pytest

from tests.orchestrator.cluster.standins import A100, H100, host
from tests.orchestrator.tuning.campaigns import write_campaign
from tilewright.compiler.errors import InputError
from tilewright.compiler.targets import resolve_target
from tilewright.db.records import Device
from tilewright.orchestrator.config import read_campaign
from tilewright.orchestrator.targets import place_targets


@cache
def mixed_cluster():
    def machine(cpu, model, cores, **changes):
        native = replace(targets[cpu], threads=cores)
        return host(cores, name=model, native=native, cpu=Device("cpu", model), **changes)

    targets = {cpu: resolve_target(f"cpu:{cpu}") for cpu in ("haswell", "znver4", "neoverse-n1")}
    return [
        machine("haswell", "Xeon", 4, gpus=[A100]),
        machine("znver4", "Ryzen", 8),
        machine("znver4", "EPYC", 32, gpus=[H100, H100]),
        machine("znver4", "EPYC", 16),
        machine("neoverse-n1", "Graviton", 8, role="compile", gpus=[A100, A100]),
    ]


def placed(folder, target, **options):
    campaign = read_campaign(write_campaign(folder), target=target, cluster="head", **options)
    placements = place_targets(campaign, mixed_cluster())
    return [(target.name, target.threads, device.model) for target, device in placements]


def test_cpu_and_cuda_mean_every_kind_that_measures(tmp_path):
    assert placed(tmp_path, ["cpu", "cuda"]) == [
        ("cpu:znver4", 16, "EPYC"),
        ("cpu:haswell", 4, "Xeon"),
        ("cpu:znver4", 8, "Ryzen"),
        ("cuda:sm_90", 1, H100.model),
        ("cuda:sm_80", 1, A100.model),
    ]
    assert placed(tmp_path, "cpu", threads=12) == [("cpu:znver4", 12, "EPYC")]


def test_a_name_means_its_own_kinds_or_else_all_that_run_it(tmp_path):
    assert placed(tmp_path, ["cpu:haswell", "CUDA:sm_80"], threads=2) == [
        ("cpu:haswell", 2, "Xeon"),
        ("cuda:sm_80", 1, A100.model),
    ]
    assert [model for *_, model in placed(tmp_path, "cpu:x86-64-v4")] == ["EPYC", "Ryzen"]


@pytest.mark.parametrize(
    ("target", "threads"), [("cuda:sm_100", None), ("cpu:neoverse-n1", None), ("cpu", 64)]
)
def test_a_target_that_no_node_offers_is_refused_with_what_there_is(tmp_path, target, threads):
    with pytest.raises(InputError, match=f"no node of the cluster offers {target}") as refusal:
        placed(tmp_path, target, threads=threads)
    assert "Xeon: cpu:haswell, cuda:sm_80, 4 processors" in str(refusal.value)
