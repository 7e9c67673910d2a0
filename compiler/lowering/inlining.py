"""Inlines a template's body, and hands its reads and writes to whoever holds the data."""

from collections.abc import Callable, Sequence
from typing import Protocol

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from tilewright.compiler.dialects.tilewright import ReadOp, WriteOp
from tilewright.compiler.emitter import UNROLL, Emitter, Values
from tilewright.compiler.frontend import dtype_of
from tilewright.compiler.index import Index
from tilewright.compiler.templates.interface import REDUCTION, width_of

_ARITHMETIC: dict[str, Callable[[Index, Index], Index]] = {
    "arith.addi": Index.__add__,
    "arith.subi": Index.__sub__,
    "arith.muli": Index.__mul__,
}


class TileAccess(Protocol):
    def read(
        self, operand: str, subscripts: Sequence[Index], along: int | None, width: int, dtype: str
    ) -> SSAValue: ...

    def write(self, subscripts: Sequence[Index], along: int | None, value: SSAValue) -> None: ...

    def around_reduction(self, loop: Callable[[Values], Values], carried: Values) -> Values:
        """Run the template's loop over k once for each step of the outer reductions."""

    def start_of_step(self, k: Index) -> None: ...


class TileInliner:
    """Index arithmetic stays symbolic, so that masks and addresses fold as they are built."""

    def __init__(self, emitter: Emitter, access: TileAccess, *, strict: bool) -> None:
        self._emitter, self._access, self._strict = emitter, access, strict
        self._values: dict[SSAValue, SSAValue | Index] = {}
        self._operands: dict[SSAValue, str] = {}

    def inline(self, template: func.FuncOp, sizes: Sequence[Index]) -> None:
        self._operands = dict(zip(template.args, "ABC", strict=False))
        self._values = dict(zip(template.args[3:], sizes, strict=True))
        self._body(template.body.block)

    def _body(self, block: Block) -> Values:
        *ops, terminator = block.ops
        for op in ops:
            self._values.update(zip(op.results, self._op(op), strict=True))
        return [self._value(operand) for operand in terminator.operands]

    def _op(self, op: Operation) -> Sequence[SSAValue | Index]:
        if isinstance(op, ReadOp):
            subscripts, kind = list(map(self._index, op.indices)), op.results[0].type
            operand, width = self._operands[op.source], width_of(kind)
            return [self._access.read(operand, subscripts, op.along, width, dtype_of(kind))]
        if isinstance(op, WriteOp):
            self._access.write(list(map(self._index, op.indices)), op.along, self._value(op.value))
            return []
        if op.results and isinstance(op.results[0].type, IndexType):
            if op.name == "arith.constant" and isinstance(
                value := op.properties["value"], IntegerAttr
            ):
                return [Index.of(value.value.data)]
            if op.name in _ARITHMETIC:
                return [_ARITHMETIC[op.name](*map(self._index, op.operands))]
        if isinstance(op, scf.ForOp):
            return self._loop(op)
        if op.name in ("vector.fma", "math.fma") and self._strict:
            left, right, addend = map(self._value, op.operands)
            product = self._emitter.op("arith.mulf", [left, right], addend.type)
            return [self._emitter.op("arith.addf", [addend, product], addend.type)]
        return self._clone(op).results

    def _loop(self, op: scf.ForOp) -> Values:
        start, end, step = map(self._index, (op.lb, op.ub, op.step))
        unroll = op.attributes.get(UNROLL)
        is_reduction = REDUCTION in op.attributes

        def body(count: Index, carried: Values) -> Values:
            self._values.update(
                zip(op.body.block.args, [start + count * step, *carried], strict=True)
            )
            if is_reduction:
                self._access.start_of_step(start + count * step)
            return self._body(op.body.block)

        def loop(carried: Values) -> Values:
            times = unroll.value.data if isinstance(unroll, IntegerAttr) else None
            return self._emitter.loop((end - start).ceil_div(step), body, carried, unroll=times)

        initial = [self._value(value) for value in op.iter_args]
        return self._access.around_reduction(loop, initial) if is_reduction else loop(initial)

    def _clone(self, op: Operation) -> Operation:
        clone = op.clone_without_regions({operand: self._value(operand) for operand in op.operands})
        for region, new in zip(op.regions, clone.regions, strict=True):
            for block in region.blocks:
                new.add_block(copy := Block(arg_types=block.arg_types))
                self._values.update(zip(block.args, copy.args, strict=True))
                with self._emitter.scope(copy):
                    for inner in block.ops:
                        self._values.update(zip(inner.results, self._op(inner), strict=True))
        return self._emitter.insert(clone)

    def _value(self, value: SSAValue) -> SSAValue:
        known = self._values[value]
        return self._emitter.index(known) if isinstance(known, Index) else known

    def _index(self, value: SSAValue) -> Index:
        known = self._values[value]
        return known if isinstance(known, Index) else self._emitter.variable(known)
