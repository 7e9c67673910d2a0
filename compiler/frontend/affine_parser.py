"""Affine maps as MLIR writes them: with products of symbols, and `symbol(%s)` in accesses."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineExpr,
    AffineMap,
)
from xdsl.parser import Parser, affine_parser
from xdsl.utils.mlir_lexer import MLIRToken

from tilewright.compiler import limits

_KINDS = {kind.get_token(): kind for kind in AffineBinaryOpKind}


def _divisions(expression: AffineExpr) -> int:
    """How deeply they nest."""
    if not isinstance(expression, AffineBinaryOpExpr):
        return 0
    is_division = expression.kind not in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul)
    return is_division + max(_divisions(expression.lhs), _divisions(expression.rhs))


class AffineParser(affine_parser.AffineParser):
    def parse_access(self, parser: Parser) -> tuple[AffineMap, Sequence[SSAValue[IndexType]]]:
        """`[%i + 1, symbol(%n)]`, as a map and its operands."""
        dimensions: dict[SSAValue[IndexType], int] = {}
        symbols: dict[SSAValue[IndexType], int] = {}

        def parse_leaf() -> AffineExpr | None:
            if self.parse_optional_keyword("symbol"):
                with self.in_parens():
                    symbol = parser.parse_operand(IndexType())
                return AffineExpr.symbol(symbols.setdefault(symbol, len(symbols)))
            if (operand := parser.parse_optional_operand(IndexType())) is not None:
                return AffineExpr.dimension(dimensions.setdefault(operand, len(dimensions)))
            return None

        results = self.parse_comma_separated_list(
            self.Delimiter.SQUARE, lambda: self._parse_affine_expr(parse_leaf)
        )
        return AffineMap(len(dimensions), len(symbols), tuple(results)), [*dimensions, *symbols]

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        if binop.text in ("+", "-") or (binop.text == "*" and isinstance(lhs, AffineConstantExpr)):
            return super()._create_binop_expr(lhs, rhs, binop)
        if binop.text != "*" and max(map(_divisions, (lhs, rhs))) >= limits.DIVISIONS:
            message = f"divisions are nested more than {limits.DIVISIONS} deep: simplify the map"
            self.raise_error(message, binop.span)
        if not isinstance(rhs, AffineConstantExpr):
            return AffineBinaryOpExpr(_KINDS[binop.text], lhs, rhs)
        if binop.text != "*" and rhs.value <= 0:
            self.raise_error(f"`{binop.text}` takes a positive number, not {rhs}", binop.span)
        return super()._create_binop_expr(lhs, rhs, binop)
