"""The f32 approximations.

Each polynomial is a minimax fit, by linear programming, of the relative error that it causes in
the result. Its coefficients were rounded to f32 from the lowest up, refitting the rest each time.

No product here feeds a sum except through an explicit `fma`, so LLVM has nothing to contract,
and a lane has the same bits at any vector width.
"""

import math
from collections.abc import Callable, Mapping

from tilewright.compiler.passes.expand_math.term import Term

_LN2 = math.log(2)
_LN2_HIGH = 355 / 512  # few bits, so that its multiples are exact even where `fma` is not fused
_LN2_LOW = _LN2 - _LN2_HIGH
_PI_HIGH = round(math.pi * 2**30) / 2**30
_PI_LOW = (math.pi - _PI_HIGH) + math.sin(math.pi)  # the sine is what `math.pi` itself lacks

# Adding this rounds to an integer n, and leaves n + 127, the exponent field of 2^n, in the
# lowest bits. `_HALVING` leaves that of 2^(n-1).
_ROUNDING = 1.5 * 2**23 + 127
_HALVING = _ROUNDING - 1

# 2 e^r for |r| <= ln(2)/2, and 2 * 2^r for |r| <= 1/2
_TWICE_EXP = (2.0, 1.9999994, 0.99998295, 0.33335295, 0.08379649, 0.01657964)
_TWICE_EXP2 = (2.0, 1.386294, 0.48044494, 0.11101422, 0.019342583, 0.0026539043)
# (e^r - 1)/r for |r| <= ln(2)/2, and (1 - 2^r)/r for |r| <= 1/2
_EXPM1 = (1.0, 0.49999997, 0.16666546, 0.041667435, 0.008366272, 0.0013870692)
_ONE_MINUS_EXP2 = (
    -0.6931472,
    -0.24022649,
    -0.055503674,
    -0.009618311,
    -0.0013387384,
    -0.00015382083,
)
# log2(erfc(a))/a for 0 <= a <= 4
_LOG2_ERFC = (
    -1.627907,
    -0.9184447,
    -0.1483216,
    0.0278524,
    -0.00026553686,
    -0.0018277387,
    0.0005571569,
    -5.972039e-05,
)
# (log(1 + f) - f)/f^2 for sqrt(1/2) <= 1 + f <= sqrt(2)
_LOG = (
    -0.4999999,
    0.33333945,
    -0.25001776,
    0.19962241,
    -0.16570318,
    0.14916341,
    -0.14307666,
    0.087387525,
)
# sin(r)/r in terms of r^2, for |r| <= pi/2
_SINE = (1.0, -0.1666666, 0.008333069, -0.00019809774, 2.6060818e-06)

_LARGEST_ANGLE = 2.0**20
_LARGEST_EXPONENT = 64


def _power_of_two(rounded: Term) -> Term:
    return (rounded.reinterpreted("i32") << 23).reinterpreted("f32")


def _split_exponent(x: Term) -> tuple[Term, Term]:
    """`(2^(n-1), r)` with `x = n ln(2) + r`.

    With half the power, n = 128 is still finite and n = -126 is zero. So results overflow when
    they should, and underflow straight to zero, never to a slow subnormal.
    """
    rounded = x.fma(1 / _LN2, _HALVING)
    n = rounded - _HALVING
    return _power_of_two(rounded), n.fma(-_LN2_LOW, n.fma(-_LN2_HIGH, x))


def _exp(x: Term) -> Term:
    half_power, r = _split_exponent(x.at_most(89).at_least(-87.5))
    return r.polynomial(_TWICE_EXP) * half_power


def _exp2(x: Term) -> Term:
    x = x.at_most(128).at_least(-126)
    rounded = x + _HALVING
    return (x - (rounded - _HALVING)).polynomial(_TWICE_EXP2) * _power_of_two(rounded)


def _expm1(x: Term) -> Term:
    half_power, r = _split_exponent(x.at_most(89).at_least(-20))
    half = (r * half_power).fma(r.polynomial(_EXPM1), half_power - 0.5)
    return x.where(abs(x).compare("olt", 2.0**-25), half * 2)


def _tanh(x: Term) -> Term:
    """e/(e + 2), where e = expm1(2|x|). It never exceeds 1, and reaches it exactly."""
    a = abs(x).at_most(10)
    rounded = a.fma(2 / _LN2, _ROUNDING)
    power = _power_of_two(rounded)
    half_r = (rounded - _ROUNDING).fma(-_LN2 / 2, a)
    doubled = [2 ** (degree + 1) * coefficient for degree, coefficient in enumerate(_EXPM1)]
    e = (half_r * power).fma(half_r.polynomial(doubled), power - 1)
    return (e / (e + 2)).apply("math.copysign", x)


def _erf(x: Term) -> Term:
    """1 - 2^y, where y = log2(erfc(|x|)): one formula for all x, with no division."""
    a = abs(x).at_most(4)
    slope = a.polynomial(_LOG2_ERFC)
    rounded = a.fma(slope, _ROUNDING)
    power = _power_of_two(rounded)
    r = a.fma(slope, _ROUNDING - rounded)
    return (r * power).fma(r.polynomial(_ONE_MINUS_EXP2), 1 - power).apply("math.copysign", x)


def _split_logarithm(x: Term) -> tuple[Term, Term]:
    """`(n, log(m))` with `x = 2^n m` and m near 1, for a positive and finite x."""
    is_subnormal = x.compare("olt", 2.0**-126)
    scaled = (x * 2.0**23).reinterpreted("i32") - (23 << 23)  # the exponent field may go negative
    bits = scaled.where(is_subnormal, x.reinterpreted("i32"))
    n = (bits - 0x3F3504F3) >> 23  # the bits of sqrt(1/2)
    f = (bits - (n << 23)).reinterpreted("f32") - 1
    return n.apply("arith.sitofp", dtype="f32"), (f * f).fma(f.polynomial(_LOG), f)


def _logarithm(x: Term, base: float) -> Term:
    n, rest = _split_logarithm(x)
    if base == 2:
        result = rest.fma(1 / _LN2, n)
    else:
        result = n.fma(math.log(2, base), rest if base == math.e else rest * (1 / math.log(base)))
    below = x.like(-math.inf).where(x.compare("oeq", 0), math.nan)
    return result.where(x.compare("olt", math.inf), x).where(x.compare("ogt", 0), below)


def _log1p(x: Term) -> Term:
    rounded = x + 1
    logarithm = _logarithm(rounded, math.e)
    corrected = logarithm + (x - (rounded - 1)) / rounded
    result = corrected.where(abs(logarithm).compare("olt", math.inf), logarithm)
    return x.where(abs(x).compare("olt", 2.0**-25), result)


def _wave(x: Term, name: str) -> Term:
    """±sin(r), with r reduced in f64. Only angles beyond a million go to libm."""
    rounding, wide = 1.5 * 2.0**52, x.to("f64")
    if name == "sin":
        rounded = wide.fma(1 / math.pi, rounding)
        turns = rounded - rounding
    else:
        rounded = wide.fma(1 / math.pi, 0.5) + rounding
        turns = rounded - rounding - 0.5
    r = turns.fma(-_PI_LOW, turns.fma(-_PI_HIGH, wide)).to("f32")
    sign = rounded.reinterpreted("i64").apply("arith.trunci", dtype="i32") << 31
    sine = (r * (r * r).polynomial(_SINE)).at_most(1).at_least(-1)
    result = (sine.reinterpreted("i32") + sign).reinterpreted("f32")
    is_huge = abs(x).compare("ogt", _LARGEST_ANGLE)
    return result.unless(is_huge, lambda angle: angle.apply(f"math.{name}").to("f32"), wide)


def has_power(exponent: float, dtype: str) -> bool:
    """Whether `power` is accurate for this exponent."""
    if abs(exponent) == 0.5 or exponent in (-1, 0, 1, 2, 3):
        return True
    return dtype != "f64" and exponent.is_integer() and abs(exponent) <= _LARGEST_EXPONENT


def power(x: Term, exponent: float) -> Term:
    # Longer chains are computed in f64, or their roundings would add up.
    result = _positive_power(x if -1 <= exponent <= 3 else x.to("f64"), abs(exponent))
    return 1 / result if exponent < 0 else result


def _positive_power(x: Term, exponent: float) -> Term:
    if exponent == 0.5:
        # Unlike the square root, pow gives +0 for -0 and +inf for -inf.
        return abs(x.apply("math.sqrt")).where(x.compare("une", -math.inf), math.inf)
    if exponent <= 1:
        return x if exponent else x.like(1)
    root = _positive_power(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


FUNCTIONS: Mapping[str, Callable[[Term], Term]] = {
    "cos": lambda x: _wave(x, "cos"),
    "erf": _erf,
    "exp": _exp,
    "exp2": _exp2,
    "expm1": _expm1,
    "log": lambda x: _logarithm(x, math.e),
    "log10": lambda x: _logarithm(x, 10),
    "log1p": _log1p,
    "log2": lambda x: _logarithm(x, 2),
    "rsqrt": lambda x: 1 / x.apply("math.sqrt"),
    "sin": lambda x: _wave(x, "sin"),
    "tanh": _tanh,
}
