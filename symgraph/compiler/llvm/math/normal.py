"""The normal distribution's tails and quantiles."""

import math

from symgraph.compiler.llvm.math.error_function import bell, reciprocal_erfcx
from symgraph.compiler.llvm.math.exponential import scale
from symgraph.compiler.llvm.math.floats import absolute, at_most, polynomial, replaced, times_sign
from symgraph.compiler.llvm.math.logarithm import log, log1p
from symgraph.compiler.llvm.values import FLOAT64, Value

# With w = -log(4 p (1 - p)), the first is ndtri(p) / (p - 1/2) in w - 3 on w <= 6, and the second
# is |ndtri(p)| / sqrt(w) in 1 / log(w) - 3/8 on 6 <= w <= 744. Both are Chebyshev interpolants.
_CENTRE = {
    32: (
        4.59207026, 0.6834339882, -0.01622998627, -0.002365070681, 0.0005518326272,
        -3.597874864e-05, -4.999575605e-06, 1.278299895e-06, -5.490427167e-08, -1.673812147e-08,
        1.907826167e-09, 5.572366292e-11,
    ),
    64: (
        4.592070249249979, 0.6834339893069469, -0.016229897304554753, -0.0023650792190287786,
        0.0005517167409607044, -3.5967474721093825e-05, -4.944096544428074e-06,
        1.2727509831035522e-06, -6.700183591839558e-08, -1.546351733480706e-08,
        3.1418095618876043e-09, -8.888488165031119e-11, -4.901250898160247e-11,
        7.633826467850116e-12, 1.7510174259729262e-14, -1.4970785701812224e-13,
        1.7929406316170647e-14, 7.751569722045555e-16, -4.597532717955962e-16,
        3.641431472870731e-17, 5.77318459327066e-18, -1.1076537582579663e-18,
        -2.8874222269341907e-20, 1.2265504979405955e-20,
    ),
}  # fmt: skip
_TAIL = {
    32: (
        1.353780225, -0.2594117992, 0.3571682282, 0.4344239225, -3.48613851, 9.183056855,
        -12.78538469, -3.795073734, 54.18276477, -491.5598267, 2984.092277, -989.9023466,
        -19650.20402,
    ),
    64: (
        1.353780244016088, -0.25941151640026044, 0.35712925462213446, 0.4342753694398978,
        -3.472855945909842, 9.207965169574036, -14.475637585966478, -5.921609477695546,
        157.6721534327439, -388.59039580679377, -549.2367842339744, -3010.862730189015,
        68538.50213201174, -103683.43780067246, -2534549.0496174362, 13948028.52922097,
        74910728.48352094, -1002125434.1184543, -1312783709.5439541, 54538610501.633545,
        -11552302539.45502, -2360195025821.7905, 1529566814746.2856, 81857643892613.31,
        -41166629349269.43, -2241553300091804.8, 95522066011031.12, 4.70403506326721e+16,
        2.6869141545769476e+16, -7.214628889079907e+17, -9.062068933130093e+17,
        7.458959074218694e+18, 1.5026964115620315e+19, -4.368384005680534e+19,
        -1.3352276039171698e+20, 6.7801863309199606e+19, 5.0952350547131865e+20,
        4.2227346639943126e+20,
    ),
}  # fmt: skip


def _tail(x: Value) -> tuple[Value, Value]:
    """exp(-x^2 / 2), and that divided by twice the probability beyond |x|."""
    magnitude = absolute(x)
    return scale(*bell(at_most(magnitude, 40), 0.5)), reciprocal_erfcx(magnitude * math.sqrt(0.5))


def log_ndtr(x: Value) -> Value:
    gaussian, divisor = _tail(x)
    is_left = x < 0
    logarithm = log1p(is_left.select(2 * divisor - 1, -0.5 * gaussian / divisor))
    return is_left.select(-0.5 * x * x - logarithm, logarithm)


def inverse_mills_ratio(x: Value) -> Value:
    gaussian, divisor = _tail(x)
    ratio = (x < 0).select(divisor, gaussian / (2 - gaussian / divisor)) * math.sqrt(2 / math.pi)
    # Far to the left the ratio is -x, whereas the divisor may overflow.
    return (x < -1e9).select(-x, ratio)


def ndtri(given: Value) -> Value:
    p, bits = given.convert(FLOAT64), given.type.bits
    w = -log(4 * p * (1 - p))

    def tail() -> Value:
        size = w.intrinsic("sqrt") * polynomial(1 / log(at_most(w, 744)) - 0.375, _TAIL[bits])
        return times_sign(size, p - 0.5)

    return replaced((p - 0.5) * polynomial(w - 3, _CENTRE[bits]), w > 6, tail).convert(given.type)
