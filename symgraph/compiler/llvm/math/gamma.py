"""The logarithm of the gamma function, and its derivatives.

The work is done in float64. Negative arguments are reflected, in a branch that most vectors skip.
Reflection subtracts, so there the error is a few ulp of the terms rather than of the result.
"""

import math

import numpy as np

from symgraph.compiler.llvm.math.floats import (
    absolute,
    at_most,
    polynomial,
    replaced,
    round_half_even,
)
from symgraph.compiler.llvm.math.logarithm import log
from symgraph.compiler.llvm.math.trigonometric import absolute_sin_pi, cot_pi
from symgraph.compiler.llvm.values import FLOAT64, Value
from symgraph.ops.primitives.functions import BERNOULLI

# lgamma(2 + t) / t on -0.75 <= t <= 0.25, by Chebyshev interpolation.
_LOG_GAMMA = {
    32: (
        0.42278433492553663, 0.3224670265867898, -0.06735225639119462, 0.020581451837200695,
        -0.0073865122796666904, 0.0028736013756738826, -0.0012097347418792673,
        0.0006308240888356103, 0.00011751702216248022, 0.0003955615074639047,
    ),
    64: (
        0.42278433509846713, 0.3224670334241132, -0.06735230105319823, 0.02058080842778444,
        -0.007385551028649568, 0.0028905103307947477, -0.001192753913439862,
        0.0005096695185614742, -0.00022315470468798278, 9.945780353777825e-05,
        -4.492679365957888e-05, 2.0500993799998817e-05, -9.445886656193155e-06,
        4.426760701307675e-06, -1.8662273006662246e-06, 1.0097988830992574e-06,
        -1.2200711395016354e-06, -1.8113133156469553e-06, -2.578971781823122e-06,
        -1.5632566725962541e-06, -4.938973877783741e-07,
    ),
}  # fmt: skip
# x digamma(x) / (x - root) in x - 1.5 on 1 <= x <= 2, likewise.
_DIGAMMA = {
    32: (
        1.4265838178401269, 0.31561474262577544, -0.06281417976004046, 0.01793528936348012,
        -0.005912202622102896, 0.002101755425220087, -0.0008415318992818657,
        0.00032086271970174454,
    ),
    64: (
        1.4265838140477494, 0.315614744109642, -0.06281369492028008, 0.017935099659936202,
        -0.005921836374555441, 0.002105524543932196, -0.0007808823636548008,
        0.0002971387135965835, -0.00011492419795785276, 4.4924967963555466e-05,
        -1.7687223169837115e-05, 7.00085274570018e-06, -2.778815077217573e-06,
        1.0900440594791301e-06, -4.343344704424389e-07, 2.086174950945902e-07,
        -8.330017764155427e-08,
    ),
}  # fmt: skip
_DIGAMMA_ROOT = (1.4616321449683622, 9.549995429965697e-17)
# The Bernoulli numbers for each width, and the argument from which their series are accurate.
_BERNOULLI = {32: BERNOULLI[:5], 64: BERNOULLI}
_LARGE = {32: 5, 64: 10}


def _is_whole(x: Value) -> Value:
    return round_half_even(x).eq(x)


def _direct_lgamma(x: Value, bits: int) -> Value:
    """For x >= -0.75: Stirling's series, or whole steps to 2 + t. The two share one logarithm."""
    whole = (x + 0.75).intrinsic("floor")
    t, is_below = x - whole, whole < 2
    steps = is_below.select((whole < 1).select(absolute(x.multiply_add(x, x)), x), 1)
    for step in range(1, _LARGE[bits] - 1):
        steps = steps * (whole >= step + 2).select(x - step, 1)
    is_small = x < _LARGE[bits]
    logarithm = log(is_small.select(steps, x))
    small = t.multiply_add(
        polynomial(t, _LOG_GAMMA[bits]), is_below.select(0 - logarithm, logarithm)
    )
    inverse = 1 / x
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI[bits], 1)]
    constant = (math.log(2 * math.pi) - 1) / 2
    rest = inverse.multiply_add(polynomial(inverse * inverse, terms), constant)
    return is_small.select(small, (x - 0.5).multiply_add(logarithm - 1, rest))


def lgamma(given: Value) -> Value:
    x = given.convert(FLOAT64)
    is_reflected = x < -0.75
    direct = _direct_lgamma(is_reflected.select(-x, x), given.type.bits)

    def reflected() -> Value:
        return _is_whole(x).select(math.inf, log(-math.pi / (x * absolute_sin_pi(x))) - direct)

    return replaced(direct, is_reflected, reflected).convert(given.type)


def _direct_digamma(x: Value, bits: int) -> Value:
    """For x >= 0: the asymptotic series, or whole steps into [1, 2], which holds the root."""
    near = at_most(x, _LARGE[bits])
    shift = near.intrinsic("floor") - 1
    # The steps add up reciprocals, as one fraction so that there is one division.
    above, below = (shift < 0).select(x.like(-1), 0), (shift < 0).select(x, 1)
    for step in range(1, _LARGE[bits] - 1):
        is_taken = shift >= step
        above = is_taken.select(above.multiply_add(near - step, below), above)
        below = is_taken.select(below * (near - step), below)
    inner = near - shift
    from_root = (inner - _DIGAMMA_ROOT[0]) - _DIGAMMA_ROOT[1]
    is_small = x < _LARGE[bits]
    inverse = 1 / is_small.select(inner, x)
    small = (from_root * inverse).multiply_add(
        polynomial(inner - 1.5, _DIGAMMA[bits]), above / below
    )
    terms = [b / (2 * k) for k, b in enumerate(_BERNOULLI[bits], 1)]
    rest = inverse.multiply_add(polynomial(inverse * inverse, terms), 0.5)
    return is_small.select(small, (-inverse).multiply_add(rest, log(x)))


def _whole_power(x: Value, exponent: int) -> Value:
    if exponent == 1:
        return x
    half = _whole_power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _direct_polygamma(x: Value, order: int, bits: int) -> Value:
    """For x >= 0: the sum over k of (x + k)^-(order + 1), whose tail is Euler and Maclaurin's."""
    inverse, factor = 1 / (x + _LARGE[bits]), math.factorial(order)
    terms = [b * math.perm(2 * k + order - 1, order - 1) for k, b in enumerate(_BERNOULLI[bits], 1)]
    series = inverse.multiply_add(polynomial(inverse * inverse, terms), factor / 2)
    total = inverse.multiply_add(series, factor / order) * _whole_power(inverse, order)
    for step in reversed(range(_LARGE[bits])):
        total = _whole_power(1 / (x + step), order + 1).multiply_add(factor, total)
    return total if order % 2 else -total


def _cotangent_derivative(order: int) -> list[float]:
    """That derivative of pi cot(pi x), as a polynomial in the cotangent."""
    series = np.polynomial.Polynomial([0, math.pi])
    for _ in range(order):
        series = series.deriv() * [-math.pi, 0, -math.pi]
    return list(series.coef)


def polygamma(given: Value, order: int) -> Value:
    x, bits = given.convert(FLOAT64), given.type.bits
    is_reflected = x < 0
    positive = is_reflected.select(1 - x, x)
    direct = _direct_polygamma(positive, order, bits) if order else _direct_digamma(positive, bits)

    def reflected() -> Value:
        cotangent, terms = cot_pi(x), _cotangent_derivative(order)
        # Every other coefficient is zero.
        even = polynomial(cotangent * cotangent, terms[1 - order % 2 :: 2])
        result = -direct - even if order % 2 else direct - even * cotangent
        at_pole = (math.inf if order % 2 else -math.inf) if order else math.nan
        return _is_whole(x).select(at_pole, result)

    return replaced(direct, is_reflected, reflected).convert(given.type)
