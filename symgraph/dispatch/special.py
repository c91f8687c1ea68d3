"""The ufuncs of `scipy.special`. This is imported only once the user has imported that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from symgraph.core.variable import SDVariable
from symgraph.dispatch.table import NEAREST
from symgraph.dispatch.ufuncs import FORMULAS, Formula, register_formulas
from symgraph.ops.composites import functions
from symgraph.ops.composites.elementwise import Exceptional

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

# Nearer to 0, a quotient's slope cancels, and these series are exact to float64's last bit.
_SERIES_RADIUS = 0.03
_EXPM1_SERIES = [1 / math.factorial(power + 1) for power in range(8)]
_LOG1P_SERIES = [(-1) ** power / (power + 1) for power in range(11)]


def _over_rate(
    sd: SameDiff, function: Formula, series: Sequence[float], x: SDVariable, rate: SDVariable
) -> SDVariable:
    """`function(rate * x) / rate`, with its limit `x`, and that limit's slopes, at a rate of 0."""
    product = rate * sd.where(Exceptional.of(rate.eq(0) & sd.math.is_infinite(x)), 0, x)
    total = series[-1] * product
    for coefficient in series[-2:0:-1]:
        total = (total + coefficient) * product
    is_near = Exceptional.of(abs(product) < _SERIES_RADIUS)
    return sd.where(is_near, x * (1 + total), function(product) / rate)


def _box_cox(sd: SameDiff, logarithm: SDVariable, power: SDVariable) -> SDVariable:
    return _over_rate(sd, sd.math.expm1, _EXPM1_SERIES, logarithm, power)


def _log_inverse_box_cox(sd: SameDiff, y: SDVariable, power: SDVariable) -> SDVariable:
    return _over_rate(sd, sd.math.log1p, _LOG1P_SERIES, y, power)


def _x_log1p_y(sd: SameDiff, x: SDVariable, y: SDVariable) -> SDVariable:
    # Only a logarithm that is not finite is replaced, so the slope by `x` stays right at 0.
    is_void = Exceptional.of(x.eq(0) & ((y <= -1) | y.eq(math.inf)))
    return x * sd.where(is_void, 0, sd.math.log1p(y))


def _relative_entropy(sd: SameDiff, x: SDVariable, y: SDVariable) -> SDVariable:
    # The ratio is of `x` and `y` themselves, so that stabilising finds what they were made from.
    ratio = x / y
    value = sd.where(Exceptional.of(x.eq(0) & y.eq(0)), 0, sd.math.xlogy(x, ratio))
    # The ratio of two positive numbers may be out of range where its logarithm is not.
    is_extreme = (ratio < float(np.finfo(ratio.dtype).tiny)) | ratio.eq(math.inf)
    is_extreme = Exceptional.of(is_extreme & (sd.math.min(x, y) > 0))
    value = sd.where(is_extreme, x * (sd.math.log(x) - sd.math.log(y)), value)
    is_outside = (sd.math.min(x, y) < 0) | Exceptional.of(ratio < 0)  # `y` may be -0.0
    return sd.where(is_outside, math.inf, value)


def _huber(sd: SameDiff, delta: SDVariable, r: SDVariable) -> SDVariable:
    loss = sd.where(abs(r) <= delta, r * r / 2, delta * (abs(r) - delta / 2))
    return sd.where(delta < 0, math.inf, loss)


def _pseudo_huber(sd: SameDiff, delta: SDVariable, r: SDVariable) -> SDVariable:
    # This form does not cancel for a small `r`.
    divisor = functions.Hypot.of(delta, r) + delta
    loss = delta * r * (r / sd.where(Exceptional.of(divisor.eq(0)), 1, divisor))
    loss = sd.where(Exceptional.of(sd.math.is_infinite(r)), delta * abs(r), loss)
    loss = sd.where(Exceptional.of((delta.eq(0) | r.eq(0)) & sd.math.is_nan(loss)), 0, loss)
    return sd.where(delta < 0, math.inf, loss)


register_formulas(
    {
        special.expit: lambda sd, x: sd.nn.sigmoid(x),
        special.log_expit: lambda sd, x: sd.nn.log_sigmoid(x),
        special.logit: lambda sd, p: sd.math.log(p) - sd.math.log1p(-p),
        special.erf: lambda sd, x: sd.math.erf(x),
        special.erfc: lambda sd, x: sd.math.erfc(x),
        special.erfinv: lambda sd, x: functions.InverseErf.of(x),
        special.erfcinv: lambda sd, x: functions.InverseErfc.of(x),
        special.ndtr: lambda sd, x: functions.Ndtr.of(x),
        special.log_ndtr: lambda sd, x: sd.math.log_ndtr(x),
        special.ndtri: lambda sd, p: sd.math.ndtri(p),
        special.gamma: lambda sd, x: functions.Gamma.of(x),
        special.gammaln: lambda sd, x: sd.math.lgamma(x),
        special.digamma: lambda sd, x: sd.math.digamma(x),
        special.beta: lambda sd, a, b: functions.Beta.of(a, b),
        special.betaln: lambda sd, a, b: sd.math.betaln(a, b),
        special.i0e: lambda sd, x: sd.math.i0e(x),
        special.i1e: lambda sd, x: sd.math.i1e(x),
        special.xlogy: lambda sd, x, y: sd.math.xlogy(x, y),
        special.xlog1py: _x_log1p_y,
        special.entr: lambda sd, x: sd.where(
            Exceptional.of(x < 0), -math.inf, -sd.math.xlogy(x, x)
        ),
        special.rel_entr: _relative_entropy,
        special.kl_div: lambda sd, x, y: _relative_entropy(sd, x, y) + (y - x),
        special.huber: _huber,
        special.pseudo_huber: _pseudo_huber,
        special.boxcox: lambda sd, x, power: _box_cox(sd, sd.math.log(x), power),
        special.boxcox1p: lambda sd, x, power: _box_cox(sd, sd.math.log1p(x), power),
        special.inv_boxcox: lambda sd, y, power: sd.math.exp(_log_inverse_box_cox(sd, y, power)),
        special.inv_boxcox1p: lambda sd, y, power: sd.math.expm1(
            _log_inverse_box_cox(sd, y, power)
        ),
        special.exprel: lambda sd, x: sd.where(
            Exceptional.of(x.eq(math.inf)), x, _box_cox(sd, sd.scalar(1, x.dtype), x)
        ),
        special.log1p: lambda sd, x: sd.math.log1p(x),
        special.expm1: lambda sd, x: sd.math.expm1(x),
        special.cosm1: lambda sd, x: -2 * sd.math.square(sd.math.sin(x / 2)),
        special.exp10: lambda sd, x: 10**x,
        special.exp2: FORMULAS[np.exp2],
        special.cbrt: FORMULAS[np.cbrt],
    }
)
NEAREST.update(
    {
        special.i0: "Use i0e, which is i0(x) * exp(-abs(x)).",
        special.i1: "Use i1e, which is i1(x) * exp(-abs(x)).",
        special.binom: "Use gammaln or betaln.",
        special.poch: "Use gammaln.",
        special.rgamma: "Use gamma or gammaln.",
        special.erfcx: "Use log_ndtr: erfcx(x) is 2 * exp(x**2 + log_ndtr(-sqrt(2) * x)).",
    }
)
