"""The state of reading one function: what each SSA value stands for, and the nests so far."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tilewright.compiler.dialects.linalg import IndexOp
from tilewright.compiler.dialects.tilewright import LoadIfOp, SizeOp
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import error_at
from tilewright.compiler.graph.expr import (
    TRUE,
    Apply,
    Checked,
    Constant,
    Expr,
    Gather,
    Tensor,
    all_of,
    checked_first,
    constant,
    guarded,
    load,
    negation,
    select,
    subscript,
)
from tilewright.compiler.graph.nest import Nest
from tilewright.compiler.graph.scalars import as_index, read_scalar_op
from tilewright.compiler.graph.signature import type_shape
from tilewright.compiler.graph.sizes import SizeConstraints
from tilewright.compiler.index import Index, Shape

_UNSIGNED_LESS = 6  # the predicate `ult` of arith.cmpi


class UnsupportedError(InputError):
    """The function is valid, but is more than a sequence of whole-array operations."""


def unsupported(op: Operation, cause: str | None = None) -> UnsupportedError:
    error = error_at(op, cause or f"the op '{op.name}' is not supported here; see docs/input.md")
    return UnsupportedError(*error.args)


@dataclass(frozen=True)
class Memory:
    """A memref. Each write gives it a new tensor as its contents, so nests never alias."""

    shape: Shape
    read: Callable[[], Tensor]
    write: Callable[[Tensor], None]

    @staticmethod
    def holding(initial: Tensor) -> Memory:
        versions = [initial]
        return Memory(initial.shape, lambda: versions[-1], versions.append)


class Reader:
    def __init__(self, *, trusted: bool) -> None:
        # A function that our own passes wrote has had its accesses checked already.
        self.trusted = trusted
        self.values: dict[SSAValue, Tensor | Memory | Expr] = {}
        self.nests: dict[Tensor, Nest] = {}
        self.literals: dict[Tensor, Attribute] = {}
        self.sizes = SizeConstraints()

    def add(self, nest: Nest) -> Tensor:
        self.nests.update(dict.fromkeys(nest.outputs, nest))
        return nest.outputs[0]

    def filled(self, shape: Shape, value: Expr) -> Tensor:
        return self.add(Nest.define(shape, lambda _: value))

    def tensor(self, value: SSAValue) -> Tensor:
        found = self.values[value]
        if isinstance(found, Expr):
            return self.filled((), found)
        return found.read() if isinstance(found, Memory) else found

    def scalar(self, value: SSAValue) -> Expr:
        found = self.values[value]
        assert isinstance(found, Expr)
        return found

    def shape(self, value: SSAValue) -> Shape:
        found = self.values[value]
        return () if isinstance(found, Expr) else found.shape

    def element(self, tensor: Tensor, subscripts: Iterable[Index]) -> Expr:
        """Read one element. A tensor that holds one constant everywhere is never built."""
        nest = self.nests.get(tensor)
        if nest and not nest.reductions and isinstance(nest.values[0], Constant):
            return nest.values[0]
        return load(tensor, subscripts)

    def index(self, value: SSAValue, op: Operation) -> Index:
        index = as_index(self.scalar(value))
        if index is None:
            raise unsupported(
                op,
                f"'{op.name}' has a size or an offset that depends on data, or on a minimum or "
                "maximum of dynamic sizes; export the model with that dimension static",
            )
        return index

    def result_shape(self, op: Operation, dynamic: Iterable[SSAValue] = ()) -> Shape:
        """The shape of the result's type, with each `?` filled from the `dynamic` operands."""
        sizes, gaps = type_shape(op.results[0].type), iter(dynamic)
        return tuple(self.index(next(gaps), op) if n is None else Index.of(n) for n in sizes)

    def mixed(self, op: Operation, name: str, dynamic: Iterable[SSAValue]) -> Shape:
        """A list such as `static_sizes`, with its gaps filled from the `dynamic` operands."""
        static, gaps = op.properties[name], iter(dynamic)
        assert isinstance(static, DenseArrayBase)
        return tuple(
            self.index(next(gaps), op) if number == DYNAMIC_INDEX else Index.of(number)
            for number in static.iter_values()
        )

    def body(self, block: Block, arguments: Sequence[Expr], counters: Shape = ()) -> list[Expr]:
        """The values that a region of scalar ops yields."""
        self.values.update(zip(block.args, arguments, strict=True))
        *ops, terminator = block.ops
        checks = []
        for op in ops:
            if op.name == "cf.assert":
                checks.append((self.scalar(op.operands[0]), message_of(op)))
            elif isinstance(op, IndexOp):
                self.values[op.results[0]] = subscript(counters[op.dim.value.data])
            elif op.name == "scf.if" and op.results:
                self.values.update(zip(op.results, self._branches(op, counters), strict=True))
            else:
                self.scalar_op(op)
        results = [self.scalar(value) for value in terminator.operands]
        for condition, message in reversed(checks):
            if condition != TRUE:
                results = [checked_first(x, condition, message) for x in results]
        return results

    def scalar_op(self, op: Operation) -> None:
        value: Expr | None = None
        if isinstance(op, SizeOp):
            value = subscript(op.expr)
        elif isinstance(op, LoadIfOp):
            value = guarded(self._access(op.source, op.indices), self.scalar(op.condition))
        elif op.name in ("tensor.extract", "memref.load"):
            value = self._access(op.operands[0], op.operands[1:])
        elif op.name in ("tensor.dim", "memref.dim"):
            value = self._dimension(op)
        elif op.name in ("tensor.rank", "memref.rank"):
            value = constant("index", len(self.shape(op.operands[0])))
        elif all(isinstance(self.values.get(operand), Expr) for operand in op.operands):
            value = read_scalar_op(op, [self.scalar(operand) for operand in op.operands])
        if value is None:
            raise unsupported(op)
        self.values[op.results[0]] = value

    def _dimension(self, op: Operation) -> Expr:
        shape, dim = self.shape(op.operands[0]), self.index(op.operands[1], op).constant
        if dim is None or not 0 <= dim < len(shape):
            raise unsupported(op, f"'{op.name}' needs a constant dimension below {len(shape)}")
        return subscript(shape[dim])

    def _access(self, source: SSAValue, subscripts: Sequence[SSAValue]) -> Expr:
        tensor, places = self.tensor(source), [self.scalar(value) for value in subscripts]
        known = [index for place in places if (index := as_index(place)) is not None]
        is_gather = len(known) < len(places)
        value = (
            Gather(tensor.dtype, (TRUE, *places), tensor)
            if is_gather
            else self.element(tensor, known)
        )
        inside = TRUE if self.trusted else all_of(map(_is_below, places, tensor.shape))
        if inside == TRUE:
            return value
        return Checked(value.dtype, (guarded(value, inside), inside), "an index is out of range")

    def _branches(self, op: Operation, counters: Shape) -> list[Expr]:
        condition = self.scalar(op.operands[0])
        taken, skipped = (self.body(region.block, (), counters) for region in op.regions)
        return [
            select(condition, guarded(first, condition), guarded(second, negation(condition)))
            for first, second in zip(taken, skipped, strict=True)
        ]


def _is_below(place: Expr, size: Index) -> Expr:
    index = as_index(place)
    if index is not None and index.is_within(size):
        return TRUE
    return Apply("i1", (place, subscript(size)), "arith.cmpi", _UNSIGNED_LESS)


def message_of(assertion: Operation) -> str:
    message = assertion.properties["msg"]
    assert isinstance(message, StringAttr)
    return message.data
