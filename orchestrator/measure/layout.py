"""Which of a host's cores measure, and which compile."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Core = tuple[int, ...]  # the hardware threads of one physical core, by the kernel's numbers

# One slot measures some twenty variants a second, which this many compilers can supply.
COMPILERS_FOR_A_SLOT = 6
_MOST_COMPILERS = 32  # on one host: more than one driver's search can keep busy


@dataclass(frozen=True)
class Slot:
    cpus: tuple[int, ...]  # one processor for each thread of a measurement
    held: frozenset[int]  # those and their siblings, which must stay idle meanwhile


@dataclass(frozen=True)
class Layout:
    """Work whose processors overlap takes turns. All other work runs at the same time."""

    cpu_slots: Mapping[int, tuple[Slot, ...]]  # by the number of threads
    gpu_slots: tuple[Slot, ...]  # the core that drives each GPU
    spare: tuple[int, ...]  # for compiling, references, searching and Ray itself

    @property
    def compilers(self) -> int:
        return min(len(self.spare), _MOST_COMPILERS)


def plan_layout(
    cores: Sequence[Core],
    threads: Collection[int] = (),
    gpus: int = 0,
    *,
    compiles: bool = True,
    slots: int | None = None,
) -> Layout:
    """Give the last core to a GPU, the last whole cores to slots, and the others to compilers.

    Each count in `threads` that the host can run gets `slots` slots, if so many fit.
    """
    gpu_slots = tuple(_slot([cores[-1 - gpu % len(cores)]], 1) for gpu in range(gpus))
    rest = cores[: max(0, len(cores) - gpus)] or cores
    cpu_slots = {}
    for count in threads:
        if count <= sum(map(len, cores)):
            usual = (
                len(rest) // (count + COMPILERS_FOR_A_SLOT)
                if compiles
                else (len(rest) - 1) // count
            )
            cpu_slots[count] = _divide(rest if count <= len(rest) else cores, count, slots or usual)
    held = {cpu for each in cpu_slots.values() for slot in each for cpu in slot.held}
    spare = [core for core in rest if held.isdisjoint(core)]
    # Compiling is most of the work: one spare core does less of it than all of them in turns.
    if len(spare) < (2 if compiles else 1):
        spare = list(rest)
    return Layout(cpu_slots, gpu_slots, tuple(sorted(cpu for core in spare for cpu in core)))


def _divide(cores: Sequence[Core], threads: int, wanted: int) -> tuple[Slot, ...]:
    count = max(1, min(wanted, len(cores) // threads))
    ends = (len(cores) - number * threads for number in range(count))
    return tuple(_slot(cores[max(0, end - threads) : end], threads) for end in ends)


def _slot(cores: Sequence[Core], threads: int) -> Slot:
    by_rank = [cpu for _, cpu in sorted(pair for core in cores for pair in enumerate(core))]
    return Slot(tuple(sorted(by_rank[:threads])), frozenset(by_rank))


def usable_cores() -> list[Core]:
    """The processors that this process may use, grouped by the physical core that they share."""
    cores: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    return [tuple(core) for core in cores.values()]


@contextmanager
def confined_to(cpus: Collection[int]) -> Iterator[None]:
    """Keep the calling thread on those of `cpus` that it may use, if there are any."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, before.intersection(cpus) or before)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
