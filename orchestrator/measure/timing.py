"""How many calls make a sample, and how many samples make a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass

# Once the fastest of so many samples is this many times the rival's time, more cannot help.
_HOPELESS_RATIOS = {1: 3.0, 2: 2.0, 3: 1.3}
# Cold caches and sleeping threads are lost in a call of this length.
_LONG_CALL_SECONDS = 0.1


@dataclass(frozen=True)
class Protocol:
    warm_up_seconds: float = 0.008
    sample_seconds: float = 0.002  # shorter calls are timed in batches of this length
    total_seconds: float = 0.025  # of all samples, unless `min_samples` take longer
    min_samples: int = 3
    rival_seconds: float = math.inf  # the time to beat


def take_samples(
    time_calls: Callable[[int], float], first_call: float, protocol: Protocol
) -> list[float]:
    """Seconds for one call. `time_calls(n)` times n calls; `first_call` timed a cold one."""
    samples: list[float] = []
    if first_call < _LONG_CALL_SECONDS:
        batch = _warm_up(time_calls, protocol)
    elif first_call > _HOPELESS_RATIOS[1] * protocol.rival_seconds + _LONG_CALL_SECONDS:
        return [first_call]
    else:
        batch = 1
    while len(samples) < protocol.min_samples or sum(samples) * batch < protocol.total_seconds:
        samples.append(time_calls(batch) / batch)
        ratio = _HOPELESS_RATIOS[min(len(samples), len(_HOPELESS_RATIOS))]
        if not 0 < min(samples) <= ratio * protocol.rival_seconds:
            break
    return samples


def _warm_up(time_calls: Callable[[int], float], protocol: Protocol) -> int:
    """Run until warm, and return the number of calls that fill a sample."""
    batch, spent = 1, 0.0
    while spent < protocol.warm_up_seconds:
        seconds = max(time_calls(batch), 1e-9)
        spent += seconds
        batch = min(batch * 10, math.ceil(batch * protocol.sample_seconds / seconds))
    return batch
