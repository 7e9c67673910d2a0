"""Every arith and math op, on scalars and vectors, against NumPy."""

import itertools
import re

import numpy as np
import pytest

from tests.compiler.llvm.harness import TARGETS, assembly, elementwise_source, run
from tilewright.compiler.dtypes import numpy_dtype

FLOATS = ["f64", "f32", "f16", "bf16"]
SPECIAL = [0.0, -0.0, 1.0, -1.5, 2.5, 0.3, -7.0, 1e-7, 6e4, np.inf, -np.inf, np.nan]
WIDTHS = [None, 24]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def compute(body, arrays, dtypes, output, lanes, target="cpu"):
    count = len(arrays[0])
    padded = [np.resize(array, -(-count // 48) * 48) for array in arrays]
    result = np.empty(len(padded[0]), numpy_dtype(output))
    source = elementwise_source(body, dtypes, output, lanes)
    assert run(source, *padded, result, len(result), target=target) is None
    return result[:count]


def pairs(values, dtype):
    return list(np.array(list(itertools.product(values, values))).astype(numpy_dtype(dtype)).T)


def assert_identical(found, expected):
    found, expected = found.astype(np.float64), expected.astype(found.dtype).astype(np.float64)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


def maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def minimum(a, b):
    return -maximum(-a, -b)


BINARY_FLOAT = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.maximumf": maximum,
    "arith.minimumf": minimum,
    "math.copysign": np.copysign,
}


@pytest.mark.parametrize("lanes", WIDTHS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_binary_float_ops(dtype, lanes):
    a, b = pairs(SPECIAL, dtype)
    for op, reference in BINARY_FLOAT.items():
        found = compute(f"%r = {op} %a, %b : $A", [a, b], [dtype] * 2, dtype, lanes)
        assert_identical(found, reference(a.astype(float), b.astype(float)))


@pytest.mark.parametrize("limit", [0.0, -0.0, 2.5])
@pytest.mark.parametrize("op", ["arith.maximumf", "arith.minimumf"])
def test_extremum_with_a_constant(op, limit):
    a, body = np.float32(SPECIAL), f"%k = arith.constant dense<{limit}> : $A\n%r = {op} %a, %k : $A"
    found = compute(body, [a], ["f32"], "f32", 16)
    assert_identical(found, BINARY_FLOAT[op](a, np.full_like(a, limit)))


@pytest.mark.parametrize(("op", "reference"), [("maxnumf", np.fmax), ("minnumf", np.fmin)])
def test_extrema_that_ignore_nan(op, reference):
    a, b = pairs(SPECIAL, "f32")
    found = compute(f"%r = arith.{op} %a, %b : $A", [a, b], ["f32"] * 2, "f32", 8)
    np.testing.assert_array_equal(found, reference(a, b))


UNARY_FLOAT = {
    "arith.negf": np.negative,
    "math.absf": np.abs,
    "math.ceil": np.ceil,
    "math.floor": np.floor,
    "math.trunc": np.trunc,
    "math.roundeven": np.rint,
    "math.round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "math.sqrt": np.sqrt,
}


@pytest.mark.parametrize(("dtype", "lanes"), [("f32", None), ("f64", 3), ("bf16", 16)])
def test_unary_float_ops(dtype, lanes):
    a = np.array(SPECIAL).astype(numpy_dtype(dtype))
    for op, reference in UNARY_FLOAT.items():
        found = compute(f"%r = {op} %a : $A", [a], [dtype], dtype, lanes)
        assert_identical(found, reference(a.astype(float)))


@pytest.mark.parametrize(("dtype", "lanes"), [("f32", 4), ("f64", None)])
def test_functions_from_libm(dtype, lanes):
    a = np.linspace(0.1, 0.9, 9).astype(numpy_dtype(dtype))
    for name, reference in {"exp": np.exp, "atanh": np.arctanh, "tan": np.tan}.items():
        found = compute(f"%r = math.{name} %a : $A", [a], [dtype], dtype, lanes)
        np.testing.assert_allclose(found, reference(a), rtol=4 * np.finfo(a.dtype).eps)
    n = np.arange(-4, 5, dtype=np.int32)
    found = compute("%r = math.fpowi %a, %b : $A, $B", [-a, n], [dtype, "i32"], dtype, lanes)
    np.testing.assert_allclose(found, (-a.astype(float)) ** n, rtol=1e-6)


def test_float_comparisons():
    a, b = pairs(SPECIAL, "f16")
    unordered = np.isnan(a) | np.isnan(b)
    cases = {"olt": a < b, "oeq": a == b, "une": a != b, "uge": (a >= b) | unordered}
    for predicate, expected in {**cases, "uno": unordered}.items():
        found = compute(f"%r = arith.cmpf {predicate}, %a, %b : $A", [a, b], ["f16"] * 2, "i1", 12)
        assert found.view(np.uint8).tolist() == expected.tolist()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("lanes", [None, 16])
def test_narrow_floats_convert_exactly(dtype, lanes, target):
    every = np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype(dtype))
    for wide in ("f32", "f64"):
        widened = compute("%r = arith.extf %a : $A to $R", [every], [dtype], wide, lanes, target)
        assert_identical(widened, every)
        # Ties go to the even neighbour, and the least step away from a tie decides it.
        low, high = widened[:-1], widened[1:]
        ties = low + (high - low) / 2
        keep, odd = np.isfinite(ties), np.arange(len(ties)) % 2 == 1
        cases = [np.nextafter(ties, low), np.nextafter(ties, high), ties]
        expected = [low, high, np.where(odd, high, low)]
        large = np.array([3.4e38, -3.4e38], widened.dtype)
        x = np.concatenate([widened, large, *(case[keep] for case in cases)])
        found = compute("%r = arith.truncf %a : $A to $R", [x], [wide], dtype, lanes, target)
        assert_identical(found, np.concatenate([widened, large * 2, *(e[keep] for e in expected)]))


@pytest.mark.parametrize("target", ["cpu:x86-64", "cpu:haswell", "cpu:znver4", "cpu:cortex-a53"])
@pytest.mark.parametrize(("dtype", "lanes"), [("f16", None), ("f16", 8), ("bf16", 8)])
def test_narrow_floats_need_no_run_time_library(dtype, lanes, target):
    body = """
      %x = arith.truncf %a : $A to $R
      %y = arith.sitofp %b : $B to $R
      %z = math.fma %x, %y, %c : $R
      %w = arith.extf %z : $R to $A
      %v = arith.mulf %w, %a : $A
      %u = arith.truncf %v : $A to $R
      %t = arith.maximumf %u, %c : $R
      %r = arith.divf %t, %c : $R"""
    source = elementwise_source(body, ["f64", "i64", dtype], dtype, lanes)
    assert not re.search(r"\b__\w+", assembly(source, *[np.empty(1)] * 4, 0, target=target))


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


SIGNED = {
    "arith.addi": lambda a, b: a + b,
    "arith.subi": lambda a, b: a - b,
    "arith.muli": lambda a, b: a * b,
    "arith.divsi": truncated,
    "arith.remsi": lambda a, b: a - b * truncated(a, b),
    "arith.floordivsi": lambda a, b: a // b,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.maxsi": max,
    "arith.xori": lambda a, b: a ^ b,
    "math.ipowi": lambda a, b: pow(a, b, 1 << 64) if b >= 0 or abs(a) == 1 else 0,
}
UNSIGNED = {
    "arith.divui": lambda a, b: a // b,
    "arith.remui": lambda a, b: a % b,
    "arith.ceildivui": lambda a, b: -(-a // b),
    "arith.minui": min,
}


@pytest.mark.parametrize(("dtype", "lanes"), [("i8", 12), ("i32", None), ("i64", 4)])
def test_integer_ops_wrap_and_never_trap(dtype, lanes):
    limits = np.iinfo(numpy_dtype(dtype))
    a, b = pairs([limits.min, -7, -2, -1, 0, 1, 2, 3, 6, limits.max], dtype)
    modulus, unsigned = 1 << limits.bits, f"u{a.itemsize}"
    for op, reference in {**SIGNED, **UNSIGNED}.items():
        found = compute(f"%r = {op} %a, %b : $A", [a, b], [dtype] * 2, dtype, lanes)[b != 0]
        operands = (
            x[b != 0].view(unsigned if op in UNSIGNED else x.dtype).tolist() for x in (a, b)
        )
        assert found.view(unsigned).tolist() == [x % modulus for x in map(reference, *operands)], op


@pytest.mark.parametrize("divisor", [1, 4, 5])
def test_affine_division_rounds_down(divisor):
    a = np.arange(-12, 12)
    cases = {"floordiv": a // divisor, "ceildiv": -(-a // divisor), "mod": a % divisor}
    for operator, expected in cases.items():
        body = f"%r = affine.apply affine_map<(d) -> (d {operator} {divisor})>(%a)"
        assert (compute(body, [a], ["index"], "index", None) == expected).all()


@pytest.mark.parametrize("lanes", WIDTHS)
def test_integer_conversions(lanes):
    small, flags = np.int8([-128, -3, 0, 127]), np.array([True, False, True])
    for op, a, source, output, expected in [
        ("extsi", small, "i8", "i32", small),
        ("extui", small, "i8", "i64", small.view(np.uint8)),
        ("extsi", flags, "i1", "i8", [-1, 0, -1]),
        ("uitofp", flags, "i1", "f32", [1, 0, 1]),
        ("trunci", small, "i8", "i1", small & 1),
        ("index_cast", small, "i8", "index", small),
        ("sitofp", np.int32([(1 << 24) + (1 << 16) + 1]), "i32", "bf16", [(1 << 24) + (1 << 17)]),
        ("fptosi", np.float16([-2.7, 2.7]), "f16", "i16", [-2, 2]),
        ("bitcast", np.float16([1]), "f16", "i16", [0x3C00]),
    ]:
        found = compute(f"%r = arith.{op} %a : $A to $R", [a], [source], output, lanes)
        assert found.astype(float).tolist() == list(expected), op


def test_extended_multiplication():
    a, b = pairs([-(1 << 63), -3, 5, (1 << 62) + 1], "i64")
    found = compute("%l, %r = arith.mulsi_extended %a, %b : $A", [a, b], ["i64"] * 2, "i64", None)
    assert found.tolist() == [x * y >> 64 for x, y in zip(a.tolist(), b.tolist(), strict=True)]


@pytest.mark.parametrize("fuse", [False, True])
def test_multiply_and_add_fuse_only_when_allowed(fuse):
    body = "%p = arith.mulf %a, %b : $A\n%r = arith.addf %p, %c : $A"
    source = elementwise_source(body, ["f32"] * 3, "f32", 8)
    text = assembly(source, *[np.empty(1)] * 4, 0, target="cpu:haswell", fuse=fuse)
    assert ("vfmadd" in text) == fuse
