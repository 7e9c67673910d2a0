"""The ops on descriptors that `lower-memref-casts` leaves."""

from collections.abc import Iterator

from xdsl.dialects import llvm
from xdsl.ir import Attribute, Operation

from tilewright.compiler.errors import InputError
from tilewright.compiler.llvm.emitter import (
    Emitter,
    Lowered,
    Rule,
    assemble,
    leaf_types,
    members_of,
)
from tilewright.compiler.llvm.rules.attributes import integers
from tilewright.compiler.llvm.values import I64, POINTER, Value, index, zero

WORD = 8


def words(type: Attribute) -> int:
    """The size of a descriptor or a part of one. All its fields are 64 bits, so none is padded."""
    leaves = leaf_types(type)
    if any(leaf not in (I64, POINTER) for leaf in leaves):
        raise InputError(f"llvm ops may keep only i64 and pointers in memory, not {type}")
    return len(leaves)


def check_cast(op: Operation) -> None:
    given = [leaf for type in op.operand_types for leaf in leaf_types(type)]
    if given != [leaf for type in op.result_types for leaf in leaf_types(type)]:
        raise InputError(
            "this cast has no meaning here: cast only between index and i64, "
            "or between a memref and its descriptor"
        )


def only_index(op: Operation) -> int:
    positions = integers(op, "rawConstantIndices")
    if len(positions) != 1:
        raise InputError("llvm.getelementptr may take only one index")
    return positions[0]


def _cast(emitter: Emitter, op: Operation) -> list[Lowered]:
    check_cast(op)
    return assemble(op.result_types, emitter.leaves(op.operands))


def _zero(_: Emitter, op: Operation) -> list[Lowered]:
    return assemble(op.result_types, map(zero, leaf_types(op.results[0].type)))


def first_leaf(op: Operation) -> int:
    type, leaf = op.operands[0].type, 0
    for position in integers(op, "position"):
        members = members_of(type)
        leaf += sum(len(leaf_types(member)) for member in members[:position])
        type = members[position]
    return leaf


def _extract(emitter: Emitter, op: Operation) -> list[Lowered]:
    return assemble(op.result_types, emitter.leaves(op.operands)[first_leaf(op) :])


def _insert(emitter: Emitter, op: Operation) -> list[Lowered]:
    leaves, inserted = emitter.leaves(op.operands[:1]), emitter.leaves(op.operands[1:])
    first = first_leaf(op)
    leaves[first : first + len(inserted)] = inserted
    return assemble(op.result_types, leaves)


def _alloca(emitter: Emitter, op: Operation) -> Value:
    assert isinstance(op, llvm.AllocaOp)
    builder = emitter.builder
    size = builder.multiply(builder.resize(emitter[op.size], "i64"), WORD * words(op.elem_type))
    # Never hoisted: each trip of a loop may hand its own descriptor to the next.
    builder.dynamic_allocations += 1
    return builder.emit(POINTER, f"alloca i8, {size}, align {WORD}")


def _element_pointer(emitter: Emitter, op: Operation) -> Value:
    assert isinstance(op, llvm.GEPOp)
    builder, position = emitter.builder, only_index(op)
    count = emitter[op.ssa_indices[0]] if op.ssa_indices else index(position)
    offset = builder.multiply(builder.resize(count, "i64"), words(op.elem_type))
    return builder.advance(emitter[op.ptr], I64, offset)


def _fields(emitter: Emitter, pointer: Value, type: Attribute) -> Iterator[Value]:
    return (emitter.builder.advance(pointer, I64, index(word)) for word in range(words(type)))


def _load(emitter: Emitter, op: Operation) -> list[Lowered]:
    type = op.results[0].type
    fields = _fields(emitter, emitter[op.operands[0]], type)
    return assemble([type], map(emitter.builder.load, leaf_types(type), fields))


def _store(emitter: Emitter, op: Operation) -> None:
    value, pointer = op.operands
    fields = _fields(emitter, emitter[pointer], value.type)
    for leaf, field in zip(emitter.leaves([value]), fields, strict=True):
        emitter.builder.store(leaf, field)


RULES: dict[str, Rule] = {
    "builtin.unrealized_conversion_cast": _cast,
    "llvm.add": lambda emitter, op: emitter.builder.add(*emitter.all(op.operands)),
    "llvm.alloca": _alloca,
    "llvm.extractvalue": _extract,
    "llvm.getelementptr": _element_pointer,
    "llvm.insertvalue": _insert,
    "llvm.load": _load,
    "llvm.mlir.undef": _zero,
    "llvm.mlir.zero": _zero,
    "llvm.mul": lambda emitter, op: emitter.builder.multiply(*emitter.all(op.operands)),
    "llvm.store": _store,
    "llvm.sub": lambda emitter, op: emitter.builder.subtract(*emitter.all(op.operands)),
}
