"""Which of this host's cores measure, and which compile."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# One slot measures some twenty variants a second, which this many compilers can supply.
_MOST_COMPILERS = 6


@dataclass(frozen=True)
class Layout:
    """The processors, by the kernel's numbers, that each kind of work may use."""

    slots: tuple[tuple[int, ...], ...]  # one processor for each thread of a measurement
    spare: tuple[int, ...]  # for compiling, searching and Ray itself

    @property
    def compilers(self) -> int:
        return min(len(self.spare), _MOST_COMPILERS)

    @property
    def overlaps(self) -> bool:
        """Whether compiling may go on during a measurement. If not, they take turns."""
        return all(set(slot).isdisjoint(self.spare) for slot in self.slots)


def plan_layout(threads: int, cores: Sequence[Sequence[int]]) -> Layout:
    """Give the last whole cores to one slot. Each of `cores` lists its hardware threads."""
    measuring, rest = cores[-threads:], cores[:-threads]
    by_rank = sorted((rank, cpu) for core in measuring for rank, cpu in enumerate(core))
    slot = tuple(sorted(cpu for _, cpu in by_rank[:threads]))
    # Compiling is most of the work: one spare core does less of it than all of them in turns.
    spare = rest if len(rest) > 1 else cores
    return Layout((slot,), tuple(sorted(cpu for core in spare for cpu in core)))


def usable_cores() -> list[tuple[int, ...]]:
    """The processors that this process may use, grouped by the physical core that they share."""
    cores: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    return [tuple(core) for core in cores.values()]


@contextmanager
def confined_to(cpus: Collection[int]) -> Iterator[None]:
    """Keep the calling thread on `cpus`."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
