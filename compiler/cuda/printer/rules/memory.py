"""Allocating memrefs, and reading and writing their elements."""

import textwrap
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    MemRefType,
    NoneAttr,
    SymbolRefAttr,
    UnrankedMemRefType,
)
from xdsl.ir import Operation, SSAValue

from tilewright.compiler.cuda.printer.bundles import MemRef, c_type, mixed, pointing_to, result_type
from tilewright.compiler.cuda.printer.printer import Printer, Rule
from tilewright.compiler.cuda.printer.rules.indices import evaluate_map
from tilewright.compiler.cuda.printer.values import (
    BOOL,
    INDEX,
    POINTER,
    Type,
    Value,
    call,
    constant,
    index,
    infix,
    product,
    select,
    variable,
)
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import constant_array
from tilewright.compiler.llvm.rules.attributes import attribute

# The driver sets a thread's frame aside for every thread that the GPU can hold.
LARGEST_LOCAL_ARRAY = 8 * 1024


def locate(printer: Printer, op: Operation, operands: Sequence[SSAValue]) -> tuple[MemRef, Value]:
    """The memref and the position of `memref[indices]`, through the op's map if it has one."""
    memref, indices = printer.memref(operands[0]), operands[1:]
    if "map" in op.properties:
        return memref, memref.position(evaluate_map(printer, op, "map", indices))
    return memref, memref.position(printer.all(indices))


def element_at(printer: Printer, op: Operation, operands: Sequence[SSAValue]) -> str:
    memref, position = locate(printer, op, operands)
    return memref.at(position)


def layout(printer: Printer, op: Operation) -> tuple[Type, list[Value]]:
    """The element type and the sizes of the memref that `op` creates."""
    type = op.results[0].type
    assert isinstance(type, MemRefType)
    if not isinstance(type.layout, NoneAttr):
        raise InputError(f"cannot allocate {type}: allocate it with no layout, and take a subview")
    return c_type(type.element_type), mixed(type.get_shape(), printer.named(op.operands))


def array(name: str, element: Type, sizes: Sequence[Value]) -> str:
    """The declaration of an array of a static shape."""
    return f"__align__(16) {element} {name}[{product(sizes).known or 1}]"


def take_from_stack(printer: Printer, size: Value) -> Value:
    return _allocated(printer, call(POINTER, f"{printer.stack.use()}.take", size))


def _allocated(printer: Printer, allocation: Value) -> Value:
    pointer = printer.code.named(allocation, "memory")
    printer.require(Value(BOOL, pointer.text), "out of memory")
    return pointer


def _alloc(printer: Printer, op: Operation) -> MemRef:
    element, sizes = layout(printer, op)
    size = product([*sizes, index(element.bytes)])
    pointer = _allocated(printer, call(POINTER, "tw::allocate", size))
    return MemRef.contiguous(element, pointing_to(element, pointer), sizes)


def _alloca(printer: Printer, op: Operation) -> MemRef:
    element, sizes = layout(printer, op)
    size = product([*sizes, index(element.bytes)])
    if size.known is None or size.known > LARGEST_LOCAL_ARRAY:
        pointer = pointing_to(element, take_from_stack(printer, size))
    else:
        pointer = variable(POINTER, printer.code.fresh(op.results[0].name_hint or "local"))
        printer.code.arrays.append(f"{array(pointer.text, element, sizes)};")
    return MemRef.contiguous(element, pointer, sizes)


def _dealloc(printer: Printer, op: Operation) -> None:
    printer.code.line(f"free({printer.memref(op.operands[0]).allocated});")


def _get_global(printer: Printer, op: Operation) -> MemRef:
    symbols, (element, sizes) = printer.symbols, layout(printer, op)
    symbol = attribute(op, "name", SymbolRefAttr).root_reference.data
    name = f"global{[*symbols.globals, symbol].index(symbol)}"
    if symbol not in symbols.globals:
        definition = symbols.definitions.get(symbol)
        if definition is None or "initial_value" not in definition.properties:
            raise InputError(f"the global @{symbol} has no value: define it in the same file")
        symbols.globals[symbol] = _global(name, definition, element, sizes)
    return MemRef.contiguous(element, pointing_to(element, variable(POINTER, name)), sizes)


def _global(name: str, definition: Operation, element: Type, sizes: Sequence[Value]) -> str:
    """The elements are given as their bits, which keeps every NaN and needs no conversion."""
    value, width = definition.properties["initial_value"], element.scalar.bytes
    words = []
    if isinstance(value, DenseIntOrFPElementsAttr):
        words = np.frombuffer(constant_array(value).tobytes(), f"u{width}").tolist()
    count = max(1, int(product(sizes).known or 0) * (element.lanes or 1))
    qualifiers = "__device__ const" if "constant" in definition.properties else "__device__"
    lines = textwrap.wrap(", ".join(map(hex, words)), 96) if any(words) else []
    content = "".join(f"  {line}\n" for line in lines)
    return f"{qualifiers} __align__(16) tw::u{8 * width} {name}[{count}] = {{\n{content}}};\n"


def _load(printer: Printer, op: Operation) -> Value:
    element = element_at(printer, op, op.operands)
    return printer.code.define(result_type(op), element, op.results[0].name_hint)


def _store(printer: Printer, op: Operation) -> None:
    element = element_at(printer, op, op.operands[1:])
    printer.code.line(f"{element} = {printer.code.whole(printer[op.operands[0]])};")


def _load_if(printer: Printer, op: Operation) -> Value:
    type = result_type(op)
    element = Value(type, element_at(printer, op, op.operands[1:]))
    chosen = select(printer[op.operands[0]], element, constant(type, 0))
    return printer.code.define(type, chosen.text, op.results[0].name_hint)


def _copy(printer: Printer, op: Operation) -> None:
    code, (source, destination) = printer.code, map(printer.memref, op.operands)
    with ExitStack() as nest:
        indices = [code.open_loop(nest, (index(0), size, index(1))) for size in source.sizes]
        to, start = (each.at(each.position(indices)) for each in (destination, source))
        code.line(f"{to} = {start};")


def _dim(printer: Printer, op: Operation) -> Value:
    source, (axis,) = op.operands[0], printer.named(op.operands[1:])
    if isinstance(source.type, UnrankedMemRefType):
        descriptor = pointing_to(INDEX, printer.leaves([source])[1])
        return printer.code.define(INDEX, f"({descriptor})[{axis + index(3)}]")
    sizes = printer.memref(source).sizes
    if axis.known is not None and 0 <= axis.known < len(sizes):
        return sizes[int(axis.known)]
    result = index(0)
    for number, size in enumerate(sizes):
        result = select(infix(axis, "==", index(number)), size, result)
    return result


def _rank(printer: Printer, op: Operation) -> Value:
    if isinstance(op.operands[0].type, UnrankedMemRefType):
        return printer.leaves(op.operands)[0]
    return index(len(printer.memref(op.operands[0]).sizes))


RULES: dict[str, Rule] = {
    "affine.load": _load,
    "affine.store": _store,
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
    "tilewright.prefetch": lambda *_: None,  # a GPU hides latency behind its other warps
}
