"""Holding each function of a linked library to the program that it was compiled from."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tilewright.compiler.errors import InputError
from tilewright.compiler.plan import FunctionPlan
from tilewright.compiler.reference import make_case
from tilewright.orchestrator.library.child import ChildDied, in_child
from tilewright.orchestrator.library.records import BuildError
from tilewright.orchestrator.runtime.probe import probe

# A call may take this long, and this many times as long as NumPy took over the reference.
_BASE_SECONDS = 60
_SLOWDOWN = 100


def check_function(plan: FunctionPlan, folder: Path, entry: Mapping[str, Any]) -> None:
    """Run `plan` at each tuned size, from the build that `entry` of the manifest describes."""
    for sizes in plan.sizes:
        if fault := _fault(plan, sizes, folder, entry):
            at_sizes = f" at the sizes {list(sizes)}" if sizes else ""
            raise BuildError(
                f"{plan.file}: the compiled @{plan.name} failed its check{at_sizes}, "
                f"so no library was written: {fault}"
            )


def _fault(
    plan: FunctionPlan, sizes: tuple[int, ...], folder: Path, entry: Mapping[str, Any]
) -> str | None:
    start = time.monotonic()
    types = [argument.array for argument in plan.arguments]
    case = make_case(plan.source, plan.name, types, sizes, file=plan.file)
    seconds = _BASE_SECONDS + _SLOWDOWN * (time.monotonic() - start)
    try:
        with in_child(probe, folder, entry, plan.name, case.arguments, seconds=seconds) as result:
            written = result()
    except (ChildDied, InputError) as error:
        return str(error)
    for position, expectation in case.expected.items():
        actual = written[position] if position in written else case.arguments[position]
        if mismatch := expectation.mismatch(actual):
            result_number = position - len(types)
            name = f"argument {position}" if result_number < 0 else f"result {result_number}"
            return f"{name} is wrong: {mismatch}"
    return None
