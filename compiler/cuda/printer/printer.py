"""The walk over xDSL ops, and the C form of each value that they define. Calls are inlined."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from tilewright.compiler.cuda.printer.bundles import Lowered, MemRef, leaves_of
from tilewright.compiler.cuda.printer.code import Code
from tilewright.compiler.cuda.printer.values import Value, prefix
from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import error_at

# Prints one op, and returns its result, or a list of its results.
Rule = Callable[["Printer", Operation], Lowered | list[Lowered] | None]
_LONGEST_NESTED_EXPRESSION = 48


@dataclass(frozen=True)
class Symbols:
    """What the functions of one program share."""

    rules: Mapping[str, Rule]
    definitions: Mapping[str, Operation]
    is_strict: bool
    globals: dict[str, str] = field(default_factory=dict)  # the definition of each, by its symbol
    failures: list[str] = field(default_factory=list)


@dataclass
class OnDemand:
    """A label or a variable that is only printed if something refers to it."""

    code: Code
    stem: str
    name: str | None = None

    def use(self) -> str:
        self.name = self.name or self.code.fresh(self.stem)
        return self.name


@dataclass(frozen=True)
class Printer:
    """A place in the code being written. `dataclasses.replace` gives one further in."""

    symbols: Symbols
    code: Code
    abandon: Callable[[], str]  # gives the statement that follows a failed assertion
    stack: OnDemand  # the `tw::Stack` of the innermost scope
    shared: Mapping[Operation, int]  # offsets into dynamic shared memory, if that is used
    callers: tuple[Operation, ...] = ()
    values: dict[SSAValue, Lowered] = field(default_factory=dict)

    def __getitem__(self, value: SSAValue) -> Value:
        lowered = self.values[value]
        if not isinstance(lowered, Value):
            raise InputError(f"expected a scalar or a vector, not {value.type}")
        return lowered

    def all(self, values: Iterable[SSAValue]) -> list[Value]:
        return [self[value] for value in values]

    def named(self, values: Iterable[SSAValue]) -> list[Value]:
        """The values, for a rule that repeats them."""
        return [self.code.named(self[value], value.name_hint) for value in values]

    def memref(self, value: SSAValue) -> MemRef:
        lowered = self.values[value]
        if not isinstance(lowered, MemRef):
            raise InputError(f"expected a ranked memref, not {value.type}: cast it to one")
        return lowered

    def leaves(self, values: Iterable[SSAValue]) -> list[Value]:
        return [leaf for value in values for leaf in leaves_of(self.values[value])]

    def run(self, block: Block, arguments: Sequence[Lowered] = ()) -> Sequence[SSAValue]:
        """Print a block, and return the operands of its terminator."""
        for argument, lowered in zip(block.args, arguments, strict=True):
            self._bind(argument, lowered, block)
        for op in block.ops:
            if op.next_op is None and op.has_trait(IsTerminator):
                return tuple(op.operands)
            self._print(op, block)
        return ()

    def require(self, condition: Value, message: str, *, carry_on: bool = False) -> None:
        """Unless `condition` holds, make `message` the status, if there is none yet."""
        failures = self.symbols.failures
        if message not in failures:
            failures.append(message)
        with self.code.block(f"if ({prefix('!', condition)})"):
            number = failures.index(message) + 1
            self.code.line(f"tw::fail(status, {number});  // {json.dumps(message)}")
            if not carry_on:
                self.code.line(self.abandon())

    @contextmanager
    def stack_scope(self) -> Iterator[Printer]:
        """What is taken from the stack at run time goes back at the end of the C block."""
        stack, place = OnDemand(self.code, "stack"), self.code.reserve_line()
        yield replace(self, stack=stack)
        if stack.name:
            self.code.fill_line(place, f"tw::Stack {stack.name};")

    def _print(self, op: Operation, block: Block) -> None:
        rule = self.symbols.rules.get(op.name)
        if rule is None:
            raise error_at(op, f"the CUDA back end does not support {op.name}: {_cure(op)}")
        try:
            results = rule(self, op)
        except InputError as error:
            if error.file is not None:
                raise
            raise error_at(op, error.message) from error
        if results is not None:
            listed = results if isinstance(results, list) else [results]
            for result, lowered in zip(op.results, listed, strict=True):
                self._bind(result, lowered, block)

    def _bind(self, value: SSAValue, lowered: Lowered, block: Block) -> None:
        """A short expression with one use, in its own block, is written where it is used."""
        if isinstance(lowered, Value) and not lowered.is_cheap and (use := value.first_use):
            is_local = value.has_one_use() and use.operation.parent is block
            if not is_local or len(lowered.text) > _LONGEST_NESTED_EXPRESSION:
                lowered = self.code.named(lowered, value.name_hint)
        self.values[value] = lowered


def _cure(op: Operation) -> str:
    if op.name in ("memref.cast", "memref.reinterpret_cast", "memref.reshape"):
        return "run lower-memref-casts first"
    return "write it with func, scf, affine, arith, math, memref and vector ops"
