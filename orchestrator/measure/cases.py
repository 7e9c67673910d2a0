"""Inputs and expected results of kernels, kept as files so that no process holds them all."""

import os
import pickle
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from tilewright.compiler.records import Kernel

_MOST_BYTES = 16 << 30
_SHARE_OF_FREE_SPACE = 0.25
_KEPT_ANYWAY = 2  # the latest cases, which slots may be about to read


class CaseCache:
    """A folder of pickled cases that one node's workers share. The least recently used go."""

    def __init__(self, folder: Path, most_bytes: int = _MOST_BYTES) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    def path(self, kernel: Kernel, seed: int) -> Path:
        """The file of the kernel's case. If it is missing, the reference runs now."""
        path = self._folder / f"{kernel.id}-{seed}.pickle"
        with suppress(FileNotFoundError):
            os.utime(path)
            return path
        # Imported here because it brings xDSL, which a worker that finds its cases never needs.
        from tilewright.compiler.reference import kernel_case

        case = kernel_case(kernel, seed)
        self._folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            partial = Path(scratch, "case")
            with partial.open("wb") as file:
                pickle.dump(case, file, pickle.HIGHEST_PROTOCOL)
            partial.replace(path)
        self._make_room()
        return path

    def _make_room(self) -> None:
        files = []
        for file in self._folder.glob("*.pickle"):
            with suppress(FileNotFoundError):  # another worker made room first
                status = file.stat()
                files.append((status.st_mtime_ns, status.st_size, file))
        free = shutil.disk_usage(self._folder).free + sum(size for _, size, _ in files)
        room = min(self._most_bytes, _SHARE_OF_FREE_SPACE * free)
        for rank, (_, size, file) in enumerate(sorted(files, reverse=True)):
            room -= size
            if room < 0 and rank >= _KEPT_ANYWAY:
                file.unlink(missing_ok=True)
