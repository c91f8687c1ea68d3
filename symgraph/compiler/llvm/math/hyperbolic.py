"""The hyperbolic functions and their inverses."""

import math

from symgraph.compiler.llvm.math.exponential import LN2, half_exp
from symgraph.compiler.llvm.math.floats import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    absolute,
    at_most,
    nearest_multiple,
    odd_series,
    polynomial,
    power_of_two,
    times_sign,
)
from symgraph.compiler.llvm.math.logarithm import log1p_doubled
from symgraph.compiler.llvm.values import Value

# (r coth r - 1) / r^2 in r^2 on |r| <= 0.174; errors 2.3e-9 and 9.0e-19.
_COTH = {
    32: (0.3333325, -0.022133587),
    64: (
        0.333333333333332, -0.022222222221589902, 0.0021164020202866624, -0.00021163383404527048,
        2.1185533828106327e-05,
    ),
}  # fmt: skip
# (sinh x - x) / x^3 in x^2 on |x| <= 1; errors 2.4e-8 and 2.6e-19.
_SINH = {
    32: (0.16666716, 0.008330271, 0.00020373163),
    64: (
        0.16666666666666669, 0.008333333333332912, 0.00019841269841593408, 2.75573191067589e-06,
        2.505213099801143e-08, 1.6056659264817285e-10, 7.776595468394699e-13,
    ),
}  # fmt: skip


def tanh(x: Value) -> Value:
    """With |x| = k ln 2 / 2 + r and b = r coth r, e^(2 |x|) is 2^k (b + r) / (b - r)."""
    bits = x.type.bits
    magnitude = at_most(absolute(x), 20)
    k, exponent = nearest_multiple(magnitude, LN2 / 2, EXPONENT_BIAS[bits] - 1)
    # One step is enough: tanh flattens faster than the error of this product grows.
    r = k.multiply_add(-LN2 / 2, magnitude)
    b = polynomial(r * r, (1, *_COTH[bits]))
    numerator = (power_of_two(exponent) - 0.5).multiply_add(b + r, r)
    # In this form rounding cannot take the quotient above one.
    return times_sign(numerator / (numerator + (b - r)), x)


def sinh(x: Value) -> Value:
    magnitude = absolute(x)
    half = half_exp(magnitude)
    small = odd_series(x, x * x, _SINH[x.type.bits])
    return (magnitude < 1).select(small, times_sign(half - 0.25 / half, x))


def cosh(x: Value) -> Value:
    half = half_exp(absolute(x))
    return half + 0.25 / half


def _log1p_or_asymptote(x: Value, argument: Value) -> Value:
    """log1p(argument), or log(2 x) where x is so large that `argument` may have overflowed."""
    large = x > 2.0 ** (FRACTION_BITS[x.type.bits] + 2)
    return log1p_doubled(large.select(x, argument), large.select(x.like(1), 0))


def asinh(x: Value) -> Value:
    magnitude, square = absolute(x), x * x
    argument = magnitude + square / ((square + 1).intrinsic("sqrt") + 1)
    return times_sign(_log1p_or_asymptote(magnitude, argument), x)


def acosh(x: Value) -> Value:
    excess = (x < 1).select(math.nan, x - 1)
    root = excess.multiply_add(excess, excess * 2).intrinsic("sqrt")
    return _log1p_or_asymptote(x, excess + root)


def atanh(x: Value) -> Value:
    magnitude = absolute(x)
    return times_sign(log1p_doubled(magnitude * 2 / (1 - magnitude)) * 0.5, x)
