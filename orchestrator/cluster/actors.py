"""A one-node Ray, and the actors that work on it."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import ray
from ray.cluster_utils import Cluster
from ray.exceptions import RayTaskError

from tilewright.compiler.errors import InputError
from tilewright.orchestrator.cluster.embedded import ClusterError, Reply, Request, Worker
from tilewright.orchestrator.measure.layout import Layout
from tilewright.orchestrator.measure.worker import MeasureWorker
from tilewright.orchestrator.workers import CompileWorker

_OBJECT_STORE_BYTES = 80 << 20  # only object code and MLIR pass through it
# Idle workers cost memory, and every periodic task of a daemon interrupts some measurement.
_QUIET = {
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "enable_metrics_collection": False,
    "enable_timeline": False,
    "event_stats": False,
    "task_events_report_interval_ms": 0,
    "memory_monitor_refresh_ms": 0,
    "debug_dump_period_milliseconds": 0,
    "io_context_event_loop_lag_collection_interval_ms": -1,
    "raylet_report_resources_period_milliseconds": 1000,
    "raylet_check_gc_period_milliseconds": 5000,
    "kill_idle_workers_interval_ms": 5000,
    "local_fs_monitor_interval_ms": 5000,
}


def start_ray(layout: Layout) -> None:
    # Unlike `ray.init`, this can leave out the autoscaler and the log monitor.
    head = {
        "num_cpus": layout.compilers + len(layout.slots),
        "num_gpus": 0,
        "resources": {"TPU": 0, "compile": layout.compilers, "measure": len(layout.slots)},
        "object_store_memory": _OBJECT_STORE_BYTES,
        "include_dashboard": False,
        "include_log_monitor": False,
        "no_monitor": True,
        "_system_config": _QUIET,
    }
    Cluster(initialize_head=True, connect=True, head_node_args=head)


class Actors:
    def __init__(self, layout: Layout, case_folder: Path) -> None:
        self._handles: dict[Worker, Any] = {}
        for number in range(layout.compilers):
            self._add(Worker("compile", number), CompileWorker, layout.spare)
        for number, cpus in enumerate(layout.slots):
            self._add(Worker("measure", number), MeasureWorker, cpus, case_folder)

    def call(self, request: Request, send: Callable[[Reply], None]) -> None:
        method = getattr(self._handles[request.worker], request.method)
        future = method.remote(*request.arguments).future()
        future.add_done_callback(lambda done: send(_reply(request.worker, done)))

    def _add(self, worker: Worker, kind: type, *arguments: object) -> None:
        # Variants run in a child of the actor, so the actor's own death is no verdict on one:
        # Ray replaces the actor and repeats the call.
        remote: Any = ray.remote(kind)
        options = {"resources": {worker.role: 1}, "max_restarts": -1, "max_task_retries": 2}
        self._handles[worker] = remote.options(num_cpus=1, **options).remote(*arguments)


def _reply(worker: Worker, done: Future[Any]) -> Reply:
    error = done.exception()
    if error is None:
        return Reply(worker, done.result())
    if isinstance(error, RayTaskError) and isinstance(error.cause, InputError):
        return Reply(worker, error=error.cause)
    # As text, because the driver does not import Ray's exceptions.
    return Reply(worker, error=ClusterError(f"a {worker.role} worker failed: {error}"))
