"""PyTorch's side of the GPU benchmark, and how contenders are timed on a GPU."""

import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from tests.benchmarks import method
from tests.workloads import export
from tests.workloads.blocks import EPILOGUES

FLUSHED_BYTES = 256 << 20
CALLS_PER_TURN = 10
HEAD_START_CYCLES = 6_000_000  # some milliseconds, in which the host enqueues a whole turn
PAUSE_SECONDS = 0.05  # so that no contender finds the GPU slowed by the heat of the last


def error_against_pytorch(ours, name):
    """Our function on CUDA tensors, against eager PyTorch on the CPU."""
    module, arguments = export.build(name)
    results = ours(*(argument.cuda() for argument in arguments))
    results = results if isinstance(results, tuple) else (results,)
    with torch.inference_mode():
        wanted = export.expected(module, arguments)
    return method.check(tuple(export.to_numpy(result.cpu()) for result in results), wanted)


def contenders(ours, name, peer, folder):
    """Calls of our function and of the peer on the same tensors, both checked."""
    torch.backends.cuda.matmul.allow_tf32 = False
    module, inputs = _on_gpu(name)
    arguments = (*inputs, *export.weights(module).values())
    wanted = module(*inputs)
    result = torch.full_like(wanted, torch.nan)
    calls = {"ours": lambda: ours(*arguments, out=result)}
    _require_close(calls["ours"](), wanted)
    if peer == "copy":
        return calls | {peer: lambda: result.copy_(inputs[0])}
    if peer == "Inductor":
        os.environ.update(_cache_folders(folder, "inductor"))
        module = _autotuned(module)
        _require_close(module(*inputs), wanted)
    return calls | {peer: lambda: module(*inputs)}


def race(contenders, *, quick):
    """Each contender's median seconds between two events. Every call finds L2 flushed."""
    flushed = torch.zeros(FLUSHED_BYTES // 4, device="cuda")
    times = {name: [] for name in contenders}
    for lap in range(4 if quick else 10):
        for name, call in sorted(contenders.items(), reverse=bool(lap % 2)):
            time.sleep(PAUSE_SECONDS)
            seconds = _turn(call, flushed)
            times[name] += seconds if lap else []  # the first lap is the warm-up
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def _turn(call, flushed):
    events = [[torch.cuda.Event(enable_timing=True) for _ in "ab"] for _ in range(CALLS_PER_TURN)]
    torch.cuda._sleep(HEAD_START_CYCLES)
    for start, end in events:
        flushed.sum()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return [start.elapsed_time(end) / 1e3 for start, end in events]


def _on_gpu(name):
    module, inputs = export.peer(name)
    return module.cuda(), [tensor.cuda() for tensor in inputs]


def _require_close(got, wanted):
    error = float((got.float() - wanted.float()).abs().max() / wanted.float().abs().max())
    if not error <= method.TOLERANCES[str(wanted.dtype).removeprefix("torch.")]:
        raise method.Mismatch(f"a result is off by {error:.1e} of its largest value")


def _autotuned(module):
    # Its CUDA graphs would add a copy of the input, and save only host time, which is not timed.
    return torch.compile(module, mode="max-autotune-no-cudagraphs", dynamic=False)


def _cache_folders(folder, inductor):
    return {
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / inductor),
    }


@contextmanager
def warming_triton(folder, *, is_needed):
    """Meanwhile, compile the peer's candidates into Triton's cache, but time none of them."""
    if not is_needed:
        yield
        return
    with (folder / "triton.log").open("w") as log:
        process = subprocess.Popen(
            ["nice", sys.executable, "-m", __name__],
            cwd=Path(__file__).parents[2],
            env=os.environ | _cache_folders(folder, "inductor-untimed"),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with its compile workers
        process.wait()


def _compile_without_timing():
    from torch._inductor.runtime.benchmarking import benchmarker

    benchmarker.benchmark = benchmarker.benchmark_gpu = lambda *_, **__: 1.0
    for name in EPILOGUES:
        module, inputs = _on_gpu(name)
        _autotuned(module)(*inputs)


if __name__ == "__main__":
    _compile_without_timing()
