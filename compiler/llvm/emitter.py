"""The walk over xDSL ops, and the LLVM form of each value that they define.

Only scalars and vectors exist in the LLVM IR. A memref or a struct is a bundle of such *leaves*,
held here, and calls are inlined as they are met. So constant strides stay constant and pointers
keep their origin, with no work for LLVM.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from xdsl.dialects import llvm
from xdsl.dialects.builtin import MemRefType, UnrankedMemRefType, VectorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.llvm.builder import Builder
from tilewright.compiler.llvm.values import I1, I64, POINTER, Type, Value, i32, index


@dataclass(frozen=True)
class MemRef:
    """MLIR's descriptor. The offset and the strides count elements."""

    element: Type
    allocated: Value
    aligned: Value
    offset: Value
    sizes: tuple[Value, ...]
    strides: tuple[Value, ...]

    def refined(self, type: Attribute) -> MemRef:
        """The same memref, with the sizes and strides that `type` fixes as constants.

        Not so the offset: `memref.reshape` keeps its source's, though its type has no layout.
        """
        assert isinstance(type, MemRefType)
        strides = type.get_strides()
        if strides is None:
            raise InputError(f"the layout of {type} is not supported: write it as strided<...>")
        sizes = (size if size >= 0 else None for size in type.get_shape())
        return replace(self, sizes=_fixed(sizes, self.sizes), strides=_fixed(strides, self.strides))


Lowered = Value | MemRef | tuple[Value, ...]
# Emits one op, and returns its result, or a list of its results.
Rule = Callable[["Emitter", Operation], Lowered | list[Lowered] | None]


@dataclass(frozen=True)
class Symbols:
    """What the entries of one program share."""

    rules: Mapping[str, Rule]
    definitions: Mapping[str, Operation]
    fuse_multiply_add: bool
    constants: dict[Operation, Value] = field(default_factory=dict)
    global_names: dict[str, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Emitter:
    """A place in the code being written. `dataclasses.replace` gives one further in."""

    symbols: Symbols
    builder: Builder
    status: Value  # points to the entry's result
    sizes: Value  # points to s0, s1, ...
    abandon: str  # the label at which a failed assertion goes on
    thread: Value | None = None  # inside a threaded loop
    callers: tuple[Operation, ...] = ()
    values: dict[SSAValue, Lowered] = field(default_factory=dict)

    def __getitem__(self, value: SSAValue) -> Value:
        lowered = self.values[value]
        if not isinstance(lowered, Value):
            raise InputError(f"expected a scalar or a vector, not {value.type}")
        return lowered

    def all(self, values: Iterable[SSAValue]) -> list[Value]:
        return [self[value] for value in values]

    def memref(self, value: SSAValue) -> MemRef:
        lowered = self.values[value]
        if not isinstance(lowered, MemRef):
            raise InputError(f"expected a ranked memref, not {value.type}: cast it to one")
        return lowered

    def leaves(self, values: Iterable[SSAValue]) -> list[Value]:
        return [leaf for value in values for leaf in leaves_of(self.values[value])]

    def run(self, block: Block, arguments: Sequence[Lowered] = ()) -> Sequence[SSAValue]:
        """Emit a block, and return the operands of its terminator."""
        self.values.update(zip(block.args, arguments, strict=True))
        for op in block.ops:
            if op.name in _TERMINATORS:
                return tuple(op.operands)
            self._emit(op)
        return ()

    def require(self, condition: Value, message: str, *, carry_on: bool = False) -> None:
        """Unless `condition` holds, make `message` the entry's status, if it has none yet."""
        if message not in self.symbols.failures:
            self.symbols.failures.append(message)
        code = i32(self.symbols.failures.index(message) + 1)
        builder = self.builder
        failed, passed = map(builder.module.fresh, ("failed", "passed"))
        unlikely = ', !prof !{!"branch_weights", i32 100000, i32 1}'
        builder.branch(condition, passed, failed, unlikely)
        builder.start(failed)
        builder.emit(I1, f"cmpxchg {self.status}, i32 0, {code} monotonic monotonic, align 4")
        builder.jump(passed if carry_on else self.abandon)
        builder.start(passed)

    def _emit(self, op: Operation) -> None:
        rule = self.symbols.rules.get(op.name)
        if rule is None:
            raise error_at(op, f"the CPU back end does not support {op.name}: {_cure(op)}")
        try:
            results = rule(self, op)
        except InputError as error:
            if error.file is not None:
                raise
            raise error_at(op, error.message) from error
        if isinstance(results, list):
            self.values.update(zip(op.results, results, strict=True))
        elif results is not None:
            self.values[op.results[0]] = results


_TERMINATORS = frozenset(
    {
        "affine.yield",
        "func.return",
        "memref.alloca_scope.return",
        "scf.condition",
        "scf.reduce",
        "scf.yield",
    }
)


def lower_type(type: Attribute) -> Type:
    if isinstance(type, VectorType):
        shape = type.get_shape()
        if len(shape) > 1 or type.get_num_scalable_dims():
            raise InputError(f"{type} is not supported: use fixed vectors of one dimension")
        return Type(lower_type(type.element_type).element, shape[0] if shape else 1)
    if isinstance(type, llvm.LLVMPointerType):
        return POINTER
    if type.name == "tensor":
        raise InputError(f"the CPU back end does not support {type}: use a memref")
    dtype = dtype_of(type)
    return I64 if dtype == "index" else Type(dtype)


def result_type(op: Operation) -> Type:
    return lower_type(op.results[0].type)


def leaf_types(type: Attribute) -> list[Type]:
    """A memref has the leaves of its descriptor struct, so a cast between the two is free."""
    if isinstance(type, MemRefType):
        return [POINTER, POINTER, *[I64] * (1 + 2 * type.get_num_dims())]
    if isinstance(type, UnrankedMemRefType):
        return [I64, POINTER]
    if isinstance(type, llvm.LLVMStructType | llvm.LLVMArrayType):
        return [leaf for member in members_of(type) for leaf in leaf_types(member)]
    return [lower_type(type)]


def members_of(type: Attribute) -> Sequence[Attribute]:
    if isinstance(type, llvm.LLVMArrayType):
        return [type.type] * type.size.data
    assert isinstance(type, llvm.LLVMStructType)
    return type.types.data


def leaves_of(lowered: Lowered) -> tuple[Value, ...]:
    if isinstance(lowered, MemRef):
        return lowered.allocated, lowered.aligned, lowered.offset, *lowered.sizes, *lowered.strides
    return (lowered,) if isinstance(lowered, Value) else lowered


def assemble(types: Iterable[Attribute], leaves: Iterable[Value]) -> list[Lowered]:
    """Values of the given types, from all their leaves in order."""
    remaining = iter(leaves)
    return [_assemble(type, remaining) for type in types]


def _assemble(type: Attribute, remaining: Iterator[Value]) -> Lowered:
    leaves = tuple(next(remaining) for _ in leaf_types(type))
    if isinstance(type, MemRefType):
        split = 3 + type.get_num_dims()
        element = lower_type(type.element_type)
        memref = MemRef(element, leaves[0], leaves[1], leaves[2], leaves[3:split], leaves[split:])
        return memref.refined(type)
    is_bundle = isinstance(type, UnrankedMemRefType | llvm.LLVMStructType | llvm.LLVMArrayType)
    return leaves if is_bundle else leaves[0]


def _fixed(numbers: Iterable[int | None], values: Sequence[Value]) -> tuple[Value, ...]:
    pairs = zip(numbers, values, strict=True)
    return tuple(value if number is None else index(number) for number, value in pairs)


def _cure(op: Operation) -> str:
    if op.name in ("memref.cast", "memref.reinterpret_cast", "memref.reshape"):
        return "run lower-memref-casts first"
    return "write it with func, scf, affine, arith, math, memref and vector ops"
