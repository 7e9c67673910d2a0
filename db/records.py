"""What the database holds, as plain records. Importing them does not load SQLAlchemy."""

import math
import statistics
from dataclasses import asdict, dataclass
from enum import StrEnum
from functools import cached_property

from tilewright.compiler.records import Variant, content_id


class Status(StrEnum):
    OK = "ok"
    COMPILE_ERROR = "compile_error"
    WRONG_RESULT = "wrong_result"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    INVALID_TIME = "invalid_time"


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
class Outcome:
    """What came of measuring a variant. An `ok` with impossible samples becomes `invalid_time`."""

    status: Status
    samples: tuple[float, ...] = ()  # seconds for one call
    log: str = ""
    compile_seconds: float | None = None
    code_hash: str | None = None

    def __post_init__(self) -> None:
        status, samples = Status(self.status), tuple(map(float, self.samples))
        if status is Status.OK and not (samples and all(0 < s < math.inf for s in samples)):
            status = Status.INVALID_TIME
            log = f"{self.log}\nimpossible times: {list(samples)}".lstrip()
            object.__setattr__(self, "log", log)
        object.__setattr__(self, "status", status)
        object.__setattr__(self, "samples", samples if status is Status.OK else ())

    @property
    def seconds(self) -> float | None:
        """The median sample. A failure has no time."""
        return statistics.median(self.samples) if self.samples else None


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
