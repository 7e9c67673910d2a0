"""Checks and times binaries on a GPU. A fault spoils the whole process, so it is a sandbox's."""

import gc
import pickle
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cupy.cuda import runtime
from numpy.typing import NDArray

from tilewright.compiler.dtypes import is_float
from tilewright.compiler.records import Binary, Kernel, Target
from tilewright.db.records import Outcome, Peaks, Status
from tilewright.orchestrator.measure.gpu.device import Allocation, Gpu
from tilewright.orchestrator.measure.gpu.launcher import CUDA_ERRORS, Enqueue, GpuCode
from tilewright.orchestrator.measure.gpu.peaks import measure_peaks
from tilewright.orchestrator.measure.memory import GUARD_BYTES, Bytes, Guarded
from tilewright.orchestrator.measure.operands import Operands, WrongResult, require_success
from tilewright.orchestrator.measure.timing import Protocol, take_samples

if TYPE_CHECKING:
    from tilewright.compiler.reference import Case

_LOADED_BINARIES = 16  # enough for the finalists, which take turns
# A search moves among kernels, and loading a large one takes as long as many trials.
_RESIDENT_KERNELS, _RESIDENT_SHARE = 32, 0.25  # of the GPU's memory
# A kernel under both of these can end within the few microseconds that two events cost.
_SHORT_BYTES, _SHORT_FLOPS = 4 << 20, 200_000_000
_GRAPH_CALLS, _GRAPH_SECONDS = 32, 0.001  # a graph holds at most so many calls, and so much time
_LONG_SECONDS = 0.02  # a cold start is lost in a call of this length


class GpuBench:
    """Measures one kernel at a time. After any failure, its process must be replaced."""

    def __init__(self) -> None:
        self._gpu = Gpu()
        self._resident: dict[Path, _DeviceOperands] = {}  # the selected kernel's come last
        self._load = lru_cache(_LOADED_BINARIES)(GpuCode)
        self._flush_seconds = self._gpu.time(self._gpu.flush, 4) / 4
        gc.disable()  # a collection would let the GPU run dry between two events

    def select(self, kernel: Kernel, case_file: Path) -> None:
        operands = self._resident.pop(case_file, None)
        room = _RESIDENT_SHARE * runtime.memGetInfo()[1] - _footprint(kernel)
        while self._resident and (
            len(self._resident) >= _RESIDENT_KERNELS
            or sum(_footprint(each.kernel) for each in self._resident.values()) > room
        ):
            del self._resident[next(iter(self._resident))]
        if operands is None:
            gc.collect()
            with case_file.open("rb") as file:
                operands = _DeviceOperands(self._gpu, kernel, pickle.load(file))
        self._resident[case_file] = operands

    def measure(self, binary: Binary, protocol: Protocol, check: bool) -> Outcome:
        assert self._resident, "select a kernel first"
        operands = next(reversed(self._resident.values()))
        try:
            samples = self._measure(operands, binary, protocol, check)
        except WrongResult as fault:
            return Outcome(Status.WRONG_RESULT, log=str(fault))
        except CUDA_ERRORS as error:
            log = " ".join([str(error), *getattr(error, "__notes__", ())])
            return Outcome(Status.CRASHED, log=log)
        return Outcome(Status.OK, tuple(samples))

    def peaks(self, target: Target) -> Peaks:
        return measure_peaks(self._gpu)

    def _measure(
        self, operands: "_DeviceOperands", binary: Binary, protocol: Protocol, check: bool
    ) -> list[float]:
        gpu, code = self._gpu, self._load(binary)
        arguments = gpu.status, operands.addresses_for(binary, poison=check), operands.kernel.sizes
        require_success(binary, gpu.run(code.entry(*arguments, at_bind=True)))
        run = code.entry(*arguments)
        first_call = gpu.time(run, 1, operands.restore)
        require_success(binary, gpu.take_status())

        def sample() -> list[float]:
            samples = self._sample(operands, run, first_call, protocol)
            require_success(binary, gpu.take_status())
            return samples

        return operands.checked(sample) if check else sample()

    def _sample(
        self, operands: "_DeviceOperands", run: Enqueue, first_call: float, protocol: Protocol
    ) -> list[float]:
        gpu, calls = self._gpu, 1

        def time_again() -> float:
            is_long = first_call > _LONG_SECONDS
            return first_call if is_long else max(gpu.time(run, 1, operands.restore), 1e-6)

        # The kernel chooses the method, and not the variant, so that all its times compare.
        if _is_short(operands.kernel):
            calls = max(1, min(_GRAPH_CALLS, int(_GRAPH_SECONDS / time_again())))
            run = gpu.as_graph(run, calls)
        # The protocol's spans are of the wall clock, which also runs during the flushes.
        busy = time_again()
        share = busy / calls / (busy + self._flush_seconds)
        protocol = replace(
            protocol,
            warm_up_seconds=protocol.warm_up_seconds * share,
            sample_seconds=protocol.sample_seconds * share,
            total_seconds=protocol.total_seconds * share,
        )
        return take_samples(
            lambda count: gpu.time(run, count, operands.restore) / calls,
            first_call,
            protocol,
            waited=lambda: 0.0,  # the host's other work does not show between two events
        )


def _is_short(kernel: Kernel) -> bool:
    if any(operand.role == "inout" for operand in kernel.operands):
        return False  # in a graph, restoring the operand would be timed too
    return kernel.bytes <= _SHORT_BYTES and kernel.flops <= _SHORT_FLOPS


def _footprint(kernel: Kernel) -> int:
    """Roughly: beside each input lies its original, and beside each result its expectation."""
    return 3 * kernel.bytes


class _DeviceBuffer(Guarded[Allocation]):
    def __init__(self, gpu: Gpu, size: int, guard: int) -> None:
        self._gpu, self._block = gpu, Allocation(size + 2 * GUARD_BYTES)
        super().__init__(self._block.address + GUARD_BYTES, size, guard)

    def load(self, content: Allocation) -> None:
        self._gpu.copy(self.address, content.address, self.size)

    def holds(self, content: Allocation) -> bool:
        return self._gpu.agree("bytes", [self.address, content.address], self.size)

    def _copy_of(self, offset: int, size: int) -> Bytes:
        return self._gpu.download(self.address + offset, size)

    def _set(self, offset: int, size: int, byte: int) -> None:
        self._gpu.fill(self.address + offset, size, byte)


class _DeviceOperands(Operands[Allocation]):
    """The expected results lie on the device too, so a right one never crosses the bus."""

    def __init__(self, gpu: Gpu, kernel: Kernel, case: "Case") -> None:
        self._gpu = gpu
        super().__init__(kernel, case)
        self._wanted = {at: gpu.upload(each.wanted) for at, each in case.expected.items()}
        self._allowed = {
            at: gpu.upload(each.allowed)
            for at, each in case.expected.items()
            if each.allowed is not None and each.wanted.dtype.kind == "f"
        }

    def _buffer(self, size: int, guard: int) -> _DeviceBuffer:
        return _DeviceBuffer(self._gpu, size, guard)

    def _keep(self, array: NDArray[Any]) -> Allocation:
        return self._gpu.upload(array)

    def _check_results(self) -> None:
        for position in self._expected:
            if not self._is_surely_right(position):
                self._judge(position)

    def _is_surely_right(self, position: int) -> bool:
        buffer, wanted = self._buffers[position], self._wanted[position]
        dtype = self.kernel.operands[position].array.dtype
        if not is_float(dtype):
            return buffer.holds(wanted)
        allowed = self._allowed[position].address if position in self._allowed else 0
        count = self._expected[position].wanted.size
        return self._gpu.agree(dtype, [buffer.address, wanted.address, allowed], count)
