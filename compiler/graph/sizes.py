"""Works out which dynamic sizes must be equal, and what else a function requires of them."""

import itertools
from collections.abc import Sequence

from xdsl.ir import Attribute, Operation

from tilewright.compiler.frontend import error_at
from tilewright.compiler.graph.signature import type_shape
from tilewright.compiler.index import ZERO, Index, Shape, Variable, symbol
from tilewright.compiler.plan import Requirement

_LARGE = Index.of(2**20)


def when_large(size: Index) -> int:
    """The value when every dynamic size is large."""
    return size.substitute(dict.fromkeys(size.variables, _LARGE)).offset


def fresh_shapes(types: Sequence[Attribute]) -> list[Shape]:
    """Shapes with a symbol of its own for each `?`."""
    symbols = (Index.of(symbol(number)) for number in itertools.count())
    return [
        tuple(next(symbols) if size is None else Index.of(size) for size in type_shape(kind))
        for kind in types
    ]


def symbols_of(shapes: Sequence[Shape]) -> list[Variable]:
    """The symbols in order of first appearance; one that is a whole dimension counts first."""
    sizes = sorted((size for shape in shapes for size in shape), key=lambda s: not str(s).isalnum())
    return list(dict.fromkeys(name for size in sizes for name in sorted(size.variables, key=str)))


class SizeConstraints:
    def __init__(self) -> None:
        self.solved: dict[Variable, Index] = {}
        self.requirements: list[Requirement] = []

    def equate(self, left: Index, right: Index, op: Operation, what: str) -> None:
        difference = (left - right).substitute(self.solved)
        if difference == ZERO:
            return
        if difference.constant is not None:
            raise error_at(op, f"{what}: the sizes {left} and {right} must be equal")
        # Solve for the latest symbol, so that a size keeps the name of its first appearance.
        for name in sorted(difference.variables, key=lambda v: int(v.name[1:]), reverse=True):
            factor = (difference.stride(name) or ZERO).constant
            if factor in (1, -1):
                value = {name: Index.of(name) - difference * factor}
                self.solved = {k: v.substitute(value) for k, v in self.solved.items()} | value
                return
        self.require(difference, op, what)
        self.require(0 - difference, op, what)

    def require(self, value: Index, op: Operation, what: str) -> None:
        """Note that `value >= 0`."""
        if value.constant is not None and value.constant < 0:
            raise error_at(op, what)
        if not self.implies(value):
            self.requirements.append(Requirement(value, what))

    def implies(self, value: Index) -> bool:
        """Whether `value >= 0` is certain for the calls that meet the requirements."""
        margins = (value, *(value - rule.value for rule in self.requirements))
        return any(margin.is_non_negative for margin in margins)

    def apply(self, shapes: Sequence[Shape]) -> list[Shape]:
        """`shapes` with what was solved put in, and the remaining symbols numbered from s0."""
        solved = [tuple(size.substitute(self.solved) for size in shape) for shape in shapes]
        names = {old: Index.of(symbol(new)) for new, old in enumerate(symbols_of(solved))}
        return [tuple(size.substitute(names) for size in shape) for shape in solved]
