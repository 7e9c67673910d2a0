"""Writes LLVM IR as text, which is several times quicker than building it with `llvmlite.ir`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence

from tilewright.compiler.llvm.targets import enabled_features
from tilewright.compiler.llvm.values import POINTER, Type, Value, constant, index
from tilewright.compiler.records import Target

# Marks the loops that LLVM may vectorise. A module with none takes a cheaper pipeline.
SCALAR_LOOP = '!"tilewright.scalar_loop"'


class ModuleBuilder:
    """What the functions of one LLVM module share.

    Values are named uniquely across the module, so code can move between functions unchanged.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.features = enabled_features(target)
        self.types: dict[str, Type] = {}
        # Pointers through which alone their memory is reached.
        self.exclusive_pointers: set[str] = set()
        # Pointers to words that threads share, and that no memref overlaps.
        self.atomic_pointers: set[str] = set()
        # For a pointer into the middle of another's memory: that other, and the bytes between.
        self.shifted_pointers: dict[str, tuple[Value, Value]] = {}
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        self._numbers = itertools.count()

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def new_value(self, type: Type) -> Value:
        name = self.fresh("%v")
        self.types[name] = type
        return Value(type, name)

    def loop_metadata(self, properties: Iterable[str]) -> str:
        name = self.fresh("!")
        nodes = "".join(f", !{{{entry}}}" for entry in properties)
        self.definitions.append(f"{name} = distinct !{{{name}{nodes}}}")
        return name

    def text(self) -> str:
        # Without "no-builtins", short copying loops would turn into calls of memcpy.
        attributes = (
            f'attributes #0 = {{ nounwind "no-builtins" "tune-cpu"="{self.target.cpu}" '
            f'"prefer-vector-width"="{8 * self.target.vector_bytes}" }}'
        )
        header = f'target triple = "{self.target.triple}"'
        return "\n".join([header, *self.definitions, *self.declarations.values(), attributes, ""])


class Builder:
    """The body of one LLVM function. Integer arithmetic on constants is folded as it is built."""

    def __init__(self, module: ModuleBuilder) -> None:
        self.module = module
        self.prologue: list[str] = []
        self.lines: list[str] = []
        self.block = "entry"
        self.dynamic_allocations = 0
        self._loops = 0

    def define(
        self, head: str, parameters: Iterable[Value], attributes: str = "", *, noalias: bool = True
    ) -> None:
        """Add the finished function to the module. Exclusive pointers become `noalias`."""
        exclusive = self.module.exclusive_pointers if noalias else ()
        listed = ", ".join(
            f"ptr noalias {value.name}" if value.name in exclusive else str(value)
            for value in parameters
        )
        opening = f"define {head}({listed}) {attributes} #0 {{\nentry:"
        self.module.definitions.append("\n".join([opening, *self.prologue, *self.lines, "}"]))

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def emit(self, type: Type, instruction: str) -> Value:
        result = self.module.new_value(type)
        self.lines.append(f"  {result.name} = {instruction}")
        return result

    def call(self, type: Type, function: str, *arguments: Value, flags: str = "") -> Value:
        return self.emit(type, f"call {flags} {self._callee(str(type), function, arguments)}")

    def call_void(self, function: str, *arguments: Value) -> None:
        self.do(f"call {self._callee('void', function, arguments)}")

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """Call an intrinsic whose result is like its first argument."""
        type = arguments[0].type
        return self.call(type, f"llvm.{name}.{type.suffix}", *arguments)

    def binary(self, opcode: str, left: Value, right: Value | float) -> Value:
        return self.emit(left.type, f"{opcode} {left}, {_like(left, right).name}")

    def compare(self, predicate: str, left: Value, right: Value | float) -> Value:
        opcode = "fcmp" if left.type.is_float else "icmp"
        operands = f"{left}, {_like(left, right).name}"
        return self.emit(left.type.of("i1"), f"{opcode} {predicate} {operands}")

    def select(self, condition: Value, chosen: Value, otherwise: Value | float) -> Value:
        return self.emit(chosen.type, f"select {condition}, {chosen}, {_like(chosen, otherwise)}")

    def cast(self, opcode: str, value: Value, element: str) -> Value:
        type = value.type.of(element)
        return self.emit(type, f"{opcode} {value} to {type}")

    def resize(self, value: Value, element: str, *, signed: bool = True) -> Value:
        """Extend or truncate an integer."""
        growth = Type(element).bits - value.type.bits
        if growth == 0:
            return value
        if value.integer is not None and signed and value.type.element != "i1":
            return constant(value.type.of(element), value.integer)
        return self.cast("trunc" if growth < 0 else "sext" if signed else "zext", value, element)

    def add(self, left: Value, right: Value | int) -> Value:
        right = _like(left, right)
        if left.integer is not None and right.integer is not None:
            return constant(left.type, left.integer + right.integer)
        if left.integer == 0 or right.integer == 0:
            return right if left.integer == 0 else left
        return self.binary("add", left, right)

    def subtract(self, left: Value, right: Value | int) -> Value:
        right = _like(left, right)
        if right.integer is not None:
            return self.add(left, -right.integer)
        return self.binary("sub", left, right)

    def multiply(self, left: Value, right: Value | int) -> Value:
        right = _like(left, right)
        if left.integer is not None and right.integer is not None:
            return constant(left.type, left.integer * right.integer)
        if left.integer == 1 or right.integer == 0:
            return right
        if right.integer == 1 or left.integer == 0:
            return left
        return self.binary("mul", left, right)

    def minimum(self, left: Value, right: Value | int) -> Value:
        return self._extremum("smin", min, left, _like(left, right))

    def maximum(self, left: Value, right: Value | int) -> Value:
        return self._extremum("smax", max, left, _like(left, right))

    def product(self, factors: Iterable[Value]) -> Value:
        result = index(1)
        for factor in factors:
            result = self.multiply(result, factor)
        return result

    def splat(self, value: Value, lanes: int | None) -> Value:
        if lanes is None:
            return value
        if isinstance(value.known, int | float):
            return constant(Type(value.type.element, lanes), value.known)
        type = Type(value.type.element, lanes)
        first = self.emit(type, f"insertelement {type} poison, {value}, i64 0")
        mask = f"{type.of('i32')} zeroinitializer"
        return self.emit(type, f"shufflevector {first}, {type} poison, {mask}")

    def shuffle(self, first: Value, second: Value, positions: Sequence[int]) -> Value:
        """Pick lanes from two vectors of one type. A negative position leaves its lane open."""
        type = Type(first.type.element, len(positions))
        mask = ", ".join(f"i32 {'poison' if lane < 0 else lane}" for lane in positions)
        return self.emit(type, f"shufflevector {first}, {second}, {type.of('i32')} <{mask}>")

    def extract(self, vector: Value, lane: Value) -> Value:
        return self.emit(vector.type.scalar, f"extractelement {vector}, {lane}")

    def insert(self, vector: Value, element: Value, lane: Value) -> Value:
        return self.emit(vector.type, f"insertelement {vector}, {element}, {lane}")

    def pack(self, elements: Sequence[Value]) -> Value:
        vector = Value(Type(elements[0].type.element, len(elements)), "poison")
        for lane, element in enumerate(elements):
            vector = self.insert(vector, element, index(lane))
        return vector

    def allocate(self, size: int, alignment: int = 64) -> Value:
        """Bytes on the stack, reserved once however often control passes here."""
        pointer = self.module.new_value(POINTER)
        self.prologue.append(f"  {pointer.name} = alloca [{size} x i8], align {alignment}")
        return pointer

    def advance(self, pointer: Value, type: Type, count: Value, flags: str = "") -> Value:
        """The address of element `count`, or a vector of addresses for a vector of counts."""
        if count.integer == 0 and not count.type.lanes:
            return pointer
        step = f"getelementptr {flags} {type.in_memory}, {pointer}, {count}"
        return self.emit(count.type.of("ptr"), step)

    def load(self, type: Type, pointer: Value) -> Value:
        instruction = f"load {type.in_memory}, {pointer}, align {type.alignment}"
        return self.from_memory(self.emit(type.in_memory, instruction), type)

    def store(self, value: Value, pointer: Value) -> None:
        self.do(f"store {self.to_memory(value)}, {pointer}, align {value.type.alignment}")

    def to_memory(self, value: Value) -> Value:
        return self.cast("zext", value, "i8") if value.type.element == "i1" else value

    def from_memory(self, stored: Value, type: Type) -> Value:
        return self.compare("ne", stored, 0) if type.element == "i1" else stored

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: Value, taken: str, otherwise: str, metadata: str = "") -> None:
        self.do(f"br {condition}, label %{taken}, label %{otherwise}{metadata}")

    def merge(self, *arrivals: tuple[str, Sequence[Value]]) -> list[Value]:
        """Join the values that arrive from each of some blocks."""
        blocks = [block for block, _ in arrivals]
        return [
            values[0] if len(set(values)) == 1 else self.emit(values[0].type, _phi(blocks, values))
            for values in zip(*(values for _, values in arrivals), strict=True)
        ]

    def choose(
        self,
        condition: Value,
        then: Callable[[], Sequence[Value]],
        otherwise: Callable[[], Sequence[Value]],
    ) -> list[Value]:
        """An if-else. Each callback writes its branch and returns what it yields."""
        if condition.integer is not None:
            return list(then() if condition.integer else otherwise())
        first, second, end = map(self.module.fresh, ("then", "else", "endif"))
        self.branch(condition, first, second)
        arrivals = []
        for label, write in ((first, then), (second, otherwise)):
            self.start(label)
            values = write()
            arrivals.append((self.block, values))
            self.jump(end)
        self.start(end)
        return self.merge(*arrivals)

    def repeat(
        self,
        initial: Sequence[Value],
        body: Callable[[list[Value]], tuple[Value, Sequence[Value]]],
        unroll: int | None = None,
    ) -> Sequence[Value]:
        """A do-while. `body` returns whether to go round again, and the next carried values."""
        head, end = map(self.module.fresh, ("loop", "done"))
        before = self.block
        self.jump(head)
        self.start(head)
        self._loops += 1
        first_line, loops = len(self.lines), self._loops
        carried = [self.module.new_value(value.type) for value in initial]
        again, following = body(carried)
        # Appended to the label's line, so that positions in `lines` stay valid.
        self.lines[first_line - 1] += "".join(
            f"\n  {value.name} = {_phi((before, self.block), sources)}"
            for value, *sources in zip(carried, initial, following, strict=True)
        )
        is_scalar = self._loops == loops and not any("<" in x for x in self.lines[first_line:])
        metadata = self.module.loop_metadata(_loop_properties(unroll, is_scalar))
        self.branch(again, head, end, f", !llvm.loop {metadata}")
        self.start(end)
        return following

    def loop(
        self,
        bounds: tuple[Value, Value, Value],
        body: Callable[[Value, list[Value]], Sequence[Value]],
        initial: Sequence[Value] = (),
        unroll: int | None = None,
    ) -> list[Value]:
        """Count from the lower bound to below the upper, by the step. Returns what is carried."""
        lower, upper, step = bounds

        def iteration(carried: list[Value]) -> tuple[Value, Sequence[Value]]:
            following = body(carried[0], carried[1:])
            counter = self.binary("add nsw", carried[0], step)
            return self.compare("slt", counter, upper), [counter, *following]

        def run() -> Sequence[Value]:
            return self.repeat([lower, *initial], iteration, unroll)[1:]

        if lower.integer is None or upper.integer is None:
            return self.choose(self.compare("slt", lower, upper), run, lambda: initial)
        return list(run() if lower.integer < upper.integer else initial)

    def _extremum(
        self, name: str, fold: Callable[[int, int], int], left: Value, right: Value
    ) -> Value:
        if left.integer is None or right.integer is None or left.type.element == "i1":
            return self.intrinsic(name, left, right)
        return constant(left.type, fold(left.integer, right.integer))

    def _callee(self, result: str, function: str, arguments: Sequence[Value]) -> str:
        if function not in self.module.declarations:
            types = ", ".join(str(argument.type) for argument in arguments)
            self.module.declarations[function] = f"declare {result} @{function}({types})"
        return f"{result} @{function}({', '.join(map(str, arguments))})"


def _like(model: Value, value: Value | float) -> Value:
    return value if isinstance(value, Value) else constant(model.type, value)


def _phi(blocks: Sequence[str], values: Sequence[Value]) -> str:
    pairs = (f"[{value.name}, %{block}]" for block, value in zip(blocks, values, strict=True))
    return f"phi {values[0].type} {', '.join(pairs)}"


def _loop_properties(unroll: int | None, is_scalar: bool) -> list[str]:
    if unroll is None and is_scalar:
        return [SCALAR_LOOP, '!"llvm.loop.unroll.runtime.disable"']
    if unroll is None or unroll == 1:
        unrolling = '!"llvm.loop.unroll.disable"'
    elif unroll == 0:
        unrolling = '!"llvm.loop.unroll.full"'
    else:
        unrolling = f'!"llvm.loop.unroll.count", i32 {unroll}'
    return [unrolling, '!"llvm.loop.isvectorized", i32 1']
