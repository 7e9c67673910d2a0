"""GPU targets and NVRTC."""

import subprocess
import sys

import pytest

from tilewright.compiler.cuda import nvrtc, targets
from tilewright.compiler.errors import InputError
from tilewright.compiler.targets import host_can_run, resolve_target

KERNEL = 'extern "C" __global__ void k(float* x) { x[0] = x[1] * x[2] + x[3]; }'


def test_a_gpu_target_depends_on_its_architecture_alone():
    target = resolve_target("cuda:sm_90")
    assert target == resolve_target("CUDA:SM_90a", threads=8)
    assert (target.name, target.threads, target.l1_bytes) == ("cuda:sm_90", 1, 227 * 1024)
    assert target.id != resolve_target("cuda:sm_80").id
    assert resolve_target("CPU", 2) == resolve_target("cpu", 2)


@pytest.mark.parametrize(
    ("name", "message"),
    [("cuda:sm_52", "sm_75, sm_80"), ("cuda:", "sm_75, sm_80"), ("rocm", "'cuda:sm_90'")],
)
def test_unknown_targets_list_the_known(name, message):
    with pytest.raises(InputError, match=message):
        resolve_target(name)


def test_without_a_gpu_the_cure_is_named(monkeypatch):
    monkeypatch.setattr(targets, "_ask_driver", lambda: "there is no driver")
    assert targets.local_gpus() == () and not host_can_run(resolve_target("cuda:sm_90"))
    assert "needs an NVIDIA GPU" in targets.missing_for_measuring()
    with pytest.raises(InputError, match=r"there is no driver.*'cuda:sm_90'"):
        resolve_target("cuda")


def test_without_nvrtc_the_extra_is_named(monkeypatch):
    assert targets.missing_for_compiling() is None
    monkeypatch.setattr(nvrtc, "find_library", lambda: None)
    assert "tilewright[cuda13]" in targets.missing_for_compiling()
    with pytest.raises(InputError, match=r"tilewright\[cuda12\]"):
        nvrtc.cubin(KERNEL, resolve_target("cuda:sm_80"), fuse_multiply_add=True)


@pytest.mark.gpu
def test_the_gpu_found_is_its_architecture():
    gpu = targets.local_gpus()[0]
    assert resolve_target("cuda") == resolve_target(f"cuda:{gpu.architecture}")
    assert host_can_run(resolve_target("cuda")) and gpu.multiprocessors and gpu.memory_bytes


def test_another_process_gets_the_same_bytes_and_loads_no_heavy_library():
    script = f"""
import sys
from tilewright.compiler.cuda import nvrtc
from tilewright.compiler.targets import resolve_target
code = nvrtc.cubin({KERNEL!r}, resolve_target("cuda:sm_90"), fuse_multiply_add=True)
assert not {{"cupy", "xdsl", "llvmlite"}} & set(sys.modules)
sys.stdout.buffer.write(code)"""
    theirs = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert theirs.startswith(b"\x7fELF")
    assert theirs == nvrtc.cubin(KERNEL, resolve_target("cuda:sm_90"), fuse_multiply_add=True)


@pytest.mark.parametrize(("name", "compiled"), [("sm_75", "sm_75"), ("sm_90", "sm_90a")])
def test_ptx_is_for_the_target(name, compiled):
    text = nvrtc.ptx(KERNEL, resolve_target(f"cuda:{name}"), fuse_multiply_add=False)
    assert f".target {compiled}\n" in text and "fma" not in text


def test_a_failure_carries_the_log():
    with pytest.raises(nvrtc.NvrtcError, match=r'kernel\.cu\(2\): error: identifier "y"'):
        nvrtc.cubin("\nint x = y;", resolve_target("cuda:sm_90"), fuse_multiply_add=True)
