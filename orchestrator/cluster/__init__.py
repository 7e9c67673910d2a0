"""Workers on Ray. Only the gateway, a process of its own, imports it."""

from tilewright.orchestrator.cluster.embedded import Cluster, ClusterError, Worker

__all__ = ["Cluster", "ClusterError", "Worker"]
