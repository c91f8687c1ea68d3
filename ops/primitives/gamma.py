"""The logarithm of the gamma function and its derivatives, from SciPy."""

from __future__ import annotations

import math

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import FLOAT64, Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import Operand
from symgraph.ops.primitives.elementwise import RealFunction


def _trigamma(x: Array) -> Array:
    """Ten steps of the recurrence, then the asymptotic series: far quicker than SciPy's zeta."""
    from scipy.special import zeta

    inverse = 1 / (x + 10)
    bernoulli = [-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1]
    series = np.polyval(np.array(bernoulli, x.dtype), inverse * inverse)
    result = np.asarray(inverse * (series + inverse / 2))
    for shift in reversed(range(10)):
        result += (1 / (x + shift)) ** 2
    result[x < 0] = zeta(2, x[x < 0].astype(FLOAT64))
    return result


class LogGamma(RealFunction):
    opName = "lgamma"

    def function(self, x: Array) -> Array:
        from scipy.special import gammaln

        return np.where(x == -np.inf, np.inf, gammaln(x))  # as in C, and unlike SciPy


class Polygamma(RealFunction):
    """Order 0 is the digamma function."""

    opName = "polygamma"
    order = Argument[int]("iArgs")

    def __init__(self, x: Operand, order: int = 0) -> None:
        DynamicCustomOp.__init__(self, [x], iArgs=[order])

    def prepare(self) -> None:
        # The formula needs the order's factorial, and 171! overflows.
        if not isinstance(self.order, int) or not 0 <= self.order <= 170:
            raise InvalidArgumentError(f"the order must be from 0 to 170, not {self.order}")

    def function(self, x: Array) -> Array:
        from scipy.special import digamma, zeta

        if self.order == 0:
            return np.asarray(digamma(x))
        if self.order == 1:
            return _trigamma(x)
        factor = (-1.0) ** (self.order + 1) * math.factorial(self.order)
        return np.asarray(factor * zeta(self.order + 1, x.astype(FLOAT64, copy=False)))
