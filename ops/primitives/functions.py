"""Roots, exponentials, trigonometry and special functions, elementwise."""

import math
from collections.abc import Sequence

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import FLOAT64, Array, DType, require_kind
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import Operand
from symgraph.ops.primitives.elementwise import Elementwise, RealFunction

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
"""The Bernoulli numbers B2, B4, ..., for the asymptotic series of the gamma functions."""


class Sqrt(Elementwise):
    opName = "sqrt"
    ufunc = np.sqrt


class Exp(Elementwise):
    opName = "exp"
    ufunc = np.exp


class Expm1(Elementwise):
    opName = "expm1"
    ufunc = np.expm1


class Log(Elementwise):
    opName = "log"
    ufunc = np.log


class Log2(Elementwise):
    opName = "log2"
    ufunc = np.log2


class Log10(RealFunction):
    opName = "log10"

    def function(self, x: Array) -> Array:
        # On some processors, NumPy's float32 kernel misses the powers of ten.
        return np.asarray(np.log10(x, dtype=FLOAT64), x.dtype)


class Log1p(Elementwise):
    opName = "log1p"
    ufunc = np.log1p


class Sin(Elementwise):
    opName = "sin"
    ufunc = np.sin


class Cos(Elementwise):
    opName = "cos"
    ufunc = np.cos


class Tan(Elementwise):
    opName = "tan"
    ufunc = np.tan


class Asin(Elementwise):
    opName = "asin"
    ufunc = np.arcsin


class Acos(Elementwise):
    opName = "acos"
    ufunc = np.arccos


class Atan(Elementwise):
    opName = "atan"
    ufunc = np.arctan


class Atan2(Elementwise):
    opName = "atan2"
    ufunc = np.arctan2


class Sinh(Elementwise):
    opName = "sinh"
    ufunc = np.sinh


class Cosh(Elementwise):
    opName = "cosh"
    ufunc = np.cosh


class Tanh(Elementwise):
    opName = "tanh"
    ufunc = np.tanh


class Asinh(Elementwise):
    opName = "asinh"
    ufunc = np.arcsinh


class Acosh(Elementwise):
    opName = "acosh"
    ufunc = np.arccosh


class Atanh(Elementwise):
    opName = "atanh"
    ufunc = np.arctanh


class Erf(RealFunction):
    opName = "erf"

    def function(self, x: Array) -> Array:
        from scipy.special import erf

        return np.asarray(erf(x))


class Erfc(RealFunction):
    opName = "erfc"

    def function(self, x: Array) -> Array:
        from scipy.special import erfc

        return np.asarray(erfc(x))


class Relu(Elementwise):
    """`max(x, 0)` with slope 0 at 0, where `Maximum` would have one half."""

    opName = "relu"

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "fiu", "x")
        return [dtypes[0]] * 2

    def compute(self, *arrays: Array) -> Array:
        return np.maximum(arrays[0], 0)


class Sigmoid(RealFunction):
    opName = "sigmoid"

    def function(self, x: Array) -> Array:
        small = np.exp(-np.abs(x))  # never overflows, and keeps the precision of tiny results
        return np.maximum(small, x >= 0) / (1 + small)  # type: ignore[no-any-return]


def _zeta(power: int, x: Array) -> Array:
    """Hurwitz's. SciPy adds a term for each unit below 0, so far to the left it is reflected."""
    from scipy.special import zeta

    x = x.astype(FLOAT64, copy=False)
    is_far = (x < -100) & (x > -np.inf)
    near = np.where(is_far, x - np.floor(x), x)
    result = np.asarray(zeta(power, near))
    result[is_far] += (-1) ** power * (zeta(power, 1 - near[is_far]) - zeta(power, 1 - x[is_far]))
    return result


def _trigamma(x: Array) -> Array:
    """Ten steps of the recurrence, then the asymptotic series: far quicker than SciPy's zeta."""
    inverse = 1 / (x + 10)
    series = np.polyval(np.array([*BERNOULLI[::-1], 1], x.dtype), inverse * inverse)
    result = np.asarray(inverse * (series + inverse / 2))
    for shift in reversed(range(10)):
        result += (1 / (x + shift)) ** 2
    result[x < 0] = _zeta(2, x[x < 0])
    return result


def log_gamma(x: Array) -> Array:
    from scipy.special import gammaln

    return np.where(x == -np.inf, np.inf, gammaln(x))  # as in C, and unlike SciPy


def polygamma(x: Array, order: int) -> Array:
    from scipy.special import digamma

    if order == 0:
        return np.asarray(digamma(x))
    if order == 1:
        return _trigamma(x)
    factor = (-1.0) ** (order + 1) * math.factorial(order)
    return np.asarray(factor * _zeta(order + 1, x))


class LogGamma(RealFunction):
    opName = "lgamma"

    def function(self, x: Array) -> Array:
        return log_gamma(x)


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
        return polygamma(x, self.order)
