"""Logarithms, from x = 2^k (1 + f) with 1 + f near one, and log(1 + f) = 2 atanh(f / (2 + f))."""

import math

from symgraph.compiler.llvm.math.exponential import LN2, LN2_PARTS, exp
from symgraph.compiler.llvm.math.floats import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    absolute,
    from_bits,
    leading_bits,
    polynomial,
    power_of_two,
    sum_with_error,
    to_bits,
)
from symgraph.compiler.llvm.values import FLOAT64, INT32, Value

# (2 atanh s - 2 s) / s^3 in s^2 on |s| <= 0.1716; errors 8.2e-10 and 1.3e-18.
_LOG = {
    32: (0.66666776, 0.39977577, 0.29871127),
    64: (
        0.6666666666666734, 0.39999999999416264, 0.28571428742179544, 0.2222219858373222,
        0.1818356422062676, 0.1531404383614615, 0.14796098246490905,
    ),
}  # fmt: skip
# (2 atanh s - 2 s - 2 s^3 / 3) / s^5 in s^2 on |s| <= 0.1716; error 1.2e-20.
_EXTENDED_LOG = (
    0.4000000000000226, 0.2857142857009686, 0.2222222252042388, 0.18181784321922936,
    0.15386759473924555, 0.13256766498129968, 0.13196816421581944,
)  # fmt: skip
# 1 / ln 10, as a 26-bit head and the rest.
_LOG10_E = (0.4342944771051407, 4.798111141615973e-09)


def _split_normal(x: Value) -> tuple[Value, Value]:
    """The integer k and f, with sqrt(1/2) <= 1 + f < sqrt(2), of a positive normal number."""
    fraction = FRACTION_BITS[x.type.bits]
    # The bits of sqrt(1/2), whose exponent field is bias - 1 and whose significand is sqrt(2).
    lowest = ((EXPONENT_BIAS[x.type.bits] - 2) << fraction) + int(math.sqrt(2) * 2**fraction)
    distance = to_bits(x) - lowest
    return distance >> fraction, from_bits((distance & ((1 << fraction) - 1)) + lowest) - 1


def _to_float(k: Value) -> Value:
    # Through int32: x86 converts vectors of int64 only with AVX-512.
    return k.convert(INT32).convert(k.type.with_kind("f"))


def _split(x: Value) -> tuple[Value, Value]:
    """k as a float and f, of any positive finite number."""
    bits = x.type.bits
    subnormal = x < 2.0 ** (1 - EXPONENT_BIAS[bits])
    k, f = _split_normal(subnormal.select(x * 2.0**bits, x))
    return _to_float(k) - subnormal.select(x.like(bits), 0), f


def _or_special(usual: Value, argument: Value) -> Value:
    """`usual` for a positive finite argument, and the logarithm of any other."""
    special = argument.eq(0).select(-math.inf, (argument < 0).select(math.nan, argument))
    return ((argument > 0) & (argument < math.inf)).select(usual, special)


def _log_near_one(f: Value) -> Value:
    """log(1 + f)."""
    s = f / (f + 2)
    square = s * s
    # 2 s = f - s f, which leaves the exact f as the leading term.
    correction = square.multiply_add(polynomial(square, _LOG[f.type.bits]), -f)
    return s.multiply_add(correction, f)


def _combine(k: Value, f: Value, argument: Value) -> Value:
    """k ln 2 + log(1 + f), or the special value that `argument` has as its logarithm."""
    # Special values enter through k, which keeps them off the critical path of the division.
    return _or_special(k, argument).multiply_add(LN2, _log_near_one(f))


def log(x: Value) -> Value:
    return _combine(*_split(x), x)


def log2(x: Value) -> Value:
    k, f = _split(x)
    return _log_near_one(f).multiply_add(1 / LN2, _or_special(k, x))


def log10(x: Value) -> Value:
    """It is rounded only once, so that a power of ten has a whole logarithm."""
    if x.type.bits == 32:
        return (log(x.convert(FLOAT64)) * (1 / math.log(10))).convert(x.type)
    (head, tail), (factor, rest) = extended_log(x), _LOG10_E
    return _or_special(head * factor + (head * rest + tail * (factor + rest)), x)


def log1p_doubled(x: Value, doublings: Value | None = None) -> Value:
    """log((1 + x) 2^doublings), with +0 for either zero."""
    total = x + 1
    k, f = _split_normal(total)
    # Add back the rounding error of the sum. For a huge sum it is negligible, and 2^-k is invalid.
    lost = (x - (total - 1)) * power_of_two(EXPONENT_BIAS[x.type.bits] - k)
    f = f + (total < 2.0**64).select(lost, 0)
    return _combine(_to_float(k) if doublings is None else _to_float(k) + doublings, f, total)


def log1p(x: Value) -> Value:
    return x.eq(0).select(x, log1p_doubled(x))


def xlogy(x: Value, y: Value) -> Value:
    return (x.eq(0) & y.eq(y)).select(0, x * log(y))


def log_add_exp(x: Value, y: Value) -> Value:
    gap = x.eq(y).select(0, absolute(x - y))  # equal infinities have no difference
    return (x > y).select(x, y) + log1p(exp(-gap))


def extended_log(x: Value) -> tuple[Value, Value]:
    """log x of a positive finite float64 to about 64 bits, as a 26-bit head and the rest."""
    k, f = _split(x)
    inverse = 1 / (f + 2)
    # With a 17-bit head of s, its cube and its products with the halves of f are exact.
    s_head, f_head = leading_bits(f * inverse, 17), leading_bits(f, 26)
    twice = s_head * 2
    s_tail = (-s_head).multiply_add(f - f_head, (-s_head).multiply_add(f_head, f - twice)) * inverse
    s = s_head + s_tail
    square, head_square = s * s, s_head * s_head
    twice_cube = head_square * twice
    cubic_head = leading_bits(twice_cube * (1 / 3), 26)
    # Three times the rest of 2 s^3 / 3, by s^3 - h^3 = (s - h)(s^2 + s h + h^2).
    cubic_tail = (s_tail * 2).multiply_add(
        s.multiply_add(s_head, square + head_square), cubic_head.multiply_add(-3, twice_cube)
    )
    rest = s_tail.multiply_add(2, cubic_tail.multiply_add(1 / 3, k * LN2_PARTS[64][1]))
    total, first_error = sum_with_error(k * LN2_PARTS[64][0], twice)
    total, second_error = sum_with_error(total, cubic_head)
    rest = (square * square * s).multiply_add(
        polynomial(square, _EXTENDED_LOG), rest + (first_error + second_error)
    )
    head = leading_bits(total + rest, 26)
    return head, (total - head) + rest
