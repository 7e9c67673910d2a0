import os
from dataclasses import replace

import pytest

from tests.compiler.llvm.harness import target_named
from tilewright.compiler.errors import InputError
from tilewright.compiler.llvm.targets import (
    _cgroup_quotas,
    host_can_run,
    required_features,
    resolve_target,
)


def test_the_host_runs_its_own_code():
    target = resolve_target("cpu")
    assert host_can_run(target)
    assert 1 <= target.threads <= len(os.sched_getaffinity(0))
    assert resolve_target("cpu", 5) == replace(target, threads=5)


@pytest.mark.parametrize(
    ("cpu", "machine", "width", "registers", "has", "lacks"),
    [
        ("x86-64", "x86_64", 16, 16, "sse2", "pni"),
        ("haswell", "x86_64", 32, 16, "fma", "avx512f"),
        ("znver4", "x86_64", 64, 32, "avx512_bf16", "avx512_fp16"),
        ("neoverse-n1", "aarch64", 16, 32, "asimddp", "i8mm"),
    ],
)
def test_named_cpus(cpu, machine, width, registers, has, lacks):
    target = target_named(f"cpu:{cpu}")
    assert target.triple.startswith(machine)
    assert (target.vector_bytes, target.vector_registers) == (width, registers)
    assert has in required_features(target)
    assert lacks not in required_features(target)


def test_no_host_runs_both_architectures():
    assert host_can_run(target_named("cpu:x86-64")) != host_can_run(target_named("cpu:cortex-a53"))


@pytest.mark.parametrize("name", ["cpu:haswel", "cpu:help", "cpu:", "cuda", 'cpu:a"b'])
def test_unknown_targets_are_refused_quietly(name, capfd):
    with pytest.raises(InputError, match="haswell"):
        resolve_target(name)
    assert capfd.readouterr() == ("", "")


def test_threads_must_be_positive():
    with pytest.raises(InputError, match="at least 1"):
        resolve_target("cpu", 0)


def test_quotas_of_both_cgroup_versions(tmp_path):
    files = {
        "membership": "0::/pod/job\n3:cpu,cpuacct:/old\n2:memory:/old\n",
        "pod/job/cpu.max": "max 100000\n",
        "pod/cpu.max": "250000 100000\n",
        "cpu,cpuacct/old/cpu.cfs_quota_us": "400000\n",
        "cpu,cpuacct/old/cpu.cfs_period_us": "100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(_cgroup_quotas(tmp_path / "membership", tmp_path)) == [2.5, 4]
