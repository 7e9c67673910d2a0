"""The one process that talks to Ray: it keeps an agent on each node, and holds their leases."""

import asyncio
import itertools
import os
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pkgutil import resolve_name
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError

import tilewright
from tilewright.compiler.records import CODEGEN_VERSION
from tilewright.orchestrator.cluster import daemons, records
from tilewright.orchestrator.cluster.gateway import Settings
from tilewright.orchestrator.cluster.records import Event, Request
from tilewright.orchestrator.hosts import ROLES, Host

LEASE_SECONDS = 20.0  # of silence, after which a node's requests go to others
_RENEWAL_SECONDS = 4.0
_LOOK_SECONDS = 2.0
_START_SECONDS = 180.0
_CENSUS_SECONDS = 45.0  # a node that takes longer joins the run later
_FAREWELL_SECONDS = 2.0
_CALLS_AT_ONCE = 10_000
_DRIVER = "driver"  # the role of a node that a gateway has started for itself
_IDLE_ROLES = (records.NO_ROLE, _DRIVER)

RayNode = Mapping[str, Any]  # as `ray.nodes()` lists it


class _Refusal(Exception):
    pass


def run_relay(driver: Connection, settings: Settings) -> NoReturn:
    try:
        if settings.head is None:
            node = daemons.start_head(settings.folder, settings.ip, 0, {})
        else:
            # Ray serves a driver only through a node on its own host.
            labels = {records.ROLE_LABEL: _DRIVER}
            node = daemons.start_member(settings.folder, settings.ip, settings.head, labels)
        daemons.connect(node)
    except daemons.FAILURES as error:
        driver.send(records.Failed(str(error)))
        os._exit(1)

    def end_with_the_node() -> None:
        # Once the head has given our node up, Ray would let every call wait for ever.
        daemons.wait_for_a_death(node)
        os._exit(1)

    threading.Thread(target=end_with_the_node, daemon=True).start()
    asyncio.run(_Relay(driver, settings).run())
    ray.shutdown()
    os._exit(0)


class _Relay:
    def __init__(self, driver: Connection, settings: Settings) -> None:
        self._driver, self._is_embedded = driver, settings.head is None
        self._agent_class: Any = ray.remote(resolve_name(settings.agent))
        self._agents: dict[str, Any] = {}
        self._failures: dict[str, asyncio.Queue[str]] = {}
        self._stays = itertools.count()
        self._uncounted: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        # A driver that is slow to read must not keep the leases from being renewed.
        self._sender = ThreadPoolExecutor(1)

    async def run(self) -> None:
        """Returns when the driver has gone."""
        loop, gone = asyncio.get_running_loop(), asyncio.Event()

        def listen() -> None:
            with suppress(EOFError, OSError):
                while True:
                    loop.call_soon_threadsafe(self._forward, self._driver.recv())
            loop.call_soon_threadsafe(gone.set)

        threading.Thread(target=listen, daemon=True).start()
        watching = asyncio.create_task(self._watch())
        ends = [watching, asyncio.create_task(gone.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if watching.done():
            watching.result()
        farewells = asyncio.gather(*(agent.close.remote() for agent in self._agents.values()))
        with suppress(RayError, TimeoutError):
            await asyncio.wait_for(farewells, _FAREWELL_SECONDS)

    async def _watch(self) -> None:
        hosting: dict[str, asyncio.Task[bool]] = {}
        census = None
        while True:
            nodes = [node for node in await asyncio.to_thread(ray.nodes) if node["Alive"]]
            for node in nodes:
                task = hosting.get(node["NodeID"])
                if task and not (task.done() and task.result()):
                    continue
                if self._is_embedded or _role(node) not in _IDLE_ROLES:
                    self._uncounted.add(node["NodeID"])
                    hosting[node["NodeID"]] = asyncio.create_task(self._host(node))
            census = census or asyncio.create_task(self._count(nodes))
            await asyncio.sleep(_LOOK_SECONDS)

    async def _count(self, nodes: list[RayNode]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_CENSUS_SECONDS):
                while self._uncounted:
                    await asyncio.sleep(0.05)
        self._send(records.Counted(tuple(_name(x) for x in nodes if _role(x) == records.NO_ROLE)))

    async def _host(self, node: RayNode) -> bool:
        """Keep an agent on a node while it answers. Returns whether to try another after it."""
        stay = f"{node['NodeID']}/{next(self._stays)}"
        place = {"num_cpus": 0, "label_selector": {"ray.io/node-id": node["NodeID"]}}
        agent = None
        try:
            async with asyncio.timeout(_START_SECONDS):
                if not self._is_embedded:
                    await _check_version(place)
                agent = self._agent_class.options(max_concurrency=_CALLS_AT_ONCE, **place).remote()
                host = await (agent.ping if self._is_embedded else agent.describe).remote()
            self._agents[stay], self._failures[stay] = agent, asyncio.Queue()
            self._send(records.Joined(stay, host and _as_labelled(host, node)))
            self._uncounted.discard(node["NodeID"])
            self._send(records.Left(stay, await self._lease(stay)))
        except _Refusal as refusal:
            self._send(records.Refused(_name(node), str(refusal)))
            return False
        except (RayError, TimeoutError) as error:
            self._send(records.Refused(_name(node), f"its agent did not start: {error!s:.1500}"))
        finally:
            self._uncounted.discard(node["NodeID"])
            self._agents.pop(stay, None)
            self._failures.pop(stay, None)
            if agent is not None:
                ray.kill(agent)  # if it was only slow, it must not go on measuring
        return True

    async def _lease(self, stay: str) -> str:
        """Renew the lease for as long as the agent answers, and say why it ended."""
        while True:
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._failures[stay].get(), _RENEWAL_SECONDS)
            try:
                await asyncio.wait_for(self._agents[stay].ping.remote(), LEASE_SECONDS)
            except TimeoutError:
                return f"it was silent for {LEASE_SECONDS:.0f} s"
            except RayError as error:
                return _cause(error)

    def _forward(self, request: Request) -> None:
        if request.worker.node in self._agents:  # or else the driver will hear that it has left
            task = asyncio.create_task(self._call(request))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _call(self, request: Request) -> None:
        stay = request.worker.node
        if stay not in self._agents:
            return
        failures = self._failures[stay]
        try:
            self._send(await self._agents[stay].call.remote(request))
        except RayError as error:
            failures.put_nowait(_cause(error))

    def _send(self, event: Event) -> None:
        self._sender.submit(self._driver.send, event)


async def _check_version(place: Mapping[str, Any]) -> None:
    # Ray sends a local function whole, so this runs whatever the node has installed.
    def version() -> str | None:
        try:
            import tilewright
            from tilewright.compiler.records import CODEGEN_VERSION
        except ImportError:
            return None
        return f"{tilewright.__version__} (code generator {CODEGEN_VERSION})"

    remote: Any = ray.remote(version)
    ours = f"{tilewright.__version__} (code generator {CODEGEN_VERSION})"
    if (theirs := await remote.options(max_retries=0, **place).remote()) != ours:
        has = f"Tilewright {theirs}" if theirs else "no Tilewright"
        raise _Refusal(f"it has {has}, and the driver has {ours}: install the same on both")


def _cause(error: RayError) -> str:
    return f"its agent was lost ({type(error).__name__})"


def _name(node: RayNode) -> str:
    name = node["Labels"].get(records.NAME_LABEL) or node["NodeManagerHostname"]
    return f"{name} ({node['NodeManagerAddress']})"


def _role(node: RayNode) -> str:
    # In a user's own cluster, a node without CPUs is one that should be left alone.
    usual = "both" if node["Resources"].get("CPU") else records.NO_ROLE
    return str(node["Labels"].get(records.ROLE_LABEL, usual))


def _as_labelled(host: Host, node: RayNode) -> Host:
    role, slots = _role(node), node["Labels"].get(records.SLOTS_LABEL, "0")
    if role not in ROLES or not slots.isdecimal():
        raise _Refusal(
            f"its labels are wrong: {records.ROLE_LABEL} is one of {', '.join(ROLES)} or"
            f" {records.NO_ROLE}, and {records.SLOTS_LABEL} is a number"
        )
    if records.VERSION_LABEL not in node["Labels"]:
        given = node["Resources"]
        host = host.limited_to(max(1, int(given.get("CPU", 1))), int(given.get("GPU", 0)))
    return replace(host, name=_name(node), role=role, slots=int(slots) or None)
