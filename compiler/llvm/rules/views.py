"""Ops that describe the same memory in another way."""

from dataclasses import replace

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Operation

from tilewright.compiler.llvm.emitter import Emitter, Lowered, MemRef, Rule, lower_type
from tilewright.compiler.llvm.rules.attributes import attribute, integers
from tilewright.compiler.llvm.rules.memref import contiguous, memref_type, mixed, position
from tilewright.compiler.llvm.values import Type, index


def kept_axes(subview: Operation) -> list[int]:
    """The result may lack some dimensions of size 1. Which of two such goes makes no difference."""
    shape, kept = memref_type(subview.results[0].type).get_shape(), list[int]()
    for axis, size in enumerate(integers(subview, "static_sizes")):
        if len(kept) < len(shape) and (size != 1 or shape[len(kept)] == 1):
            kept.append(axis)
    return kept


def _subview(emitter: Emitter, op: Operation) -> MemRef:
    builder, source = emitter.builder, emitter.memref(op.operands[0])
    operands = iter(emitter.all(op.operands[1:]))
    offsets, sizes, steps = (
        mixed(integers(op, f"static_{name}"), operands) for name in ("offsets", "sizes", "strides")
    )
    kept = kept_axes(op)
    return replace(
        source,
        offset=position(builder, source, offsets),
        sizes=tuple(sizes[axis] for axis in kept),
        strides=tuple(builder.multiply(source.strides[axis], steps[axis]) for axis in kept),
    ).refined(op.results[0].type)


def _view(emitter: Emitter, op: Operation) -> MemRef:
    builder, source = emitter.builder, emitter.memref(op.operands[0])
    shift, *dynamic = emitter.all(op.operands[1:])
    origin, earlier = builder.module.shifted_pointers.get(
        source.aligned.name, (source.aligned, index(0))
    )
    shift = builder.add(earlier, shift)
    pointer = builder.advance(origin, Type("i8"), shift)
    if pointer != origin:
        builder.module.shifted_pointers[pointer.name] = origin, shift
    type = memref_type(op.results[0].type)
    sizes = mixed(type.get_shape(), dynamic)
    view = contiguous(builder, lower_type(type.element_type), pointer, sizes)
    return replace(view, allocated=source.allocated)


def groups(op: Operation) -> list[list[int]]:
    reassociation = attribute(op, "reassociation", ArrayAttr)
    return [[axis.value.data for axis in group] for group in reassociation]


def _collapse(emitter: Emitter, op: Operation) -> MemRef:
    builder, source = emitter.builder, emitter.memref(op.operands[0])
    sizes, strides = [], []
    for group in groups(op):
        sizes.append(builder.product(source.sizes[axis] for axis in group))
        # The innermost stride that is ever used: that of a dimension of size 1 may be anything.
        stride = source.strides[group[0]]
        for axis in group[1:]:
            if source.sizes[axis].integer is None:
                is_unit = builder.compare("eq", source.sizes[axis], 1)
                stride = builder.select(is_unit, stride, source.strides[axis])
            elif source.sizes[axis].integer != 1:
                stride = source.strides[axis]
        strides.append(stride)
    return replace(source, sizes=tuple(sizes), strides=tuple(strides)).refined(op.results[0].type)


def _expand(emitter: Emitter, op: Operation) -> MemRef:
    builder, source = emitter.builder, emitter.memref(op.operands[0])
    sizes = mixed(integers(op, "static_output_shape"), emitter.all(op.operands[1:]))
    strides = [index(1)] * len(sizes)
    for group, stride in zip(groups(op), source.strides, strict=True):
        for axis in reversed(group):
            strides[axis], stride = stride, builder.multiply(stride, sizes[axis])
    return replace(source, sizes=tuple(sizes), strides=tuple(strides)).refined(op.results[0].type)


def _metadata(emitter: Emitter, op: Operation) -> list[Lowered]:
    source = emitter.memref(op.operands[0])
    base = replace(source, offset=index(0), sizes=(), strides=())
    return [base, source.offset, *source.sizes, *source.strides]


def _unchanged(emitter: Emitter, op: Operation) -> list[Lowered]:
    return [emitter.values[op.operands[0]] for _ in op.results]


RULES: dict[str, Rule] = {
    "memref.assume_alignment": _unchanged,
    "memref.collapse_shape": _collapse,
    "memref.expand_shape": _expand,
    "memref.extract_aligned_pointer_as_index": lambda emitter, op: emitter.builder.cast(
        "ptrtoint", emitter.memref(op.operands[0]).aligned, "i64"
    ),
    "memref.extract_strided_metadata": _metadata,
    "memref.memory_space_cast": _unchanged,
    "memref.subview": _subview,
    "memref.view": _view,
}
