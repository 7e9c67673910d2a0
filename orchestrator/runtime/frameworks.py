"""Arrays on a GPU. Their own framework allocates and copies them, and knows the current stream."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.runtime.arrays import is_on_gpu
from tilewright.orchestrator.runtime.signature import Extents, Parameter

_ALIGNMENT = 16


class View(NamedTuple):
    """What a call needs to know of an array."""

    array: Any
    address: int
    shape: Extents
    is_ready: bool  # dense and aligned, as kernels need it
    device: int | None  # None for a scalar that goes by value


class Framework(ABC):
    def __init__(self, module: Any, array_type: type) -> None:
        self._module, self.array_type = module, array_type

    @abstractmethod
    def current_device(self) -> int: ...

    @abstractmethod
    def current_stream(self, device: int) -> int: ...

    @abstractmethod
    def empty(self, shape: Extents, dtype: np.dtype[Any], device: int) -> tuple[Any, int]:
        """A new array and its address."""

    @abstractmethod
    def assign(self, target: Any, source: Any) -> None: ...

    @abstractmethod
    def byte_strides(self, array: Any) -> Extents: ...

    @abstractmethod
    def _view(self, array: Any, parameter: Parameter) -> View: ...

    def view(self, value: Any, parameter: Parameter) -> View:
        if not isinstance(value, self.array_type):
            if not is_on_gpu(value):
                raise _misplaced(value, parameter)
            is_tracked = getattr(value, "requires_grad", False)
            value = self._module.from_dlpack(value.detach() if is_tracked else value)
        return self._view(value, parameter)

    def copy(self, view: View, dtype: np.dtype[Any]) -> View:
        assert view.device is not None
        array, address = self.empty(view.shape, dtype, view.device)
        self.assign(array, view.array)
        return View(array, address, view.shape, True, view.device)


class _Torch(Framework):
    def __init__(self, torch: Any) -> None:
        super().__init__(torch, torch.Tensor)
        self._dtypes: dict[np.dtype[Any], Any] = {}

    def current_device(self) -> int:
        return int(self._module.cuda.current_device())

    def current_stream(self, device: int) -> int:
        # As in torch.compile's launchers: `torch.cuda.current_stream` costs as much as a launch.
        stream: int = self._module._C._cuda_getCurrentRawStream(device)
        return stream

    def empty(self, shape: Extents, dtype: np.dtype[Any], device: int) -> tuple[Any, int]:
        place = self._module.device("cuda", device)
        tensor = self._module.empty(shape, dtype=self._dtype(dtype), device=place)
        return tensor, tensor.data_ptr()

    def assign(self, target: Any, source: Any) -> None:
        target.detach().copy_(source.detach())

    def byte_strides(self, array: Any) -> Extents:
        return tuple(step * array.element_size() for step in array.stride())

    def _view(self, array: Any, parameter: Parameter) -> View:
        if not array.is_cuda:
            raise _misplaced(array, parameter)
        if array.dtype is not self._dtype(parameter.dtype):
            raise parameter.wrong_dtype(array.dtype)
        address = array.data_ptr()
        is_ready = array.is_contiguous() and not address % _ALIGNMENT and not array.is_neg()
        return View(array, address, tuple(array.shape), is_ready, array.get_device())

    def _dtype(self, dtype: np.dtype[Any]) -> Any:
        if dtype not in self._dtypes:
            self._dtypes[dtype] = getattr(self._module, dtype.name)
        return self._dtypes[dtype]


class _CuPy(Framework):
    def __init__(self, cupy: Any) -> None:
        super().__init__(cupy, cupy.ndarray)

    def current_device(self) -> int:
        return int(self._module.cuda.runtime.getDevice())

    def current_stream(self, device: int) -> int:
        stream: int = self._module.cuda.get_current_stream(device).ptr
        return stream

    def empty(self, shape: Extents, dtype: np.dtype[Any], device: int) -> tuple[Any, int]:
        if device == self.current_device():
            array = self._module.empty(shape, dtype)
        else:
            with self._module.cuda.Device(device):
                array = self._module.empty(shape, dtype)
        return array, array.data.ptr

    def assign(self, target: Any, source: Any) -> None:
        # As plain bits, which needs none of the CUDA headers that 16-bit floats would.
        bits = f"u{target.dtype.itemsize}"
        with target.device:
            target.view(bits)[...] = source.view(bits)

    def byte_strides(self, array: Any) -> Extents:
        return tuple(array.strides)

    def _view(self, array: Any, parameter: Parameter) -> View:
        if array.dtype != parameter.dtype:
            raise parameter.wrong_dtype(array.dtype)
        memory = array.data
        is_ready = array.flags.c_contiguous and not memory.ptr % _ALIGNMENT
        return View(array, memory.ptr, array.shape, is_ready, memory.device_id)


class Frameworks:
    """Those that the caller has imported. We import none ourselves."""

    def __init__(self) -> None:
        self._known: dict[str, Framework] = {}

    def of(self, values: Iterable[object]) -> Framework | None:
        """The framework of the first array. For another kind of array, any that can take it."""
        if len(self._known) < 2:
            for name, adapter in ("cupy", _CuPy), ("torch", _Torch):
                if name not in self._known and sys.modules.get(name):
                    self._known = {**self._known, name: adapter(sys.modules[name])}
        for value in values:
            for framework in self._known.values():
                if isinstance(value, framework.array_type):
                    return framework
        return self._known.get("cupy") or self._known.get("torch")


def _misplaced(value: object, parameter: Parameter) -> InputError:
    what = "is not on a GPU" if hasattr(value, "__dlpack__") else f"is a {type(value).__name__}"
    return InputError(
        f"{parameter.label} {what}, but this is a GPU build: pass a CuPy array or a CUDA tensor"
    )


def without_framework(values: Iterable[tuple[object, Parameter]], function: str) -> InputError:
    """Why a call cannot be made by a program that has imported neither framework."""
    for value, parameter in values:
        if not parameter.is_scalar and not is_on_gpu(value):
            return _misplaced(value, parameter)
    return InputError(f"{function} needs CuPy or PyTorch to hold its results: import one first")
