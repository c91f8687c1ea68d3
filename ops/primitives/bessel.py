"""The scaled modified Bessel functions `exp(-|x|) I(x)`, and their derivatives.

The usual identities for the derivatives divide by 0 at the origin and cancel for large arguments,
so each derivative has two series of its own, in `z = 2 |x|`.
"""

import math
from functools import cache
from typing import ClassVar, NamedTuple

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import Operand
from symgraph.ops.primitives.special import SpecialFunction

UNIT = 64
"""The power series is in `z / UNIT`, so that its coefficients do not underflow."""


class Series(NamedTuple):
    """Coefficients from the constant term up, for positive `x`."""

    limit: float
    near: list[float]
    """Below the limit, the function is `exp(-z) * near(z / UNIT)`."""
    far: list[float]
    """From the limit on, it is `far(1 / z) / sqrt(z)`."""


@cache
def series(order: int, derivative: int, bits: int) -> Series:
    """Those of that derivative of the function of order 0 or 1, for floats of this width."""
    limit = (20 if bits == 32 else 40) + 5 * (order + derivative)
    tolerance = 1e-9 if bits == 32 else 1e-17

    def kummer(n: int, k: int) -> float:
        """A coefficient for the nth derivative of i0e, which is a multiple of 1F1(1/2; n+1; z)."""
        above = (-1) ** n * math.comb(2 * n, n) * math.comb(2 * k, k) * math.factorial(n) * UNIT**k
        return float(above / (2**n * 4**k * math.factorial(n + k)))

    # For positive x, i1e is i0e plus its slope.
    count = 4 * limit
    near = [sum(kummer(derivative + n, k) for n in range(order + 1)) for k in range(count)]
    sizes = [abs(term) * (limit / UNIT) ** k for k, term in enumerate(near)]
    least = tolerance * sum(sizes)
    last = max(k for k, size in enumerate(sizes) if size > least)

    far, term = list[float](), 1 / math.sqrt(math.pi)
    for k in range(limit - derivative):
        far.append(term * math.prod(-(2 * (k + n) + 1) for n in range(derivative)))
        if abs(far[k] / far[0]) < tolerance * float(limit) ** k:
            break
        term *= ((k + 0.5) ** 2 - order) / (k + 1)
    return Series(limit, near[: last + 1], [0.0] * derivative + far)


def _polynomial(x: Array, coefficients: list[float]) -> Array:
    """In place and in pieces that stay in the cache, which makes it faster than `np.polyval`."""
    result = np.zeros_like(x)
    for start in range(0, len(x), 16384):
        piece, total = x[start : start + 16384], result[start : start + 16384]
        for coefficient in reversed(coefficients):
            total *= piece
            total += coefficient
    return result


class ScaledBessel(SpecialFunction):
    """At 0, a derivative that jumps is the mean of its two sides, which is 0."""

    order: ClassVar[int]
    derivative = Argument[int]("iArgs")

    def __init__(self, x: Operand, derivative: int = 0) -> None:
        DynamicCustomOp.__init__(self, [x], iArgs=[derivative])

    def prepare(self) -> None:
        if not isinstance(self.derivative, int) or not 0 <= self.derivative <= 30:
            raise InvalidArgumentError(f"has derivatives up to order 30, not {self.derivative}")

    def function(self, *arrays: Array) -> Array:
        from scipy.special import i0e, i1e

        [x] = arrays
        if not self.derivative:
            return np.asarray((i0e, i1e)[self.order](x))
        limit, near, far = series(self.order, self.derivative, 64)
        z, result = np.asarray(2 * abs(x)), np.empty(x.shape)
        is_near = z < limit
        small, inverse = z[is_near], 1 / z[~is_near]
        result[is_near] = np.exp(-small) * _polynomial(small / UNIT, near)
        result[~is_near] = np.sqrt(inverse) * _polynomial(inverse, far)
        return result * np.sign(x) if (self.order + self.derivative) % 2 else result


class I0e(ScaledBessel):
    opName = "i0e"
    order = 0


class I1e(ScaledBessel):
    opName = "i1e"
    order = 1
