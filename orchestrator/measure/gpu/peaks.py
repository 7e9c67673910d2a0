"""The highest rates that a GPU reaches, for the roofline."""

from pathlib import Path
from typing import NamedTuple

import jinja2

from tilewright.compiler.cuda.targets import WARP_THREADS, capability
from tilewright.compiler.index import Index
from tilewright.compiler.records import Launch, Target
from tilewright.db.records import Peaks
from tilewright.orchestrator.measure.gpu.device import Allocation, Gpu
from tilewright.orchestrator.measure.gpu.launcher import Enqueue

_THREADS, _CHAINS = 256, 8  # of independent operations in each thread, or each warp
_BLOCKS_PER_MULTIPROCESSOR = 8
_SAMPLES, _SAMPLE_SECONDS, _FIRST_STEPS = 4, 0.003, 64
_COPIED_CACHES = 10  # a copy of this many times L2 owes nothing to it
_RESIDENT_REPEATS = 16


class _Unit(NamedTuple):
    """A tensor core instruction, in the words of PTX."""

    factor: str
    sum: str
    depth: int
    options: str  # wgmma's signs and transpositions, where the type has them


_TENSOR_UNITS = {
    "f16": _Unit("f16", "f32", 16, ", 1, 1, 0, 0"),
    "bf16": _Unit("bf16", "f32", 16, ", 1, 1, 0, 0"),
    "tf32": _Unit("tf32", "f32", 8, ", 1, 1"),
    "i8": _Unit("s8", "s32", 32, ""),
}


def measure_peaks(gpu: Gpu) -> Peaks:
    source, flops_per_step = arithmetic_kernels(gpu.target)
    blocks = _BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors
    launches = {dtype: Launch(dtype, Index.of(blocks), _THREADS) for dtype in flops_per_step}
    code, flops = gpu.compile(source, tuple(launches.values())), {}
    for dtype, launch in launches.items():
        trial = _least_seconds(gpu, code.start(launch, gpu.status, [], [_FIRST_STEPS]))
        steps = max(_FIRST_STEPS, int(_FIRST_STEPS * _SAMPLE_SECONDS / trial))
        seconds = _least_seconds(gpu, code.start(launch, gpu.status, [], [steps]))
        flops[dtype] = flops_per_step[dtype] * blocks * steps / seconds
    # Short kernels are timed in a graph, where all calls but the first find their data in L2.
    resident = gpu.target.l2_bytes // 2
    bandwidths = (
        (resident, _copy_rate(gpu, resident, _RESIDENT_REPEATS)),
        (resident + 1, _copy_rate(gpu, _COPIED_CACHES * gpu.target.l2_bytes, 1)),
    )
    return Peaks(flops, bandwidths)


def arithmetic_kernels(target: Target) -> tuple[str, dict[str, int]]:
    """CUDA C with a kernel for each dtype, and the operations of one step of one of its blocks."""
    has_wgmma = capability(target) == 90
    units = _TENSOR_UNITS if capability(target) >= 80 else {}
    text = Path(__file__).with_name("peaks.cu.jinja").read_text(encoding="utf-8")
    source = jinja2.Template(text, trim_blocks=True, lstrip_blocks=True).render(
        tensor_units=units, has_wgmma=has_wgmma, threads=_THREADS, chains=_CHAINS
    )
    sums_per_warp = 16 * (256 if has_wgmma else 8)
    terms = {"f32": _THREADS, "f64": _THREADS} | {
        dtype: _THREADS // WARP_THREADS * sums_per_warp * unit.depth
        for dtype, unit in units.items()
    }
    return source, {dtype: 2 * _CHAINS * count for dtype, count in terms.items()}


def _copy_rate(gpu: Gpu, size: int, repeats: int) -> float:
    """Bytes read and written in a second, by copies from one half of `size` bytes to the other."""
    memory, half = Allocation(size), size // 2
    gpu.fill(memory.address, size, 0xA5)
    copy = gpu.copier(memory.address + half, memory.address, half)
    return size * repeats / _least_seconds(gpu, gpu.as_graph(copy, repeats))


def _least_seconds(gpu: Gpu, work: Enqueue) -> float:
    return max(min(gpu.time(work, 1) for _ in range(_SAMPLES)), 1e-9)
