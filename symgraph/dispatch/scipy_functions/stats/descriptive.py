"""Statistics of samples."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import special, stats

from symgraph.core import sizes
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import normalize_axes
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import Fixed, as_floating, entry, in_dtype
from symgraph.dispatch.functions.statistics import average

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(stats.zscore)
def zscore(
    sd: SameDiff, a: SDVariable, axis: Any = 0, ddof: int = 0, nan_policy: Fixed = "propagate"
) -> Any:
    a = as_floating(a)
    mean, spread = a.mean(axis, True), np.std(a, axis, ddof=ddof, keepdims=True)
    # The deviations of a constant sample are only rounding errors.
    is_constant = spread <= abs(mean) * float(np.finfo(a.dtype).eps)
    return sd.where(is_constant, math.nan, (a - mean) / spread)


def _standard_moment(
    sd: SameDiff, a: SDVariable, order: int, axis: Any, keepdims: bool
) -> tuple[SDVariable, SDVariable]:
    """The moment, and the size of the sample."""
    moment = (zscore(sd, a, axis) ** order).mean(axis, keepdims)
    count = sizes.product(a.shape[i] for i in normalize_axes(axis, a.ndim))
    return moment, sd.scalar(count, moment.dtype)


@entry(stats.skew)
def skew(
    sd: SameDiff,
    a: SDVariable,
    axis: Any = 0,
    bias: bool = True,
    nan_policy: Fixed = "propagate",
    *,
    keepdims: bool = False,
) -> SDVariable:
    moment, n = _standard_moment(sd, a, 3, axis, keepdims)
    return moment if bias else moment * sd.where(n > 2, sd.math.sqrt(n * (n - 1)) / (n - 2), 1)


@entry(stats.kurtosis)
def kurtosis(
    sd: SameDiff,
    a: SDVariable,
    axis: Any = 0,
    fisher: bool = True,
    bias: bool = True,
    nan_policy: Fixed = "propagate",
    *,
    keepdims: bool = False,
) -> SDVariable:
    moment, n = _standard_moment(sd, a, 4, axis, keepdims)
    if not bias:
        excess = (n - 1) / ((n - 2) * (n - 3)) * ((n + 1) * moment - 3 * (n - 1))
        moment = sd.where(n > 3, excess + 3, moment)
    return moment - 3 if fisher else moment


@entry(stats.entropy)
def entropy(
    sd: SameDiff,
    pk: SDVariable,
    qk: SDVariable | None = None,
    base: float | None = None,
    axis: Any = 0,
    *,
    nan_policy: Fixed = "propagate",
    keepdims: bool = False,
) -> Any:
    if base is not None and base <= 0:
        raise InvalidArgumentError(f"the base must be positive, not {base}")
    weights: Any = [pk] if qk is None else np.broadcast_arrays(pk, qk)
    shares = [x / x.sum(axis, True) for x in weights]
    total = (special.entr if qk is None else special.rel_entr)(*shares).sum(axis, keepdims)
    return total if base is None else total / math.log(base)


@entry(stats.gmean)
def gmean(
    sd: SameDiff,
    a: SDVariable,
    axis: Any = 0,
    dtype: DTypeLike | None = None,
    weights: SDVariable | None = None,
    *,
    nan_policy: Fixed = "propagate",
    keepdims: bool = False,
) -> SDVariable:
    logarithms = sd.math.log(as_floating(in_dtype(a, dtype)))
    return sd.math.exp(average(sd, logarithms, axis, weights, keepdims=keepdims))
