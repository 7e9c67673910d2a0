import islpy as isl
import pytest
from xdsl.builder import Builder
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block
from xdsl.rewriter import InsertPoint

from tests.compiler.polyhedral.loop_interpreter import run
from tilewright.compiler.polyhedral.ast_expressions import Scope


def translate(text):
    build = isl.AstBuild.from_context(isl.Set("[n] -> { : }"))
    if text.startswith(":"):
        return build.expr_from_set(isl.Set(f"[n] -> {{ {text} }}"))
    return build.expr_from_pw_aff(isl.PwAff(f"[n] -> {{ {text} }}"))


N, THREE = translate("[(n)]"), translate("[(3)]")
CASES = [
    (translate("[(-n)]"), lambda n: -n),
    (translate("[(floor(n / 3))]"), lambda n: n // 3),
    (translate("[((2n + 1) mod 5)]"), lambda n: (2 * n + 1) % 5),
    (translate("[(max(n, 2 - n, 3))]"), lambda n: max(n, 2 - n, 3)),
    (translate("[(floor(n / 4))] : n >= 0; [(7)] : n < 0"), lambda n: n // 4 if n >= 0 else 7),
    (translate(": n mod 3 = 1 or -2 < n <= 2"), lambda n: n % 3 == 1 or -2 < n <= 2),
    (N.mul(THREE).div(THREE), lambda n: n),
    (N.mul(N).pdiv_q(THREE).add(N.mul(N).pdiv_r(THREE)), lambda n: sum(divmod(n * n, 3))),
    (N.gt(THREE.neg()).and_then(N.lt(THREE)).or_else(N.eq(THREE)), lambda n: -3 < n <= 3),
    (N.and_(N.ge(THREE.neg())), lambda n: n != 0 and n >= -3),
]


@pytest.mark.parametrize(("expression", "expected"), CASES)
def test_an_expression_has_its_value_on_both_sides_of_zero(expression, expected):
    block = Block(arg_types=[IndexType()])
    result = Scope(Builder(InsertPoint.at_end(block)), {"n": block.args[0]}).index(expression)
    for n in range(-9, 10):
        values = {block.args[0]: n}
        assert list(run(block, values, {})) == []
        assert values[result] == expected(n)


def test_an_expression_is_computed_once():
    block = Block(arg_types=[IndexType()])
    scope = Scope(Builder(InsertPoint.at_end(block)), {"n": block.args[0]})
    assert scope.value(N.add(THREE)) is scope.value(N.add(THREE))
    assert scope.value(THREE.mul(THREE).neg()) == -9
    assert [op.name for op in block.ops] == ["arith.constant", "arith.addi"]
