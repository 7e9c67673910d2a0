"""The rules about shapes that the tensor and memref dialects share."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    ShapedType,
)
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.type import get_element_type_or_self


def shape(value: SSAValue) -> tuple[int, ...]:
    assert isinstance(value.type, ShapedType)
    return value.type.get_shape()


def may_be_equal(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two shapes agree wherever both are static."""
    return len(first) == len(second) and all(
        a == b or DYNAMIC_INDEX in (a, b) for a, b in zip(first, second, strict=True)
    )


def verify_indices(array: SSAValue, indices: Sequence[object]) -> None:
    if len(indices) != len(shape(array)):
        raise VerifyException(f"{array.type} takes {len(shape(array))} indices, not {len(indices)}")


def verify_dynamic_sizes(array: SSAValue, sizes: Sequence[SSAValue]) -> None:
    if len(sizes) != (count := shape(array).count(DYNAMIC_INDEX)):
        raise VerifyException(f"{array.type} takes {count} dynamic sizes, not {len(sizes)}")


def verify_slice(op: Operation, whole: SSAValue, part: SSAValue) -> None:
    """What `extract_slice`, `insert_slice` and `subview` must satisfy."""
    offsets, sizes, strides = (
        integers(op, f"static_{name}") for name in ("offsets", "sizes", "strides")
    )
    for entries in (offsets, sizes, strides):
        verify_indices(whole, entries)
    if kept_dimensions(sizes, shape(part)) is None:
        raise VerifyException(f"{part.type} does not have the slice's sizes")
    for extent, offset, size, stride in zip(shape(whole), offsets, sizes, strides, strict=True):
        if size and DYNAMIC_INDEX not in (extent, offset, size, stride):
            ends = (offset, offset + (size - 1) * stride)
            if min(ends) < 0 or max(ends) >= extent:
                raise VerifyException(f"the slice reaches outside {whole.type}")


def kept_dimensions(sizes: Sequence[int], reduced: Sequence[int]) -> list[int] | None:
    """Which of a slice's `sizes` remain in its type, which may leave out sizes of 1."""
    kept: list[int] = []
    for position, size in enumerate(sizes):
        if len(kept) < len(reduced) and size == reduced[len(kept)]:
            kept.append(position)
        elif size != 1:
            return None
    return kept if len(kept) == len(reduced) else None


def integers(op: Operation, name: str) -> tuple[int, ...]:
    """The values of an `array<i64: ...>` property."""
    array = op.properties[name]
    assert isinstance(array, DenseArrayBase)
    return tuple(int(value) for value in array.get_values())


def verify_regrouping(
    collapsed: SSAValue, expanded: SSAValue, groups: ArrayAttr[ArrayAttr[IntegerAttr]]
) -> None:
    """What `collapse_shape` and `expand_shape` must satisfy."""
    sizes = shape(expanded)
    members = [[entry.value.data for entry in group] for group in groups]
    if not members and not shape(collapsed) and set(sizes) <= {1}:
        return
    if [member for group in members for member in group] == list(range(len(sizes))):
        parts = [[sizes[member] for member in group] for group in members]
        products = [DYNAMIC_INDEX if DYNAMIC_INDEX in part else math.prod(part) for part in parts]
        if may_be_equal(products, shape(collapsed)):
            return
    raise VerifyException(f"grouping {expanded.type} by {members} does not give {collapsed.type}")


def verify_output_shape(expand: Operation) -> None:
    sizes, (result,) = integers(expand, "static_output_shape"), expand.results
    is_complete = sizes.count(DYNAMIC_INDEX) == len(expand.operands) - 1
    if not is_complete or not may_be_equal(sizes, shape(result)):
        raise VerifyException(f"`output_shape` does not give the shape of {result.type}")


def verify_same_elements(first: SSAValue, second: SSAValue) -> None:
    if get_element_type_or_self(first.type) != get_element_type_or_self(second.type):
        raise VerifyException(f"{first.type} and {second.type} must have the same element type")
