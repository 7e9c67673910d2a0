"""Starting Ray's daemons: as few as it can do with, and as quiet as they can be."""

import socket
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
import ray
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.services import wait_for_node
from ray._raylet import GcsClient
from ray.exceptions import AuthenticationError, RayError

import tilewright
from tilewright.orchestrator.cluster.records import VERSION_LABEL, ClusterError

FAILURES = (RuntimeError, OSError, RayError)  # what starting and connecting may raise
_OBJECT_STORE_BYTES = 200 << 20  # only object code and MLIR pass through it
_CONNECT_SECONDS = 10
_LOOK_SECONDS = 2
# Idle workers cost memory, and every periodic task of a daemon interrupts some measurement.
_SETTINGS = {
    "worker_niceness": 0,  # by default, any other program would go before a measurement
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


class LeanNode(Node):  # type: ignore[misc]
    def start_api_server(self, **_: Any) -> None:
        """With the dashboard off, this process only gathers usage statistics, and takes seconds."""


def start_head(folder: Path, ip: str, port: int, labels: Mapping[str, str]) -> Node:
    """Port 0 stands for any free one."""
    return _start(folder, ip, labels, head=True, gcs_server_port=port, _system_config=_SETTINGS)


def start_member(folder: Path, ip: str, head: str, labels: Mapping[str, str]) -> Node:
    own_address_of_head = _check_head(head)
    if _is_loopback(ip) and not _is_loopback(own_address_of_head):
        # The head is on this machine, and nodes elsewhere could not reach us at localhost.
        ip, head = own_address_of_head, f"{own_address_of_head}:{head.rpartition(':')[2]}"
    node = _start(folder, ip, labels, head=False, gcs_address=head)
    node.check_version_info()
    return node


def connect(node: Node) -> None:
    """Make this process a driver on `node`."""
    ray.init(
        node.gcs_address,
        _node_ip_address=node.node_ip_address,
        _temp_dir=node.temp_dir,
        log_to_driver=False,
    )


def wait_for_a_death(node: Node, *others: int) -> None:
    """Returns when one of the node's daemons has ended, or another process, given by its id."""
    while not node.dead_processes() and all(map(psutil.pid_exists, others)):
        time.sleep(_LOOK_SECONDS)


def _start(folder: Path, ip: str, labels: Mapping[str, str], *, head: bool, **more: Any) -> Node:
    # The agents ask Ray for no resources. With these given, it probes for no accelerator.
    parameters = RayParams(
        node_ip_address=ip,
        temp_dir=str(folder),
        labels={**labels, VERSION_LABEL: tilewright.__version__},
        num_cpus=0,
        num_gpus=0,
        resources={"TPU": 0},
        object_store_memory=_OBJECT_STORE_BYTES,
        min_worker_port=0,
        max_worker_port=0,
        node_manager_port=0,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        **more,
    )
    node = LeanNode(parameters, head=head, shutdown_at_exit=False, spawn_reaper=False)
    wait_for_node(node.gcs_address, node.plasma_store_socket_name)
    return node


def _is_loopback(ip: str) -> bool:
    return ip.startswith("127.")


def _check_head(head: str) -> str:
    """Refuse at once what Ray would retry for minutes. Returns the IP that the head goes by."""
    ip, _, port = head.rpartition(":")
    try:
        socket.create_connection((ip, int(port)), _CONNECT_SECONDS).close()
        nodes = GcsClient(address=head).get_all_node_info(timeout=_CONNECT_SECONDS).values()
    except AuthenticationError as error:
        raise ClusterError(
            f"the cluster at {head} refuses this token: copy ~/.ray/auth_token from its head"
        ) from error
    except OSError as error:
        raise ClusterError(
            f"no cluster answers at {head} ({error}): start one with `tilewright cluster head`"
        ) from error
    for node in nodes:
        theirs = node.labels.get(VERSION_LABEL, tilewright.__version__)
        if node.is_head_node and theirs != tilewright.__version__:
            raise ClusterError(
                f"this machine, {socket.gethostname()}, has Tilewright {tilewright.__version__},"
                f" but the head at {head} has {theirs}: install the same version on both"
            )
    return next((str(node.node_manager_address) for node in nodes if node.is_head_node), ip)
