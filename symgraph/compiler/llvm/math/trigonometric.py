"""sin, cos and tan, from x = k pi/2 + r with a whole k and |r| <= pi/4."""

import math

from symgraph.compiler.llvm.function import Variable
from symgraph.compiler.llvm.math.floats import (
    absolute,
    from_bits,
    nearest_multiple,
    odd_series,
    polynomial,
    round_half_even,
    sum_with_error,
    times_sign,
)
from symgraph.compiler.llvm.values import FLOAT64, Value

# pi/2 in pieces of 33 bits, whose products with k are exact up to the limit, and the rest.
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32)
_REDUCTION_LIMIT = 2.0**20

# (sin r - r) / r^3 in r^2 on |r| <= 0.786; errors 4.1e-9 and 3.8e-18.
_SIN = {
    32: (-0.16666655, 0.008332188, -0.00019518094),
    64: (
        -0.1666666666666663, 0.00833333333332184, -0.00019841269829358544, 2.7557313538524187e-06,
        -2.505073439116754e-08, 1.5895433401512522e-10,
    ),
}  # fmt: skip
# (cos r - 1) / r^2 in r^2 on |r| <= 0.786; errors 1.2e-10 and 5.9e-20.
_COS = {
    32: (-0.5, 0.041666646, -0.001388731, 2.4432355e-05),
    64: (
        -0.5, 0.041666666666666595, -0.0013888888888873316, 2.4801587288974463e-05,
        -2.755731420657867e-07, 2.0875703704782794e-09, -1.135865006431891e-11,
    ),
}  # fmt: skip
# (r cot r - 1) / r^2 in r^2 on |r| <= 0.786; errors 6.1e-9 and 6.1e-18.
_COT = {
    32: (-0.33333305, -0.022226539, -0.0020962695, -0.00024820815),
    64: (
        -0.33333333333333454, -0.022222222222146034, -0.0021164021180671176, -0.0002116401937810133,
        -2.1377907509749788e-05, -2.1640079557958142e-06, -2.2014834566251648e-07,
        -2.1026421791264124e-08, -3.103114908432722e-09,
    ),
}  # fmt: skip


def _reduce(x: Value, offset: int = 0) -> tuple[Value, Value]:
    """r, and an integer whose low bits hold k + offset. The work is done in float64."""
    wide = x.convert(FLOAT64)
    k, quadrant = nearest_multiple(wide, math.pi / 2, offset)
    r = k.multiply_add(-_HALF_PI[0], wide)
    if x.type.bits == 32:
        r = k.multiply_add(-sum(_HALF_PI[1:]), r)
    else:
        r, first_error = sum_with_error(r, k * -_HALF_PI[1])
        r, second_error = sum_with_error(r, k * -_HALF_PI[2])
        # Subtracted, so that r = -0 keeps its sign.
        r = r - k.multiply_add(_HALF_PI[3], -(first_error + second_error))
    return r.convert(x.type), quadrant.convert(x.type.with_kind("i"))


def _with_huge_arguments(name: str, x: Value, result: Value) -> Value:
    """`result`, with the C library's answer in the lanes that are too large to reduce here."""
    function, lanes = x.function, x.type.lanes
    huge = absolute(x) > _REDUCTION_LIMIT
    answer = Variable(result)
    with function.when(huge.any()):
        # A loop over memory is one call to compile, where a vector would be one for each lane.
        scratch = Variable(x)
        with function.loop(0, lanes) as lane:
            argument = scratch.address.load(x.type.with_lanes(1), lane)
            scratch.address.store(argument.intrinsic(name), lane)
        answer.set(huge.select(scratch.get(), result))
    return answer.get()


def _shifted_sine(x: Value, quarter_turns: int) -> Value:
    bits = x.type.bits
    r, quadrant = _reduce(x, quarter_turns)
    square = r * r
    sine, cosine = odd_series(r, square, _SIN[bits]), polynomial(square, (1, *_COS[bits]))
    return times_sign((quadrant & 1).eq(0).select(sine, cosine), from_bits(quadrant << (bits - 2)))


def sin(x: Value) -> Value:
    return _with_huge_arguments("sin", x, _shifted_sine(x, 0))


def cos(x: Value) -> Value:
    return _with_huge_arguments("cos", x, _shifted_sine(x, 1))


def tan(x: Value) -> Value:
    r, quadrant = _reduce(x)
    r_cot_r = polynomial(r * r, (1, *_COT[x.type.bits]))
    even = (quadrant & 1).eq(0)
    return _with_huge_arguments("tan", x, even.select(r, -r_cot_r) / even.select(r_cot_r, r))


def _reduce_half_turns(x: Value) -> tuple[Value, Value, Value]:
    """With f = x - round(x), which is exact: f, whether |f| <= 1/4, and pi |f| or pi/2 - pi |f|."""
    f = x - round_half_even(x)
    is_near = absolute(f) <= 0.25
    return f, is_near, is_near.select(absolute(f), 0.5 - absolute(f)) * math.pi


def absolute_sin_pi(x: Value) -> Value:
    """|sin(pi x)|."""
    _, is_near, r = _reduce_half_turns(x)
    square, bits = r * r, x.type.bits
    return is_near.select(odd_series(r, square, _SIN[bits]), polynomial(square, (1, *_COS[bits])))


def cot_pi(x: Value) -> Value:
    """cot(pi x)."""
    f, is_near, r = _reduce_half_turns(x)
    r_cot_r = polynomial(r * r, (1, *_COT[x.type.bits]))
    return times_sign(is_near.select(r_cot_r, r) / is_near.select(r, r_cot_r), f)
