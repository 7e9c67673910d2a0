"""What a function asks of its arguments' values, found by following uses back to them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import MemRefType, ModuleOp, ShapedType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineDimExpr

from tilewright.compiler.dialects.linalg import StructuredOp
from tilewright.compiler.reference.interpreter import attribute, symbols_of, yielded
from tilewright.compiler.reference.loops import loops_in
from tilewright.compiler.reference.scalars import INTEGER_DIVISIONS

# The position of the operand whose elements an op passes on unchanged. Views pass on their first.
_MOVES = {
    **dict.fromkeys(["arith.extf", "arith.truncf", "arith.extsi", "arith.extui", "affine.load"], 0),
    **dict.fromkeys(["arith.trunci", "arith.index_cast", "arith.index_castui", "arith.sitofp"], 0),
    "tilewright.load_if": 1,
}
_SHAPE_ONLY = ("dim", "rank", "empty", "alloc", "alloca")
_KEEP_POSITIVE = frozenset(["arith.addf", "arith.mulf", "arith.divf", "arith.addi", "math.sqrt"])
# The position of the operand that must be positive.
_WANT_POSITIVE = {
    **dict.fromkeys(["math.sqrt", "math.rsqrt", "math.powf", "math.acosh"], 0),
    **dict.fromkeys(["math.log", "math.log2", "math.log10", "math.log1p"], 0),
    **dict.fromkeys(["arith.divf", "arith.remf", *INTEGER_DIVISIONS], 1),
}
# The operands that mean little unless they are small.
_WANT_SMALL = {
    **dict.fromkeys(["arith.cmpi", "arith.index_cast", "arith.index_castui"], slice(None)),
    **dict.fromkeys(["math.fpowi", "math.ipowi", *INTEGER_DIVISIONS], slice(1, 2)),
}
# The position of the array that an op indexes.
_INDEXED = {
    **dict.fromkeys(["tensor.extract", "memref.load"], 0),
    **dict.fromkeys(["tensor.insert", "memref.store", "tilewright.load_if"], 1),
}
_SHIFTS = frozenset(["arith.shli", "arith.shrsi", "arith.shrui"])

Follow = Callable[[Operation], Sequence[SSAValue]]


@dataclass
class Demand:
    is_positive: bool = False
    is_small: bool = False  # an integer that is compared or counts something
    becomes_float: bool = False
    is_added: bool = False
    is_broadcast: bool = False
    fan_in: int = 1  # the number of products of which it is a factor in one sum
    limit: int | None = None  # an index or a shift stays below this


def find_demands(
    module: ModuleOp, function: Operation, shapes: Sequence[Sequence[int]], sizes: Sequence[int]
) -> list[Demand]:
    analysis = _Analysis(module, function, shapes, min(sizes, default=1))
    for op in _reachable_ops(module, function):
        analysis.visit(op)
    return list(analysis.demands.values())


class _Analysis:
    def __init__(
        self, module: ModuleOp, function: Operation, shapes: Sequence[Sequence[int]], guess: int
    ) -> None:
        arguments: Sequence[SSAValue] = function.regions[0].blocks[0].args
        self.demands = {argument: Demand() for argument in arguments}
        self._shapes, self._guess = dict(zip(arguments, shapes, strict=True)), guess
        self._copies = _copies(module, function)

    def visit(self, op: Operation) -> None:
        operands = op.operands
        if op.name in _WANT_POSITIVE:
            for demand in self._reaching(operands[_WANT_POSITIVE[op.name]], self._sign_sources):
                demand.is_positive = True
        for operand in operands[_WANT_SMALL.get(op.name, slice(0))]:
            for demand in self._reaching(operand, _moved):
                demand.is_small = True
        if op.name in ("arith.sitofp", "arith.uitofp"):
            for demand in self._reaching(operands[0], _integer_sources):
                demand.becomes_float = True
        if op.name in _SHIFTS:
            self._limit(operands[1], 8)
        if op.name in _INDEXED:
            array, *indices = operands[_INDEXED[op.name] :]
            for axis, index in enumerate(indices):
                self._limit(index, self._extent(array, axis))
        if op.name in ("arith.addf", "arith.subf"):
            self._mark_added(operands)
        if isinstance(op, StructuredOp):
            self._visit_loops(op)

    def _mark_added(self, values: Sequence[SSAValue]) -> None:
        for value in values:
            for demand in self._reaching(value, _moved):
                demand.is_added = True

    def _limit(self, value: SSAValue, limit: int) -> None:
        for demand in self._reaching(value, _integer_sources):
            demand.limit = min(limit, demand.limit or limit)

    def _visit_loops(self, op: StructuredOp) -> None:
        extents = {
            subscript.position: self._extent(operand, axis)
            for operand, map in reversed(list(zip(op.operands, op.maps, strict=True)))
            for axis, subscript in enumerate(map.results)
            if isinstance(subscript, AffineDimExpr)
        }
        moving = {loop for loop, extent in extents.items() if extent > 1}
        for operand, map in zip(op.inputs, op.maps, strict=False):
            if not moving <= loops_in(map.results):
                for demand in self._reaching(operand, _moved):
                    demand.is_broadcast = True
        if "reduction" not in op.iterators:
            return
        self._mark_added(op.outputs)
        kept = loops_in(op.maps[-1].results)
        fan_in = math.prod(extent for loop, extent in extents.items() if loop not in kept)
        for product in op.body.walk():
            if product.name in ("arith.mulf", "math.fma") and self._is_term(product):
                left, right = (self._reaching(side, _moved) for side in product.operands[:2])
                for demand in right or left:
                    demand.fan_in = max(demand.fan_in, fan_in)

    def _is_term(self, product: Operation) -> bool:
        """Whether a product of two different things goes straight into a sum."""
        is_summed = any(use.operation.name == "arith.addf" for use in product.results[0].uses)
        return (is_summed or product.name == "math.fma") and not self._is_square(product)

    def _is_square(self, op: Operation) -> bool:
        left, right = (set(self._upstream(side, _moved)) for side in op.operands[:2])
        return not left.isdisjoint(right)

    def _sign_sources(self, op: Operation) -> Sequence[SSAValue]:
        if op.name == "arith.mulf" and self._is_square(op):
            return ()
        return op.operands if op.name in _KEEP_POSITIVE else _moved(op)

    def _extent(self, array: SSAValue, axis: int) -> int:
        if array in self._shapes:
            return self._shapes[array][axis]
        assert isinstance(array.type, ShapedType)
        static = array.type.get_shape()[axis]
        return static if static >= 0 else self._guess

    def _reaching(self, value: SSAValue, follow: Follow) -> list[Demand]:
        sources = self._upstream(value, follow)
        return [self.demands[source] for source in sources if source in self.demands]

    def _upstream(self, value: SSAValue, follow: Follow) -> Iterator[SSAValue]:
        seen, pending = set(), [value]
        while pending:
            if (value := pending.pop()) not in seen:
                seen.add(value)
                yield value
                pending += self._copies.get(value, ())
                pending += follow(value.op) if isinstance(value, OpResult) else ()


def _moved(op: Operation) -> Sequence[SSAValue]:
    if op.name in _MOVES:
        return [op.operands[_MOVES[op.name]]]
    dialect, _, name = op.name.partition(".")
    is_view = dialect in ("tensor", "memref", "bufferization") and name not in _SHAPE_ONLY
    return op.operands[:1] if is_view else ()


def _integer_sources(op: Operation) -> Sequence[SSAValue]:
    if op.name == "arith.select":
        return op.operands[1:]
    return op.operands if op.name.startswith(("arith.", "affine.apply")) else _moved(op)


def _reachable_ops(module: ModuleOp, function: Operation) -> Iterator[Operation]:
    functions, reached = symbols_of(module), [function]
    for holder in reached:
        for op in holder.walk():
            yield op
            if op.name == "func.call":
                callee = functions[attribute(op, "callee").string_value()]
                reached += [callee] * (callee not in reached)


def _copies(module: ModuleOp, function: Operation) -> dict[SSAValue, list[SSAValue]]:
    """Where each value's elements come from, across the edges of bodies and functions."""
    sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)
    functions = symbols_of(module)
    for op in _reachable_ops(module, function):
        pairs: list[tuple[SSAValue, SSAValue]] = []
        if isinstance(op, StructuredOp):
            body = op.body.block
            written = op.results or [out for out in op.outputs if isinstance(out.type, MemRefType)]
            pairs += zip(body.args, op.inputs, strict=False)
            pairs += zip(written, yielded(body), strict=False)
        elif op.name == "func.call":
            callee = functions[attribute(op, "callee").string_value()]
            for block in list(callee.regions[0].blocks)[:1]:
                pairs += zip(block.args, op.operands, strict=True)
                pairs += zip(op.results, yielded(block), strict=False)
        elif op.name == "scf.if" and op.results:
            for region in op.regions:
                pairs += zip(op.results, yielded(region.block), strict=True)
        for value, source in pairs:
            sources[value].append(source)
    return sources
