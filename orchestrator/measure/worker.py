"""A measuring slot. Whatever a variant does, it answers with an outcome."""

import os
import statistics
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tilewright.compiler.records import Binary, Kernel
from tilewright.db.records import Outcome, Status
from tilewright.orchestrator.measure.cases import CaseCache
from tilewright.orchestrator.measure.timing import Protocol
from tilewright.orchestrator.sandbox import Crashed, Sandbox, TimedOut, retrying_if_killed

_CPU_BENCH = "tilewright.orchestrator.measure.bench:Bench"
_GPU_BENCH = "tilewright.orchestrator.measure.gpu.bench:GpuBench"
_SELECT_SECONDS = 300.0
_ROUND = Protocol(warm_up_seconds=0.003, total_seconds=0.006, min_samples=1)
FEWEST_ROUNDS, MOST_ROUNDS = 3, 25


def turn_seconds(call_seconds: float) -> float:
    """About how long `compare` spends on one binary in one round."""
    return 0.002 + _ROUND.warm_up_seconds + _ROUND.total_seconds + 3 * call_seconds


class MeasureWorker:
    """One measuring slot. `limit` bounds each variant's turn, in seconds."""

    def __init__(self, cpus: Sequence[int], case_folder: Path, gpu: str | None = None) -> None:
        """With `gpu`, a number or a UUID as CUDA_VISIBLE_DEVICES takes it, it measures on that."""
        bench, environment = _CPU_BENCH, _openmp_environment(cpus)
        if gpu is not None:
            bench, environment = _GPU_BENCH, environment | {"CUDA_VISIBLE_DEVICES": gpu}
        self._sandbox = Sandbox(bench, cpus, environment)
        self._cases = CaseCache(case_folder)
        self._selected: tuple[str, int] | None = None

    def start(self) -> None:
        if self._sandbox.start():
            self._selected = None

    def measure(
        self, kernel: Kernel, seed: int, binary: Binary, rival_seconds: float, limit: float
    ) -> Outcome:
        """Check a binary, then time it for as long as it may beat its rival."""
        protocol = Protocol(rival_seconds=rival_seconds)
        return self._run(kernel, seed, binary, protocol, limit, check=True)

    def compare(
        self, kernel: Kernel, seed: int, binaries: Sequence[Binary], seconds: float, limit: float
    ) -> list[Outcome]:
        """Time binaries in turns for about `seconds`, so that all meet the same disturbances."""
        deadline = time.monotonic() + seconds
        samples: list[list[float]] = [[] for _ in binaries]
        failures: dict[int, Outcome] = {}
        for lap in range(MOST_ROUNDS):
            if lap >= FEWEST_ROUNDS and time.monotonic() > deadline:
                break
            for turn in range(len(binaries)):
                index = (lap + turn) % len(binaries)
                if index in failures:
                    continue
                outcome = self._run(kernel, seed, binaries[index], _ROUND, limit, check=lap == 0)
                if outcome.status is Status.OK:
                    samples[index].append(statistics.median(outcome.samples))
                else:
                    failures[index] = outcome
        return [failures.get(n) or Outcome(Status.OK, tuple(s)) for n, s in enumerate(samples)]

    def _run(
        self,
        kernel: Kernel,
        seed: int,
        binary: Binary,
        protocol: Protocol,
        limit: float,
        *,
        check: bool,
    ) -> Outcome:
        def attempt() -> Any:
            self._select(kernel, seed)
            return self._sandbox.call("measure", binary, protocol, check, seconds=limit)

        try:
            outcome: Outcome = retrying_if_killed(attempt)
        except Crashed as error:
            return Outcome(Status.CRASHED, log=str(error))
        except TimedOut as error:
            return Outcome(Status.TIMEOUT, log=str(error))
        if outcome.status is not Status.OK:
            # It may have spoilt memory or a GPU's context, and the next variant must not get the blame.
            self._sandbox.stop()
        return outcome

    def _select(self, kernel: Kernel, seed: int) -> None:
        self.start()
        if self._selected == (kernel.id, seed):
            return
        case_file = self._cases.path(kernel, seed)
        try:
            self._sandbox.call("select", kernel, case_file, seconds=_SELECT_SECONDS)
        except (Crashed, TimedOut) as error:
            raise RuntimeError(f"cannot load the operands of {kernel.name}: {error}") from error
        self._selected = (kernel.id, seed)


def _openmp_environment(cpus: Sequence[int]) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "GOMP_"))}
    return inherited | {
        "OMP_PLACES": ",".join(f"{{{cpu}}}" for cpu in cpus),
        "OMP_PROC_BIND": "close",
        # Threads spin across the gap between two calls, and sleep before compiling resumes.
        "GOMP_SPINCOUNT": "100000",
        "OPENBLAS_NUM_THREADS": "1",
    }
