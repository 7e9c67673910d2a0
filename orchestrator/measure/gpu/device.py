"""The current GPU: its memory, one stream, a stopwatch, and comparisons that stay on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import runtime
from numpy.typing import NDArray

from tilewright.compiler.cuda import nvrtc
from tilewright.compiler.cuda.targets import named_target
from tilewright.compiler.index import Index, ceil_div
from tilewright.compiler.records import Binary, Launch
from tilewright.orchestrator.measure.gpu.launcher import Enqueue, GpuCode, device_attribute
from tilewright.orchestrator.measure.memory import as_bytes

_THREADS = 256
_COMPARED = ("bytes", "f16", "bf16", "f32", "f64")
_CHORES = ("read_all", "copy_all", *(f"compare_{kind}" for kind in _COMPARED))
# L2 does not evict strictly the oldest line. And the host must have time to enqueue the call
# while the flush runs, or the events would time the host.
_FLUSHED_CACHES, _FLUSHED_BYTES_PER_MULTIPROCESSOR = 4, 1 << 20


class Allocation:
    """Bytes on the device, aligned to 256, which are freed with this object."""

    def __init__(self, size: int) -> None:
        self._memory = cupy.cuda.Memory(max(size, 1))
        self.address: int = self._memory.ptr
        self.size = size


class Gpu:
    """All of its work goes on one stream, and so happens in order."""

    def __init__(self) -> None:
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._events: list[tuple[Any, Any]] = []
        self._status = Allocation(4)
        self.status = self._status.address  # where launches report a failed check
        self.fill(self.status, 4, 0)
        self.target = named_target(f"sm_{cupy.cuda.Device().compute_capability}")
        self.multiprocessors = device_attribute(runtime.cudaDevAttrMultiProcessorCount)

        grid = Index.of(8 * self.multiprocessors)
        self._chores = {symbol: Launch(symbol, grid, _THREADS) for symbol in _CHORES}
        source = Path(__file__).with_name("chores.cu").read_text(encoding="utf-8")
        self._code = self.compile(source, tuple(self._chores.values()))

        cache_bytes = device_attribute(runtime.cudaDevAttrL2CacheSize)
        least_bytes = _FLUSHED_BYTES_PER_MULTIPROCESSOR * self.multiprocessors
        self._zeros = zeros = Allocation(max(_FLUSHED_CACHES * cache_bytes, least_bytes))
        self.fill(zeros.address, zeros.size, 0)
        self.flush = self._chore("read_all", [zeros.address], zeros.size // 16)

    def compile(self, source: str, launches: tuple[Launch, ...]) -> GpuCode:
        cubin = nvrtc.cubin(source, self.target, fuse_multiply_add=True)
        return GpuCode(Binary(cubin, "", None, Index.of(0), Index.of(0), (), launches))

    def upload(self, array: NDArray[Any]) -> Allocation:
        content = as_bytes(array)
        allocation = Allocation(content.size)
        self.copy(allocation.address, content.ctypes.data, content.size)
        self._stream.synchronize()
        return allocation

    def download(self, address: int, size: int) -> NDArray[np.uint8]:
        content = np.empty(size, np.uint8)
        self.copy(content.ctypes.data, address, size)
        self._stream.synchronize()
        return content

    def copy(self, to: int, source: int, size: int) -> None:
        if size:
            runtime.memcpyAsync(to, source, size, runtime.memcpyDefault, self._stream.ptr)

    def fill(self, address: int, size: int, byte: int) -> None:
        if size:
            runtime.memsetAsync(address, byte, size, self._stream.ptr)

    def run(self, work: Enqueue) -> int:
        """Do the work, and take the status that it left."""
        work(self._stream.ptr)
        return self.take_status()

    def take_status(self) -> int:
        status = int(self.download(self.status, 4).view(np.int32)[0])
        if status:
            self.fill(self.status, 4, 0)
        return status

    def copier(self, to: int, source: int, size: int) -> Enqueue:
        """A copy by a kernel, of 16 bytes to a thread."""
        launch = replace(self._chores["copy_all"], blocks=Index.of(ceil_div(size, 16 * _THREADS)))
        return self._code.start(launch, self.status, [to, source], [size // 16])

    def agree(self, kind: str, buffers: Sequence[int], count: int) -> bool:
        """Whether `compare_<kind>` of chores.cu finds no difference."""
        return not self.run(self._chore(f"compare_{kind}", buffers, count))

    def time(self, work: Enqueue, count: int, before: Callable[[], None] = lambda: None) -> float:
        """The seconds of `count` runs together. Each starts after `before`, with L2 flushed."""
        stream, handle = self._stream, self._stream.ptr
        while len(self._events) < count:
            self._events.append((cupy.cuda.Event(), cupy.cuda.Event()))
        for start, end in self._events[:count]:
            before()
            self.flush(handle)
            start.record(stream)
            work(handle)
            end.record(stream)
        stream.synchronize()
        return float(sum(cupy.cuda.get_elapsed_time(*pair) for pair in self._events[:count])) / 1e3

    def as_graph(self, work: Enqueue, repeats: int) -> Enqueue:
        """The work so many times over, for the price of one launch. It runs on our stream."""
        self._stream.begin_capture()
        try:
            for _ in range(repeats):
                work(self._stream.ptr)
        finally:
            graph = self._stream.end_capture()
        graph.upload(self._stream)
        return lambda _: graph.launch(self._stream)

    def _chore(self, symbol: str, buffers: Sequence[int], count: int) -> Enqueue:
        return self._code.start(self._chores[symbol], self.status, buffers, [count])
