"""The part of CuPy that Tilewright and its tests use, on the stand-in driver."""

import ctypes
import math
import sys
import threading
from contextlib import nullcontext
from ctypes import byref, c_double, c_int, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np

_library = ctypes.CDLL("libcuda.so.1")
_thread = threading.local()


class CUDADriverError(RuntimeError):
    def __init__(self, status):
        super().__init__("an illegal memory access was encountered" if status == 700 else status)


def _call(name, *arguments):
    context = c_void_p()
    _library.cuDevicePrimaryCtxRetain(byref(context), 0)
    _library.cuCtxSetCurrent(context)
    if status := _library[name](*arguments):
        raise CUDADriverError(status)


def _get(kind, name, *arguments):
    _call(name, byref(value := kind()), *arguments)
    return value.value


class Memory:
    def __init__(self, size):
        self.ptr = _get(c_void_p, "cuMemAlloc_v2", c_size_t(size))


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else _get(c_void_p, "cuStreamCreate", int(non_blocking))

    def __enter__(self):
        self._outer, _thread.stream = get_current_stream(), self
        return self

    def __exit__(self, *_):
        _thread.stream = self._outer

    def synchronize(self):
        _call("cuStreamSynchronize", c_void_p(self.ptr))

    def begin_capture(self):
        _call("cuStreamBeginCapture_v2", c_void_p(self.ptr), 2)

    def end_capture(self):
        _call("cuStreamEndCapture", c_void_p(self.ptr), byref(graph := c_void_p()))
        return SimpleNamespace(
            upload=lambda stream: None,
            launch=lambda stream: _call("cuGraphLaunch", graph, c_void_p(stream.ptr)),
        )


def get_current_stream(device_id=-1):
    return getattr(_thread, "stream", None) or Stream(null=True)


class Event:
    def __init__(self):
        self.time = c_double(math.nan)

    def record(self, stream):
        _call("cuEventRecord", byref(self.time), c_void_p(stream.ptr))


class Module:
    def load(self, cubin):
        self._handle = c_void_p(_get(c_void_p, "cuModuleLoadData", cubin))

    def get_function(self, name):
        function = _get(c_void_p, "cuModuleGetFunction", self._handle, name.encode())
        return SimpleNamespace(ptr=function)


class Device(nullcontext):
    compute_capability = "75"


class ndarray:
    """A NumPy array over device memory, which waits for the current stream before it touches it."""

    def __init__(self, host):
        self._host, self.device = host, Device()
        self.shape, self.dtype, self.ndim = host.shape, host.dtype, host.ndim
        self.strides, self.flags = host.strides, host.flags
        self.data = SimpleNamespace(ptr=host.ctypes.data, device_id=0)

    def __dlpack__(self, **options):
        raise BufferError("it is on a GPU")

    def __dlpack_device__(self):
        return 2, 0

    def __getitem__(self, key):
        return ndarray(self._host[key])

    def __setitem__(self, key, source):
        self._host[key] = source.get()

    def view(self, dtype):
        return ndarray(self._host.view(dtype))

    def item(self):
        return self.get().item()

    def get(self):
        get_current_stream().synchronize()
        return self._host.copy()


def empty(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    _library.cuThreadExchangeStreamCaptureMode(byref(mode := c_int(2)))  # as if from a pool
    memory = (ctypes.c_char * (size + 1)).from_address(Memory(size + 1).ptr)
    _library.cuThreadExchangeStreamCaptureMode(byref(mode))
    return ndarray(np.ndarray(shape, dtype, memory))


def asarray(host):
    array = empty(host.shape, host.dtype)
    array._host[...] = host
    return array


def _launch(function, *arguments):
    _call("cuLaunchKernel", c_void_p(function), *arguments[:7], *map(c_void_p, arguments[7:]))


def _copy(to, source, size, kind, stream):
    _call("cuMemcpyAsync", c_void_p(to), c_void_p(source), c_size_t(size), c_void_p(stream))


def _fill(to, byte, size, stream):
    _call("cuMemsetD8Async", c_void_p(to), byte, c_size_t(size), c_void_p(stream))


def _set_attribute(function, attribute, value):
    _call("cuFuncSetAttribute", c_void_p(function), attribute, value)


def _resident_blocks(function, threads, shared_bytes):
    name = "cuOccupancyMaxActiveBlocksPerMultiprocessor"
    return _get(c_int, name, c_void_p(function), threads, c_size_t(shared_bytes))


cuda = SimpleNamespace(
    **{each.__name__: each for each in (Device, Event, Memory, Module, Stream, get_current_stream)},
    get_elapsed_time=lambda start, end: end.time.value - start.time.value,
    driver=SimpleNamespace(
        CUDADriverError=CUDADriverError,
        funcSetAttribute=_set_attribute,
        launchKernel=_launch,
        occupancyMaxActiveBlocksPerMultiprocessor=_resident_blocks,
    ),
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDADriverError,
        cudaDevAttrL2CacheSize=38,
        cudaDevAttrMultiProcessorCount=16,
        deviceGetAttribute=lambda *arguments: _get(c_int, "cuDeviceGetAttribute", *arguments),
        getDevice=lambda: 0,
        memGetInfo=lambda: (1 << 30, 1 << 30),
        memcpyAsync=_copy,
        memcpyDefault=4,
        memsetAsync=_fill,
    ),
)
sys.modules["cupy.cuda"] = cuda
