"""What the threads of a GPU do, and the marks that say how a function runs there.

Grids and blocks have one dimension. A `memref.alloca` is private to its thread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import (
    I64,
    DictionaryAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import MemoryAllocEffect, Pure
from xdsl.utils.exceptions import VerifyException

from tilewright.compiler.index import Index

Value = SSAValue | Operation
_Access = TypeVar("_Access", bound=Operation)
_LAUNCH, _DEVICE = "tilewright.launch", "tilewright.device"

# In the order of MLIR's `AtomicRMWKind`.
ATOMIC_KINDS = (
    *("addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu"),
    *("minimumf", "minnumf", "mins", "minu", "mulf", "muli", "ori", "xori"),
)


class _IdOp(IRDLOperation):
    result = result_def(IndexType)
    traits = traits_def(Pure())
    assembly_format = "`x` attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[IndexType()])


@irdl_op_definition
class BlockIdOp(_IdOp):
    name = "gpu.block_id"


@irdl_op_definition
class ThreadIdOp(_IdOp):
    name = "gpu.thread_id"


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """Waits for every thread of the block, and shows it what they have written."""

    name = "gpu.barrier"
    assembly_format = "attr-dict"


@irdl_op_definition
class ShuffleOp(IRDLOperation):
    """The value that lane `lane ^ offset` holds. All 32 lanes of the warp must run it."""

    name = "gpu.shuffle"
    TYPE: ClassVar = VarConstraint("TYPE", AnyAttr())
    value = operand_def(TYPE)
    offset_attr = prop_def(IntegerAttr[I64], prop_name="offset")
    result = result_def(TYPE)
    assembly_format = "`xor` $value `,` $offset attr-dict `:` type($value)"

    def __init__(self, value: Value, offset: int) -> None:
        super().__init__(
            operands=[value],
            result_types=[SSAValue.get(value).type],
            properties={"offset": IntegerAttr(offset, i64)},
        )

    @property
    def offset(self) -> int:
        return self.offset_attr.value.data

    def verify_(self) -> None:
        if not 0 <= self.offset < 32:
            raise VerifyException(f"the offset must be 0 to 31, not {self.offset}")


@irdl_op_definition
class SharedOp(IRDLOperation):
    """An array that the threads of a block share: of a static shape, and aligned to 16 bytes."""

    name = "gpu.shared"
    result = result_def(MemRefType)
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, element: Attribute, shape: Sequence[int]) -> None:
        super().__init__(result_types=[MemRefType(element, shape)])

    def verify_(self) -> None:
        if not self.result.type.has_static_shape():
            raise VerifyException("shared memory must have a static shape")


DIALECT = Dialect("gpu", [BarrierOp, BlockIdOp, SharedOp, ShuffleOp, ThreadIdOp])


def atomic(kind: str, value: Value, target: Value, indices: Sequence[Value]) -> memref.AtomicRMWOp:
    """Combines `value` into an element, and gives the element as it was."""
    return memref.AtomicRMWOp.build(
        operands=[value, target, indices],
        result_types=[SSAValue.get(value).type],
        properties={"kind": IntegerAttr(ATOMIC_KINDS.index(kind), i64)},
    )


def aligned(access: _Access, alignment: int) -> _Access:
    """Promises that a vector access, masked or not, starts at a multiple of so many bytes."""
    access.attributes["alignment"] = IntegerAttr(alignment, i64)
    return access


def alignment_of(access: Operation) -> int | None:
    alignment = access.get_attr_or_prop("alignment")
    return alignment.value.data if isinstance(alignment, IntegerAttr) else None


@dataclass(frozen=True)
class LaunchMark:
    blocks: Index
    threads: int
    at_bind: bool = False


def mark_launch(
    function: func.FuncOp, blocks: Index | int, threads: int, *, at_bind: bool = False
) -> None:
    """Makes the function a GPU kernel. Kernels are launched in the order of their module."""
    mark = {"blocks": StringAttr(str(blocks)), "threads": IntegerAttr(threads, i64)}
    flags = {"at_bind": UnitAttr()} if at_bind else {}
    function.attributes[_LAUNCH] = DictionaryAttr({**mark, **flags})


def launch_mark(function: func.FuncOp) -> LaunchMark | None:
    mark = function.attributes.get(_LAUNCH)
    if not isinstance(mark, DictionaryAttr):
        return None
    blocks, threads = mark.data["blocks"], mark.data["threads"]
    assert isinstance(blocks, StringAttr) and isinstance(threads, IntegerAttr)
    return LaunchMark(Index.parse(blocks.data), threads.value.data, "at_bind" in mark.data)


def mark_device(function: func.FuncOp) -> None:
    """Makes the function one that a `.cu` template calls."""
    function.attributes[_DEVICE] = UnitAttr()


def is_device(function: func.FuncOp) -> bool:
    return _DEVICE in function.attributes
