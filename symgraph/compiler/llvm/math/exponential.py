"""exp and its relatives, all from x = k ln 2 + r with a whole k and |r| <= ln 2 / 2."""

import math

from symgraph.compiler.llvm.math.floats import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    absolute,
    clamp,
    from_bits,
    nearest_multiple,
    polynomial,
    power_of_two,
    sum_with_error,
)
from symgraph.compiler.llvm.values import Value

LN2 = math.log(2)
# ln 2 as a head short enough that k times it is exact, and the rest.
LN2_PARTS = {
    32: (0.693115234375, 3.1946184945309415e-05),
    64: (0.6931471803691238, 1.9082149292705877e-10),
}

# (e^r - 1) / r on |r| <= 0.347; error 9.4e-8.
_EXP_FLOAT32 = (0.9999997, 0.49999145, 0.1666764, 0.0418985, 0.008290244)
# (e^r - 1 - r) / r^2 on |r| <= 0.347; error 9.5e-18.
_EXP_FLOAT64 = (
    0.5000000000000011, 0.1666666666666641, 0.04166666666652886, 0.008333333333494989,
    0.0013888888944020169, 0.00019841269506505951, 2.480149265205156e-05, 2.755758546607335e-06,
    2.7630421142923975e-07, 2.5000654059605737e-08,
)  # fmt: skip
# (e^r - 1 - r) / r^2 on |r| <= 0.347; errors in e^r - 1 of 1.8e-8 and 1.1e-18.
_EXPM1 = {
    32: (0.49999997, 0.16666543, 0.0416672, 0.008366595, 0.0013882517),
    64: (
        0.5, 0.16666666666666677, 0.041666666666666505, 0.008333333333321587, 0.0013888888888962951,
        0.00019841269886265112, 2.4801587171748396e-05, 2.7557244039695925e-06,
        2.7557403002413957e-07, 2.510910604614552e-08, 2.0875319025799076e-09,
    ),
}  # fmt: skip
_EXP = {32: (1, *_EXP_FLOAT32), 64: (1, 1, *_EXP_FLOAT64)}


def _reduce(x: Value, offset: int) -> tuple[Value, Value]:
    """r, and an integer whose low bits hold k + offset."""
    head, tail = LN2_PARTS[x.type.bits]
    k, exponent = nearest_multiple(x, LN2, offset)
    return k.multiply_add(-tail, k.multiply_add(-head, x)), exponent


def _within_scale(x: Value) -> Value:
    """`x` limited to where `scale` works. At the lower limit both of its factors are zero, so
    masked logits never touch the processor's slow path for subnormal numbers."""
    limit = 2 * EXPONENT_BIAS[x.type.bits] * LN2
    return clamp(x, -limit, limit)


def scale(x: Value, exponent: Value) -> Value:
    """x 2^k, for `exponent` = k + 2 bias. As two factors, 2^k may exceed the range of floats."""
    fraction = FRACTION_BITS[x.type.bits]
    first = (exponent << (fraction - 1)) & -(1 << fraction)
    return x * from_bits(first) * from_bits((exponent << fraction) - first)


def exp(x: Value) -> Value:
    r, exponent = _reduce(_within_scale(x), 2 * EXPONENT_BIAS[x.type.bits])
    return scale(polynomial(r, _EXP[x.type.bits]), exponent)


def _reduced_expm1(r: Value) -> Value:
    return (r * r).multiply_add(polynomial(r, _EXPM1[r.type.bits]), r)


def half_exp(x: Value) -> Value:
    """e^x / 2 for x >= 0, which is still finite where e^x has just overflowed."""
    r, exponent = _reduce(_within_scale(x), 2 * EXPONENT_BIAS[x.type.bits] - 1)
    return scale(_reduced_expm1(r) + 1, exponent)


def exp_of_sum(high: Value, low: Value) -> tuple[Value, Value]:
    """e^(high + low) for |low| << |high|, to little over half an ulp, as `scale`'s operands."""
    bits = high.type.bits
    head, tail = LN2_PARTS[bits]
    limited = _within_scale(high)
    low = limited.eq(high).select(low, 0)
    k, exponent = nearest_multiple(_within_scale(limited + low), LN2, 2 * EXPONENT_BIAS[bits])
    r, r_error = sum_with_error(k.multiply_add(-head, limited), k.multiply_add(-tail, low))
    linear, linear_error = sum_with_error(r.like(1), r)
    errors = r_error.multiply_add(linear, linear_error)
    return linear + (r * r).multiply_add(polynomial(r, _EXPM1[bits]), errors), exponent


def expm1(x: Value) -> Value:
    bias = EXPONENT_BIAS[x.type.bits]
    r, exponent = _reduce(clamp(x, -40, (bias + 1.25) * LN2), bias - 1)
    # Half of 2^k, because 2^k itself overflows a little before the result does.
    half = power_of_two(exponent)
    result = _reduced_expm1(r).multiply_add(half, half - 0.5) * 2
    # The halving would lose a subnormal's last bit, and the sum the sign of zero.
    return (absolute(x) < 2.0**-60).select(x, result)


def sigmoid(x: Value) -> Value:
    """c / (c + c e^-x). A small c keeps the divisor finite while the result is subnormal."""
    bits, shift = x.type.bits, 64
    bias = EXPONENT_BIAS[bits]
    # At the lower limit the power of two is infinite, which gives zero with no subnormal step.
    r, exponent = _reduce(-clamp(x, -(bias + 1 + shift) * LN2, 40), bias - shift)
    divisor = polynomial(r, _EXP[bits]).multiply_add(power_of_two(exponent), 2.0**-shift)
    return 2.0**-shift / divisor
