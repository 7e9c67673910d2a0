"""Workers on Ray. Only the gateway and the nodes, processes of their own, import it."""

from tilewright.orchestrator.cluster.client import Cluster
from tilewright.orchestrator.cluster.dispatcher import Dispatcher, compile_all
from tilewright.orchestrator.cluster.records import ClusterError, Pool

__all__ = ["Cluster", "ClusterError", "Dispatcher", "Pool", "compile_all"]
