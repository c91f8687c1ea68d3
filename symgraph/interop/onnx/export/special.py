"""The special functions, for which ONNX has no operators. Each is computed in float64."""

import math
from collections.abc import Callable

from numpy.polynomial import Polynomial

from symgraph.core.dtypes import FLOAT64
from symgraph.interop.onnx.export import elementwise
from symgraph.interop.onnx.export.nodes import (
    ENTRIES,
    Call,
    NodeWriter,
    NotExportableError,
    OnnxValue,
    exports,
)
from symgraph.interop.onnx.export.reals import Real, polynomial, where
from symgraph.ops.primitives import bessel, beta, functions, special

_ROOT_HALF, _HALF_LOG_2_PI = math.sqrt(0.5), math.log(2 * math.pi) / 2
_ERF_SERIES = [
    2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(13)
]
_SHIFT = 10
"""From here on, the asymptotic series of the gamma functions are accurate."""
_HIGHEST_ORDER = 20


def _log(x: Real) -> Real:
    # onnxruntime takes a subnormal number for the smallest normal one.
    is_tiny = x < 1e-300
    return where(is_tiny, x * 2.0**100, x).map("Log") - where(is_tiny, 100 * math.log(2), 0)


def _log1p(x: Real) -> Real:
    return Real(x.node, elementwise.log1p(x.node, x.value))


def _gaussian(x: Real, factor: float) -> Real:
    """`exp(-factor * x**2)`. The head of `x` has an exact square, so the tail loses no digits."""
    size = where(abs(x) > 40, 40, abs(x))
    head = (size * 1024).map("Floor") / 1024
    return (head * head * -factor).map("Exp") * ((head - size) * (head + size) * factor).map("Exp")


def _erfcx(x: Real) -> Real:
    """`exp(x**2) * erfc(x)` for `x >= 0`.

    It is an integral of `exp(-t**2) * x / (x**2 + t**2)`. The midpoint rule with a step of one
    half gives that to the last digit, once the residue of the poles at `t = ±ix` is added.
    """
    nodes = [((n + 0.5) / 2) ** 2 for n in reversed(range(13))]
    first, *rest = (math.exp(-square) / math.pi / (x + square / x) for square in nodes)
    poles = 2 * (x * x).map("Exp") / (1 + (4 * math.pi * x).map("Exp"))
    return sum(rest, first) + where(x < 2 * math.pi, poles, 0)


def _erfc(x: Real) -> Real:
    tail = _gaussian(x, 1) * _erfcx(abs(x))
    return where(x < 0, 2 - tail, tail)


def _erf(x: Real) -> Real:
    far = x.map("Sign") * (1 - _erfc(abs(x)))
    return where(abs(x) < 0.5, x * polynomial(x * x, _ERF_SERIES), far)


def _log_ndtr(x: Real) -> Real:
    scaled = _erfcx(abs(x) * _ROOT_HALF) / 2
    return where(x < 0, _log(scaled) - x / 2 * x, _log1p(-_gaussian(x, 0.5) * scaled))


def _inverse_mills_ratio(x: Real) -> Real:
    scaled, gaussian = _erfcx(abs(x) * _ROOT_HALF), _gaussian(x, 0.5)
    ratio = where(x < 0, 1 / scaled, gaussian / (2 - gaussian * scaled)) * math.sqrt(2 / math.pi)
    return where(x < -1e9, -x, ratio)


def _quantile_series(count: int) -> list[float]:
    """That of `ndtri(1/2 + d) / d` in `d**2`, from the equation `y'' = y * y'**2`."""
    terms = [1.0]
    for k in range(1, count):
        terms.append(sum(terms[m] * terms[k - 1 - m] / ((m + 1) * (2 * m + 1)) for m in range(k)))
    return [math.sqrt(2 * math.pi) * c * math.pi**k / (2 * k + 1) for k, c in enumerate(terms)]


def _ndtri(p: Real) -> Real:
    """Halley's method on the logarithm of the tail, from a start that is within 0.003."""
    offset = p - 0.5
    target = _log(where(offset < 0, p, 1 - p))
    root = (-2 * target).map("Sqrt")
    size = root - polynomial(root, [2.30753, 0.27061]) / polynomial(root, [1, 0.99229, 0.04481])
    for _ in range(2):
        scaled = _erfcx(size * _ROOT_HALF)
        slope = math.sqrt(2 / math.pi) / scaled
        step = ((scaled / 2).map("Log") - size * size / 2 - target) / slope
        size = size + step / (1 + step * (slope - size) / 2)
    tail = where(target.eq(-math.inf), math.inf, size) * offset.map("Sign")
    return where(
        abs(offset) < 0.2, offset * polynomial(offset * offset, _quantile_series(20)), tail
    )


def _scaled_bessel(op: bessel.ScaledBessel, x: Real) -> Real:
    limit, near, far = bessel.series(op.order, op.derivative, 64)
    z, inverse = 2 * abs(x), 0.5 / abs(x)
    small = (-z).map("Exp") * polynomial(z / bessel.UNIT, near)
    result = where(z < limit, small, inverse.map("Sqrt") * polynomial(inverse, far))
    return result * x.map("Sign") if (op.order + op.derivative) % 2 else result


def _angle(x: Real) -> Real:
    """`pi * x` less whole half turns, which are taken off before the product is rounded."""
    return math.pi * (x - x.map("Round"))


def _log_gamma(x: Real) -> Real:
    y = abs(x)
    is_small, rising = y < _SHIFT, y + 1
    for step in range(2, _SHIFT):
        rising = rising * (y + step)
    z = where(is_small, y + _SHIFT, y)
    value = (z - 0.5) * (z.map("Log") - 1) + (_HALF_LOG_2_PI - 0.5) + beta.stirling_rest(z)
    value = where(y.eq(1) | y.eq(2), 0, value - where(is_small, _log(rising) + _log(y), 0))
    reflected = math.log(math.pi) - _log(abs(_angle(x).map("Sin"))) - _log(y) - value
    return where(y.eq(math.inf), math.inf, where(x < 0, reflected, value))


def _polygamma(x: Real, order: int) -> Real:
    """The recurrence and the asymptotic series, and for a negative `x` the reflection."""
    if order > _HIGHEST_ORDER:
        raise NotExportableError(f"it has an ONNX form only up to order {_HIGHEST_ORDER}")
    y, count, factor = where(x < 0, 1 - x, x), _SHIFT + 2 * order, math.factorial(order)
    total = polynomial(1 / (y + count), [0, *beta.polygamma_series(order)])
    for shift in reversed(range(count)):
        total = total + factor / y.apply("Pow", y + shift, order + 1)
    value = total * (-1) ** (order + 1) if order else (y + count).map("Log") - total
    derivative, angle = Polynomial([0, math.pi]), _angle(x)
    for _ in range(order):  # Each derivative of the cotangent is a polynomial in the cotangent.
        derivative = derivative.deriv() * Polynomial([-math.pi, 0, -math.pi])
    cotangent = (math.pi * (0.5 - abs(x - x.map("Round")))).map("Sin") / angle.map("Sin")
    reflected = value * (-1) ** order - polynomial(cotangent, [*map(float, derivative.coef)])
    is_left, at_pole = (x <= 0, math.inf * (-1) ** (order + 1)) if order else (x < 0, math.nan)
    return where(is_left, where(x.eq(x.map("Floor")), at_pole, reflected), value)


_TOOLS = beta.Toolkit(
    where,
    lambda result, condition, other: where(condition, other(), result),
    lambda x: x.map("Floor"),
    _log,
    _log1p,
    _log_gamma,
    _polygamma,
)
_FORMULAS: dict[type, Callable[..., Real]] = {
    special.LogNdtr: lambda op, x: _log_ndtr(x),
    special.InverseMillsRatio: lambda op, x: _inverse_mills_ratio(x),
    special.Ndtri: lambda op, p: _ndtri(p),
    bessel.I0e: _scaled_bessel,
    bessel.I1e: _scaled_bessel,
    functions.LogGamma: lambda op, x: _log_gamma(x),
    functions.Polygamma: lambda op, x: _polygamma(x, op.order),
    beta.BetaLn: lambda op, a, b: beta.log_beta(a, b, _TOOLS),
    beta.PolygammaDifference: lambda op, x, step: beta.polygamma_difference(
        x, step, op.order, _TOOLS
    ),
}


def _special(node: NodeWriter, call: Call) -> OnnxValue:
    inputs = (Real(node, node.cast(x, FLOAT64)) for x in call.inputs)
    return _FORMULAS[type(call.op)](call.op, *inputs).value


ENTRIES.update(dict.fromkeys(_FORMULAS, _special))


@exports(functions.Erf, functions.Erfc)
def _error_function(node: NodeWriter, call: Call) -> OnnxValue:
    """onnxruntime has `Erf` only up to float32."""
    if call.dtype != FLOAT64:
        return elementwise.formula(node, call)
    x = Real(node, node.cast(call.inputs[0], FLOAT64))
    return (_erf(x) if type(call.op) is functions.Erf else _erfc(x)).value
