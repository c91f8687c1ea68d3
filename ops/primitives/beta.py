"""The logarithm of the beta function, and the differences that are its derivatives.

Gamma functions of large arguments cancel, so their series are subtracted term by term. The
formulas take float64 arrays, the compiler's values or the ONNX exporter's, with a `Toolkit`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import Operand
from symgraph.ops.primitives.functions import BERNOULLI, log_gamma, polygamma
from symgraph.ops.primitives.special import SpecialFunction

_LARGE = 10
"""The argument from which the series are accurate."""


class Toolkit(NamedTuple):
    """What the formulas need besides operators."""

    where: Callable[..., Any]
    replaced: Callable[[Any, Any, Callable[[], Any]], Any]
    """Like `where(condition, other(), result)`, but skips `other` if nothing needs it."""
    floor: Callable[..., Any]
    log: Callable[..., Any]
    log1p: Callable[..., Any]
    lgamma: Callable[..., Any]
    polygamma: Callable[..., Any]


def _replaced(result: Array, condition: Array, other: Callable[[], Array]) -> Array:
    return np.where(condition, other(), result) if condition.any() else result


_NUMPY = Toolkit(np.where, _replaced, np.floor, np.log, np.log1p, log_gamma, polygamma)


def _secant(u: Any, v: Any, coefficients: Sequence[float]) -> Any:
    """`(p(u) - p(v)) / (u - v)` with no subtraction. The coefficients start at the linear term."""
    value = slope = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        value = value * u + coefficient if coefficient else value * u
        slope = slope * v + value
    return slope


def stirling_rest(x: Any) -> Any:
    """`lgamma(x) - ((x - 1/2) log(x) - x + log(2 pi) / 2)`."""
    inverse = 1 / x
    square, total = inverse * inverse, 0.0
    for k, number in reversed([*enumerate(BERNOULLI, 1)]):
        total = total * square + number / (2 * k * (2 * k - 1))
    return total * inverse


def log_beta(a: Any, b: Any, tools: Toolkit) -> Any:
    # Where the poles of two gamma functions cancel, the limit is B(1 - a - b, b).
    total, is_whole = a + b, (tools.floor(a) >= a) & (tools.floor(b) >= b)
    is_limit = is_whole & (total <= 0) & (a * b < 0)
    a, b = (tools.where(is_limit & (x < 0), 1 - total, x) for x in (a, b))
    small, large, total = tools.where(a < b, a, b), tools.where(a < b, b, a), a + b
    is_far = (large >= _LARGE) & (total >= _LARGE)
    first = tools.lgamma(small)

    def by_series() -> Any:
        ratio = small / large
        growth, logarithm = tools.log1p(ratio), tools.log(large)
        shared = stirling_rest(large) - stirling_rest(total) - (large - 0.5) * growth
        one = first - small * (logarithm + growth) + (small + shared)
        both = (small - 0.5) * tools.log(ratio) - small * growth + shared - 0.5 * logarithm
        both = both + (stirling_rest(small) + math.log(2 * math.pi) / 2)
        at_infinity = tools.where(small > 0, -large, large + first)
        return tools.where(large < math.inf, tools.where(small < _LARGE, one, both), at_infinity)

    near = tools.replaced(first, ~is_far, lambda: first + tools.lgamma(large) - tools.lgamma(total))
    return tools.replaced(near, is_far, by_series)


def polygamma_series(order: int) -> list[float]:
    """That of `abs(polygamma(x))` in `1 / x`, from the linear term; or of `log(x) - digamma(x)`."""
    factor = math.factorial(order)
    series = [0.0] * (order - 1) + [factor / order, factor / 2] if order else [0.5]
    for k, number in enumerate(BERNOULLI, 1):
        series += [number * (math.factorial(2 * k + order - 1) / math.factorial(2 * k)), 0]
    return series[:-1]


def polygamma_difference(x: Any, step: Any, order: int, tools: Toolkit) -> Any:
    """Whole steps of the recurrence, then the asymptotic series, for both arguments at once."""
    half = 0.5 * x + 0.5 * step  # the whole sum may overflow
    factor, count = float(math.factorial(order)), _LARGE + 2 * order

    def fall(shift: int, coefficients: Sequence[float]) -> Any:
        """By how much this polynomial in the reciprocal falls over the step."""
        u, v = 1 / (x + shift), 0.5 / (half + shift / 2)
        return step * v * u * _secant(u, v, coefficients)

    total = fall(count, polygamma_series(order))
    for shift in reversed(range(count)):
        total = total + fall(shift, [0.0] * order + [factor])
    if not order:
        total = total + tools.log1p(step / (x + count))
    return tools.replaced(
        -total if order % 2 else total,
        ~((x > 0) & (step > -0.5 * x) & (step < math.inf)),
        lambda: tools.polygamma(x + step, order) - tools.polygamma(x, order),
    )


class BetaLn(SpecialFunction):
    opName = "betaln"
    arity = 2

    def function(self, *arrays: Array) -> Array:
        a, b = np.broadcast_arrays(*arrays)
        return np.asarray(log_beta(a, b, _NUMPY))


class PolygammaDifference(SpecialFunction):
    """`polygamma(x + step) - polygamma(x)`, accurate however small the step is beside `x`."""

    opName = "polygamma_difference"
    arity = 2
    order = Argument[int]("iArgs")

    def __init__(self, x: Operand, step: Operand, order: int = 0) -> None:
        DynamicCustomOp.__init__(self, [x, step], iArgs=[order])

    def prepare(self) -> None:
        if not isinstance(self.order, int) or not 0 <= self.order <= 100:
            raise InvalidArgumentError(f"the order must be from 0 to 100, not {self.order}")

    def function(self, *arrays: Array) -> Array:
        x, step = arrays
        return np.asarray(polygamma_difference(x, step, self.order, _NUMPY))
