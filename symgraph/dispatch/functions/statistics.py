"""Weighted averages, covariances and counts."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.dtypes import (
    FLOAT64,
    INT64,
    as_dtype,
    is_floating,
    require_kind,
)
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import (
    Axes,
    as_integer,
    normalize_axes,
)
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    as_floating,
    entry,
    with_rank,
)
from symgraph.dispatch.functions.shaping import expand_dims, transpose
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.data_sizes import size_to_hold
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import (
    Permute,
    broadcast_to,
    full_like,
    reshape,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.average)
def average(
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    weights: SDVariable | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    axes = normalize_axes(axis, a.ndim)
    if weights is None:
        mean = sd.mean(as_floating(a), axis, keepdims)
        total = sd.scalar(sizes.product(a.shape[i] for i in axes), mean.dtype)
    else:
        if weights.ndim < a.ndim or (axis is not None and _lies_on(weights, a, axes)):
            weights = expect_shape(weights, tuple(a.shape[i] for i in axes), "the weights")
            weights = transpose(sd, weights, np.argsort(axes).tolist())
            weights = expand_dims(sd, weights, [i for i in range(a.ndim) if i not in axes])
        else:
            weights = expect_shape(weights, a.shape, "the weights")
        weights = as_floating(cast(weights, np.result_type(a.dtype, weights.dtype)))
        total = weights.sum(axis, keepdims)
        mean = (a * weights).sum(axis, keepdims) / total
    return (mean, broadcast_to(total, mean.shape)) if returned else mean


def _lies_on(weights: SDVariable, a: SDVariable, axes: Sequence[int]) -> bool:
    return weights.shape != a.shape and weights.shape == tuple(a.shape[i] for i in axes)


@entry(np.cov)
def cov(
    sd: SameDiff,
    m: SDVariable,
    y: SDVariable | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: SDVariable | None = None,
    aweights: SDVariable | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> SDVariable:
    parts = [m] if y is None else [m, y]
    if any(part.ndim > 2 for part in parts):
        raise ShapeError("the observations must be a vector or a matrix")
    rows = [with_rank(x, 2) if rowvar or x.ndim < 2 else x.T for x in parts]
    x, axis = rows[0] if y is None else sd.concat(rows), 1
    if isinstance(x.op, Permute) and x.op.axes == (1, 0):
        x, axis = x.T, 0  # the observations stay in the order that they have in memory
    x = cast(x, FLOAT64 if dtype is None else as_dtype(dtype))
    ddof = int(not bias) if ddof is None else as_integer(ddof, "ddof")
    frequency, reliability = (
        None if w is None else cast(_observation_weights(w, x.shape[axis], role), x.dtype)
        for w, role in ((fweights, "fweights"), (aweights, "aweights"))
    )
    given = [w for w in (frequency, reliability) if w is not None]
    weights = functools.reduce(sd.math.mul, given) if given else None
    mean, total = average(sd, x, axis, weights, True, keepdims=True)
    x, total = x - mean, total[0, 0]
    lost: Any = ddof
    if reliability is not None and weights is not None:
        lost = ddof * sd.dot(reliability, weights) / total
    weighted = x if weights is None else x * expand_dims(sd, weights, 1 - axis)
    result = (x @ weighted.T if axis else x.T @ weighted) / sd.math.max(total - lost, 0)
    return reshape(result, ()) if result.shape == (1, 1) else result


def _observation_weights(weights: SDVariable, count: Extent, role: str) -> SDVariable:
    weights = expect_shape(weights, (count,), "the weights")
    if role == "fweights" and is_floating(weights.dtype):
        is_whole = weights.eq(weights.sd.math.floor(weights))
        weights = provided(weights, checked(is_whole, "fweights must be whole numbers"))
    return provided(weights, checked(~(weights < 0), f"{role} cannot be negative"))


@entry(np.corrcoef)
def corrcoef(
    sd: SameDiff,
    x: SDVariable,
    y: SDVariable | None = None,
    rowvar: bool = True,
    *,
    dtype: DTypeLike | None = None,
) -> SDVariable:
    covariance = cov(sd, x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    deviation = sd.math.sqrt(sd.linalg.diag_part(covariance))
    return sd.math.clip_by_value(covariance / deviation[:, None] / deviation, -1, 1)


@entry(np.bincount)
def bincount(
    sd: SameDiff, x: SDVariable, weights: SDVariable | None = None, minlength: int = 0
) -> SDVariable:
    require_kind(x.dtype, "iub", "the values to count")
    x = cast(expect_shape(x, (sizes.product(x.shape),), "the values to count"), INT64)
    amounts = full_like(x, 1) if weights is None else cast(weights, FLOAT64)
    return sd.segment_sum(amounts, x, sizes.maximum(size_to_hold(x), minlength))
