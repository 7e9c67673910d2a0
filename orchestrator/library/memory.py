"""Whether this machine has the memory to hold a function or a kernel to its reference."""

import resource
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

from tilewright.compiler.limits import format_bytes
from tilewright.compiler.plan import FunctionPlan
from tilewright.compiler.records import Array

_COPIES = 4  # the data, the reference's values and error bounds, and what the code wrote
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_memory() -> int:
    texts = (path.read_text().strip() for path in map(Path, _GROUP_LIMITS) if path.exists())
    caps = [*(int(text) for text in texts if text.isdigit()), psutil.virtual_memory().total]
    return min(cap for cap in [*caps, resource.getrlimit(resource.RLIMIT_AS)[0]] if cap >= 0)


def lack_to_check(plan: FunctionPlan, memory: int) -> str | None:
    arrays = [*(argument.array for argument in plan.arguments), *plan.results]
    needed = max(_bytes(arrays, x) + plan.workspace_bytes.evaluate(x) for x in plan.sizes)
    return _lack(f"checking @{plan.name}", needed, memory)


def lack_to_tune(plan: FunctionPlan, memory: int) -> str | None:
    needs = (_bytes((each.array for each in x.operands), x.sizes) for x in plan.kernels)
    return _lack(f"tuning @{plan.name}", max(needs, default=0), memory)


def _bytes(arrays: Iterable[Array], sizes: Sequence[int]) -> int:
    return sum(array.bytes.evaluate(sizes) for array in arrays)


def _lack(work: str, data_bytes: int, memory: int) -> str | None:
    if _COPIES * data_bytes <= memory:
        return None
    needed, there_is = format_bytes(_COPIES * data_bytes), format_bytes(memory)
    return f"{work} needs about {needed} of memory, and this machine has {there_is}"
