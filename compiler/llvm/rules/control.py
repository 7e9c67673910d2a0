"""Sequential control flow: loops, conditions, calls and assertions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce

from xdsl.dialects import func
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from tilewright.compiler.errors import InputError
from tilewright.compiler.frontend import error_at
from tilewright.compiler.llvm.builder import Builder
from tilewright.compiler.llvm.emitter import Emitter, Lowered, Rule, assemble, leaf_types
from tilewright.compiler.llvm.rules.attributes import attribute, integer, optional_integer
from tilewright.compiler.llvm.rules.indices import evaluate_affine, evaluate_map
from tilewright.compiler.llvm.rules.integers import any_lane
from tilewright.compiler.llvm.values import I1, I64, POINTER, Value, constant, index, zero


def inline(emitter: Emitter, function: func.FuncOp, arguments: Sequence[Lowered]) -> list[Lowered]:
    name = function.sym_name.data
    if function in emitter.callers:
        raise error_at(function, f"@{name} calls itself: write the recursion as a loop")
    if function.is_declaration:
        raise error_at(function, f"@{name} has no body: define it in the same file")
    if len(function.body.blocks) > 1:
        raise error_at(function, f"@{name} has several blocks: write its control flow with scf")
    callee = replace(emitter, values={}, callers=(*emitter.callers, function))
    return [callee.values[value] for value in callee.run(function.body.block, arguments)]


@contextmanager
def stack_scope(builder: Builder) -> Iterator[None]:
    """Gives back what the code written inside takes from the stack at run time."""
    position, allocations = len(builder.lines), builder.dynamic_allocations
    builder.lines.append("")
    yield
    if builder.dynamic_allocations != allocations:
        top = builder.call(POINTER, "llvm.stacksave.p0")
        builder.lines[position] = builder.lines.pop()
        builder.call_void("llvm.stackrestore.p0", top)


def _call(emitter: Emitter, op: Operation) -> list[Lowered]:
    name = attribute(op, "callee", SymbolRefAttr).root_reference.data
    function = emitter.symbols.definitions.get(name)
    if not isinstance(function, func.FuncOp):
        raise InputError(f"there is no function @{name}: define it in the same file")
    return inline(emitter, function, [emitter.values[operand] for operand in op.operands])


def _loop(
    emitter: Emitter, op: Operation, bounds: tuple[Value, Value, Value], initial: Sequence[SSAValue]
) -> list[Lowered]:
    def body(counter: Value, carried: list[Value]) -> list[Value]:
        arguments = [counter, *assemble(op.result_types, carried)]
        if any(leaf.type == POINTER for leaf in carried):  # it may point into the stack
            return emitter.leaves(emitter.run(op.regions[0].block, arguments))
        with stack_scope(emitter.builder):
            return emitter.leaves(emitter.run(op.regions[0].block, arguments))

    if bounds[2].integer is not None and bounds[2].integer < 1:
        raise InputError(f"the step of a loop must be positive, not {bounds[2].integer}")
    unroll = optional_integer(op, "tilewright.unroll")
    if unroll is not None and unroll < 0:
        raise InputError(f"tilewright.unroll is {unroll}: give a count, or 0 to unroll fully")
    results = emitter.builder.loop(bounds, body, emitter.leaves(initial), unroll)
    return assemble(op.result_types, results)


def _for(emitter: Emitter, op: Operation) -> list[Lowered]:
    lower, upper, step = emitter.all(op.operands[:3])
    return _loop(emitter, op, (lower, upper, step), op.operands[3:])


def _affine_for(emitter: Emitter, op: Operation) -> list[Lowered]:
    lower_map = attribute(op, "lowerBoundMap", AffineMapAttr).data
    first, second = lower_map.num_dims + lower_map.num_symbols, len(op.operands) - len(op.results)
    lowers = evaluate_map(emitter, op, "lowerBoundMap", op.operands[:first])
    uppers = evaluate_map(emitter, op, "upperBoundMap", op.operands[first:second])
    lower, upper = reduce(emitter.builder.maximum, lowers), reduce(emitter.builder.minimum, uppers)
    return _loop(emitter, op, (lower, upper, index(integer(op, "step"))), op.operands[second:])


def _while(emitter: Emitter, op: Operation) -> list[Lowered]:
    before, after = (region.block for region in op.regions)
    results: list[Value] = []

    def iteration(carried: list[Value]) -> tuple[Value, Sequence[Value]]:
        condition, *passed = emitter.run(before, assemble(op.operand_types, carried))
        again, results[:] = emitter[condition], emitter.leaves(passed)
        arguments = assemble(op.result_types, results)
        proceed = partial(_yielded, emitter, after, arguments)
        return again, emitter.builder.choose(again, proceed, lambda: carried)

    emitter.builder.repeat(emitter.leaves(op.operands), iteration, unroll=1)
    return assemble(op.result_types, results)


def _yielded(emitter: Emitter, block: Block, arguments: Sequence[Lowered] = ()) -> list[Value]:
    return emitter.leaves(emitter.run(block, arguments))


def _region(emitter: Emitter, region: Region) -> list[Value]:
    if len(region.blocks) > 1:
        raise InputError("a region with several blocks is not supported: use scf.if and scf.for")
    return _yielded(emitter, region.block) if region.blocks else []


def _choose(emitter: Emitter, op: Operation, condition: Value) -> list[Lowered]:
    then, otherwise = (partial(_region, emitter, region) for region in op.regions)
    return assemble(op.result_types, emitter.builder.choose(condition, then, otherwise))


def _affine_if(emitter: Emitter, op: Operation) -> list[Lowered]:
    builder, domain = emitter.builder, attribute(op, "condition", AffineSetAttr).data
    values = emitter.all(op.operands)
    dimensions, symbols = values[: domain.num_dims], values[domain.num_dims :]
    condition = constant(I1, 1)
    for constraint in domain.constraints:
        left = evaluate_affine(builder, constraint.lhs, dimensions, symbols)
        right = evaluate_affine(builder, constraint.rhs, dimensions, symbols)
        predicate = {"ge": "sge", "le": "sle", "eq": "eq"}[constraint.kind.name]
        condition = builder.binary("and", condition, builder.compare(predicate, left, right))
    return _choose(emitter, op, condition)


def _scope(emitter: Emitter, op: Operation) -> list[Lowered]:
    if any(POINTER in leaf_types(type) for type in op.result_types):
        return assemble(op.result_types, _region(emitter, op.regions[0]))
    with stack_scope(emitter.builder):
        return assemble(op.result_types, _region(emitter, op.regions[0]))


def _assert(emitter: Emitter, op: Operation) -> None:
    emitter.require(emitter[op.operands[0]], attribute(op, "msg", StringAttr).data)


def _check(emitter: Emitter, op: Operation) -> None:
    builder = emitter.builder
    fails = any_lane(builder, builder.binary("xor", emitter[op.operands[0]], 1))
    message = attribute(op, "message", StringAttr).data
    emitter.require(builder.binary("xor", fails, 1), message, carry_on=True)


RULES: dict[str, Rule] = {
    "affine.for": _affine_for,
    "affine.if": _affine_if,
    "cf.assert": _assert,
    "func.call": _call,
    "memref.alloca_scope": _scope,
    "scf.execute_region": _scope,
    "scf.for": _for,
    "scf.if": lambda emitter, op: _choose(emitter, op, emitter[op.operands[0]]),
    "scf.while": _while,
    "tilewright.check": _check,
    "tilewright.thread_id": lambda emitter, op: emitter.thread or zero(I64),
}
