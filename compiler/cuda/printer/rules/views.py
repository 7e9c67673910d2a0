"""Ops that describe the same memory in another way."""

from dataclasses import replace

from xdsl.ir import Operation

from tilewright.compiler.cuda.printer.bundles import Lowered, MemRef, c_type, mixed, pointing_to
from tilewright.compiler.cuda.printer.printer import Printer, Rule
from tilewright.compiler.cuda.printer.values import (
    POINTER,
    Value,
    cast,
    index,
    infix,
    product,
    select,
    variable,
)
from tilewright.compiler.llvm.rules.attributes import integers
from tilewright.compiler.llvm.rules.memref import memref_type
from tilewright.compiler.llvm.rules.views import groups, kept_axes


def _subview(printer: Printer, op: Operation) -> MemRef:
    source, operands = printer.memref(op.operands[0]), iter(printer.named(op.operands[1:]))
    offsets, sizes, steps = (
        mixed(integers(op, f"static_{name}"), operands) for name in ("offsets", "sizes", "strides")
    )
    kept = kept_axes(op)
    return replace(
        source,
        offset=printer.code.named(source.position(offsets), "offset"),
        sizes=tuple(sizes[axis] for axis in kept),
        strides=tuple(source.strides[axis] * steps[axis] for axis in kept),
    ).refined(op.results[0].type)


def _view(printer: Printer, op: Operation) -> MemRef:
    source, type = printer.memref(op.operands[0]), memref_type(op.results[0].type)
    shift, dynamic = printer[op.operands[1]], printer.named(op.operands[2:])
    element, name = c_type(type.element_type), printer.code.fresh(op.results[0].name_hint or "view")
    start = pointing_to(element, Value(POINTER, f"&{source.at(shift)}"))
    printer.code.line(f"{element}* const {name} = {start};")
    view = MemRef.contiguous(element, variable(POINTER, name), mixed(type.get_shape(), dynamic))
    return replace(view, allocated=source.allocated)


def _collapse(printer: Printer, op: Operation) -> MemRef:
    source, sizes, strides = printer.memref(op.operands[0]), [], []
    for group in groups(op):
        sizes.append(product(source.sizes[axis] for axis in group))
        # The innermost stride that is ever used: that of a dimension of size 1 may be anything.
        stride = source.strides[group[0]]
        for axis in group[1:]:
            if source.sizes[axis].known is None:
                is_unit = infix(source.sizes[axis], "==", index(1))
                stride = select(is_unit, stride, source.strides[axis])
            elif source.sizes[axis].known != 1:
                stride = source.strides[axis]
        strides.append(stride)
    return replace(source, sizes=tuple(sizes), strides=tuple(strides)).refined(op.results[0].type)


def _expand(printer: Printer, op: Operation) -> MemRef:
    source = printer.memref(op.operands[0])
    sizes = mixed(integers(op, "static_output_shape"), printer.named(op.operands[1:]))
    strides = [index(1)] * len(sizes)
    for group, stride in zip(groups(op), source.strides, strict=True):
        for axis in reversed(group):
            strides[axis], stride = stride, stride * sizes[axis]
    return replace(source, sizes=tuple(sizes), strides=tuple(strides)).refined(op.results[0].type)


def _metadata(printer: Printer, op: Operation) -> list[Lowered]:
    source = printer.memref(op.operands[0])
    base = replace(source, offset=index(0), sizes=(), strides=())
    return [base, source.offset, *source.sizes, *source.strides]


def _address(printer: Printer, op: Operation) -> Value:
    return cast(printer.memref(op.operands[0]).aligned, "index")


def _unchanged(printer: Printer, op: Operation) -> list[Lowered]:
    return [printer.values[op.operands[0]] for _ in op.results]


RULES: dict[str, Rule] = {
    "memref.assume_alignment": _unchanged,
    "memref.collapse_shape": _collapse,
    "memref.expand_shape": _expand,
    "memref.extract_aligned_pointer_as_index": _address,
    "memref.extract_strided_metadata": _metadata,
    "memref.memory_space_cast": _unchanged,
    "memref.subview": _subview,
    "memref.view": _view,
}
