"""How busy each node's devices have been, for the dashboard."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from tilewright.db.records import NodeReport
from tilewright.orchestrator.cluster.records import Node, Reply


class Activity:
    """Totals by the node's name, so that one which leaves and returns keeps its row."""

    def __init__(self) -> None:
        self._reports: dict[tuple[str, str], NodeReport] = {}
        self._since = time.monotonic()

    def note(self, node: Node, method: str, reply: Reply) -> None:
        if reply.worker.role != "measure" or method == "start":
            return
        gpus = (gpu.device for gpu in node.host.gpus if gpu.uuid == reply.worker.gpu)
        key = (node.host.name, next(gpus, node.host.cpu).name)
        report = self._reports.get(key) or NodeReport(*key, roles=())
        self._reports[key] = replace(
            report,
            busy_seconds=report.busy_seconds + reply.seconds,
            trials=report.trials + (method == "measure"),
        )

    def reports(self, nodes: Mapping[str, Node]) -> list[NodeReport]:
        """Call this whenever the nodes are about to change, too."""
        now = time.monotonic()
        elapsed, self._since = now - self._since, now
        reports = {key: replace(each, is_alive=False) for key, each in self._reports.items()}
        for node in nodes.values():
            host, slots = node.host, Counter({node.host.cpu.name: 0})
            for pool, workers in node.slots.items():
                # One device's slots for different thread counts are the same cores.
                slots[pool.device.name] = max(slots[pool.device.name], len(workers))
            for device, count in slots.items():
                compilers = len(node.compilers) * (host.compiles and device == host.cpu.name)
                last = reports.get((host.name, device)) or NodeReport(host.name, device, roles=())
                reports[host.name, device] = replace(
                    last,
                    roles=("compile",) * bool(compilers) + ("measure",) * bool(count),
                    slots=count,
                    compilers=compilers,
                    slot_seconds=last.slot_seconds + count * elapsed,
                    is_alive=True,
                )
        self._reports = reports
        return list(reports.values())
