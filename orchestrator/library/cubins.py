"""The tables of a GPU library: its cubins, their kernels, and the C entries that start those."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tilewright.compiler.records import Binary, Launch


class GpuTables:
    """`binaries` are the given ones, each with the names of C entries as a CPU's binary has."""

    def __init__(self, binaries: Mapping[str, Binary]) -> None:
        self.cubins: list[bytes] = []
        self.kernels: list[tuple[int, Launch]] = []  # each with the number of its cubin
        self.entries: dict[str, list[tuple[int, Launch]]] = {}  # with the numbers of the kernels
        named = {each: self._add(each) for each in dict.fromkeys(binaries.values())}
        self.binaries = {key: named[binary] for key, binary in binaries.items()}

    def kernels_of(self, symbols: Iterable[str]) -> list[int]:
        return sorted({number for symbol in symbols for number, _ in self.entries[symbol]})

    def _add(self, binary: Binary) -> Binary:
        cubin = len(self.cubins)
        self.cubins.append(binary.code)
        run, prepare = f"binary{cubin}_run", f"binary{cubin}_prepare"
        self.entries[run] = []
        for launch in binary.launches:
            entry = self.entries.setdefault(prepare if launch.at_bind else run, [])
            entry.append((len(self.kernels), launch))
            self.kernels.append((cubin, launch))
        has_prepare = prepare in self.entries
        return replace(binary, run_symbol=run, prepare_symbol=prepare if has_prepare else None)
