"""Inputs and expected results of kernels, kept as files so that no process holds them all."""

import os
import pickle
from pathlib import Path

from tilewright.compiler.records import Kernel

_MOST_BYTES = 512 << 20


class CaseCache:
    """A folder of pickled cases, private to one run. The least recently used make room."""

    def __init__(self, folder: Path, most_bytes: int = _MOST_BYTES) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    def path(self, kernel: Kernel, seed: int) -> Path:
        """The file of the kernel's case. If it is missing, the reference runs now."""
        path = self._folder / f"{kernel.id}-{seed}.pickle"
        if path.exists():
            path.touch()
            return path
        # Imported here because it brings xDSL, which a worker that finds its cases never needs.
        from tilewright.compiler.reference import kernel_case

        self._folder.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        with partial.open("wb") as file:
            pickle.dump(kernel_case(kernel, seed), file, pickle.HIGHEST_PROTOCOL)
        self._make_room(partial.stat().st_size)
        return partial.replace(path)

    @property
    def is_half_full(self) -> bool:
        return sum(file.stat().st_size for file in self._files()) > self._most_bytes / 2

    def _files(self) -> list[Path]:
        return list(self._folder.glob("*.pickle"))

    def _make_room(self, needed: int) -> None:
        for file in sorted(self._files(), key=lambda file: -file.stat().st_mtime_ns):
            needed += file.stat().st_size
            if needed > self._most_bytes:
                file.unlink()
