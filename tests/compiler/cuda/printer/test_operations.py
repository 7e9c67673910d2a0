"""Every arith and math op at its edge values. The CPU back end says what each must give."""

import itertools
import re

import numpy as np
import pytest
import scipy.special
from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS, CMPI_COMPARISON_OPERATIONS

from tests.compiler.cuda.printer.harness import on_each_machine, ptx, run, run_beside_cpu
from tilewright.compiler.cuda.printer.rules import RULES
from tilewright.compiler.dtypes import byte_width, is_float, numpy_dtype
from tilewright.compiler.llvm.rules import RULES as CPU_RULES

FLOATS = [0.0, -0.0, 1.0, -1.5, 2.5, 0.3, -7.0, 1e-7, 6e4, 1e-39, np.inf, -np.inf, np.nan]
WIDTHS = [None, 4]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def table(bodies, dtype, widths):
    """A function that fills a row of `%out`, as bits, for each width and each (body, result type).

    A body computes `%r` from `%a` and `%b`. `$A` and `$R` are their types, and `$i8` is `i8` in
    as many lanes.
    """
    cases = list(itertools.product(widths, bodies))
    loops = []
    for row, (lanes, (body, result)) in enumerate(cases):
        dialect, shaped = ("vector", rf"vector<{lanes}x\1>") if lanes else ("memref", r"\1")
        word = f"i{8 * byte_width(result)}" if is_float(result) else result
        to_word = "arith.bitcast" if is_float(result) else "builtin.unrealized_conversion_cast"
        to_i64 = {"i64": "builtin.unrealized_conversion_cast", "index": "arith.index_cast"}
        loop = f"""
        %row{row} = arith.constant {row} : index
        %step{row} = arith.constant {lanes or 1} : index
        scf.for %i = %zero to %n step %step{row} {{
          %a = {dialect}.load %as[%i] : memref<?x{dtype}>{", $A" if lanes else ""}
          %b = {dialect}.load %bs[%i] : memref<?x{dtype}>{", $A" if lanes else ""}
          {body}
          %word = {to_word} %r : $R to ${word}
          %bits = {to_i64.get(word, "arith.extui")} %word : ${word} to $i64
          {dialect}.store %bits, %out[%row{row}, %i] : memref<?x?xi64>{", $i64" if lanes else ""}
        }} {{tilewright.unroll = 1}}"""
        loop = loop.replace("$A", f"${dtype}").replace("$R", f"${result}")
        loops.append(re.sub(r"\$(\w+)", shaped, loop))
    source = f"""
    func.func @f(%as: memref<?x{dtype}>, %bs: memref<?x{dtype}>, %out: memref<?x?xi64>,
                 %n: index) {{
      %zero = arith.constant 0 : index
      {"".join(loops)}
      return
    }}"""
    return source, [case for _, case in cases]


def arguments(a, b, rows):
    count = -(-len(a) // 4) * 4
    return np.resize(a, count), np.resize(b, count), np.zeros((rows, count), np.int64), count


def decoded(bits, dtype):
    if not is_float(dtype):
        return bits
    return bits.astype(f"u{byte_width(dtype)}").view(numpy_dtype(dtype)).astype(float)


def pairs(values, dtype):
    return np.array(list(itertools.product(values, values))).astype(numpy_dtype(dtype)).T


def assert_like_cpu(machine, bodies, dtype, a, b, widths=WIDTHS, **options):
    source, cases = table(bodies, dtype, widths)
    a, b, found, count = arguments(a, b, len(cases))
    expected = run_beside_cpu(machine, source, a, b, found, count, **options)[2]
    for (body, result), ours, theirs in zip(cases, found, expected, strict=True):
        differs = (ours != theirs) & ~(
            np.isnan(decoded(ours, result)) & np.isnan(decoded(theirs, result))
        )
        assert not differs.any(), (body, a[differs], b[differs], decoded(ours, result)[differs])


def binary(names, result):
    return [(f"%r = {name} %a, %b : $A", result) for name in names.split()]


def unary(names, result):
    return [(f"%r = {name} %a : $A", result) for name in names.split()]


def comparisons(op, predicates):
    return [(f"%r = arith.{op} {predicate}, %a, %b : $A", "i1") for predicate in predicates]


def casts(op, results):
    return [(f"%r = arith.{op} %a : $A to $R", result) for result in results]


def test_every_op_of_the_cpu_back_end_has_a_rule():
    assert set(CPU_RULES) <= set(RULES)


@on_each_machine
@pytest.mark.parametrize(
    ("dtype", "architectures"),
    [("f32", (80, 90)), ("f64", (90,)), ("f16", (80,)), ("bf16", (90,)), ("bf16", (75,))],
)
def test_exact_float_ops(machine, dtype, architectures):
    bodies = [
        *binary("arith.addf arith.subf arith.mulf arith.divf arith.remf math.copysign", dtype),
        *binary("arith.maximumf arith.minimumf", dtype),
        *unary("arith.negf math.absf math.ceil math.floor math.trunc math.sqrt", dtype),
        *unary("math.round math.roundeven", dtype),
        *unary("math.isnan math.isinf math.isfinite math.isnormal", "i1"),
        (
            "%p = arith.subf %a, %b : $A\n%q = arith.negf %p : $A\n%r = arith.subf %b, %q : $A",
            dtype,
        ),
    ]
    assert_like_cpu(machine, bodies, dtype, *pairs(FLOATS, dtype), architectures=architectures)


@on_each_machine
def test_float_comparisons(machine):
    bodies = comparisons("cmpf", CMPF_COMPARISON_OPERATIONS)
    bodies += binary("arith.maxnumf arith.minnumf", "f16")  # which may give either of two zeros
    assert_like_cpu(
        machine, bodies, "f16", *pairs([x for x in FLOATS[1:] if x != 1e-39], "f16"), widths=[4]
    )


@on_each_machine
@pytest.mark.parametrize(("narrow", "architecture"), [("f16", 90), ("bf16", 80), ("bf16", 75)])
def test_narrow_floats_convert_exactly(machine, narrow, architecture):
    every = np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype(narrow))
    options = {"architectures": (architecture,)}
    assert_like_cpu(machine, casts("extf", ["f32", "f64"]), narrow, every, every, **options)
    for wide in ("f32", "f64"):
        widened = every.astype(numpy_dtype(wide))
        ties = widened[:-1] + (widened[1:] - widened[:-1]) / 2
        large = np.array([65519.9, 65520, 3.4e38, -3.4e38], widened.dtype)
        x = np.concatenate([large, ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)])
        assert_like_cpu(machine, casts("truncf", [narrow]), wide, x, x, **options)


INTEGER_OPS = "addi subi muli minsi maxsi minui maxui andi ori xori"
DIVISIONS = "divsi divui remsi remui floordivsi ceildivsi ceildivui"


@on_each_machine
@pytest.mark.parametrize(
    ("dtype", "lanes"), [("i1", 4), ("i8", 4), ("i16", None), ("i32", None), ("i64", 2)]
)
def test_integer_ops_wrap(machine, dtype, lanes):
    bits = int(dtype[1:])
    top = (1 << (bits - 1)) - 1
    a, b = pairs([0, 1] if bits == 1 else [-top - 1, -7, -2, -1, 0, 1, 2, 3, 6, top], dtype)
    # The divisor is made neither 0 nor -1, and the shift shorter than the type.
    splat = "dense<{}>" if lanes else "{}"
    safe = f"""%one = arith.constant {splat.format(1)} : $A
      %shifted = arith.addi %b, %one : $A
      %bad = arith.cmpi ule, %shifted, %one : $A
      %c = arith.select %bad, %one, %b : $i1, $A
      %last = arith.constant {splat.format(bits - 1)} : $A
      %d = arith.andi %b, %last : $A\n""".replace(": $i1, $A", ": $i1, $A" if lanes else ": $A")
    sizes = [f"i{size}" for size in (1, 8, 16, 32, 64)]
    wider, narrower = sizes[sizes.index(dtype) + 1 :], sizes[: sizes.index(dtype)]
    bodies = [
        *binary(" ".join(f"arith.{name}" for name in INTEGER_OPS.split()), dtype),
        *((f"{safe}%r = arith.{x} %a, %c : $A", dtype) for x in DIVISIONS.split() if bits > 1),
        *((f"{safe}%r = arith.{x} %a, %d : $A", dtype) for x in ("shli", "shrsi", "shrui")),
        *((f"%low, %r = arith.mul{x}i_extended %a, %b : $A", dtype) for x in "su"),
        *unary("math.absi math.ctlz math.cttz math.ctpop", dtype),
        *binary("math.ipowi" * (bits > 1), dtype),
        *comparisons("cmpi", CMPI_COMPARISON_OPERATIONS),
        *casts("extsi", wider[-1:]),
        *casts("extui", wider[-1:]),
        *casts("trunci", narrower[:2]),
        *casts("index_cast", ["index"]),
        *casts("sitofp", ["f32", "bf16"]),
        *casts("uitofp", ["f64", "f16"]),
    ]
    assert_like_cpu(machine, bodies, dtype, a, b, widths=[lanes], architectures=(90,))


def compute(machine, bodies, dtype, a, b, **options):
    source, cases = table(bodies, dtype, [None])
    inputs = arguments(a, b, len(cases))
    assert run(machine, source, *inputs, **options) is None
    return [decoded(row, type)[: len(a)] for row, (_, type) in zip(inputs[2], cases, strict=True)]


@on_each_machine
def test_what_c_leaves_undefined_is_harmless(machine):
    a, b = np.int64([-(1 << 63), 5, -5, -5]), np.int64([-1, 0, 64, 1 << 40])
    names = " ".join(f"arith.{x}" for x in ("shli", "shrui", "shrsi", *DIVISIONS.split()))
    left, right, signed, quotients, *_ = compute(machine, binary(names, "i64"), "i64", a, b)
    assert (left[2:] == 0).all() and (right[2:] == 0).all() and (signed[2:] == -1).all()
    assert quotients[0] == a[0]


@on_each_machine
def test_floats_to_integers(machine):
    a = np.float32([-2.7, 2.7, 0.5, 3e9, 1e30])
    bodies = [*casts("fptosi", ["i64", "i8"]), *casts("fptoui", ["i32"])]
    wide, small, unsigned = compute(machine, bodies, "f32", a, a)
    assert wide.tolist() == [-2, 2, 0, 3_000_000_000, 2**63 - 1]
    assert small[:3].tolist() == [254, 2, 0] and unsigned[1:4].tolist() == [2, 0, 3_000_000_000]


@on_each_machine
def test_affine_division_rounds_down(machine):
    a = np.arange(-12, 12)
    maps = [f"d {x} {divisor}" for divisor in (1, 4, 5) for x in ("floordiv", "ceildiv", "mod")]
    maps.append("d * -3 - (d - 7) * 4000000000")
    bodies = [(f"%r = affine.apply affine_map<(d) -> ({x})>(%a)", "index") for x in maps]
    assert_like_cpu(machine, bodies, "index", a, a, widths=[None])


# Each function, and whether its error is counted in units of 1 rather than of its result.
FUNCTIONS = {
    "exp": (np.exp, False),
    "exp2": (np.exp2, False),
    "expm1": (np.expm1, False),
    "log": (np.log, False),
    "log1p": (np.log1p, False),
    "rsqrt": (lambda x: 1 / np.sqrt(x), False),
    "atan": (np.arctan, False),
    "erf": (scipy.special.erf, True),
    "tanh": (np.tanh, True),
}


@on_each_machine
@pytest.mark.parametrize("fuse", [True, False])
def test_functions_are_well_within_the_checkers_tolerance(machine, fuse):
    limits = np.finfo(np.float32)
    large = [limits.max, limits.min, 1e38, -1e38, 1e9, -1e9]
    a = np.float32([*FLOATS, *large, *np.linspace(-100, 100, 9001), *np.linspace(-5, 5, 30001)])
    bodies = unary(" ".join(f"math.{name}" for name in FUNCTIONS), "f32")
    results = compute(machine, bodies, "f32", a, a, fuse=fuse)
    for found, (name, (function, is_absolute)) in zip(results, FUNCTIONS.items(), strict=True):
        exact = function(a.astype(float))
        exact = np.where(np.abs(exact) > limits.max, exact * np.inf, exact)
        errors = (0, 5 * limits.eps) if is_absolute and fuse else (5 * limits.eps, limits.tiny)
        np.testing.assert_allclose(found, exact, *errors, err_msg=name)
        if is_absolute:
            assert (found[np.abs(a) > 10] == np.sign(a[np.abs(a) > 10])).all()
            assert found[:2].tolist() == [0, 0] and np.signbit(found[1])


@on_each_machine
def test_erf_of_every_bf16(machine):
    a = np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype("bf16"))
    (found,) = compute(machine, unary("math.erf", "bf16"), "bf16", a, a)
    rounding = 2.0**-8
    np.testing.assert_allclose(found, scipy.special.erf(a.astype(float)), rounding + 5e-4, 5e-7)


@on_each_machine
def test_powers_and_division_by_constants(machine):
    a = np.float32([*FLOATS, 41, 123])
    exponents = [0.0, 1.0, 2.0, 3.0, -1.0, 0.5, -0.5, 1.5]
    with_constant = "%k = arith.constant {} : f32\n%r = {} %a, %k : f32"
    bodies = [(with_constant.format(x, "math.powf"), "f32") for x in exponents]
    bodies += [(with_constant.format(x, "arith.divf"), "f32") for x in (1.41421354, 41.0)]
    bodies.append(("%k = arith.constant -3 : i64\n%r = math.fpowi %a, %k : f32, i64", "f32"))
    *powers, scaled, divided, cubed = compute(machine, bodies, "f32", a, a)
    for found, exponent in zip([*powers, cubed], [*exponents, -3], strict=True):
        exact = np.power(a.astype(float), np.full(len(a), exponent)).astype(np.float32)
        np.testing.assert_allclose(found, exact, 5e-7, err_msg=str(exponent))
    np.testing.assert_allclose(scaled, a / np.float32(1.41421354), 2.4e-7, 1e-44)
    assert divided[-2:].tolist() == [1, 3]


def instructions(body, dtype, result, lanes, **options):
    source, _ = table([(body, result)], dtype, [lanes])
    return ptx(source, *arguments(np.empty(4), np.empty(4), 1), **options)


@pytest.mark.parametrize("fuse", [False, True])
def test_multiply_and_add_fuse_only_when_allowed(fuse):
    body = "%p = arith.mulf %a, %b : $A\n%r = arith.addf %p, %a : $A"
    assert ("fma.rn.f32" in instructions(body, "f32", "f32", None, fuse=fuse)) == fuse


@pytest.mark.parametrize(
    ("body", "dtype", "result", "instruction", "count"),
    [
        ("%r = arith.truncf %a : $A to $R", "f32", "bf16", "cvt.rn.bf16x2.f32", 2),
        ("%r = arith.mulf %a, %b : $A", "bf16", "bf16", "fma.rn.bf16x2", 2),
        ("%r = arith.maximumf %a, %b : $A", "f32", "f32", "max.NaN.f32", 4),
        ("%r = math.erf %a : $A", "f32", "f32", "ex2.approx", 4),
    ],
)
def test_the_cheap_instructions_are_used(body, dtype, result, instruction, count):
    assert instructions(body, dtype, result, 4, architecture="sm_80").count(instruction) == count


def test_gelu_does_not_divide():
    body = """%two = arith.constant dense<2.0> : $A
      %root = math.sqrt %two : $A
      %r = arith.divf %a, %root : $A"""
    assert "div" not in instructions(body, "bf16", "bf16", 2)
    assert "div.rn" in instructions(body, "bf16", "bf16", 2, fuse=False)
