"""What SSA values hold while a function is evaluated."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from tilewright.compiler.reference.case import AssertionFailed

Data = NDArray[Any]


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """A scalar, a vector or a tensor; in a linalg body, a scalar at each point of a box of loops.

    `slack` is the square of how far each element may be from `data` in a correct implementation,
    as an f64 array of the same shape. It is None if the value is exact.
    """

    data: Data
    slack: Data | None = None

    @staticmethod
    def index(number: int | Data) -> Value:
        return Value(np.asarray(number, np.int64))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def dense_slack(self) -> Data:
        return np.broadcast_to(0.0, self.shape) if self.slack is None else self.slack

    def rearranged(self, move: Callable[..., Any], *arguments: Any) -> Value:
        """Apply a NumPy function that only moves elements."""
        slack = None if self.slack is None else np.asarray(move(self.slack, *arguments))
        return Value(np.asarray(move(self.data, *arguments)), slack)

    def reshaped(self, shape: Sequence[int]) -> Value:
        return self.rearranged(np.reshape, shape)

    def broadcast(self, shape: Sequence[int]) -> Value:
        return self.rearranged(np.broadcast_to, shape)

    def __getitem__(self, key: Any) -> Value:
        return self.rearranged(lambda array: array[key])

    def __int__(self) -> int:
        return int(self.data.item())


def joined(join: Callable[..., Any], parts: Sequence[Value], *arguments: Any) -> Value:
    """Apply a NumPy function that builds one array from the elements of a list of arrays."""
    is_exact = all(part.slack is None for part in parts)
    slack = None if is_exact else np.asarray(join([part.dense_slack for part in parts], *arguments))
    return Value(np.asarray(join([part.data for part in parts], *arguments)), slack)


def strided(array: Data, start: Sequence[int], shape: Sequence[int], steps: Sequence[int]) -> Data:
    """A view that begins at the element `start`, with steps in bytes. The caller checks bounds."""
    corner: Any = (*(slice(position, None) for position in start), ...)
    # `as_strided` cannot carry bfloat16, so it is given the bits.
    return as_strided(array[corner].view(f"u{array.itemsize}"), shape, steps).view(array.dtype)


@dataclass(eq=False)
class Storage:
    """One allocation, flat."""

    data: Data
    slack: Data | None = None
    is_written: bool = False
    lock: Lock = field(default_factory=Lock)  # threads write apart, but must share one `slack`


@dataclass(frozen=True, eq=False)
class Buffer:
    """A memref: a strided view of an allocation, with offset and strides counted in elements."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def around(array: Data) -> Buffer:
        """A row-major buffer, which shares the array's memory if that is contiguous."""
        return Buffer(Storage(array.ravel()), 0, array.shape, row_major_strides(array.shape))

    @staticmethod
    def holding(value: Value) -> Buffer:
        buffer = Buffer.around(np.empty(value.shape, value.data.dtype))
        buffer.write(..., value)
        return buffer

    def read(self) -> Value:
        """The contents as a view, which later writes will change."""
        return Value(self.storage.data, self.storage.slack).rearranged(self._view)

    def write(self, key: Any, value: Value) -> None:
        storage = self.storage
        storage.is_written = True
        self._view(storage.data)[key] = value.data
        if storage.slack is None and value.slack is not None:
            with storage.lock:
                if storage.slack is None:
                    storage.slack = np.zeros(storage.data.size)
        if storage.slack is not None:
            self._view(storage.slack)[key] = value.dense_slack

    def _view(self, flat: Data) -> Data:
        if 0 in self.shape:
            return np.empty(self.shape, flat.dtype)
        is_whole = self.offset == 0 and math.prod(self.shape) == flat.size
        if is_whole and self.strides == row_major_strides(self.shape):
            return flat.reshape(self.shape)
        spans = [(size - 1) * step for size, step in zip(self.shape, self.strides, strict=True)]
        first = self.offset + sum(span for span in spans if span < 0)
        last = self.offset + sum(span for span in spans if span > 0)
        if first < 0 or last >= flat.size:
            raise AssertionFailed("a memref reaches outside its allocation")
        steps = [stride * flat.itemsize for stride in self.strides]
        return strided(flat, [self.offset], self.shape, steps)


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def contents(operand: Value | Buffer) -> Value:
    return operand.read() if isinstance(operand, Buffer) else operand


def updated(destination: Value | Buffer, key: Any, value: Value) -> list[Value]:
    """The results of an op that writes: none for a memref, and the new value for a tensor."""
    if isinstance(destination, Buffer):
        destination.write(key, value)
        return []
    copy = Buffer.holding(destination)
    copy.write(key, value)
    return [copy.read()]
