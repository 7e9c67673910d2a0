"""Runs blocks of ops, skipping those that nothing needs and freeing values after their last use."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr
from xdsl.ir import Block, Operation, SSAValue

from tilewright.compiler.dtypes import numpy_dtype
from tilewright.compiler.frontend import dtype_of, error_at
from tilewright.compiler.reference.arithmetic import Arithmetic
from tilewright.compiler.reference.case import AssertionFailed
from tilewright.compiler.reference.scalars import DType
from tilewright.compiler.reference.values import Buffer, Data, Value

Runtime = Value | Buffer
# Takes the interpreter, the op and its operands; returns its one result, or a list of them.
Handler = Callable[..., Runtime | Sequence[Runtime | None]]

_WRITERS = frozenset(
    [
        *("memref.store", "memref.copy", "affine.store", "affine.vector_store", "func.call"),
        *("vector.store", "vector.maskedstore", "vector.transfer_write"),
        "bufferization.materialize_in_destination",
    ]
)
_CHECKS = frozenset(["cf.assert", "tilewright.check"])


@dataclass(frozen=True)
class Program:
    """The ops of a block that its `roots` or its effects need, each with the values it ends."""

    block: Block
    roots: tuple[SSAValue, ...]
    steps: tuple[tuple[Operation, tuple[SSAValue, ...]], ...]
    needed: frozenset[SSAValue]


class Interpreter:
    def __init__(
        self,
        module: ModuleOp,
        handlers: Mapping[str, Handler],
        arithmetic: Arithmetic,
        sizes: Sequence[int],
    ) -> None:
        self.arithmetic, self.sizes = arithmetic, sizes
        self.symbols = symbols_of(module)
        self.globals: dict[str, Buffer] = {}
        self.counters: Sequence[Data] = ()  # of the enclosing linalg op's loops
        self.active: Data = np.asarray(True)  # the points that the enclosing `scf.if`s let in
        self._handlers = handlers
        self._values: dict[SSAValue, Any] = {}
        self._programs: dict[tuple[Block, tuple[SSAValue, ...]], Program] = {}

    def fork(self) -> "Interpreter":
        """An interpreter for another thread, which sees the values computed so far."""
        forked = copy.copy(self)
        forked._values = dict(self._values)
        return forked

    def call(self, function: Operation, arguments: Sequence[Runtime]) -> list[Any]:
        if len(function.regions[0].blocks) != 1:
            raise error_at(function, "a function needs a body of one block: use scf for branches")
        caller, self._values = self._values, {}
        results = self.run(function.regions[0].block, arguments)
        self._values = caller
        return results

    def run(self, block: Block, arguments: Sequence[Runtime] = ()) -> list[Any]:
        """The operands of the block's terminator."""
        return self.execute(self.program(block), arguments)

    def program(self, block: Block, roots: Sequence[SSAValue] | None = None) -> Program:
        key = block, tuple(yielded(block) if roots is None else roots)
        if key not in self._programs:
            self._programs[key] = self._slice(*key)
        return self._programs[key]

    def execute(self, program: Program, arguments: Sequence[Runtime | None]) -> list[Any]:
        values = self._values
        values.update(zip(program.block.args, arguments, strict=True))
        for op, ended in program.steps:
            results = self._handlers[op.name](self, op, *(values[value] for value in op.operands))
            if isinstance(results, Runtime):
                results = [results]
            values.update(zip(op.results, results, strict=True))
            for value in ended:
                del values[value]
        outcome = [values[root] for root in program.roots]
        for value in (*program.block.args, *program.roots):
            if value.owner is program.block or value.owner.parent is program.block:
                values.pop(value, None)
        return outcome

    def require(self, condition: Any, message: str) -> None:
        if not np.all(condition) and not np.all(condition | ~self.active):
            raise AssertionFailed(message)

    @contextmanager
    def only_where(self, condition: Data) -> Iterator[None]:
        outer, self.active = self.active, np.asarray(self.active & condition)
        yield
        self.active = outer

    def _slice(self, block: Block, roots: tuple[SSAValue, ...]) -> Program:
        needed, steps = set(roots), []
        for op in reversed(list(block.ops)[:-1]):
            if op.name not in self._handlers:
                raise error_at(op, f"{op.name} is not supported yet: rewrite it with other ops")
            inner = list(op.walk())
            has_effect = any(part.name in _CHECKS or writes_memory(part) for part in inner)
            if has_effect or not needed.isdisjoint(op.results):
                used = {operand for part in inner for operand in part.operands}
                local = [value for value in (*used, *op.results) if value.owner.parent is block]
                steps.append((op, tuple(value for value in local if value not in needed)))
                needed |= used
        return Program(block, roots, tuple(reversed(steps)), frozenset(needed))


def writes_memory(op: Operation) -> bool:
    if op.name.startswith("linalg."):
        return any(isinstance(operand.type, MemRefType) for operand in op.operands[-1:])
    return op.name in _WRITERS


def symbols_of(module: ModuleOp) -> dict[str, Operation]:
    names = ((op.get_attr_or_prop("sym_name"), op) for op in module.ops)
    return {name.data: op for name, op in names if isinstance(name, StringAttr)}


def yielded(block: Block) -> Sequence[SSAValue]:
    assert block.last_op is not None
    return block.last_op.operands


def element_dtype(value: SSAValue) -> DType:
    return numpy_dtype(dtype_of(value.type))


def attribute(op: Operation, name: str) -> Any:
    return op.get_attr_or_prop(name)
