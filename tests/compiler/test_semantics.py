"""What a program means survives every schedule."""

import mmap
from random import Random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.compiler.programs import Function
from tests.compiler.running import CallFailed, Program, default, random_variant
from tilewright.compiler.driver import plan_functions
from tilewright.compiler.index import symbol
from tilewright.compiler.records import Numerics

STRICT = Numerics(strict=True)


def variants(source, count=5, **options):
    choosers = [default, *(random_variant(Random(seed)) for seed in range(count))]
    return [Program(source, choose, **options) for choose in choosers]


def reduction(shape, body="%r = arith.addf %out, %a : f32", dtype="f32"):
    """A reduction along the last dimension, from a start that is an argument."""
    function, axes = Function(), "ijk"[: len(shape)]
    x, start = function.argument(dtype, shape), function.argument(dtype, shape[:-1])
    return function.text(function.generic(f"{axes}->{axes[:-1]}", [x], start, body))


def matmul(m, n, k, container="tensor", op="matmul"):
    function = Function()
    shapes = (m, k), (k, n) if op == "matmul" else (n, k), (m, n)
    a, b, c = (function.argument("f32", shape, container) for shape in shapes)
    result = function.named(op, [a, b], c)
    return function.text(*[result] * (container == "tensor"))


def test_a_sum_starts_from_its_output_once():
    for program in variants(reduction([8])):
        assert program(np.arange(1, 9, dtype=np.float32), np.array(10, np.float32)) == [46]


@pytest.mark.parametrize("shape", [(1, 4, 4), (1, 1, 9), (7, 35, 300)])
@pytest.mark.parametrize("op", ["matmul", "matmul_transpose_b"])
def test_a_matmul_accumulates_in_place_once(shape, op):
    for program in variants(matmul(*shape, "memref", op)):
        program.check()


def test_a_recurrence_is_never_split_or_reordered():
    body = """%half = arith.constant 0.5 : f32
      %p = arith.mulf %out, %half : f32
      %r = arith.addf %p, %a : f32"""
    x, wanted = np.random.default_rng(0).normal(size=(19, 70)).astype("f"), np.ones(19, "f")
    for column in x.T:
        wanted = wanted * np.float32(0.5) + column
    for program in variants(reduction([19, 70], body)):
        assert_array_equal(program(x, np.ones(19, "f"))[0], wanted)


def test_linalg_index_keeps_its_offset_in_a_tile():
    function = Function()
    body = """%i = linalg.index 0 : index
      %j = linalg.index 1 : index
      %r = affine.apply affine_map<(i, j) -> (1000 * i + j)>(%i, %j)"""
    source = function.text(function.map(body, function.argument("index", [37, 131])))
    for program in variants(source):
        wanted = 1000 * np.arange(37)[:, None] + np.arange(131)
        assert_array_equal(program(np.zeros_like(wanted))[0], wanted)


@pytest.mark.parametrize("shape", [(0, 3, 2), (3, 0, 2), (3, 2, 0), (1, 1, 1), (1, 5, 1)])
def test_static_sizes_of_0_and_1(shape):
    Program(matmul(*shape)).check()


def test_dynamic_sizes_of_0_and_1():
    for program in variants(matmul(*map(symbol, range(3))), 1):
        for sizes in np.ndindex(3, 3, 3):
            program.check(*((0, 1, 37)[size] for size in sizes))


def test_rank_0():
    function = Function()
    x = function.argument("f32", [])
    Program(function.text(function.map("%r = math.exp %a : f32", x), x)).check()


def binary(op, dtype):
    function = Function()
    inputs = [function.argument(dtype, [symbol(0)]) for _ in range(2)]
    return Program(function.text(function.map(f"%r = arith.{op} %a, %b : {dtype}", *inputs)))


@pytest.mark.parametrize(
    ("op", "wanted"),
    [
        ("floordivsi", [-4, -4, 3, 2**30 - 1]),
        ("ceildivsi", [-3, -3, 4, 2**30]),
        ("divsi", [-3, -3, 3, 2**30 - 1]),
        ("remsi", [-1, 1, -1, 1]),
        ("addi", [-5, 5, -9, 1 - 2**31]),
    ],
)
def test_integer_arithmetic_is_mlirs(op, wanted):
    left, right = np.array([[-7, 7, -7, 2**31 - 1], [2, -2, -2, 2]], np.int32)
    assert_array_equal(binary(op, "i32")(left, right, sizes=[4])[0], wanted)


@pytest.mark.parametrize(
    ("op", "rule"),
    [
        ("maximumf", np.maximum),
        ("minimumf", np.minimum),
        ("maxnumf", np.fmax),
        ("minnumf", np.fmin),
    ],
)
def test_each_extreme_keeps_its_rule_for_nan(op, rule):
    x = np.random.default_rng(0).normal(size=(2, 45)).astype("f")
    x[0, 40] = np.nan
    assert_array_equal(binary(op, "f32")(*x, sizes=[45])[0], rule(*x))
    for program in variants(reduction([2, 45], f"%r = arith.{op} %a, %out : f32"), 2):
        assert_array_equal(program(x, np.zeros(2, "f"))[0], rule.reduce(x, 1, initial=0))


@pytest.mark.parametrize("rows", [40, symbol(0)])
def test_offsets_past_2_to_the_32(rows):
    function, width = Function(), 2**27
    x = function.argument("i8", [rows, width])
    corner = function.slice(x, [0, width - 20], [x.shape[0], 20], [1, 1])
    # Only the pages that are touched take up memory.
    data = np.frombuffer(mmap.mmap(-1, 40 * width), np.int8).reshape(40, width)
    data[:, -20:] = np.random.default_rng(0).integers(1, 99, (40, 20))
    for program in variants(function.text(function.transpose(corner, [1, 0])), 3):
        assert_array_equal(program(data, sizes=[40])[0], data[:, -20:].T)


def test_names_are_no_part_of_a_kernels_identity_but_constants_are():
    def identity(source):
        return plan_functions(source, "test.mlir")[0].kernels[0].id

    source = reduction([3, 9], "%k = arith.constant 2.0 : f32\n%r = arith.mulf %a, %k : f32")
    assert identity(source) == identity(source.replace("%arg", "%other").replace("@f", "@g"))
    for old, new in [("2.0", "3.0"), ("f32", "f64"), ("x9x", "x8x")]:
        assert identity(source) != identity(source.replace(old, new))


@pytest.mark.parametrize("op", ["matmul", "matmul_transpose_b"])
def test_strict_sums_keep_their_order_in_every_variant(op):
    random = np.random.default_rng(0)
    a, b, c = (random.normal(size=shape).astype("f") for shape in [(9, 300), (300, 35), (9, 35)])
    wanted = c
    for column, row in zip(a.T, b, strict=True):
        wanted = wanted + np.outer(column, row)
    for program in variants(matmul(9, 35, 300, op=op), numerics=STRICT):
        assert_array_equal(program(a, b if op == "matmul" else b.T.copy(), c)[0], wanted)


def test_a_strict_softmax_has_the_same_bits_in_every_variant():
    function = Function()
    x = function.argument("f32", [19, 300])
    source = function.text(function.named("softmax dimension(1)", [x], x))
    data = np.random.default_rng(0).normal(size=(19, 300)).astype("f")
    assert len({each(data)[0].tobytes() for each in variants(source, numerics=STRICT)}) == 1


@pytest.mark.parametrize("shape", [[200_003], [2, 2**17], [symbol(0)]])
@pytest.mark.parametrize(("op", "dtype"), [("addf", "f32"), ("minsi", "i32"), ("maximumf", "f16")])
def test_a_long_reduction_with_few_results_is_split(shape, op, dtype):
    source = reduction(shape, f"%r = arith.{op} %out, %a : {dtype}", dtype)
    program = Program(source, sizes={"s0": [2**20]} if "?" in source else {})
    assert any("parallel" in str(x.schedule).lower() for x in program.variants.values())
    for sizes in [(0,), (63,), (64,), (1001,)] if program.plan.sizes[0] else [()]:
        program.check(*sizes)


def lookup(inside="", before=""):
    function = Function()
    table, places = function.argument("f32", [10]), function.argument("i64", [37])
    function.argument("i1", [], container="")
    function.lines.append(before)
    body = f"""%i = arith.index_cast %a : i64 to index
      {inside}
      %r = tensor.extract {table.name}[%i] : {table.type}"""
    return function.text(function.map(body, places, dtype="f32"))


OWN_ASSERTION = """%ten = arith.constant 10 : index
  %ok = arith.cmpi ult, %i, %ten : index
  cf.assert %ok, "no such token"
"""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lookup(), "an index is out of range"),
        (lookup(inside=OWN_ASSERTION), "no such token"),
        (lookup(before='cf.assert %arg2, "not ready"'), "not ready"),
    ],
    ids=["unasserted", "asserted in the body", "asserted in the function"],
)
def test_a_gather_out_of_range_is_an_error(source, message):
    table, places = np.arange(10, dtype="f"), np.arange(37) % 10
    for program in variants(source, 2):
        assert_array_equal(program(table, places, np.array(True))[0], places)
        for stray in (10, -1, 2**40):
            with pytest.raises(CallFailed, match=message):
                program(table, np.append(places[1:], stray), np.array(False))


def test_a_gather_that_a_branch_skips_is_no_error():
    function = Function()
    table, places = function.argument("f32", [10]), function.argument("index", [20])
    body = f"""%ten = arith.constant 10 : index
      %ok = arith.cmpi ult, %a, %ten : index
      %r = scf.if %ok -> f32 {{
        %e = tensor.extract {table.name}[%a] : {table.type}
        scf.yield %e : f32
      }} else {{
        %z = arith.constant -1.0 : f32
        scf.yield %z : f32
      }}"""
    program = Program(function.text(function.map(body, places, dtype="f32")))
    (got,) = program(np.arange(10, dtype="f"), np.arange(20) ** 9)
    assert_array_equal(got, [0, 1] + [-1] * 18)


def test_a_scan():
    whole, totals = "tensor<?x3xf32>", "tensor<3xf32>"
    program = (
        Program(f"""func.func @f(%x: {whole}, %t: {totals}) -> {whole} {{
      %r:2 = tm_tensor.scan dimension(0) inclusive(true) ins(%x : {whole})
          outs(%x, %t : {whole}, {totals}) {{
      ^bb0(%running: f32, %next: f32):
        %s = arith.subf %running, %next : f32
        tm_tensor.yield %s : f32
      }} -> {whole}, {totals}
      return %r#0 : {whole}
    }}""")
        .check(0)
        .check(19)
    )
    x = np.random.default_rng(0).normal(size=(19, 3)).astype("f")
    assert_array_equal(program(x, x[0], sizes=[19])[0], np.subtract.accumulate(x))
