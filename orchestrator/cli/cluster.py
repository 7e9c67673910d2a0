"""`cluster`: starting, listing and stopping nodes."""

import json
import signal
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tilewright.compiler.errors import InputError

if TYPE_CHECKING:
    from subprocess import Popen

    from tilewright.orchestrator.hosts import Host

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Start, list and stop the nodes of a cluster."
)


class Role(StrEnum):
    BOTH = "both"
    COMPILE = "compile"
    MEASURE = "measure"
    NONE = "none"


RoleOption = Annotated[Role, typer.Option(help="The work that this node takes.")]
Slots = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="CPU measurements at a time. Default: by the cores."),
]
Name = Annotated[str | None, typer.Option(help="Default: the host's name.")]
Ip = Annotated[
    str | None,
    typer.Option("--host", metavar="H", help="This machine's address, if it has several."),
]
Block = Annotated[
    bool, typer.Option("--block", help="Stay in the foreground, and stop the node on leaving.")
]


@app.command()
def head(
    ip: Ip = None,
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N")] = 6379,
    role: RoleOption = Role.BOTH,
    slots: Slots = None,
    name: Name = None,
    block: Block = False,
) -> None:
    """Start a cluster's first node."""
    from tilewright.orchestrator.cluster.environment import token_source
    from tilewright.orchestrator.cluster.service import start_node

    node, process = start_node(None, ip=ip, port=port, name=name, role=role.value, slots=slots)
    print(f"The cluster is at {node.address}, and its token is in {token_source()}.")
    print(f"Give other machines that token, and run there: tilewright cluster join {node.address}")
    if block:
        _stay_with(process)


@app.command()
def join(
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="The head's HOST:PORT.")],
    role: RoleOption = Role.BOTH,
    slots: Slots = None,
    name: Name = None,
    ip: Ip = None,
    block: Block = False,
) -> None:
    """Add this machine to a cluster. Running campaigns start to use it."""
    from tilewright.orchestrator.cluster.service import start_node

    node, process = start_node(address, ip=ip, name=name, role=role.value, slots=slots)
    print(f"{node.name} has joined the cluster at {node.address}.")
    if block:
        _stay_with(process)


@app.command()
def status(
    address: Annotated[
        str | None,
        typer.Argument(metavar="[ADDRESS]", help="Default: the cluster that this machine is in."),
    ] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The same.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the nodes as JSON.")] = False,
) -> None:
    """List the nodes, with their devices and roles."""
    from tilewright.orchestrator.cluster import Cluster
    from tilewright.orchestrator.cluster.service import running_nodes
    from tilewright.orchestrator.tables import print_table

    address = address or cluster or next((node.address for node, _ in running_nodes()), None)
    if address is None:
        raise InputError(
            "no node runs on this machine: give a cluster's address, or start one with"
            " `tilewright cluster head`"
        )
    with Cluster(address) as connected:
        rows = [row for host in connected.hosts() for row in _device_rows(host)]
        rows += [{"node": n, "role": "refused", "note": x} for n, x in connected.refusals.items()]
        rows += [{"node": name, "role": Role.NONE.value} for name in connected.bystanders]
    columns = ("node", "role", "target", "device", "processors", "note")
    rows = [dict.fromkeys(columns) | row for row in sorted(rows, key=lambda row: row["node"])]
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        shown = [{name: cell or "" for name, cell in row.items()} for row in rows]
        print_table(shown, columns[: None if any(row["note"] for row in rows) else -1], raw=True)


@app.command()
def stop(
    name: Annotated[str | None, typer.Option(help="Stop only the node of this name.")] = None,
) -> None:
    """End the nodes that `head` and `join` started on this machine, and nothing else."""
    from tilewright.orchestrator.cluster.service import running_nodes, stop_node

    nodes = [(node, process) for node, process in running_nodes() if name in (None, node.name)]
    if name is not None and not nodes:
        raise InputError(f"no node called {name!r} runs on this machine")
    for node, process in nodes:
        stop_node(process)
        print(f"Stopped {node.name}, {'the head' if node.is_head else 'a node'} of {node.address}.")
    if not nodes:
        print("No node runs on this machine.")


def _stay_with(process: "Popen[bytes]") -> None:
    sys.stdout.flush()
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: sys.exit())
    try:
        process.wait()
    finally:
        process.terminate()
        process.wait()


def _device_rows(host: "Host") -> list[dict[str, Any]]:
    node: dict[str, Any] = {"node": host.name, "role": host.role}
    cpu = {"target": host.native.name, "device": host.cpu.name, "processors": host.processors}
    gpus = [{"target": f"cuda:{gpu.architecture}", "device": gpu.device.name} for gpu in host.gpus]
    return [node | cpu, *(node | gpu for gpu in gpus)]
