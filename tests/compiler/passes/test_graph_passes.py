"""The passes from a user's function to kernels, as text."""

import re

import pytest

from tests.compiler.programs import Function
from tilewright.compiler.driver import compile_text
from tilewright.compiler.index import symbol
from tilewright.compiler.llvm.targets import resolve_target

EXP = "%r = math.exp %a : f32"
ADD = "%r = arith.addf %a, %b : f32"


@pytest.fixture
def f():
    return Function()


def run(passes, source):
    return compile_text(source, "test.mlir", resolve_target("cpu", 2), passes=passes, remark=print)


def matmul(f, a, columns):
    b = f.argument(a.dtype, [a.shape[1], columns])
    return f.named("matmul", [a, b], f.filled(0, a.dtype, [a.shape[0], columns]))


def with_constants(source, *positions):
    listed = ", ".join(map(str, positions))
    return source.replace(
        " {\n", f" attributes {{tilewright.constants = array<i64: {listed}>}} {{\n", 1
    )


def test_normalize_writes_generics_names_sizes_and_drops_dead_work(f):
    x = f.argument("f32", [symbol(0), symbol(1)])
    f.map(EXP, x)
    text = run("linalg-normalize", f.text(matmul(f, x, 5)))
    assert 'tilewright.shapes = [["s0", "s1"], ["s1", "5"]]' in text
    assert set(re.findall(r"linalg\.\w+", text)) == {"linalg.generic", "linalg.yield"}
    assert "math.exp" not in text
    assert run("linalg-normalize", text) == text


def test_normalize_turns_a_written_memref_into_a_result(f):
    x, y = (f.argument("f32", [4], "memref") for _ in range(2))
    f.named("exp", [x], y)
    text = run("linalg-normalize", f.text())
    assert "-> tensor<4xf32> attributes" in text
    assert "tilewright.written = array<i64: 1>" in text


def test_numerics_carry_a_16_bit_sum_in_f32_unless_strict(f):
    source = f.text(matmul(f, f.argument("f16", [3, 4]), 5))
    assert re.search("arith.addf .* : f32", run("apply-numerics", source))
    strict = run("apply-numerics{strict}", source)
    assert "f32" not in strict
    assert "tilewright.strict" in strict


def test_numerics_never_narrow_an_f64_that_the_caller_sees(f):
    source = f.text(f.map("%r = math.exp %a : f64", f.argument("f64", [3])))
    assert "f32" not in run("apply-numerics{narrow-f64}", source)


def test_views_and_elementwise_work_fuse_into_one_op(f):
    x = f.transpose(f.pad(f.argument("f32", [4, 5]), [0, 1], [0, 0], 0), [1, 0])
    y = f.collapse(f.map(EXP, x), 0)
    assert run("fuse-elementwise", f.text(f.map(ADD, y, y))).count("linalg.generic") == 1


def test_fusion_computes_nothing_twice(f):
    powers = f.map(EXP, f.argument("f32", [4]))
    spread = f.named("broadcast", [powers], f.empty("f32", [4, 9]), "dimensions = [1]")
    assert run("fuse-elementwise", f.text(spread)).count("linalg.generic") == 2


def test_scales_and_shifts_fold_only_when_they_are_constant(f):
    x = f.argument("f32", [9, 4])
    body = """%s = arith.subf %a, %b : f32
      %p = arith.mulf %s, %c : f32
      %r = arith.addf %p, %d : f32"""
    weights = [f.argument("f32", [4]) for _ in range(3)]
    source = f.text(f.generic("ij,j,j,j->ij", [x, *weights], x, body))
    last = run("fold-scale-shift", with_constants(source, 1, 2, 3)).split("linalg.generic")[-1]
    assert re.findall(r"arith\.(\w+)", last) == ["mulf", "addf"]
    assert run("fold-scale-shift", source).count("linalg.generic") == 1


@pytest.mark.parametrize(
    ("before", "length", "is_split"),
    [("", 2**20, True), ("", 100, False), ("apply-numerics{strict},", 2**20, False)],
)
def test_only_long_sums_that_may_be_reordered_are_split(f, before, length, is_split):
    x, start = f.argument("f32", [length]), f.argument("f32", [])
    source = f.text(f.named("reduce { arith.addf }", [x], start, "dimensions = [0]"))
    assert ("tensor<64xf32>" in run(f"{before}split-reductions", source)) == is_split


@pytest.mark.parametrize(
    ("shape", "dim"), [([1, 2**18], 1), ([5, 17, 9], 1), ([17, 9], 0), ([symbol(0), symbol(1)], 1)]
)
def test_a_softmax_is_one_kernel_along_any_axis(f, shape, dim):
    x = f.argument("f32", shape)
    source = f.text(f.named(f"softmax dimension({dim})", [x], x))
    text = run("fuse-elementwise,split-reductions,partition-kernels", source)
    assert text.count("func.call") == 1


def test_partition_keeps_epilogues_and_shares_identical_kernels(f):
    x = f.argument("f32", [3, 8])
    for _ in range(3):
        x = f.map(EXP, matmul(f, x, 8))
    text = run("fuse-elementwise,partition-kernels", f.text(x))
    assert (text.count("func.func private"), text.count("func.call")) == (1, 3)
    assert "tensor<" not in text


def test_work_on_constants_runs_at_bind_and_is_kept(f):
    x, w = f.argument("f32", [3, 8]), f.argument("f32", [3, 8])
    source = with_constants(f.text(f.map(ADD, x, f.map(EXP, w))), 1)
    text = run("fuse-elementwise,partition-kernels,plan-workspace", source)
    assert text.count("tilewright.at_bind") == 1
    assert 'tilewright.workspace_bytes = "0", tilewright.bound_bytes = "128"' in text


def test_the_workspace_is_reused_once_a_buffer_is_dead(f):
    x = f.argument("f32", [symbol(0), 16])
    for _ in range(5):
        x = matmul(f, x, 16)
    text = run("fuse-elementwise,partition-kernels,plan-workspace", f.text(x))
    assert re.findall('tilewright.offset = "(.*?)"', text) == ["0", "64*s0", "0", "64*s0"]
    assert 'tilewright.workspace_bytes = "128*s0"' in text


def test_linalg_to_loops(f):
    a, b, c = (f.argument("f32", [4, 4], "memref") for _ in range(3))
    f.named("matmul", [a, b], c)
    text = run("linalg-to-loops", f.text())
    assert (text.count("scf.for"), text.count("memref.store"), text.count("linalg")) == (3, 1, 0)
