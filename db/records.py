"""What the database holds, as plain records. Importing them does not load SQLAlchemy."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from tilewright.compiler.records import Variant, content_id


class Status(StrEnum):
    OK = "ok"
    COMPILE_ERROR = "compile_error"
    WRONG_RESULT = "wrong_result"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    INVALID_TIME = "invalid_time"


class Claim(StrEnum):
    """The answer to a driver that wants to measure a variant."""

    GRANTED = "granted"
    TAKEN = "taken"  # it has been measured, or another driver is at it
    FULL = "full"  # the task's trials and claims have reached the limit


@dataclass(frozen=True)
class Device:
    """A kind of hardware, not a host. Times from different devices are never compared."""

    kind: str  # "cpu"
    model: str
    features: str = ""
    cores: int = 1

    @cached_property
    def id(self) -> str:
        return content_id(asdict(self))

    @property
    def name(self) -> str:
        return f"{self.model} ({self.cores} {'core' if self.cores == 1 else 'cores'})"


@dataclass(frozen=True)
class Peaks:
    """The highest rates measured on a device with some number of threads."""

    flops: Mapping[str, float]  # a second, by the dtype of the factors
    bandwidths: tuple[tuple[int, float], ...]  # a working set's bytes, and bytes a second there

    def flops_for(self, dtypes: Iterable[str]) -> float:
        """The best rate among `dtypes`, or among all if none of them was measured."""
        rates = [self.flops[dtype] for dtype in dtypes if dtype in self.flops]
        return max(rates or self.flops.values())

    def bandwidth_at(self, size: int) -> float:
        """The best rate from the next smaller working set upwards, so that it is a ceiling."""
        start = max((each for each, _ in self.bandwidths if each <= size), default=0)
        return max(rate for each, rate in self.bandwidths if each >= start)

    def least_seconds(self, flops: int, size: int, dtypes: Iterable[str]) -> float:
        """The roofline: the time of a kernel that only arithmetic or only memory holds back."""
        return max(flops / self.flops_for(dtypes), size / self.bandwidth_at(size))


@dataclass(frozen=True)
class NodeReport:
    """What a node's device has done for a run so far."""

    name: str
    device: str
    roles: tuple[str, ...]  # "compile", "measure"
    slots: int = 0
    compilers: int = 0
    slot_seconds: float = 0.0  # for which its slots were there, added up
    busy_seconds: float = 0.0  # for which they were measuring
    trials: int = 0
    is_alive: bool = True


@dataclass(frozen=True)
class Outcome:
    """What came of measuring a variant. An `ok` with impossible samples becomes `invalid_time`."""

    status: Status
    samples: tuple[float, ...] = ()  # seconds for one call
    log: str = ""
    compile_seconds: float | None = None
    code_hash: str | None = None
    # The machine's pace meanwhile: the time of the task's default over that of its own trial.
    slowdown: float | None = None

    def __post_init__(self) -> None:
        status, samples = Status(self.status), tuple(map(float, self.samples))
        if status is Status.OK and not (samples and all(0 < s < math.inf for s in samples)):
            status = Status.INVALID_TIME
            log = f"{self.log}\nimpossible times: {list(samples)}".lstrip()
            object.__setattr__(self, "log", log)
        object.__setattr__(self, "status", status)
        object.__setattr__(self, "samples", samples if status is Status.OK else ())
        if self.slowdown is not None and not 0 < self.slowdown < math.inf:
            object.__setattr__(self, "slowdown", None)

    @property
    def seconds(self) -> float | None:
        """The median sample. A failure has no time."""
        return statistics.median(self.samples) if self.samples else None

    @property
    def steady_seconds(self) -> float | None:
        """The time with the machine's drift taken out. Variants are ranked by this."""
        seconds = self.seconds
        return seconds and seconds / (self.slowdown or 1)


@dataclass(frozen=True)
class Trial:
    """The first measurement of a variant on a device."""

    id: int
    variant: Variant
    outcome: Outcome


@dataclass(frozen=True)
class Best:
    """The winning variant of a kernel on one device, with the evidence for it."""

    variant: Variant
    seconds: float
    default_seconds: float | None  # None if the default variant failed or was not measured
    trial_count: int
    samples: tuple[float, ...]
    device: Device
    confirmed: bool  # it won a final, rather than only having the fastest trial
    roofline_seconds: float | None = None  # None until the device's peaks are measured
    slowdown: float | None = None

    @property
    def interval(self) -> tuple[float, float]:
        return median_interval(self.samples)

    @property
    def roofline_fraction(self) -> float | None:
        return self.roofline_seconds and self.roofline_seconds / self.seconds

    def evidence(self) -> dict[str, Any]:
        """What reports and manifests say of a winner."""
        low, high = self.interval
        return {
            "seconds": self.seconds,
            "seconds_low": low,
            "seconds_high": high,
            "default_seconds": self.default_seconds,
            "speedup": self.default_seconds and self.default_seconds / self.seconds,
            "roofline_fraction": self.roofline_fraction,
            "confirmed": self.confirmed,
        }

    @staticmethod
    def no_evidence() -> dict[str, Any]:
        """The same keys, for a kernel that was not measured."""
        times = ("seconds", "seconds_low", "seconds_high", "default_seconds")
        return dict.fromkeys((*times, "speedup", "roofline_fraction")) | {"confirmed": False}


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """Two samples that enclose the true median with 95% confidence, whatever the distribution.

    Fewer than six samples cannot give that confidence, and give their whole range.
    """
    ordered, count = sorted(samples), len(samples)
    # How many samples lie below the median is binomial; this is its normal approximation.
    outside = max(0, math.floor((count - 1) / 2 - 0.98 * math.sqrt(count)))
    return ordered[outside], ordered[-1 - outside]
