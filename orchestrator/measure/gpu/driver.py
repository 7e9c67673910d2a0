"""The two calls of the CUDA driver that CuPy does not wrap. The numbers are those of cuda.h."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int, c_uint, c_uint32, c_uint64, c_void_p

from cupy.cuda import driver

from tilewright.compiler.records import TensorMap

_CLUSTER_DIMENSION = 4
_UNSIGNED_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}  # by width in bytes
_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
_NO_INTERLEAVE, _PROMOTE_128_BYTES, _FILL_WITH_ZEROS = 0, 2, 0
_MAP_BYTES = 128  # its alignment too


class _ClusterAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint64), ("blocks", c_uint * 16))


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_ClusterAttribute)),
        ("attribute_count", c_uint),
    )


def resident_clusters(function: int, threads: int, shared_bytes: int, cluster: int) -> int:
    """How many clusters of a function the GPU runs at once."""
    attribute = ctypes.pointer(_ClusterAttribute(_CLUSTER_DIMENSION, (cluster, 1, 1)))
    config = _LaunchConfig((cluster, 1, 1), (threads, 1, 1), shared_bytes, None, attribute, 1)
    count = c_int()
    _call("cuOccupancyMaxActiveClusters", byref(count), c_void_p(function), byref(config))
    return count.value


def encode_tensor_map(
    map: TensorMap, buffers: Sequence[int], sizes: Sequence[int]
) -> ctypes.Array[ctypes.c_char]:
    """The bytes of a `CUtensorMap`. An empty tensor has none to describe, and gets zeros."""
    room = ctypes.create_string_buffer(2 * _MAP_BYTES)
    encoded = (ctypes.c_char * _MAP_BYTES).from_buffer(room, -ctypes.addressof(room) % _MAP_BYTES)
    shape, rank = [extent.evaluate(sizes) for extent in map.shape], len(map.shape)
    if all(shape):
        _call(
            "cuTensorMapEncodeTiled",
            encoded,
            _UNSIGNED_TYPES[map.element_bytes],
            rank,
            c_void_p(buffers[map.buffer] + map.offset.evaluate(sizes)),
            (c_uint64 * rank)(*shape),
            (c_uint64 * rank)(*(stride.evaluate(sizes) for stride in map.strides)),
            (c_uint32 * rank)(*map.box),
            (c_uint32 * rank)(*[1] * rank),
            _NO_INTERLEAVE,
            _SWIZZLES[map.swizzle_bytes],
            _PROMOTE_128_BYTES,
            _FILL_WITH_ZEROS,
        )
    return encoded


def _call(name: str, *arguments: object) -> None:
    if status := ctypes.CDLL("libcuda.so.1")[name](*arguments):
        error = driver.CUDADriverError(status)
        error.add_note(f"in {name}")
        raise error
