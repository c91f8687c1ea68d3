"""Gradients of the special functions of statistics."""

import math

from symgraph.core.dtypes import FLOAT64
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.elementwise import Exceptional
from symgraph.ops.primitives.bessel import I0e, I1e, ScaledBessel
from symgraph.ops.primitives.beta import BetaLn, PolygammaDifference
from symgraph.ops.primitives.elementwise import Where, cast, gate
from symgraph.ops.primitives.functions import Exp, Log, Polygamma
from symgraph.ops.primitives.logic import Greater, Less
from symgraph.ops.primitives.special import InverseMillsRatio, LogNdtr, Ndtri, XLogY

# The asymptotic series in 1 / x^2 of minus the slope of the inverse Mills ratio, below -20.
_MILLS_TAIL = (
    1, -1, 6, -50, 518, -6354, 89782, -1435330, 25625910, -505785122, 10944711398, -257834384850,
)  # fmt: skip


@gradient(XLogY)
def xlogy(op: XLogY, grad: SDVariable) -> Gradients:
    x, y = (cast(variable, op.output.dtype) for variable in op.inputs)
    # Only 0 / 0 is left out, so that the mixed derivative stays right elsewhere at x = 0.
    return [grad * Log.of(y), Where.of(Exceptional.of(x.eq(0) & y.eq(0)), 0, grad * (x / y))]


@gradient(LogNdtr)
def log_ndtr(op: LogNdtr, grad: SDVariable) -> Gradients:
    return [grad * InverseMillsRatio.of(op.arg())]


@gradient(InverseMillsRatio)
def inverse_mills_ratio(op: InverseMillsRatio, grad: SDVariable) -> Gradients:
    """`x + ratio` cancels on the left: float64 absorbs that at first, and then a series serves."""
    x = cast(op.arg(), FLOAT64)
    is_far = Less.guard(x, -20)
    near = gate(is_far, -20, gate(Greater.guard(x, 40), 40, x))
    ratio, inverse = InverseMillsRatio.of(near), 1 / gate(is_far, x, -20)
    square = inverse * inverse
    series = square * float(_MILLS_TAIL[-1])
    for coefficient in reversed(_MILLS_TAIL[1:-1]):
        series = (series + float(coefficient)) * square
    return [-grad * cast(gate(is_far, series + _MILLS_TAIL[0], ratio * (near + ratio)), grad.dtype)]


@gradient(Ndtri)
def ndtri(op: Ndtri, grad: SDVariable) -> Gradients:
    # The exponential magnifies the rounding of the quantile by its square.
    y = Ndtri.of(cast(op.arg(), FLOAT64))
    return [grad * (math.sqrt(2 * math.pi) * Exp.of(y * y / 2))]


@gradient(BetaLn)
def betaln(op: BetaLn, grad: SDVariable) -> Gradients:
    # If both arguments grow with one variable, the terms of its second derivative cancel.
    a, b = (cast(variable, FLOAT64) for variable in op.inputs)
    return [-grad * PolygammaDifference.of(a, b), -grad * PolygammaDifference.of(b, a)]


@gradient(PolygammaDifference)
def polygamma_difference(op: PolygammaDifference, grad: SDVariable) -> Gradients:
    x, step = op.inputs
    by_x = PolygammaDifference.of(x, step, op.order + 1)
    return [grad * by_x, grad * Polygamma.of(x + step, op.order + 1)]


@gradient(I0e, I1e)
def scaled_bessel(op: ScaledBessel, grad: SDVariable) -> Gradients:
    return [grad * type(op)(op.arg(), op.derivative + 1).outputVariable()]
