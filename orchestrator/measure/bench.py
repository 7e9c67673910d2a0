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

from tilewright.compiler.dtypes import is_float, numpy_dtype
from tilewright.compiler.llvm.jit import LoadedBinary
from tilewright.compiler.records import Binary, Kernel
from tilewright.db.records import Outcome, Status
from tilewright.orchestrator.measure.memory import NAN_BYTE, NUMBER_BYTE, GuardedBuffer, as_bytes
from tilewright.orchestrator.measure.timing import Protocol, take_samples, wait_meter

if TYPE_CHECKING:
    from tilewright.compiler.reference import Case

_LOADED_BINARIES = 16  # enough for the finalists, which take turns


class _WrongResult(Exception):
    pass


class Bench:
    """Holds one kernel at a time. After a wrong result its memory cannot be trusted again."""

    def __init__(self) -> None:
        self._memory: _Memory | None = None
        self._load = lru_cache(_LOADED_BINARIES)(LoadedBinary)
        gc.disable()  # a collection would land in some variant's time

    def select(self, kernel: Kernel, case_file: Path) -> None:
        self._memory = None
        gc.collect()
        with case_file.open("rb") as file:
            self._memory = _Memory(kernel, pickle.load(file))

    def measure(self, binary: Binary, protocol: Protocol, check: bool) -> Outcome:
        assert self._memory is not None, "select a kernel first"
        try:
            samples = _measure(self._memory, binary, self._load(binary), protocol, check)
        except _WrongResult as fault:
            return Outcome(Status.WRONG_RESULT, log=str(fault))
        return Outcome(Status.OK, tuple(samples))


def _measure(
    memory: "_Memory", binary: Binary, code: LoadedBinary, protocol: Protocol, check: bool
) -> list[float]:
    def succeed(entry: Callable[[], int]) -> None:
        if status := entry():
            known = 0 < status <= len(binary.failures)
            raise _WrongResult(binary.failures[status - 1] if known else f"it returned {status}")

    arguments = memory.arguments_for(binary, poison=check)
    if code.prepare is not None:
        succeed(partial(code.prepare, *arguments))
    run = partial(code.run, *arguments)
    memory.restore()
    start = perf_counter()
    succeed(run)
    first_call = perf_counter() - start

    def sample() -> list[float]:
        with wait_meter() as waited:
            return take_samples(partial(memory.time_calls, run), first_call, protocol, waited)

    if not check:
        return sample()
    memory.check_surroundings()
    first_results = memory.check_results({})
    samples = sample()
    # A race, or state kept in the scratch area, may show only in a later call.
    try:
        memory.check_results(first_results)
    except _WrongResult as fault:
        raise _WrongResult(f"the first call was right, but in a later one {fault}") from None
    return samples


class _Memory:
    """A kernel's operands and areas. All variants use the same, so none gains by its addresses."""

    def __init__(self, kernel: Kernel, case: "Case") -> None:
        self._kernel, self._case = kernel, case
        self._sizes = (ctypes.c_int64 * len(kernel.sizes))(*kernel.sizes)
        self._areas = {name: GuardedBuffer(0, NUMBER_BYTE) for name in ("scratch", "prepared")}
        self._operands: list[GuardedBuffer] = []
        self._inouts: list[tuple[NDArray[Any], NDArray[Any]]] = []
        for position, operand in enumerate(kernel.operands):
            guard = NUMBER_BYTE if operand.role in ("output", "inout") else NAN_BYTE
            buffer = GuardedBuffer(operand.array.bytes.evaluate(kernel.sizes), guard)
            self._operands.append(buffer)
            if operand.role != "output":
                buffer.bytes[:] = as_bytes(case.arguments[position])
            if operand.role == "inout":
                self._inouts.append((buffer.bytes, as_bytes(case.arguments[position])))

    def arguments_for(self, binary: Binary, *, poison: bool) -> tuple[object, object]:
        for name, size in ("scratch", binary.scratch_bytes), ("prepared", binary.prepared_bytes):
            needed = size.evaluate(self._kernel.sizes)
            if needed > self._areas[name].capacity:
                self._areas[name] = GuardedBuffer(needed, NUMBER_BYTE)
            self._areas[name].resize(needed)
        if poison:
            self._poison()
        addresses = [buffer.address for buffer in (*self._operands, *self._areas.values())]
        return (ctypes.c_void_p * len(addresses))(*addresses), self._sizes

    def restore(self) -> None:
        for current, original in self._inouts:
            current[:] = original

    def time_calls(self, run: Callable[[], int], count: int) -> float:
        if not self._inouts:
            start = perf_counter()
            for _ in range(count):
                run()
            return perf_counter() - start
        # Applied again and again, a kernel would drive its data to infinity or to denormals.
        total = 0.0
        for _ in range(count):
            self.restore()
            start = perf_counter()
            run()
            total += perf_counter() - start
        return total

    def check_surroundings(self) -> None:
        named = {f"operand {position}": each for position, each in enumerate(self._operands)}
        named |= {f"the {name} area": area for name, area in self._areas.items()}
        for name, buffer in named.items():
            if side := buffer.broken_guard():
                raise _WrongResult(f"it wrote {side} of {name}")
        for position, operand in enumerate(self._kernel.operands):
            is_read_only = operand.role in ("input", "constant")
            if is_read_only and not self._operands[position].holds(self._case.arguments[position]):
                raise _WrongResult(f"it changed operand {position}, which is an input")

    def check_results(self, accepted: dict[int, NDArray[Any]]) -> dict[int, NDArray[Any]]:
        """Copies of the results. Those that equal `accepted` in every bit need no second look."""
        results = {}
        for position, expectation in self._case.expected.items():
            buffer, array = self._operands[position], self._kernel.operands[position].array
            if position in accepted and buffer.holds(accepted[position]):
                continue
            shape = [extent.evaluate(self._kernel.sizes) for extent in array.shape]
            results[position] = buffer.bytes.view(numpy_dtype(array.dtype)).reshape(shape).copy()
            if fault := expectation.mismatch(results[position]):
                raise _WrongResult(f"operand {position} is wrong: {fault}")
        return results

    def _poison(self) -> None:
        """Wipe what the last variant computed, so that this one cannot pass by doing nothing."""
        for area in self._areas.values():
            area.bytes.fill(NAN_BYTE)
        for operand, buffer in zip(self._kernel.operands, self._operands, strict=True):
            if operand.role == "output":
                buffer.bytes.fill(NAN_BYTE if is_float(operand.array.dtype) else NUMBER_BYTE)
