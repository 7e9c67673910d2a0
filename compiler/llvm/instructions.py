"""Straight-line LLVM instructions.

LLVM splits a wide vector into registers only if its length is a power of two: any other that
crosses a basic block is broken into scalars. So such a vector, as in a register tile 48 or 24
wide, is held and computed here as *pieces*: 32 + 16, or 16 + 8.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from tilewright.compiler.llvm.module import ModuleBuilder
from tilewright.compiler.llvm.values import Type, Value, constant, constant_vector, index


class InstructionBuilder:
    """Appends instructions to `lines`. Integer arithmetic on constants is folded on the way."""

    def __init__(self, module: ModuleBuilder) -> None:
        self.module = module
        self.lines: list[str] = []
        self._register_lanes = module.target.vector_bytes // 4

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def emit(self, type: Type, instruction: str) -> Value:
        result = self._emit(type, instruction)
        spans = self.spans(type)
        if len(spans) == 1:
            return result
        return replace(result, pieces=tuple(self._shuffle(result, result, s) for s in spans))

    def spans(self, type: Type) -> list[range]:
        """The lanes of each piece of a value of this type."""
        spans, start, end = [], 0, type.lanes or 1
        while (left := end - start) > self._register_lanes and left.bit_count() > 1:
            spans.append(range(start, start + (1 << (left.bit_length() - 1))))
            start = spans[-1].stop
        return [*spans, range(start, end)]

    def pieces(self, value: Value) -> Sequence[Value]:
        if value.pieces or not value.type.lanes or len(spans := self.spans(value.type)) == 1:
            return value.pieces or (value,)
        assert value.known is not None
        element, known = value.type.element, value.known
        if isinstance(known, tuple):
            return [constant_vector(element, known[span.start : span.stop]) for span in spans]
        return [constant(Type(element, len(span)), known) for span in spans]

    def whole(self, value: Value) -> Value:
        """The value as one LLVM operand."""
        if value.name:
            return value
        *earlier, joined = value.pieces
        for piece in reversed(earlier):
            size, rest = piece.type.lanes or 1, joined.type.lanes or 1
            padded = self._shuffle(joined, joined, [*range(rest), *[-1] * (size - rest)])
            joined = self._shuffle(piece, padded, range(size + rest))
        return joined

    def lanewise(self, type: Type, instruction: Callable[..., str], *operands: Value) -> Value:
        """Emit `instruction(type, *operands)` for each piece. A scalar operand serves them all."""
        if len(spans := self.spans(type)) == 1:
            return self._emit(type, instruction(type, *operands))
        columns = [self.pieces(x) if x.type.lanes else [x] * len(spans) for x in operands]
        types = (Type(type.element, len(span)) for span in spans)
        return join(
            [self._emit(t, instruction(t, *row)) for t, *row in zip(types, *columns, strict=True)]
        )

    def call(self, type: Type, function: str, *arguments: Value, flags: str = "") -> Value:
        return self.emit(type, f"call {flags} {self._callee(str(type), function, arguments)}")

    def call_void(self, function: str, *arguments: Value) -> None:
        self.do(f"call {self._callee('void', function, arguments)}")

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """Call a lane-wise intrinsic whose result is like its first argument."""

        def call(type: Type, *operands: Value) -> str:
            return f"call {self._callee(str(type), f'llvm.{name}.{type.suffix}', operands)}"

        return self.lanewise(arguments[0].type, call, *arguments)

    def unary(self, opcode: str, value: Value) -> Value:
        return self.lanewise(value.type, lambda _, operand: f"{opcode} {operand}", value)

    def binary(self, opcode: str, left: Value, right: Value | float) -> Value:
        return self.lanewise(left.type, partial(_binary, opcode), left, _like(left, right))

    def compare(self, predicate: str, left: Value, right: Value | float) -> Value:
        instruction = partial(_binary, f"{'fcmp' if left.type.is_float else 'icmp'} {predicate}")
        return self.lanewise(left.type.of("i1"), instruction, left, _like(left, right))

    def select(self, condition: Value, chosen: Value, otherwise: Value | float) -> Value:
        operands = condition, chosen, _like(chosen, otherwise)
        return self.lanewise(chosen.type, lambda _, c, a, b: f"select {c}, {a}, {b}", *operands)

    def cast(self, opcode: str, value: Value, element: str) -> Value:
        return self.lanewise(value.type.of(element), lambda to, x: f"{opcode} {x} to {to}", value)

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
        if isinstance(left.known, tuple) and right.integer is not None:
            return constant_vector(left.type.element, [x * right.integer for x in left.known])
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

        def broadcast(type: Type) -> str:
            first = self._emit(type, f"insertelement {type} poison, {value}, i64 0")
            return f"shufflevector {first}, {type} poison, {type.of('i32')} zeroinitializer"

        return self.lanewise(Type(value.type.element, lanes), broadcast)

    def shuffle(self, first: Value, second: Value, positions: Sequence[int]) -> Value:
        """Pick lanes from two vectors of one type. A negative position leaves its lane open."""
        sources = self.whole(first), self.whole(second)
        spans = self.spans(Type(first.type.element, len(positions)))
        return join([self._shuffle(*sources, positions[span.start : span.stop]) for span in spans])

    def extract(self, vector: Value, lane: Value) -> Value:
        if vector.known is not None and lane.integer in range(vector.type.lanes or 1):
            return constant(vector.type.scalar, vector.known_lanes[lane.integer or 0])
        for span, piece in zip(self.spans(vector.type), vector.pieces, strict=False):
            if lane.integer is not None and lane.integer in span:
                return self.extract(piece, index(lane.integer - span.start))
        return self.emit(vector.type.scalar, f"extractelement {self.whole(vector)}, {lane}")

    def insert(self, vector: Value, element: Value, lane: Value) -> Value:
        return self.emit(vector.type, f"insertelement {self.whole(vector)}, {element}, {lane}")

    def pack(self, elements: Sequence[Value]) -> Value:
        element, pieces = elements[0].type.element, []
        for span in self.spans(Type(element, len(elements))):
            piece = Value(Type(element, len(span)), "poison")
            for lane in span:
                piece = self.insert(piece, elements[lane], index(lane - span.start))
            pieces.append(piece)
        return join(pieces)

    def advance(self, pointer: Value, type: Type, count: Value, flags: str = "") -> Value:
        """The address of element `count`, or a vector of addresses for a vector of counts."""
        if count.integer == 0 and not count.type.lanes:
            return pointer
        step = f"getelementptr {flags} {type.in_memory}, {pointer}"
        return self.lanewise(count.type.of("ptr"), lambda _, steps: f"{step}, {steps}", count)

    def piece_addresses(self, pointer: Value, type: Type) -> Sequence[Value]:
        """Where each piece of a value lies, given its start."""
        return [self.advance(pointer, type.scalar, index(span.start)) for span in self.spans(type)]

    def load(self, type: Type, pointer: Value) -> Value:
        pointers = iter(self.piece_addresses(pointer, type))
        stored = self.lanewise(
            type.in_memory, lambda piece: f"load {piece}, {next(pointers)}, align {type.alignment}"
        )
        return self.from_memory(stored, type)

    def store(self, value: Value, pointer: Value) -> None:
        pointers = self.piece_addresses(pointer, value.type)
        for piece, start in zip(self.pieces(self.to_memory(value)), pointers, strict=True):
            self.do(f"store {piece}, {start}, align {value.type.alignment}")

    def to_memory(self, value: Value) -> Value:
        return self.cast("zext", value, "i8") if value.type.element == "i1" else value

    def from_memory(self, stored: Value, type: Type) -> Value:
        return self.compare("ne", stored, 0) if type.element == "i1" else stored

    def _emit(self, type: Type, instruction: str) -> Value:
        result = self.module.new_value(type)
        self.lines.append(f"  {result.name} = {instruction}")
        return result

    def _shuffle(self, first: Value, second: Value, positions: Sequence[int]) -> Value:
        type = Type(first.type.element, len(positions))
        mask = ", ".join(f"i32 {'poison' if lane < 0 else lane}" for lane in positions)
        return self._emit(type, f"shufflevector {first}, {second}, {type.of('i32')} <{mask}>")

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
        return f"{result} @{function}({', '.join(str(self.whole(x)) for x in arguments)})"


def join(pieces: Sequence[Value]) -> Value:
    if len(pieces) == 1:
        return pieces[0]
    lanes = sum(piece.type.lanes or 1 for piece in pieces)
    return Value(Type(pieces[0].type.element, lanes), "", pieces=tuple(pieces))


def _binary(opcode: str, _: Type, left: Value, right: Value) -> str:
    return f"{opcode} {left}, {right.name}"


def _like(model: Value, value: Value | float) -> Value:
    return value if isinstance(value, Value) else constant(model.type, value)
