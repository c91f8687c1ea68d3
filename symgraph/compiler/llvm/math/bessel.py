"""The scaled modified Bessel functions and their derivatives, in float64."""

from symgraph.compiler.llvm.math.exponential import exp
from symgraph.compiler.llvm.math.floats import absolute, at_most, polynomial, replaced, times_sign
from symgraph.compiler.llvm.values import FLOAT64, Value
from symgraph.ops.primitives.bessel import UNIT, series


def scaled_bessel(given: Value, order: int, derivative: int) -> Value:
    x = given.convert(FLOAT64)
    limit, near, far = series(order, derivative, given.type.bits)
    z = at_most(2 * absolute(x), limit)

    def asymptotic() -> Value:
        inverse = 0.5 / absolute(x)
        return inverse.intrinsic("sqrt") * polynomial(inverse, far)

    result = replaced(exp(-z) * polynomial(z * (1 / UNIT), near), z >= limit, asymptotic)
    if (order + derivative) % 2:
        result = x.eq(0).select(x, times_sign(result, x))
    return result.convert(given.type)
