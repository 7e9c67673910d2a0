"""Checks and times binaries. This runs foreign code, so it belongs in a sandbox."""

import ctypes
import gc
import pickle
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from tilewright.compiler.llvm.jit import LoadedBinary
from tilewright.compiler.records import Binary, Kernel, Target
from tilewright.db.records import Outcome, Peaks, Status
from tilewright.orchestrator.measure.memory import Bytes, GuardedBuffer, as_bytes
from tilewright.orchestrator.measure.operands import Operands, WrongResult, require_success
from tilewright.orchestrator.measure.peaks import measure_peaks
from tilewright.orchestrator.measure.timing import Protocol, take_samples, wait_meter

if TYPE_CHECKING:
    from tilewright.compiler.reference import Case

_LOADED_BINARIES = 16  # enough for the finalists, which take turns


class Bench:
    """Holds one kernel at a time. After a wrong result its memory cannot be trusted again."""

    def __init__(self) -> None:
        self._operands: _HostOperands | None = None
        self._load = lru_cache(_LOADED_BINARIES)(LoadedBinary)
        gc.disable()  # a collection would land in some variant's time

    def select(self, kernel: Kernel, case_file: Path) -> None:
        self._operands = None
        gc.collect()
        with case_file.open("rb") as file:
            self._operands = _HostOperands(kernel, pickle.load(file))

    def measure(self, binary: Binary, protocol: Protocol, check: bool) -> Outcome:
        assert self._operands is not None, "select a kernel first"
        try:
            samples = _measure(self._operands, binary, self._load(binary), protocol, check)
        except WrongResult as fault:
            return Outcome(Status.WRONG_RESULT, log=str(fault))
        return Outcome(Status.OK, tuple(samples))

    def peaks(self, target: Target) -> Peaks:
        return measure_peaks(target)


def _measure(
    operands: "_HostOperands", binary: Binary, code: LoadedBinary, protocol: Protocol, check: bool
) -> list[float]:
    addresses, sizes = operands.addresses_for(binary, poison=check), operands.kernel.sizes
    arguments = (
        (ctypes.c_void_p * len(addresses))(*addresses),
        (ctypes.c_int64 * len(sizes))(*sizes),
    )
    if code.prepare is not None:
        require_success(binary, code.prepare(*arguments))
    run = partial(code.run, *arguments)
    operands.restore()
    start = perf_counter()
    require_success(binary, run())
    first_call = perf_counter() - start

    def sample() -> list[float]:
        with wait_meter() as waited:
            return take_samples(partial(operands.time_calls, run), first_call, protocol, waited)

    return operands.checked(sample) if check else sample()


class _HostOperands(Operands[Bytes]):
    def __init__(self, kernel: Kernel, case: "Case") -> None:
        super().__init__(kernel, case)
        self._accepted: dict[int, Bytes] = {}

    def time_calls(self, run: Callable[[], int], count: int) -> float:
        if not self.inouts:
            start = perf_counter()
            for _ in range(count):
                run()
            return perf_counter() - start
        total = 0.0
        for _ in range(count):
            self.restore()
            start = perf_counter()
            run()
            total += perf_counter() - start
        return total

    def _buffer(self, size: int, guard: int) -> GuardedBuffer:
        return GuardedBuffer(size, guard)

    def _keep(self, array: NDArray[Any]) -> Bytes:
        return as_bytes(array)

    def _check_results(self) -> None:
        """A result that equals the last right one in every bit needs no second look."""
        for position in self._expected:
            accepted = self._accepted.get(position)
            if accepted is None or not self._buffers[position].holds(accepted):
                self._accepted[position] = as_bytes(self._judge(position))
