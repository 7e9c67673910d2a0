"""Loading a GPU binary, and putting its launches on a stream."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

import cupy
from cupy.cuda import driver, runtime

from tilewright.compiler.records import Binary, Launch
from tilewright.orchestrator.measure.gpu.driver import encode_tensor_map, resident_clusters

_MAX_DYNAMIC_SHARED_BYTES, _ALLOW_LARGE_CLUSTERS = 8, 14  # attributes of a function
_PORTABLE_CLUSTER = 8

CUDA_ERRORS = (driver.CUDADriverError, runtime.CUDARuntimeError)

# Puts work on the stream with the given handle, and does not wait for it.
Enqueue = Callable[[int], None]


class GpuCode:
    """A binary in the memory of the current GPU."""

    def __init__(self, binary: Binary) -> None:
        self._launches = binary.launches
        module = cupy.cuda.Module()
        module.load(binary.code)
        self._functions = {each.symbol: module.get_function(each.symbol) for each in self._launches}
        for launch in sorted(self._launches, key=lambda launch: launch.shared_bytes):
            function = self._functions[launch.symbol].ptr
            if launch.shared_bytes:
                driver.funcSetAttribute(function, _MAX_DYNAMIC_SHARED_BYTES, launch.shared_bytes)
            if launch.cluster > _PORTABLE_CLUSTER:
                driver.funcSetAttribute(function, _ALLOW_LARGE_CLUSTERS, 1)

    def entry(
        self, status: int, buffers: Sequence[int], sizes: Sequence[int], *, at_bind: bool = False
    ) -> Enqueue:
        """The launches of a call, or of bind, with all their arguments worked out beforehand."""
        chosen = (launch for launch in self._launches if launch.at_bind == at_bind)
        starts = [self.start(launch, status, buffers, sizes) for launch in chosen]

        def enqueue(stream: int) -> None:
            for start in starts:
                start(stream)

        return enqueue

    def start(
        self, launch: Launch, status: int, buffers: Sequence[int], sizes: Sequence[int]
    ) -> Enqueue:
        """One launch of the binary. `status` and `buffers` are addresses on the device."""
        blocks = launch.blocks.evaluate(sizes)
        if not blocks:
            return lambda stream: None
        if launch.is_persistent:
            blocks = min(blocks, self._resident_blocks(launch))
        values = [
            *map(ctypes.c_void_p, (status, *buffers)),
            *map(ctypes.c_int64, sizes),
            *(encode_tensor_map(each, buffers, sizes) for each in launch.tensor_maps),
        ]
        return _Start(self._functions[launch.symbol], blocks, launch, values)

    def _resident_blocks(self, launch: Launch) -> int:
        """At least one cluster, so that the driver explains a launch that cannot fit."""
        shape = self._functions[launch.symbol].ptr, launch.threads, launch.shared_bytes
        if launch.cluster > 1:
            return max(1, resident_clusters(*shape, launch.cluster)) * launch.cluster
        each: int = driver.occupancyMaxActiveBlocksPerMultiprocessor(*shape)
        return max(1, each * device_attribute(runtime.cudaDevAttrMultiProcessorCount))


class _Start:
    def __init__(
        self, function: "cupy.cuda.Function", blocks: int, launch: Launch, values: Sequence[object]
    ) -> None:
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))  # type: ignore[arg-type]
        self._kept_alive = function, values, pointers
        self._arguments = ctypes.addressof(pointers)
        grid, block = (blocks, 1, 1), (launch.threads, 1, 1)
        self._launch = partial(
            driver.launchKernel, function.ptr, *grid, *block, launch.shared_bytes
        )

    def __call__(self, stream: int) -> None:
        self._launch(stream, self._arguments, 0)


def device_attribute(attribute: int) -> int:
    return int(runtime.deviceGetAttribute(attribute, runtime.getDevice()))
