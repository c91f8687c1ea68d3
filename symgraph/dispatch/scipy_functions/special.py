"""The functions of `scipy.special` that are no ufuncs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from symgraph.core.dtypes import FLOAT32, FLOAT64, is_floating
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import Axes, as_integer, normalize_axes
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import Fixed, entry, variable, variables, with_rank
from symgraph.dispatch.table import NEAREST
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.reductions import largest
from symgraph.ops.primitives.views import flattened, reshape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(special.logsumexp)
def logsumexp(
    sd: SameDiff,
    a: Any,
    axis: Axes = None,
    b: Any = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    if b is None and not return_sign:
        return sd.math.log_sum_exp(with_rank(variable(sd, a), 1), axis, keepdims)
    dtype, (a, b) = widened(*variables(sd, a, 1 if b is None else b))
    a, is_absent = with_rank(a, 1), b.eq(0)
    present = sd.where(is_absent, -math.inf, a)
    axes = normalize_axes(axis, present.ndim)
    top = largest(present, axes)
    shift = sd.where(sd.math.is_finite(top), top, 0)
    # A term of weight 0 stays, since its weight has a slope. It only must not overflow.
    shifted, limit = a - shift, math.floor(math.log(np.finfo(a.dtype).max))
    terms = b * sd.math.exp(sd.where(is_absent & ~(shifted < limit), limit, shifted))
    total = terms.sum(axes, keepdims)
    logarithm = sd.where(total.eq(0), -math.inf, sd.math.log(abs(total) if return_sign else total))
    result = cast(logarithm + reshape(shift, total.shape), dtype)
    return (result, cast(sd.math.sign(total), dtype)) if return_sign else result


def _over_classes(function: Any, x: SDVariable, axis: Axes) -> Any:
    axes = sorted(normalize_axes(axis, x.ndim))
    if len(axes) == 1:
        return function(x, axes[0])
    if len(axes) == x.ndim:
        return reshape(function(flattened(x)), x.shape)
    order = [*(other for other in range(x.ndim) if other not in axes), *axes]
    result = function(x.transpose(order), -len(axes), flatten=True)
    return result.transpose(np.argsort(order).tolist())


@entry(special.softmax)
def softmax(sd: SameDiff, x: SDVariable, axis: Axes = None) -> Any:
    return _over_classes(sd.nn.softmax, x, axis)


@entry(special.log_softmax)
def log_softmax(sd: SameDiff, x: SDVariable, axis: Axes = None) -> Any:
    return _over_classes(sd.nn.log_softmax, x, axis)


@entry(special.polygamma)
def polygamma(sd: SameDiff, n: int, x: SDVariable) -> SDVariable:
    return sd.math.polygamma(as_integer(n, "the order n"), cast(x, FLOAT64))


@entry(special.multigammaln)
def multigammaln(sd: SameDiff, a: SDVariable, d: int) -> SDVariable:
    """It is NaN outside its domain, where SciPy raises."""
    if (d := as_integer(d, "the dimension d")) < 1:
        raise InvalidArgumentError(f"the dimension d must be 1 or more, not {d}")
    a = cast(a, FLOAT64)
    total = sd.math.lgamma(a[..., None] - np.arange(d) / 2).sum(-1)
    return sd.where(a > (d - 1) / 2, total + d * (d - 1) / 4 * math.log(math.pi), math.nan)


def _count(sd: SameDiff, logarithm: SDVariable, *operands: SDVariable) -> SDVariable:
    """The count with that logarithm, which is a whole number if the operands are integers."""
    count = sd.math.exp(logarithm)
    return count if any(is_floating(x.dtype) for x in operands) else sd.math.round(count)


@entry(special.factorial)
def factorial(
    sd: SameDiff, n: SDVariable, exact: Fixed = False, extend: Fixed = "zero"
) -> SDVariable:
    return sd.where(n < 0, 0, _count(sd, sd.math.lgamma(cast(n, FLOAT64) + 1), n))


@entry(special.comb)
def comb(
    sd: SameDiff, N: SDVariable, k: SDVariable, *, exact: Fixed = False, repetition: Fixed = False
) -> SDVariable:
    given, dtype = (N, k), FLOAT32 if N.dtype == k.dtype == FLOAT32 else FLOAT64
    N, k = (cast(x, FLOAT64) for x in given)
    logarithm = -sd.math.log1p(N) - sd.math.betaln(N - k + 1, k + 1)
    return cast(sd.where((k >= 0) & (k <= N), _count(sd, logarithm, *given), 0), dtype)


NEAREST.update({special.perm: "Use comb(N, k) * factorial(k), or gammaln."})
