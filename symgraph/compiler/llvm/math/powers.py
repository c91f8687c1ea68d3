"""x^y as e^(y log |x|), with the special cases of C's pow."""

import math

from symgraph.compiler.llvm.math.exponential import exp, exp_of_sum, scale
from symgraph.compiler.llvm.math.floats import (
    absolute,
    clamp,
    leading_bits,
    round_half_even,
    times_sign,
)
from symgraph.compiler.llvm.math.logarithm import extended_log, log
from symgraph.compiler.llvm.values import FLOAT64, Value


def _positive_power(x: Value, y: Value) -> Value:
    """x^y for a positive finite x. The exponential magnifies the error of y log x by up to
    several hundred, so that product needs more bits than the result has."""
    if x.type.bits == 32:
        return exp(y.convert(FLOAT64) * log(x.convert(FLOAT64))).convert(x.type)
    head, tail = extended_log(x)
    # Past this limit every x but one overflows or underflows, and the products stay finite.
    y = clamp(y, -(2.0**64), 2.0**64)
    y_head = leading_bits(y, 26)
    return scale(*exp_of_sum(y_head * head, (y - y_head).multiply_add(head, y * tail)))


def power(x: Value, y: Value) -> Value:
    base = absolute(x)
    ordinary = (base > 0) & (base < math.inf)
    limit = (y < 0).select(1 / base, (y > 0).select(base, y))
    result = ordinary.select(_positive_power(base, y), limit)
    result = (base.eq(1) | y.eq(0)).select(1, result)
    whole, half = round_half_even(y).eq(y), y * 0.5
    odd = whole & round_half_even(half).neq(half)
    result = odd.select(times_sign(result, x), result)
    return (ordinary & (x < 0) & ~whole).select(math.nan, result)
