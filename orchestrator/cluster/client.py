"""The driver's handle on its workers, on a Ray of its own or on a cluster."""

import os
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from tilewright.db.records import NodeReport
from tilewright.orchestrator.cluster import records
from tilewright.orchestrator.cluster.activity import Activity
from tilewright.orchestrator.cluster.gateway import Gateway
from tilewright.orchestrator.cluster.records import ClusterError, Node, Pool, Worker
from tilewright.orchestrator.hosts import Host, machine_id, this_host
from tilewright.orchestrator.measure.layout import Layout, plan_layout

_AGENT = "tilewright.orchestrator.cluster.agent:Agent"
PATIENCE_SECONDS = 600.0  # for a lost head, or the last node of a kind, to come back
_RECONNECT_SECONDS = 3.0
_MOST_FAILED_STARTS = 2  # of a Ray of our own, which no network can be keeping from us


@dataclass(frozen=True)
class _Pending:
    method: str
    then: Callable[[Any], None]
    failed: Callable[[str], None]
    lost: Callable[[], None]


def _to_standard_error(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Cluster:
    """Compile workers and measuring slots, which come and go. Each takes one request at a time.

    Without an `address` it starts a Ray whose one node is `host`, by default this machine.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        host: Host | None = None,
        notify: Callable[[str], None] = _to_standard_error,
        agent: str = _AGENT,
    ) -> None:
        self.address, self.notify, self._agent = address, notify, agent
        self._gateway = Gateway(address, agent)
        self._own_host = None if address else host or this_host()
        self.nodes: dict[str, Node] = {}
        self.refusals: dict[str, str] = {}  # by the node's name
        self.bystanders: tuple[str, ...] = ()
        self.rivals: dict[Worker, frozenset[Worker]] = {}
        self.pools: tuple[Pool, ...] = ()
        self._is_employed = False
        self._pending: dict[Worker, _Pending] = {}
        self._broken: set[Worker] = set()
        self._activity = Activity()
        self._is_counted = False
        self._failed_starts = 0
        self._cut_off_since: float | None = None

    def hosts(self) -> list[Host]:
        """What the nodes are. On a cluster, the first call waits until they have all said."""
        if self._own_host is not None:
            return [self._own_host]
        while not self._is_counted:
            self.wait(1)
        return [node.host for node in self.nodes.values()]

    def require_compilers(self) -> None:
        if not any(host.compiles for host in self.hosts()):
            refused = "".join(f"\nrefused {name}: {why}" for name, why in self.refusals.items())
            raise ClusterError(
                f"no node of the cluster at {self.address} compiles: add one with `tilewright"
                f" cluster join {self.address}`{refused}"
            )

    def employ(self, pools: Collection[Pool]) -> None:
        """Start compilers, and slots for `pools`, on all nodes and on any that join."""
        is_first, self._is_employed, self.pools = not self._is_employed, True, tuple(pools)
        if is_first and self._own_host is not None and (cpus := self.spare_cpus()):
            with suppress(OSError):  # it has ended already, as `wait` will find
                os.sched_setaffinity(self._gateway.process.pid, cpus)
        for name in self.nodes:
            self._staff(name)

    def spare_cpus(self) -> set[int]:
        """The processors of this machine on which the driver disturbs no measurement."""
        spares = [set(self._layout(h).spare) for h in self.hosts() if h.machine == machine_id()]
        return set.intersection(*spares) if spares else set()

    def activity(self) -> list[NodeReport]:
        return self._activity.reports(self.nodes)

    def is_busy(self, workers: Iterable[Worker]) -> bool:
        """Whether any of `workers` owes a reply."""
        return not self._pending.keys().isdisjoint(workers)

    def idle(self, workers: Iterable[Worker]) -> list[Worker]:
        return [worker for worker in workers if worker not in self._pending]

    @property
    def busy(self) -> Collection[Worker]:
        return self._pending.keys()

    def submit(
        self,
        worker: Worker,
        method: str,
        *arguments: object,
        then: Callable[[Any], None],
        failed: Callable[[str], None],
        lost: Callable[[], None],
    ) -> None:
        """Call a method of an idle worker. A later `wait` calls exactly one of the three."""
        assert worker not in self._pending
        self._pending[worker] = _Pending(method, then, failed, lost)
        with suppress(OSError):  # the gateway has gone, as `wait` will find
            self._gateway.connection.send(records.Request(worker, method, arguments))

    def wait(self, seconds: float) -> bool:
        """Handle the next reply or change of nodes, and say whether one came in time."""
        try:
            if not self._gateway.connection.poll(max(seconds, 0)):
                return False
            event: records.Event = self._gateway.connection.recv()
        except (EOFError, OSError):
            event = records.Failed(f"Ray stopped.\n{self._gateway.last_words()}".strip())
        match event:
            case records.Reply(worker, value, error):
                # A reply that comes after its lease is dropped: the request has gone to another.
                if pending := self._pending.pop(worker, None):
                    self._activity.note(self.nodes[worker.node], pending.method, event)
                    pending.then(value) if error is None else pending.failed(error)
            case records.Joined(name, host):
                self._on_joined(name, self._own_host or host)
            case records.Left(name, cause):
                self.notify(f"lost the node {self.nodes[name].host.name}: {cause}")
                self._drop(name)
            case records.Refused(name, cause):
                if self.address is None and name in self.refusals:
                    raise ClusterError(f"cannot start the workers: {cause}")
                if self.refusals.get(name) != cause:
                    self.notify(f"refused the node {name}: {cause}")
                self.refusals[name] = cause
            case records.Counted(bystanders):
                self._is_counted, self.bystanders = True, bystanders
            case records.Failed(cause):
                self._reconnect(cause)
        return True

    def retire(self, worker: Worker, cause: str) -> None:
        """Use a worker no more, until its node joins again."""
        node = self.nodes[worker.node]
        self.notify(f"a {worker.role} worker on {node.host.name} failed: {cause}")
        self._broken.add(worker)
        if worker.role == "reference":  # its node's slots have nothing to check against
            self._broken.update(node.workers)
        self._staff(worker.node)
        left = {each.role for node in self.nodes.values() for each in node.workers}
        if (role := "compile" if worker.role == "compile" else "measure") not in left:
            raise ClusterError(f"no {role} worker is left: {cause}")

    def close(self) -> None:
        """End every process. The gateway does the same by itself if the driver is killed."""
        self._gateway.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _on_joined(self, name: str, host: Host) -> None:
        if self._is_counted and self.address:
            self.notify(f"the node {host.name} joined")
        self.refusals = {n: x for n, x in self.refusals.items() if self.address and n != host.name}
        self._failed_starts, self._cut_off_since = 0, None
        self.activity()
        self.nodes[name] = Node(host)
        self._staff(name)

    def _drop(self, name: str) -> None:
        self.activity()
        del self.nodes[name]
        self.rivals = {w: rivals for w, rivals in self.rivals.items() if w.node != name}
        for worker in [worker for worker in self._pending if worker.node == name]:
            self._pending.pop(worker).lost()

    def _reconnect(self, cause: str) -> None:
        self._failed_starts += 1
        self._cut_off_since = self._cut_off_since or time.monotonic()
        if not self._is_counted:
            raise ClusterError(cause)
        is_overdue = time.monotonic() - self._cut_off_since > PATIENCE_SECONDS
        if is_overdue or (self.address is None and self._failed_starts > _MOST_FAILED_STARTS):
            raise ClusterError(f"{cause}\nFinished trials are kept: run again.")
        if self._failed_starts == 1:
            self.notify("lost the connection to Ray, and trying again")
        else:
            time.sleep(_RECONNECT_SECONDS)
        for name in list(self.nodes):
            self._drop(name)
        try:
            fresh = Gateway(self.address, self._agent)
        except OSError:  # there is no route to the head yet
            return
        self._gateway.close()
        self._gateway = fresh

    def _layout(self, host: Host) -> Layout:
        pools = self.pools if host.measures else ()
        threads = {pool.threads for pool in pools if pool.device == host.cpu}
        gpus = _wanted_gpus(host, pools)
        return plan_layout(host.cores, threads, len(gpus), compiles=host.compiles, slots=host.slots)

    def _staff(self, name: str) -> None:
        if not self._is_employed:
            return
        node = self.nodes[name]
        compilers, slots = _plan_workers(name, node.host, self._layout(node.host), self.pools)
        node.compilers = [worker for worker in compilers if worker not in self._broken]
        node.slots = {p: [w for w in each if w not in self._broken] for p, each in slots.items()}
        workers = node.workers
        for worker in workers:
            is_new = worker not in self.rivals
            self.rivals[worker] = frozenset(filter(worker.is_rival, workers))
            if is_new:
                self._start(worker)

    def _start(self, worker: Worker) -> None:
        def failed(cause: str) -> None:
            self.retire(worker, cause)

        self.submit(worker, "start", then=lambda _: None, failed=failed, lost=lambda: None)


def _wanted_gpus(host: Host, pools: Collection[Pool]) -> list[tuple[str, Pool]]:
    pairs = ((gpu.uuid, Pool(gpu.device, 1)) for gpu in host.gpus)
    return [(uuid, pool) for uuid, pool in pairs if pool in pools and host.measures]


def _plan_workers(
    node: str, host: Host, layout: Layout, pools: Collection[Pool]
) -> tuple[list[Worker], Mapping[Pool, list[Worker]]]:
    slots = {
        Pool(host.cpu, threads): [Worker(node, "measure", 0, s.cpus, s.held) for s in each]
        for threads, each in layout.cpu_slots.items()
    }
    for (uuid, pool), slot in zip(_wanted_gpus(host, pools), layout.gpu_slots, strict=True):
        slots.setdefault(pool, []).append(Worker(node, "measure", 0, slot.cpus, slot.held, uuid))
    spare = layout.spare
    if host.compiles:
        numbers = range(layout.compilers)
        return [Worker(node, "compile", n, spare, frozenset(spare)) for n in numbers], slots
    return [Worker(node, "reference", 0, spare, frozenset(spare))] if slots else [], slots
