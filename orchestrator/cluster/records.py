"""What the driver, the gateway and the nodes' agents tell each other."""

from dataclasses import dataclass, field
from typing import Any, Literal

from tilewright.db.records import Device
from tilewright.orchestrator.errors import CampaignError
from tilewright.orchestrator.hosts import Host

# Ray labels of a node. One that has none is a node of the user's own, and does everything.
NAME_LABEL, ROLE_LABEL, SLOTS_LABEL = "tilewright-name", "tilewright-role", "tilewright-slots"
VERSION_LABEL = "tilewright-version"
NO_ROLE = "none"


class ClusterError(CampaignError):
    """The workers cannot go on. This is never a variant's fault."""


@dataclass(frozen=True)
class Pool:
    """The slots whose timings may be compared: one kind of device, and a number of threads."""

    device: Device
    threads: int


@dataclass(frozen=True)
class Worker:
    """A process on a node. A "reference" worker is a compiler that is given only references."""

    node: str  # names one stay in the cluster: a node that returns has another
    role: Literal["compile", "reference", "measure"]
    number: int
    cpus: tuple[int, ...]
    held: frozenset[int]
    gpu: str | None = None

    def is_rival(self, other: "Worker") -> bool:
        """Whether the two must take turns, given that they are on one node."""
        measures = "measure" in (self.role, other.role)
        return measures and self != other and not self.held.isdisjoint(other.held)


@dataclass
class Node:
    host: Host
    compilers: list[Worker] = field(default_factory=list)  # or the one reference worker
    slots: dict[Pool, list[Worker]] = field(default_factory=dict)

    @property
    def workers(self) -> list[Worker]:
        return [*self.compilers, *(slot for slots in self.slots.values() for slot in slots)]


@dataclass(frozen=True)
class Request:
    worker: Worker
    method: str
    arguments: tuple[object, ...]


@dataclass(frozen=True)
class Reply:
    worker: Worker
    value: Any = None
    error: str | None = None
    seconds: float = 0.0  # of work, without the wait for its cores


@dataclass(frozen=True)
class Joined:
    node: str
    host: Host


@dataclass(frozen=True)
class Left:
    """The node's lease has ended, and with it those of all its requests."""

    node: str
    cause: str


@dataclass(frozen=True)
class Refused:
    name: str
    cause: str


@dataclass(frozen=True)
class Counted:
    """Each node that was there at first has now joined or been refused."""

    bystanders: tuple[str, ...]  # the names of those that have no role


@dataclass(frozen=True)
class Failed:
    """The gateway cannot start or reach Ray."""

    cause: str


Event = Reply | Joined | Left | Refused | Counted | Failed
