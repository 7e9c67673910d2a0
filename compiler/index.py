"""Integer expressions for sizes and subscripts, kept in a canonical form.

An `Index` is a polynomial over atoms: variables, quotients and remainders. Equal polynomials
compare equal, and divisions that the variables' ranges decide are folded as they are built. That
is what lets a chain of reshapes and transposes collapse back into one linear address.
"""

from __future__ import annotations

import ast
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tilewright.compiler.errors import InputError


@dataclass(frozen=True)
class Variable:
    """A non-negative integer: a loop counter below `extent`, or a size symbol such as `s0`."""

    name: str
    extent: Index | None = None

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Division:
    """The quotient, rounded down, or the remainder of a division by a positive number."""

    dividend: Index
    divisor: Index
    is_remainder: bool

    def __str__(self) -> str:
        sign = "%" if self.is_remainder else "//"
        return f"({self.dividend.parenthesized}{sign}{self.divisor.parenthesized})"


Atom = Variable | Division
Monomial = tuple[Atom, ...]


@dataclass(frozen=True)
class Index:
    terms: tuple[tuple[Monomial, int], ...] = ()

    @staticmethod
    def of(value: Index | Atom | int) -> Index:
        if isinstance(value, Index):
            return value
        if isinstance(value, Variable | Division):
            return Index((((value,), 1),))
        return Index((((), int(value)),) if value else ())

    @staticmethod
    def parse(text: str) -> Index:
        """Read what `str` prints. The text is never run as Python."""
        try:
            return _from_syntax(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, ZeroDivisionError) as error:
            raise InputError(
                f"{text!r} is not a size: use whole numbers, symbols such as s0, and + - * // %"
            ) from error

    @cached_property
    def constant(self) -> int | None:
        """The value, if it is the same everywhere."""
        return None if any(monomial for monomial, _ in self.terms) else self.offset

    @property
    def offset(self) -> int:
        return next((factor for monomial, factor in self.terms if not monomial), 0)

    @cached_property
    def variables(self) -> frozenset[Variable]:
        return frozenset().union(*(_variables(atom) for atom in self._atoms()))

    def divisions(self) -> Iterator[Division]:
        """Every quotient and remainder in the expression, the innermost first."""
        for atom in self._atoms():
            if isinstance(atom, Division):
                yield from atom.dividend.divisions()
                yield atom

    def stride(self, variable: Variable) -> Index | None:
        """The growth for each step of `variable`, or None if that is not uniform."""
        steps = []
        for monomial, factor in self.terms:
            uses = [atom for atom in monomial if variable in _variables(atom)]
            if uses == [variable]:
                steps.append((tuple(atom for atom in monomial if atom != variable), factor))
            elif uses:
                return None
        return _sum(steps)

    def substitute(self, values: Mapping[Variable, Index]) -> Index:
        if self.variables.isdisjoint(values):
            return self

        def replace(atom: Atom) -> Index:
            if isinstance(atom, Variable):
                return values.get(atom, Index.of(atom))
            dividend, divisor = atom.dividend.substitute(values), atom.divisor.substitute(values)
            return dividend % divisor if atom.is_remainder else dividend // divisor

        parts = (product(map(replace, monomial)) * factor for monomial, factor in self.terms)
        return _sum(term for part in parts for term in part.terms)

    def evaluate(self, sizes: Sequence[int] = ()) -> int:
        """The value when `s0`, `s1`, ... are `sizes`."""
        values = {symbol(position): Index.of(size) for position, size in enumerate(sizes)}
        value = self.substitute(values).constant
        if value is None:
            raise ValueError(f"{len(sizes)} sizes do not determine {self}")
        return value

    @property
    def is_non_negative(self) -> bool:
        """Whether `self >= 0` is certain."""
        low = self.bound(upper=False)
        if low is None or all(factor > 0 for _, factor in low.terms):
            return low is not None
        return low != self and low.is_non_negative  # a range may itself end at a loop counter

    def is_within(self, extent: Index | int) -> bool:
        """Whether `0 <= self < extent` is certain."""
        return self.is_non_negative and (extent - self - 1).is_non_negative

    def bound(self, *, upper: bool) -> Index | None:
        """The expression with each atom at an end of its range, or None if one has no range.

        A variable that another one's range ends at is left in place, so that the two can cancel.
        """
        ends = {
            Index.of(x) for name in self.variables if name.extent for x in name.extent.variables
        }
        total = ZERO
        for monomial, factor in self.terms:
            atoms = ((Index.of(atom), atom) for atom in monomial)
            ranges = [
                known for x, atom in atoms if (known := (x, x) if x in ends else _range(atom))
            ]
            if len(ranges) < len(monomial):
                return None
            at_top = upper == (factor > 0)
            total += product(high if at_top else low for low, high in ranges) * factor
        return total

    def exact_quotient(self, divisor: Index | int) -> Index | None:
        """`self / divisor`, if that is certain to leave no remainder."""
        quotient, rest = self._split(Index.of(divisor))
        return None if rest.terms else quotient

    def ceil_div(self, divisor: Index | int) -> Index:
        return (self + divisor - 1) // divisor

    def round_up(self, multiple: int) -> Index:
        return self.ceil_div(multiple) * multiple

    def __add__(self, other: Index | int) -> Index:
        return _sum(self.terms + Index.of(other).terms)

    def __mul__(self, other: Index | int) -> Index:
        return _sum(
            (tuple(sorted(left + right, key=str)) if left and right else left + right, a * b)
            for left, a in self.terms
            for right, b in Index.of(other).terms
        )

    def __sub__(self, other: Index | int) -> Index:
        return self + Index.of(other) * -1

    def __rsub__(self, other: int) -> Index:
        return Index.of(other) - self

    __radd__ = __add__
    __rmul__ = __mul__

    def __floordiv__(self, other: Index | int) -> Index:
        return self._divide(Index.of(other))[0]

    def __mod__(self, other: Index | int) -> Index:
        return self._divide(Index.of(other))[1]

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type[Index], tuple[object, ...]]:
        # A cached hash must not travel: strings hash differently in every process.
        return Index, (self.terms,)

    def __str__(self) -> str:
        parts = []
        for monomial, factor in self.terms:
            number = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            parts.append(("-" if factor < 0 else "+") + "*".join([*number, *map(str, monomial)]))
        return "".join(parts).removeprefix("+") or "0"

    def __repr__(self) -> str:
        return f"Index.parse({str(self)!r})"

    @property
    def parenthesized(self) -> str:
        return str(self) if str(self).isalnum() else f"({self})"

    @cached_property
    def _hash(self) -> int:
        return hash(self.terms)

    def _atoms(self) -> Iterator[Atom]:
        return (atom for monomial, _ in self.terms for atom in monomial)

    def _split(self, divisor: Index) -> tuple[Index, Index]:
        """`(quotient, rest)`, where the quotient takes every term that `divisor` divides."""
        if len(divisor.terms) != 1:
            return (ONE, ZERO) if self == divisor else (ZERO, self)
        ((atoms, number),) = divisor.terms
        quotient, rest = [], []
        for monomial, factor in self.terms:
            left = _without(monomial, atoms)
            if left is not None and factor % number == 0:
                quotient.append((left, factor // number))
            else:
                rest.append((monomial, factor))
        return _sum(quotient), _sum(rest)

    def _divide(self, divisor: Index) -> tuple[Index, Index]:
        number = divisor.constant
        if number is not None and self.constant is not None:
            return Index.of(self.constant // number), Index.of(self.constant % number)
        quotient, rest = self._split(divisor)
        if not rest.terms or rest.is_within(divisor):
            return quotient, rest
        if number and rest.offset < 0:  # so that more dividends are certain to be non-negative
            borrowed = rest.offset // number
            inner_quotient, inner_rest = (rest - borrowed * number)._divide(divisor)
            return quotient + borrowed + inner_quotient, inner_rest
        # (g*high + low) / (g*d) is high / d, when low is below g.
        factors = {math.gcd(factor, number) for _, factor in rest.terms} if number else set()
        for common in sorted(factors - {1, number}, reverse=True):
            high, low = rest._split(Index.of(common))
            if low.is_within(common):
                inner_quotient, inner_rest = high._divide(divisor // common)
                return quotient + inner_quotient, inner_rest * common + low
        return (
            quotient + Index.of(Division(rest, divisor, is_remainder=False)),
            Index.of(Division(rest, divisor, is_remainder=True)),
        )


ZERO, ONE = Index.of(0), Index.of(1)
Shape = tuple[Index, ...]


def symbol(position: int) -> Variable:
    return Variable(f"s{position}")


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def product(factors: Iterable[Index]) -> Index:
    return math.prod(factors, start=ONE)


def linearize(subscripts: Sequence[Index], shape: Sequence[Index]) -> Index:
    """The position of an element in row-major order."""
    position = ZERO
    for subscript, extent in zip(subscripts, shape, strict=True):
        position = position * extent + subscript
    return position


def delinearize(position: Index, shape: Sequence[Index]) -> Shape:
    """The subscripts of the element at `position` in row-major order."""
    if ZERO in shape:
        return (ZERO,) * len(shape)
    subscripts = []
    for extent in reversed(shape[1:]):
        subscripts.append(position % extent)
        position //= extent
    return (position, *reversed(subscripts)) if shape else ()


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Index:
    factors: dict[Monomial, int] = {}
    for monomial, factor in terms:
        factors[monomial] = factors.get(monomial, 0) + factor
    kept = [(monomial, factor) for monomial, factor in factors.items() if factor]
    if len(kept) > 1:
        kept.sort(key=lambda term: (not term[0], [str(atom) for atom in term[0]]))
    return _rejoin_division(Index(tuple(kept)))


def _rejoin_division(index: Index) -> Index:
    """Rewrite `d*(x//d) + x%d` as `x`."""
    for monomial, factor in index.terms:
        for atom in monomial:
            if isinstance(atom, Division) and atom.is_remainder:
                scale = Index(((tuple(other for other in monomial if other is not atom), factor),))
                quotient = Index.of(Division(atom.dividend, atom.divisor, is_remainder=False))
                pair = {(monomial, factor), *(quotient * atom.divisor * scale).terms}
                if pair <= set(index.terms):
                    others = Index(tuple(term for term in index.terms if term not in pair))
                    return others + atom.dividend * scale
    return index


def _without(monomial: Monomial, atoms: Monomial) -> Monomial | None:
    if not atoms:
        return monomial
    held, wanted = Counter(monomial), Counter(atoms)
    return tuple((held - wanted).elements()) if wanted <= held else None


def _variables(atom: Atom) -> frozenset[Variable]:
    if isinstance(atom, Variable):
        return frozenset([atom])
    return atom.dividend.variables | atom.divisor.variables


def _range(atom: Atom) -> tuple[Index, Index] | None:
    itself = Index.of(atom)
    if isinstance(atom, Variable):
        return (itself, itself) if atom.extent is None else (ZERO, atom.extent - 1)
    if atom.is_remainder:
        return ZERO, atom.divisor - 1
    low, high = atom.dividend.bound(upper=False), atom.dividend.bound(upper=True)
    if low is None or high is None or not low.is_non_negative:
        return None
    if low == high:
        return itself, itself
    whole = (high + 1).exact_quotient(atom.divisor)
    return ZERO, high // atom.divisor if whole is None else whole - 1


_OPERATORS: dict[type[ast.operator], Callable[[Index, Index], Index]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def _from_syntax(node: ast.expr) -> Index:
    match node:
        case ast.Constant(value=int(number)):
            return Index.of(number)
        case ast.Name(id=name):
            return Index.of(Variable(name))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return 0 - _from_syntax(operand)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_from_syntax(left), _from_syntax(right))
    raise ValueError(f"unexpected {type(node).__name__}")
