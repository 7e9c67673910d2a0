"""How many calls make a sample, and how many samples make a time."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

# Once the fastest of so many samples is this many times the rival's time, more cannot help.
_HOPELESS_RATIOS = {1: 3.0, 2: 2.0, 3: 1.3}
# Cold caches and sleeping threads are lost in a call of this length.
_LONG_CALL_SECONDS = 0.1
_TOLERATED_WAIT = 0.1  # as a share of the sample
_PATIENCE = 3  # disturbed samples may take this many times as long as the clean ones should


@dataclass(frozen=True)
class Protocol:
    warm_up_seconds: float = 0.008
    sample_seconds: float = 0.002  # shorter calls are timed in batches of this length
    total_seconds: float = 0.025  # of all samples, unless `min_samples` take longer
    min_samples: int = 3
    rival_seconds: float = math.inf  # the time to beat


def take_samples(
    time_calls: Callable[[int], float],
    first_call: float,
    protocol: Protocol,
    waited: Callable[[], float],
) -> list[float]:
    """Seconds for one call. `time_calls(n)` times n calls; `first_call` timed a cold one.

    `waited` is a running total of the time that other programs have kept us from running.
    """
    if first_call < _LONG_CALL_SECONDS:
        batch = _warm_up(time_calls, protocol)
    elif first_call > _HOPELESS_RATIOS[1] * protocol.rival_seconds + _LONG_CALL_SECONDS:
        return [first_call]
    else:
        batch = 1
    clean: list[float] = []
    disturbed: list[float] = []
    while not _suffice(clean, batch, protocol):
        before = waited()
        seconds = time_calls(batch)
        is_clean = waited() - before <= _TOLERATED_WAIT * seconds
        (clean if is_clean else disturbed).append(seconds / batch)
        has_spent = sum(disturbed) * batch > _PATIENCE * protocol.total_seconds
        if has_spent and len(disturbed) >= protocol.min_samples:
            break
    return clean or disturbed


def _suffice(samples: list[float], batch: int, protocol: Protocol) -> bool:
    if not samples:
        return False
    ratio = _HOPELESS_RATIOS[min(len(samples), len(_HOPELESS_RATIOS))]
    if not 0 < min(samples) <= ratio * protocol.rival_seconds:
        return True
    return len(samples) >= protocol.min_samples and sum(samples) * batch >= protocol.total_seconds


@contextmanager
def wait_meter() -> Iterator[Callable[[], float]]:
    """Reads how long this process's present threads have been ready to run but not running.

    The files stay open, because a slow reading between samples would let the threads fall asleep.
    """
    with ExitStack() as stack:
        paths = Path("/proc/self/task").glob("*/schedstat")
        files = [stack.enter_context(path.open("rb")).fileno() for path in paths]
        yield lambda: sum(int(os.pread(file, 64, 0).split()[1]) for file in files) / 1e9


def _warm_up(time_calls: Callable[[int], float], protocol: Protocol) -> int:
    """Run until warm, and return the number of calls that fill a sample."""
    batch, spent = 1, 0.0
    while spent < protocol.warm_up_seconds:
        seconds = max(time_calls(batch), 1e-9)
        spent += seconds
        batch = min(batch * 10, math.ceil(batch * protocol.sample_seconds / seconds))
    return batch
