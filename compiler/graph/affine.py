"""Between MLIR's affine expressions and `Index`."""

from collections.abc import Sequence

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineSymExpr,
)

from tilewright.compiler.index import Atom, Index, Variable


def from_affine(expr: AffineExpr, dims: Sequence[Index], symbols: Sequence[Index] = ()) -> Index:
    if isinstance(expr, AffineDimExpr):
        return dims[expr.position]
    if isinstance(expr, AffineSymExpr):
        return symbols[expr.position]
    if isinstance(expr, AffineConstantExpr):
        return Index.of(expr.value)
    assert isinstance(expr, AffineBinaryOpExpr)
    left, right = from_affine(expr.lhs, dims, symbols), from_affine(expr.rhs, dims, symbols)
    match expr.kind:
        case AffineBinaryOpKind.Add:
            return left + right
        case AffineBinaryOpKind.Mul:
            return left * right
        case AffineBinaryOpKind.Mod:
            return left % right
        case AffineBinaryOpKind.FloorDiv:
            return left // right
        case AffineBinaryOpKind.CeilDiv:
            return left.ceil_div(right)


def is_affine(index: Index) -> bool:
    """Whether an indexing map can hold it: no size symbols, and no product of loop counters."""
    parts = [index, *(division.dividend for division in index.divisions())]
    return (
        all(variable.extent is not None for variable in index.variables)
        and all(division.divisor.constant is not None for division in index.divisions())
        and all(len(monomial) <= 1 for part in parts for monomial, _ in part.terms)
    )


def to_affine(index: Index, loops: Sequence[Variable]) -> AffineExpr:
    def convert(atom: Atom) -> AffineExpr:
        if isinstance(atom, Variable):
            return AffineExpr.dimension(loops.index(atom))
        dividend, divisor = to_affine(atom.dividend, loops), atom.divisor.offset
        return dividend % divisor if atom.is_remainder else dividend // divisor

    terms = [
        convert(monomial[0]) * factor if monomial else AffineExpr.constant(factor)
        for monomial, factor in index.terms
    ]
    return sum(terms[1:], terms[0]) if terms else AffineExpr.constant(0)
