"""Tables that print row by row, since a suite can take many minutes."""

import platform
import statistics
from importlib.metadata import version
from pathlib import Path

from tilewright.compiler.llvm.targets import resolve_target


def hardware(threads):
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    target = resolve_target("cpu", threads)
    return (
        f"{next(names, platform.machine())} ({target.cpu}, {8 * target.vector_bytes}-bit vectors), "
        f"{threads} threads"
    )


def versions(*packages):
    print("\nWith " + ", ".join(f"{package} {version(package)}" for package in packages))


def row(name, *cells):
    print(f"{name:24}" + "".join(f" {cell:>14}" for cell in cells), flush=True)


class Ratios:
    """Our speed over each peer's: above 1, we are faster."""

    def __init__(self, *peers, notes=()):
        self._peers = peers
        self._columns = {peer: [] for peer in (*peers, *["the fastest"] * (len(peers) > 1))}
        times = (f"{name} ms" for name in ("ours", *peers))
        row("", *times, *(f"vs {name}" for name in self._columns), *notes)

    def add(self, name, seconds, *notes):
        peers = {peer: seconds[peer] for peer in self._peers}
        against = {**peers, "the fastest": min(peers.values())}
        for peer, column in self._columns.items():
            column.append(against[peer] / seconds["ours"])
        times = (f"{1e3 * each:.3f}" for each in (seconds["ours"], *peers.values()))
        row(name, *times, *(f"{column[-1]:.2f}x" for column in self._columns.values()), *notes)

    def summarize(self):
        blank = [""] * (1 + len(self._peers))
        for name, summary in (("geomean", statistics.geometric_mean), ("lowest", min)):
            row(name, *blank, *(f"{summary(column):.2f}x" for column in self._columns.values()))
