"""Memory that shows what a kernel did to it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

ALIGNMENT = 64
_GUARD_BYTES = 4096

# All ones is a NaN in every float type, so whatever reads it spoils its result.
NAN_BYTE = 0xFF
# This is an ordinary number in every type, so adding to it changes it. A NaN would stay the same.
NUMBER_BYTE = 0xA5


class GuardedBuffer:
    """Aligned bytes between two zones that nothing may write."""

    def __init__(self, size: int, guard: int) -> None:
        block = np.empty(size + 2 * _GUARD_BYTES + ALIGNMENT, np.uint8)
        start = _GUARD_BYTES + -block.ctypes.data % ALIGNMENT
        self.address: int = block.ctypes.data + start
        self.bytes = block[start : start + size]
        self._block, self._start, self._guard = block, start, guard
        self.resize(size)

    @property
    def capacity(self) -> int:
        return self._block.size - 2 * _GUARD_BYTES - ALIGNMENT

    def resize(self, size: int) -> None:
        """Move the rear guard, within the capacity."""
        self.bytes = self._block[self._start : self._start + size]
        for zone in self._zones().values():
            zone.fill(self._guard)

    def broken_guard(self) -> str | None:
        """Where bytes outside the buffer were written, if any were."""
        zones = self._zones().items()
        return next((side for side, zone in zones if (zone != self._guard).any()), None)

    def holds(self, content: NDArray[Any]) -> bool:
        return same_bytes(self.bytes, as_bytes(content))

    def _zones(self) -> dict[str, NDArray[np.uint8]]:
        end = self._start + self.bytes.size
        return {
            "before the start": self._block[self._start - _GUARD_BYTES : self._start],
            "past the end": self._block[end : end + _GUARD_BYTES],
        }


def as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def same_bytes(left: NDArray[np.uint8], right: NDArray[np.uint8]) -> bool:
    words = left.size - left.size % 8  # comparing by words is several times faster
    return np.array_equal(
        left[:words].view(np.uint64), right[:words].view(np.uint64)
    ) and np.array_equal(left[words:], right[words:])
