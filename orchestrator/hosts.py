"""What a machine is, as far as tuning goes."""

import os
import platform
import socket
from dataclasses import dataclass, replace
from pathlib import Path

from tilewright.compiler.cuda import targets as cuda
from tilewright.compiler.records import Target
from tilewright.compiler.targets import resolve_target
from tilewright.db.records import Device
from tilewright.orchestrator.measure.layout import Core, usable_cores

ROLES = ("both", "compile", "measure")


@dataclass(frozen=True)
class Gpu:
    uuid: str
    architecture: str
    device: Device


@dataclass(frozen=True)
class Host:
    name: str
    machine: str  # equal for nodes that share a kernel, and so perhaps their cores
    cores: tuple[Core, ...]
    cpu: Device
    native: Target  # what `cpu` means there
    gpus: tuple[Gpu, ...] = ()  # those that it can measure on
    why_no_gpu: str | None = None
    why_no_nvrtc: str | None = None
    role: str = "both"
    slots: int | None = None  # for each thread count, if the user chose

    @property
    def measures(self) -> bool:
        return self.role != "compile"

    @property
    def compiles(self) -> bool:
        return self.role != "measure"

    def compiles_for(self, kind: str) -> bool:
        return self.compiles and (kind != "cuda" or self.why_no_nvrtc is None)

    @property
    def processors(self) -> int:
        return sum(map(len, self.cores))

    def limited_to(self, processors: int, gpus: int) -> "Host":
        """The part that another's scheduler has granted, where it has not pinned us to it."""
        cores = self.cores[-max(1, processors * len(self.cores) // self.processors) :]
        threads = min(self.native.threads, processors, sum(map(len, cores)))
        native = replace(self.native, threads=threads)
        return replace(self, cores=cores, native=native, gpus=self.gpus[:gpus])


def this_host(*, with_gpus: bool = True) -> Host:
    """Looking for GPUs starts their driver, which takes time and is felt by the calling program."""
    native = resolve_target("cpu")
    host = Host(socket.gethostname(), machine_id(), tuple(usable_cores()), host_device(), native)
    if not with_gpus:
        return host
    missing = cuda.missing_for_measuring()
    gpus = () if missing else local_gpus()
    return replace(host, gpus=gpus, why_no_gpu=missing, why_no_nvrtc=cuda.missing_for_compiling())


def local_gpus() -> tuple[Gpu, ...]:
    return tuple(
        Gpu(x.uuid, x.architecture, Device("cuda", x.model, x.driver_version, x.multiprocessors))
        for x in cuda.local_gpus()
    )


def host_device() -> Device:
    facts: dict[str, str] = {}
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        name, _, value = line.partition(":")
        facts.setdefault(name.strip(), " ".join(value.split()))
    # Arm kernels give the numbers of the maker and the part, and no name.
    numbers = (facts.get(name) for name in ("CPU implementer", "CPU part"))
    model = facts.get("model name") or " ".join(filter(None, [platform.machine(), *numbers]))
    return Device("cpu", model, resolve_target("cpu").features, os.cpu_count() or 1)


def machine_id() -> str:
    boot = Path("/proc/sys/kernel/random/boot_id")
    return boot.read_text().strip() if boot.exists() else socket.gethostname()
