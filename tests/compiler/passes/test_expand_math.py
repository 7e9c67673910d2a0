import math
import re

import numpy as np
import pytest

from tests.compiler.llvm.harness import (
    TARGETS,
    assembly,
    compile_function,
    elementwise_source,
)
from tilewright.compiler.dtypes import numpy_dtype
from tilewright.compiler.frontend import make_context, parse_module, print_module
from tilewright.compiler.passes.expand_math import ExpandMath

# The reference, and a limit in ulp just above the error that docs/backend.md states.
FUNCTIONS = {
    "exp": (np.exp, 2.5),
    "exp2": (np.exp2, 2.5),
    "expm1": (np.expm1, 2.5),
    "log": (np.log, 1.5),
    "log2": (np.log2, 2.5),
    "log10": (np.log10, 2.5),
    "log1p": (np.log1p, 2),
    "tanh": (np.tanh, 3.5),
    "erf": (np.vectorize(math.erf), 3.5),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1.5),
    "sin": (np.sin, 3),
    "cos": (np.cos, 3),
}
FLUSHED_BELOW = 1.67e-38
EDGES = [0, math.inf, math.nan, 1, 2, 1e-45, 1e-38, 3.4e38, 88.72, 88.73, 127.99, 128, 104, 1e9]


def inputs(count=1 << 15):
    random = np.random.default_rng(0)
    any_bits = random.integers(0, 1 << 32, count, np.uint32).view(np.float32)
    parts = [
        EDGES,
        np.negative(EDGES),
        random.uniform(-130, 130, count),
        random.normal(0, 2, count),
    ]
    return np.resize(np.concatenate([np.float32(part) for part in parts] + [any_bits]), 3 * count)


def expanded(body, dtype="f32", lanes=16, target="cpu"):
    sample = np.empty(1, numpy_dtype(dtype))
    source = elementwise_source(body, [dtype], dtype, lanes)
    function = compile_function(source, sample, sample, 0, target=target, passes=[ExpandMath()])

    def apply(x):
        result = np.empty_like(x)
        function(x, result, len(x))
        return result

    return apply


def worst_error(found, x, reference, flushes=False):
    """In ulp. NaNs, infinities and the signs of zeros must be exact."""
    with np.errstate(all="ignore"):
        exact = reference(x.astype(np.float64))
        rounded = exact.astype(np.float32)
        errors = np.abs(found - exact) / np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 24, -149))
    is_special = ~np.isfinite(rounded) | (exact == 0)
    same = (found.view(np.uint32) == rounded.view(np.uint32)) | np.isnan(found) & np.isnan(exact)
    assert same[is_special].all(), x[is_special & ~same]
    is_flushed = flushes & (exact < FLUSHED_BELOW) & (found == 0)
    return errors[~is_special & ~is_flushed].max(initial=0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_keep_their_stated_error(name, target):
    x, (reference, limit) = inputs(), FUNCTIONS[name]
    found = expanded(f"%r = math.{name} %a : $A", lanes=8, target=target)(x)
    assert worst_error(found, x, reference, flushes=name in ("exp", "exp2")) <= limit


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", "cpu:x86-64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_errors_over_the_whole_range(name, target):
    """Prints the table of docs/backend.md: one random f32 from every 256 neighbours."""
    function = expanded(f"%r = math.{name} %a : $A", target=target)
    (reference, limit), worst = FUNCTIONS[name], 0
    for start in range(0, 1 << 32, 1 << 24):
        bits = np.arange(start, start + (1 << 24), 256, dtype=np.uint32)
        x = (bits + np.random.default_rng(start).integers(0, 256, len(bits), np.uint32)).view("f")
        worst = max(worst, worst_error(function(x), x, reference, name in ("exp", "exp2")))
    print(f"{name} on {target}: {worst:.2f} ulp")
    assert worst <= limit


@pytest.mark.parametrize("name", ["exp", "tanh", "erf", "log1p", "sin"])
def test_bits_do_not_depend_on_the_width(name):
    x, body = inputs(), f"%r = math.{name} %a : $A"
    scalar = expanded(body, lanes=None)(x)
    for lanes in (4, 48):
        np.testing.assert_array_equal(expanded(body, lanes=lanes)(x), scalar)


def test_exp_of_masked_scores_is_zero_and_never_subnormal():
    found = expanded("%r = math.exp %a : $A")(np.linspace(-110, -80, 4096, dtype=np.float32))
    assert ((found == 0) | (found >= np.finfo(np.float32).tiny)).all()
    assert found[0] == 0 < found[-1]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["tanh", "erf"])
def test_saturation_is_exact(name, target):
    """GELU multiplies 1 + erf(x) by x, which would magnify any remainder."""
    function = expanded(f"%r = math.{name} %a : $A", target=target)
    assert np.abs(function(np.linspace(-12, 12, 1 << 16, dtype=np.float32))).max() == 1
    assert (function(-np.geomspace(10, 1e38, 64, dtype=np.float32)) == -1).all()


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_narrow_floats_go_through_f32(dtype):
    x = np.linspace(-8, 8, 1024).astype(numpy_dtype(dtype))
    in_f32 = expanded("%r = math.exp %a : $A")(x.astype(np.float32))
    assert (expanded("%r = math.exp %a : $A", dtype)(x) == in_f32.astype(x.dtype)).all()


@pytest.mark.parametrize("exponent", [-7, -2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 13, 1.5])
def test_constant_powers(exponent):
    body = f"%e = arith.constant dense<{float(exponent)}> : $A\n%r = math.powf %a, %e : $A"
    x = inputs(1 << 11)
    # An array of exponents keeps NumPy from taking its own short cuts.
    error = worst_error(expanded(body)(x), x, lambda x: np.power(x, np.full_like(x, exponent)))
    assert error <= 1.5


def test_as_text():
    module = parse_module(
        """
        func.func @pow_3_f32(%x: f32, %y: f64) -> (f32, f64) {
          %n = arith.constant 3 : i64
          %e = arith.sitofp %n : i64 to f32
          %a = math.powf %x, %e : f32
          %b = math.fpowi %a, %n : f32, i64
          %c = math.exp %y : f64
          return %b, %c : f32, f64
        }""",
        "test.mlir",
    )
    ExpandMath().apply(make_context(), module)
    module.verify()
    text = print_module(module)
    assert "%a = func.call @pow_3_f32_1(%x) : (f32) -> f32" in text
    assert "%b = func.call @pow_3_f32_1(%a) : (f32) -> f32" in text
    assert "%c = math.exp %y : f64" in text
    assert text.count("arith.mulf") == 2


@pytest.mark.parametrize(("name", "most"), [("exp", 13), ("tanh", 17), ("erf", 22)])
def test_instruction_counts(name, most):
    source, x = elementwise_source(f"%r = math.{name} %a : $A", ["f32"], "f32", 16), np.empty(1)
    text = assembly(source, x, x, 0, target="cpu:skylake-avx512", passes=[ExpandMath()])
    loop = re.search(r"(\.LBB\w+):\n((?:\t.*\n)*?)\tj\w+\t\1\n", text)[2]
    assert "call" not in loop
    assert len(re.findall(r"^\tv(?!mov)", loop, re.MULTILINE)) <= most
