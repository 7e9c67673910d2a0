"""What the spaces of a single stage and of fused stages have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from tilewright.compiler.cuda.lowering.plan import plan_group
from tilewright.compiler.cuda.targets import MAX_BLOCK_THREADS, WARP_THREADS, multiprocessors
from tilewright.compiler.dtypes import byte_width
from tilewright.compiler.graph.expr import Load, loads, walk
from tilewright.compiler.graph.stage import Stage, Store
from tilewright.compiler.index import ONE, Variable
from tilewright.compiler.records import KnobValue
from tilewright.compiler.schedule import Bind, Hold, Schedule, ShareRows, Step
from tilewright.compiler.space import Knobs
from tilewright.compiler.spaces.problem import Problem

THREADS = (64, 128, 256, 512)
_BLOCK_REGISTERS = 65536
_OTHER_REGISTERS = 24  # addresses, counters and the temporaries of one element


class Section(ABC):
    """The knobs of the stages `numbers`, which run together."""

    choices: dict[str, tuple[KnobValue, ...]]

    def __init__(self, problem: Problem, numbers: range) -> None:
        self.problem, self.numbers = problem, numbers
        # With this many threads, every multiprocessor has enough to hide the latency of memory.
        self.enough_threads = multiprocessors(problem.target) * 1024
        self._launch_violations: dict[Schedule, str | None] = {}

    @abstractmethod
    def guesses(self) -> Iterator[Knobs]:
        """Good points, the best first. The last one is legal."""

    @abstractmethod
    def steps(self, knobs: Knobs) -> list[Step]: ...

    @abstractmethod
    def _own_violation(self, knobs: Knobs) -> str | None: ...

    def violation(self, knobs: Knobs) -> str | None:
        if reason := self._own_violation(knobs):
            return reason
        steps = tuple(self.steps(knobs))
        if steps not in self._launch_violations:
            forms = plan_group(self.problem.stages, self.numbers, steps).forms
            reasons = (form.violation(self.problem.target) for form in forms)
            self._launch_violations[steps] = next(filter(None, reasons), None)
        return self._launch_violations[steps]

    def _row_steps(self, knobs: Knobs) -> list[Step]:
        number = self.numbers[0]
        return [
            Bind(number, row_block_threads(knobs)),
            ShareRows(number, int(knobs["team"]), int(knobs["width"])),
            Hold(number, int(knobs["vectors"])),
        ]

    def _register_violation(self, words: int, threads: int) -> str | None:
        limit = min(self.problem.target.vector_registers, _BLOCK_REGISTERS // threads)
        needed = words + _OTHER_REGISTERS
        return f"a thread needs about {needed} registers, of {limit}" if needed > limit else None

    def _widths(self, dense: Iterable[tuple[Stage, Variable]]) -> tuple[tuple[int, ...], int]:
        """The widths worth trying along these axes, and the one that makes a whole access."""
        sizes = [size for stage, axis in dense for size in _dense_bytes(stage, axis)] or [4]
        whole = self.problem.target.vector_bytes
        return powers_of_two(whole // min(sizes)), whole // max(sizes)


def row_block_threads(knobs: Knobs) -> int:
    """A team of more than a warp is a block of its own."""
    return int(knobs["team" if int(knobs["team"]) > WARP_THREADS else "threads"])


def teams_for(vectors: int) -> tuple[int, ...]:
    return powers_of_two(min(MAX_BLOCK_THREADS, 2 * vectors - 1))


def powers_of_two(limit: int) -> tuple[int, ...]:
    return tuple(1 << bit for bit in range(max(limit, 1).bit_length()))


def at_least(wanted: float, choices: Sequence[int]) -> int:
    """The first choice that is enough, or else the last."""
    return next((choice for choice in choices if choice >= wanted), choices[-1])


def element_words(stages: Iterable[Stage]) -> int:
    """The registers that the widest value of the stages takes."""
    nodes = walk(*(value for stage in stages for value in stage.expressions))
    return 2 if any(node.dtype in ("f64", "i64") for node in nodes) else 1


def _dense_bytes(stage: Stage, axis: Variable) -> list[int]:
    accesses: list[Load | Store] = [*loads(*stage.expressions), *stage.stores]
    return [byte_width(x.tensor.dtype) for x in accesses if x.address.stride(axis) == ONE]
