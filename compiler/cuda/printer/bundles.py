"""Values that C never sees whole. A memref or a struct is a bundle of scalar *leaves*, held here,
so that constant strides stay constant and pointers keep their origin.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import llvm
from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType, VectorType
from xdsl.ir import Attribute, Operation

from tilewright.compiler.cuda.printer.values import (
    INDEX,
    POINTER,
    Binding,
    Type,
    Value,
    bare,
    index,
)
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import dtype_of
from tilewright.compiler.llvm.emitter import lower_type, members_of

_AGGREGATES = llvm.LLVMStructType | llvm.LLVMArrayType
_DYNAMIC = -(2**63)


@dataclass(frozen=True)
class MemRef:
    """MLIR's descriptor. `aligned` points to elements, which the offset and the strides count."""

    element: Type
    allocated: Value
    aligned: Value
    offset: Value
    sizes: tuple[Value, ...]
    strides: tuple[Value, ...]

    @staticmethod
    def contiguous(element: Type, pointer: Value, sizes: Sequence[Value]) -> MemRef:
        pointer, strides = replace(pointer, pointee=str(element)), [index(1)] * len(sizes)
        for axis in reversed(range(len(sizes) - 1)):
            strides[axis] = strides[axis + 1] * sizes[axis + 1]
        return MemRef(element, pointer, pointer, index(0), tuple(sizes), tuple(strides))

    def refined(self, type: Attribute) -> MemRef:
        """The same memref, with the sizes and strides that `type` fixes as constants."""
        assert isinstance(type, MemRefType)
        strides = type.get_strides()
        if strides is None:
            raise InputError(f"the layout of {type} is not supported: write it as strided<...>")
        sizes = (size if size >= 0 else None for size in type.get_shape())
        return replace(self, sizes=_fixed(sizes, self.sizes), strides=_fixed(strides, self.strides))

    def position(self, indices: Sequence[Value]) -> Value:
        steps = (each * stride for each, stride in zip(indices, self.strides, strict=True))
        return sum(steps, self.offset)

    def at(self, position: Value) -> str:
        """An element, to read or to assign."""
        return f"{self.aligned.within(Binding.ATOM)}[{bare(position)}]"


Lowered = Value | MemRef | tuple[Value, ...]


def c_type(type: Attribute) -> Type:
    if type.name == "tensor":
        raise InputError(f"the CUDA back end does not support {type}: use a memref")
    if isinstance(type, llvm.LLVMPointerType):
        return POINTER
    return Type(dtype_of(type), lower_type(type).lanes if isinstance(type, VectorType) else None)


def result_type(op: Operation) -> Type:
    return c_type(op.results[0].type)


def pointing_to(element: Type | str, pointer: Value) -> Value:
    if pointer.pointee == str(element):
        return pointer
    text = f"({element}*){pointer.within(Binding.PREFIX)}"
    return Value(POINTER, text, Binding.PREFIX, pointer.is_cheap, pointee=str(element))


def mixed(static: Iterable[int], dynamic: Iterable[Value]) -> list[Value]:
    """Numbers, with each of MLIR's marks for "dynamic" replaced by the next operand."""
    operands = iter(dynamic)
    return [next(operands) if number == _DYNAMIC else index(number) for number in static]


def leaf_types(type: Attribute) -> list[Type]:
    """A memref has the leaves of its descriptor struct, so a cast between the two is free."""
    if isinstance(type, MemRefType):
        return [POINTER, POINTER, *[INDEX] * (1 + 2 * type.get_num_dims())]
    if isinstance(type, UnrankedMemRefType):
        return [INDEX, POINTER]
    if isinstance(type, _AGGREGATES):
        return [leaf for member in members_of(type) for leaf in leaf_types(member)]
    return [c_type(type)]


def leaves_of(lowered: Lowered) -> tuple[Value, ...]:
    if isinstance(lowered, MemRef):
        return lowered.allocated, lowered.aligned, lowered.offset, *lowered.sizes, *lowered.strides
    return (lowered,) if isinstance(lowered, Value) else lowered


def assemble(types: Iterable[Attribute], leaves: Iterable[Value]) -> list[Lowered]:
    """Values of the given types, from all their leaves in order."""
    remaining = iter(leaves)
    return [_assemble(type, remaining) for type in types]


def _assemble(type: Attribute, remaining: Iterator[Value]) -> Lowered:
    leaves = tuple(replace(next(remaining), type=each) for each in leaf_types(type))
    if isinstance(type, MemRefType):
        element, (allocated, aligned, offset, *rest) = c_type(type.element_type), leaves
        sizes, strides = tuple(rest[: len(rest) // 2]), tuple(rest[len(rest) // 2 :])
        typed = pointing_to(element, aligned)
        return MemRef(element, allocated, typed, offset, sizes, strides).refined(type)
    return leaves if isinstance(type, UnrankedMemRefType | _AGGREGATES) else leaves[0]


def _fixed(numbers: Iterable[int | None], values: Sequence[Value]) -> tuple[Value, ...]:
    pairs = zip(numbers, values, strict=True)
    return tuple(value if number is None else index(number) for number, value in pairs)
