"""The inverse trigonometric functions."""

import math

from symgraph.compiler.llvm.math.floats import absolute, odd_series, times_sign, to_bits
from symgraph.compiler.llvm.values import Value

# (atan x - x) / x^3 in x^2 on |x| <= 1/2; errors 5.5e-9 and 4.1e-18.
_ATAN = {
    32: (-0.33333233, 0.19994165, -0.14174141, 0.10155297, -0.051239207),
    64: (
        -0.3333333333333298, 0.199999999999031, -0.14285714276386496, 0.11111110659711884,
        -0.09090896247333685, 0.07692073957678425, -0.06663811074508398, 0.058583017601512466,
        -0.051220166286215174, 0.041865284128898644, -0.027435222783379842, 0.010116954326725066,
    ),
}  # fmt: skip
# (asin x - x) / x^3 in x^2 on |x| <= 1/2; errors 4.9e-9 and 1.5e-17.
_ASIN = {
    32: (0.16666752, 0.074953094, 0.045469146, 0.024184814, 0.042158224),
    64: (
        0.16666666666665408, 0.07500000000337159, 0.0446428568281846, 0.03038195914381272,
        0.022371757867166886, 0.017359707774363558, 0.013885203622124188, 0.012169432750632477,
        0.006526972884121479, 0.01953112198330836, -0.016228898236115088, 0.03191555675843974,
    ),
}  # fmt: skip


def _angle(rise: Value, run: Value) -> Value:
    """atan(rise / run) in the first quadrant, measured from the nearest of 0, pi/4 and pi/2."""
    flat, steep = rise * 2 <= run, run * 2 < rise
    numerator = flat.select(rise, steep.select(-run, rise - run))
    ratio = numerator / flat.select(run, steep.select(rise, rise + run))
    start = flat.select(0, steep.select(rise.like(math.pi / 2), math.pi / 4))
    return start + odd_series(ratio, ratio * ratio, _ATAN[rise.type.bits])


def atan(x: Value) -> Value:
    return times_sign(_angle(absolute(x), x.like(1)), x)


def atan2(y: Value, x: Value) -> Value:
    rise, run = absolute(y), absolute(x)
    # Two zeros lie on the axis and two infinities on the diagonal; neither has a quotient.
    equal = rise.eq(run)
    # Halving keeps the sum of two large numbers finite.
    factor = ((rise > 1) & (run > 1)).select(x.like(0.5), 1)
    rise = (equal & (rise > 0)).select(1, rise * factor)
    angle = _angle(rise, equal.select(1, run * factor))
    return times_sign((to_bits(x) < 0).select(math.pi - angle, angle), y)


def _reduced_asin(x: Value) -> tuple[Value, Value]:
    """Whether |x| <= 1/2; asin |x| if so, and otherwise acos |x| / 2."""
    magnitude = absolute(x)
    small = magnitude <= 0.5
    square = small.select(x * x, magnitude.multiply_add(-0.5, 0.5))
    sine = small.select(magnitude, square.intrinsic("sqrt"))
    return small, odd_series(sine, square, _ASIN[x.type.bits])


def asin(x: Value) -> Value:
    small, angle = _reduced_asin(x)
    return times_sign(small.select(angle, angle.multiply_add(-2, math.pi / 2)), x)


def acos(x: Value) -> Value:
    small, angle = _reduced_asin(x)
    angle = times_sign(angle, x)
    large = angle.multiply_add(2, (x < 0).select(x.like(math.pi), 0))
    return small.select(math.pi / 2 - angle, large)
