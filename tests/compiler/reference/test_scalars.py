import math

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS

from tests.compiler.reference.programs import run, type_of
from tilewright.compiler.dtypes import numpy_dtype
from tilewright.compiler.frontend import make_context
from tilewright.compiler.reference import AssertionFailed, elementwise

NAN, INF = math.nan, math.inf


def apply(op, dtype, *columns, result=None, cast=False):
    arrays = [np.array(column).astype(numpy_dtype(dtype)) for column in columns]
    type = type_of(arrays[0])
    out = type.replace(f"x{dtype}", f"x{result or dtype}")
    names = ["%a", "%b", "%c"][: len(arrays)]
    source = f"""func.func @f({", ".join(f"{name}: {type}" for name in names)}) -> {out} {{
      %r = {op} {", ".join(names)} : {type} {f"to {out}" if cast else ""}
      return %r : {out}
    }}"""
    return run(source, *arrays)


A, B = [7, -7, 7, -7, -128, 6], [2, 2, -2, -2, 3, -3]


@pytest.mark.parametrize(
    ("op", "columns", "wanted"),
    [
        ("arith.divsi", (A, B), [3, -3, -3, 3, -42, -2]),
        ("arith.remsi", (A, B), [1, -1, 1, -1, -2, 0]),
        ("arith.floordivsi", (A, B), [3, -4, -4, 3, -43, -2]),
        ("arith.ceildivsi", (A, B), [4, -3, -3, 4, -42, -2]),
        ("arith.divui", (A, B), [3, 124, 0, 0, 42, 0]),
        ("arith.remui", (A, B), [1, 1, 7, -7, 2, 6]),
        ("arith.ceildivui", (A, B), [4, 125, 1, 1, 43, 1]),
        ("arith.maxui", (A, B), [7, -7, -2, -2, -128, -3]),
        ("arith.minsi", (A, B), [2, -7, -2, -7, -128, -3]),
        ("arith.addi", ([127, -128], [1, -1]), [-128, 127]),
        ("arith.muli", ([16, -128], [17, -1]), [16, -128]),
        ("arith.shrsi", ([-128, 64], [3, 3]), [-16, 8]),
        ("arith.shrui", ([-128, 64], [3, 3]), [16, 8]),
        ("arith.shli", ([3, -1], [6, 7]), [-64, -128]),
        ("math.ctlz", ([0, 1, -1, 16],), [8, 7, 0, 3]),
        ("math.cttz", ([0, 1, -128, 12],), [8, 0, 7, 2]),
        ("math.ctpop", ([0, -1, 12],), [0, 8, 2]),
        ("math.absi", ([-128, -3],), [-128, 3]),
        ("math.ipowi", ([3, 2, -1, -1, 1], [5, -1, -3, -2, -4]), [-13, 0, -1, 1, 1]),
    ],
)
def test_integers_wrap_and_round_as_in_mlir(op, columns, wanted):
    assert apply(op, "i8", *columns).tolist() == wanted


@pytest.mark.parametrize("dtype", ["f64", "f32", "f16", "bf16"])
@pytest.mark.parametrize(
    ("op", "columns", "wanted"),
    [
        ("arith.maximumf", ([NAN, 1, -0.0, 0.0], [1, NAN, 0.0, -0.0]), [NAN, NAN, 0.0, 0.0]),
        ("arith.minimumf", ([NAN, 1, -0.0, 0.0], [1, 2, 0.0, -0.0]), [NAN, 1.0, -0.0, -0.0]),
        ("arith.maxnumf", ([NAN, 1, NAN], [1, NAN, NAN]), [1.0, 1.0, NAN]),
        ("arith.minnumf", ([NAN, 1, 3], [1, NAN, 2]), [1.0, 1.0, 2.0]),
        ("arith.divf", ([1, -1, 0], [0, 0, 0]), [INF, -INF, NAN]),
        ("math.round", ([0.5, -0.5, 2.5, -0.25, INF],), [1.0, -1.0, 3.0, -0.0, INF]),
        ("math.roundeven", ([0.5, 1.5, -2.5],), [0.0, 2.0, -2.0]),
        ("math.rsqrt", ([4, 0, -1],), [0.5, INF, NAN]),
        ("math.erf", ([0, INF, -INF],), [0.0, 1.0, -1.0]),
        ("math.exp", ([0, -INF],), [1.0, 0.0]),
        ("math.fma", ([2], [3], [4]), [10.0]),
    ],
)
def test_special_floats(op, columns, wanted, dtype):
    assert str(apply(op, dtype, *columns).astype(float).tolist()) == str(wanted)


@pytest.mark.parametrize(
    ("op", "source", "target", "values", "wanted"),
    [
        ("arith.extsi", "i1", "i32", [0, 1], [0, -1]),
        ("arith.extui", "i1", "i32", [0, 1], [0, 1]),
        ("arith.extui", "i8", "i32", [-1], [255]),
        ("arith.trunci", "i32", "i1", [2, 3], [False, True]),
        ("arith.trunci", "i32", "i8", [384], [-128]),
        ("arith.sitofp", "i1", "f32", [1], [-1]),
        ("arith.uitofp", "i8", "f32", [-1], [255]),
        ("arith.fptosi", "f32", "i8", [-2.9, 2.9], [-2, 2]),
        ("arith.fptoui", "f32", "i8", [200.5], [-56]),
        ("arith.truncf", "f32", "f16", [1e5, 1 + 2**-11], [INF, 1]),
        ("arith.bitcast", "f32", "i32", [1], [0x3F800000]),
    ],
)
def test_casts(op, source, target, values, wanted):
    assert apply(op, source, values, result=target, cast=True).tolist() == wanted


@pytest.mark.parametrize("predicate", CMPF_COMPARISON_OPERATIONS)
def test_float_comparisons(predicate):
    source = f"""func.func @f(%a: f32, %b: f32) -> i1 {{
      %r = arith.cmpf {predicate}, %a, %b : f32
      return %r : i1
    }}"""
    orders = {"eq": "010", "gt": "001", "ge": "011", "lt": "100", "le": "110", "ne": "101"}
    whole = {"false": "0000", "true": "1111", "ord": "1110", "uno": "0001"}
    wanted = whole.get(predicate) or orders[predicate[1:]] + str(int(predicate[0] == "u"))
    got = [run(source, np.float32(a), np.float32(2)) for a in (1, 2, 3, NAN)]
    assert "".join(str(int(each)) for each in got) == wanted


def test_integer_comparisons_and_extended_results():
    source = """func.func @f(%a: i64, %b: i64) -> (i1, i1, i64, i64, i64, i1) {
      %s = arith.cmpi slt, %a, %b : i64
      %u = arith.cmpi ult, %a, %b : i64
      %low, %high = arith.mului_extended %a, %b : i64
      %same, %sign = arith.mulsi_extended %a, %b : i64
      %sum, %carry = arith.addui_extended %a, %b : i64, i1
      return %s, %u, %low, %high, %sign, %carry : i1, i1, i64, i64, i64, i1
    }"""
    assert run(source, np.int64(-1), np.int64(3)) == [True, False, -3, 2, -1, True]


def test_each_op_rounds_to_its_type():
    total = apply("arith.addf", "bf16", [256], [1])
    assert (total.dtype, total.item()) == (ml_dtypes.bfloat16, 256)


def test_division_by_zero_is_reported():
    with pytest.raises(AssertionFailed, match="divided by zero"):
        apply("arith.divsi", "i32", [1], [0])


def test_every_op_that_parses_has_a_meaning():
    context = make_context()
    dialects = [context.get_dialect(name) for name in ("arith", "math")]
    names = {op.name for dialect in dialects for op in dialect.operations}
    assert names - set(elementwise.HANDLERS) == {"arith.convertf"}  # the parser rewrites it
