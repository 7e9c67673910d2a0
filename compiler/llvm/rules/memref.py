"""Allocating memrefs, and reading and writing their elements."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    MemRefType,
    NoneAttr,
    SymbolRefAttr,
    UnrankedMemRefType,
)
from xdsl.ir import Attribute, Operation, SSAValue

from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import constant_array
from tilewright.compiler.llvm.builder import Builder
from tilewright.compiler.llvm.emitter import Emitter, MemRef, Rule, lower_type, result_type
from tilewright.compiler.llvm.rules.attributes import attribute, integer, optional_integer
from tilewright.compiler.llvm.rules.indices import evaluate_map
from tilewright.compiler.llvm.values import I64, POINTER, Type, Value, escape, i32, index, zero

_ALIGNMENT = 64


def contiguous(builder: Builder, element: Type, pointer: Value, sizes: Sequence[Value]) -> MemRef:
    strides = [index(1)] * len(sizes)
    for axis in reversed(range(len(sizes) - 1)):
        strides[axis] = builder.multiply(strides[axis + 1], sizes[axis + 1])
    return MemRef(element, pointer, pointer, index(0), tuple(sizes), tuple(strides))


def position(builder: Builder, memref: MemRef, indices: Sequence[Value]) -> Value:
    total = memref.offset
    for subscript, stride in zip(indices, memref.strides, strict=True):
        total = builder.add(total, builder.multiply(subscript, stride))
    return total


def address(
    builder: Builder, memref: MemRef, indices: Sequence[Value], *, in_bounds: bool = True
) -> Value:
    flags = "inbounds" if in_bounds else ""
    return builder.advance(
        memref.aligned, memref.element, position(builder, memref, indices), flags
    )


def mixed(static: Iterable[int], dynamic: Iterable[Value]) -> list[Value]:
    """Numbers, with each of MLIR's marks for "dynamic" replaced by the next operand."""
    operands = iter(dynamic)
    return [next(operands) if number == -(2**63) else index(number) for number in static]


def memref_type(type: Attribute) -> MemRefType:
    assert isinstance(type, MemRefType)
    return type


def _layout(emitter: Emitter, op: Operation) -> tuple[Type, list[Value], Value]:
    """The element type, the sizes and the bytes of the memref that `op` creates."""
    type = memref_type(op.results[0].type)
    if not isinstance(type.layout, NoneAttr):
        raise InputError(f"cannot allocate {type}: allocate it with no layout, and take a subview")
    element = lower_type(type.element_type)
    sizes = mixed(type.get_shape(), emitter.all(op.operands))
    return element, sizes, emitter.builder.product([*sizes, index(element.bytes)])


def _alignment(op: Operation) -> int:
    return max(_ALIGNMENT, optional_integer(op, "alignment") or 0)


def _alloc(emitter: Emitter, op: Operation) -> MemRef:
    builder, alignment = emitter.builder, _alignment(op)
    element, sizes, size = _layout(emitter, op)
    # A multiple of the alignment, as C requires, and never zero, for which null is a success.
    padded = builder.add(builder.binary("or", size, alignment - 1), 1)
    pointer = builder.call(POINTER, "aligned_alloc", index(alignment), padded, flags="noalias")
    emitter.require(builder.compare("ne", pointer, zero(POINTER)), "out of memory")
    builder.module.exclusive_pointers.add(pointer.name)
    return contiguous(builder, element, pointer, sizes)


def _alloca(emitter: Emitter, op: Operation) -> MemRef:
    builder = emitter.builder
    element, sizes, size = _layout(emitter, op)
    if size.integer is None:
        pointer = builder.emit(POINTER, f"alloca i8, {size}, align {_alignment(op)}")
        builder.dynamic_allocations += 1
    else:
        pointer = builder.allocate(size.integer, _alignment(op))
    builder.module.exclusive_pointers.add(pointer.name)
    return contiguous(builder, element, pointer, sizes)


def _dealloc(emitter: Emitter, op: Operation) -> None:
    emitter.builder.call_void("free", emitter.memref(op.operands[0]).allocated)


def _get_global(emitter: Emitter, op: Operation) -> MemRef:
    symbols, module = emitter.symbols, emitter.builder.module
    element, sizes, size = _layout(emitter, op)
    name = attribute(op, "name", SymbolRefAttr).root_reference.data
    if name not in symbols.global_names:
        definition = symbols.definitions.get(name)
        if definition is None or "initial_value" not in definition.properties:
            raise InputError(f"the global @{name} has no value: define it in the same file")
        value = definition.properties["initial_value"]
        is_dense = isinstance(value, DenseIntOrFPElementsAttr)
        data = constant_array(value).tobytes() if is_dense else b""
        content = f'c"{escape(data)}"' if data else "zeroinitializer"
        kind = "constant" if "constant" in definition.properties else "global"
        symbols.global_names[name] = module.fresh("@global.")
        module.definitions.append(
            f"{symbols.global_names[name]} = private {kind} [{size.integer} x i8] {content}, "
            f"align {_alignment(definition)}"
        )
    return contiguous(emitter.builder, element, Value(POINTER, symbols.global_names[name]), sizes)


def _element(emitter: Emitter, op: Operation, operands: Sequence[SSAValue]) -> Value:
    """The address of `memref[indices]`, through the op's affine map if it has one."""
    memref, *indices = operands
    if "map" in op.properties:
        subscripts = evaluate_map(emitter, op, "map", indices)
    else:
        subscripts = emitter.all(indices)
    return address(emitter.builder, emitter.memref(memref), subscripts)


def _load(emitter: Emitter, op: Operation) -> Value:
    return emitter.builder.load(result_type(op), _element(emitter, op, op.operands))


def _store(emitter: Emitter, op: Operation) -> None:
    emitter.builder.store(emitter[op.operands[0]], _element(emitter, op, op.operands[1:]))


def _load_if(emitter: Emitter, op: Operation) -> Value:
    builder, type = emitter.builder, result_type(op)
    return builder.choose(
        emitter[op.operands[0]],
        lambda: [builder.load(type, _element(emitter, op, op.operands[1:]))],
        lambda: [zero(type)],
    )[0]


def _prefetch(emitter: Emitter, op: Operation) -> None:
    memref, indices = emitter.memref(op.operands[0]), emitter.all(op.operands[1:])
    pointer = address(emitter.builder, memref, indices, in_bounds=False)
    read, data = i32(0), i32(1)
    locality = i32(integer(op, "locality"))
    emitter.builder.call_void("llvm.prefetch.p0", pointer, read, locality, data)


def _copy(emitter: Emitter, op: Operation) -> None:
    builder = emitter.builder
    source, destination = map(emitter.memref, op.operands)

    def copy(indices: tuple[Value, ...]) -> list[Value]:
        if len(indices) < len(source.sizes):
            bounds = index(0), source.sizes[len(indices)], index(1)
            return builder.loop(bounds, lambda counter, _: copy((*indices, counter)))
        element = builder.load(source.element, address(builder, source, indices))
        builder.store(element, address(builder, destination, indices))
        return []

    copy(())


def _dim(emitter: Emitter, op: Operation) -> Value:
    builder, (source, axis) = emitter.builder, op.operands
    if isinstance(source.type, UnrankedMemRefType):
        _, descriptor = emitter.leaves([source])
        return builder.load(I64, builder.advance(descriptor, I64, builder.add(emitter[axis], 3)))
    sizes, known = emitter.memref(source).sizes, emitter[axis].integer
    if known is not None and 0 <= known < len(sizes):
        return sizes[known]
    result = index(0)
    for number, size in enumerate(sizes):
        result = builder.select(builder.compare("eq", emitter[axis], number), size, result)
    return result


def _rank(emitter: Emitter, op: Operation) -> Value:
    if isinstance(op.operands[0].type, UnrankedMemRefType):
        return emitter.leaves(op.operands)[0]
    return index(len(emitter.memref(op.operands[0]).sizes))


RULES: dict[str, Rule] = {
    "affine.load": _load,
    "affine.store": _store,
    "affine.vector_load": _load,
    "affine.vector_store": _store,
    "memref.alloc": _alloc,
    "memref.alloca": _alloca,
    "memref.copy": _copy,
    "memref.dealloc": _dealloc,
    "memref.dim": _dim,
    "memref.get_global": _get_global,
    "memref.load": _load,
    "memref.rank": _rank,
    "memref.store": _store,
    "tilewright.load_if": _load_if,
    "tilewright.prefetch": _prefetch,
}
