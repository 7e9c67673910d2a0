"""The record of a kernel's shapes and run-time variables, from which its launcher is derived."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr

from tilewright.compiler.graph import signature
from tilewright.compiler.graph.contraction import contraction_of, operator_of
from tilewright.compiler.graph.nest import extent
from tilewright.compiler.graph.patterns import may_reorder
from tilewright.compiler.graph.read import read_graph
from tilewright.compiler.graph.reader import UnsupportedError
from tilewright.compiler.graph.rows import KernelStages, kernel_stages
from tilewright.compiler.graph.sizes import fresh_shapes
from tilewright.compiler.graph.stage import Stage
from tilewright.compiler.index import Index, Shape, Variable, product, symbol
from tilewright.compiler.llvm.emit import BufferParameter
from tilewright.compiler.passes.host_dims import host_dims, host_type


@dataclass(frozen=True)
class RuntimeVariable:
    """The size of a loop's outermost tile, which is set at launch to cover a dynamic extent."""

    prime: int
    argument: int
    expr: Index
    is_parallel: bool
    position: int  # among the loops of its kind

    def to_json(self) -> dict[str, Any]:
        return {
            "prime": self.prime,
            "argIndex": self.argument,
            "mapping": "grid" if self.is_parallel else "sequential",
            "mapDim": self.position,
            "expr": str(self.expr),
            "mark": "parallel" if self.is_parallel else "reduction",
        }


def runtime_variables(kernel: KernelStages) -> list[RuntimeVariable]:
    found: dict[Index, tuple[bool, int]] = {}
    for stage in kernel.stages:
        for loops in (stage.loops, stage.reductions):
            for position, loop in enumerate(loops):
                if extent(loop).constant is None:
                    found.setdefault(extent(loop), (loops is stage.loops, position))
    arguments = itertools.count(len(kernel.graph.arguments))
    return [
        RuntimeVariable(prime, next(arguments), expr, *role)
        for prime, (expr, role) in zip(_primes(), found.items(), strict=False)
    ]


def shape_info(function: func.FuncOp) -> dict[str, Any]:
    kernel = _stages(function)
    host, device = _shapes(function, kernel)
    stages = list(kernel.stages) if kernel else []
    main = max(stages, key=lambda x: (bool(contraction_of(x)), len(x.reductions)), default=None)
    label = function.attributes.get(signature.OPERATOR_TYPE)
    classified = operator_of(stages) if stages else "Unknown"
    return {
        "hostShapes": [[str(size) for size in shape] for shape in host],
        "deviceShapes": [[str(size) for size in shape] for shape in device],
        "runtimeVars": [x.to_json() for x in runtime_variables(kernel)] if kernel else [],
        "SupportInfo": {
            "OperatorType": label.data if isinstance(label, StringAttr) else classified,
            "DynAlgorithm": _strategy(main, strict=signature.STRICT in function.attributes),
            "ReduceSizeStatic": _static_volume(main.reductions if main else ()),
            "ParallelSizeStatic": _static_volume(main.loops if main else ()),
            "EnableAtomic": False,
        },
        "gpuSchedules": {},
    }


def launch_parameters(info: Mapping[str, Any], symbols: int) -> list[BufferParameter | Index]:
    """What the launcher passes to a scheduled kernel, up to its scratch and prepared areas."""
    shapes = (tuple(map(Index.parse, shape)) for shape in info["deviceShapes"])
    variables = sorted(info["runtimeVars"], key=lambda variable: variable["argIndex"])
    return [
        *(BufferParameter(slot, shape) for slot, shape in enumerate(shapes)),
        *(Index.parse(variable["expr"]) for variable in variables),
        *(Index.of(symbol(number)) for number in range(symbols)),
    ]


def _stages(function: func.FuncOp) -> KernelStages | None:
    if signature.OPAQUE in function.attributes:
        return None
    try:
        return kernel_stages(read_graph(function))
    except UnsupportedError:
        return None  # it has loops of its own, so only its types say anything about it


def _shapes(function: func.FuncOp, kernel: KernelStages | None) -> tuple[list[Shape], list[Shape]]:
    """The host and the device shapes of the arguments, then the results."""
    results = function.function_type.outputs.data
    types = [*function.function_type.inputs.data, *results]
    host = signature.host_shapes(function) or []
    if len(host) == len(types):
        return host, signature.device_shapes(function, host)
    graph = kernel.graph if kernel else None
    tensors = (*graph.arguments, *graph.results[: len(results)]) if graph else ()
    device = [tensor.shape for tensor in tensors] or fresh_shapes(types)
    # Work back from the device's sizes: equal ones came from equal sizes of the caller's.
    names: dict[tuple[Index, int], Index] = {}
    host = [_host_shape(function, place, shape, names) for place, shape in enumerate(device)]
    return host, signature.device_shapes(function, host)


def _host_shape(
    function: func.FuncOp, place: int, device: Shape, names: dict[tuple[Index, int], Index]
) -> Shape:
    sizes = signature.type_shape(host_type(function, place))
    groups = host_dims(function, place)
    groups = [[dim] for dim in range(len(sizes))] if groups is None else groups
    shape = [Index.of(size or 0) for size in sizes]
    for group, folded in zip(groups, device, strict=True):
        for number, dim in enumerate(dim for dim in group if sizes[dim] is None):
            is_derived = len(group) == 1 and not str(folded).isalnum() and not number
            known = {x: names.get((Index.of(x), 0), Index.of(x)) for x in folded.variables}
            fresh = folded.substitute(known) if is_derived else Index.of(symbol(len(names)))
            shape[dim] = fresh if is_derived else names.setdefault((folded, number), fresh)
    return tuple(shape)


def _strategy(stage: Stage | None, *, strict: bool) -> str:
    if stage is None or not stage.reductions:
        return "none"
    if not may_reorder(stage.updates, strict=strict):
        return "sequential"
    return "blocked" if contraction_of(stage) else "vectorized"


def _static_volume(loops: Sequence[Variable]) -> int:
    """The product of the static extents. A folded one such as `6*s0` counts for its 6."""
    return product(
        Index.of(x.terms[0][1] if len(x.terms) == 1 else int(bool(x.terms)))
        for x in map(extent, loops)
    ).offset


def _primes() -> Iterator[int]:
    """Primes too large to be mistaken for a real tile size."""
    return (
        n for n in itertools.count(40009, 2) if all(n % d for d in range(3, math.isqrt(n) + 1, 2))
    )
