"""Sums, products, extremes and moments over axes, and running totals."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.dtypes import (
    INT64,
    accumulator,
    as_dtype,
    require_kind,
)
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import (
    Axes,
    normalize_axes,
    with_size,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_floating,
    entry,
    in_dtype,
    on_axis,
    variable,
    variables,
)
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.reductions import Max, Min
from symgraph.ops.primitives.views import (
    broadcast_to,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _kept(sd: SameDiff, a: SDVariable, where: Any, neutral: Any) -> SDVariable:
    """`a` with a neutral element wherever the mask leaves one out."""
    if where is True:
        return a
    mask = variable(sd, where)
    require_kind(mask.dtype, "b", "where")
    return sd.where(broadcast_to(mask, a.shape), a, sd.scalar(neutral, a.dtype))


def _count(sd: SameDiff, a: SDVariable, axis: Axes, keepdims: bool, where: Any) -> SDVariable:
    if where is True:
        return sd.scalar(sizes.product(a.shape[i] for i in normalize_axes(axis, a.ndim)), INT64)
    return broadcast_to(variable(sd, where), a.shape).sum(axis, keepdims)


def _start(sd: SameDiff, initial: Any, result: SDVariable) -> SDVariable:
    return cast(variables(sd, initial, result)[0], result.dtype)


@entry(np.sum)
def sum_(
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Fixed = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> SDVariable:
    total = in_dtype(sd.sum(_kept(sd, in_dtype(a, dtype), where, 0), axis, keepdims), dtype)
    return total if initial is None else total + _start(sd, initial, total)


@entry(np.prod)
def prod(
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Fixed = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> SDVariable:
    total = in_dtype(sd.prod(_kept(sd, in_dtype(a, dtype), where, 1), axis, keepdims), dtype)
    return total if initial is None else total * _start(sd, initial, total)


def _extreme(
    reduce: Callable[..., SDVariable],
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    out: Fixed = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> SDVariable:
    if initial is None:
        if where is not True:
            raise InvalidArgumentError("a mask needs an initial value too")
        return reduce(a, axis, keepdims)
    start = _start(sd, initial, a)
    a = a if where is True else sd.where(broadcast_to(variable(sd, where), a.shape), a, start)
    # The initial value joins each axis, which may be empty.
    for each in normalize_axes(axis, a.ndim):
        a = sd.concat([a, broadcast_to(start, with_size(a.shape, each, 1))], each)
    if not normalize_axes(axis, a.ndim):
        return reduce(sd.stack([a, broadcast_to(start, a.shape)]), 0)
    return reduce(a, axis, keepdims)


entry(np.max, np.amax)(functools.partial(_extreme, Max.of))
entry(np.min, np.amin)(functools.partial(_extreme, Min.of))


@entry(np.ptp)
def ptp(
    sd: SameDiff, a: SDVariable, axis: Axes = None, out: Fixed = None, keepdims: bool = False
) -> SDVariable:
    return sd.max(a, axis, keepdims) - sd.min(a, axis, keepdims)


@entry(np.argmax)
def argmax(
    sd: SameDiff,
    a: SDVariable,
    axis: int | None = None,
    out: Fixed = None,
    *,
    keepdims: bool = False,
) -> SDVariable:
    return sd.argmax(a, axis, keepdims)


@entry(np.argmin)
def argmin(
    sd: SameDiff,
    a: SDVariable,
    axis: int | None = None,
    out: Fixed = None,
    *,
    keepdims: bool = False,
) -> SDVariable:
    return sd.argmin(a, axis, keepdims)


@entry(np.any)
def any_(
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    out: Fixed = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> SDVariable:
    return sd.any(_kept(sd, a, where, 0), axis, keepdims)


@entry(np.all)
def all_(
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    out: Fixed = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> SDVariable:
    return sd.all(_kept(sd, a, where, 1), axis, keepdims)


@entry(np.count_nonzero)
def count_nonzero(
    sd: SameDiff, a: SDVariable, axis: Axes = None, *, keepdims: bool = False
) -> SDVariable:
    return sd.math.count_non_zero(a, axis, keepdims)


def _for_moments(a: SDVariable, dtype: DTypeLike | None) -> SDVariable:
    if dtype is not None:
        require_kind(as_dtype(dtype), "f", "the dtype of a mean or a variance")
    return as_floating(in_dtype(a, dtype))


@entry(np.mean)
def mean(
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Fixed = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> SDVariable:
    a = _for_moments(a, dtype)
    if where is True:
        return sd.mean(a, axis, keepdims)
    total = _kept(sd, cast(a, accumulator(a.dtype)), where, 0).sum(axis, keepdims)
    return cast(total / cast(_count(sd, a, axis, keepdims, where), total.dtype), a.dtype)


def _spread(
    is_root: bool,
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Fixed = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: SDVariable | None = None,
    correction: float | None = None,
) -> SDVariable:
    if correction is not None and ddof:
        raise InvalidArgumentError("ddof and correction are one option: give only one")
    a, ddof = _for_moments(a, dtype), ddof if correction is None else correction
    if where is True and mean is None and ddof in (0, 1):
        spread = sd.standard_deviation if is_root else sd.variance
        return spread(a, axis, keepdims, bias_corrected=bool(ddof))
    wide = cast(a, accumulator(a.dtype))
    centre = _mean(sd, wide, axis, keepdims=True, where=where) if mean is None else mean
    deviations = _kept(sd, wide - centre, where, 0)
    count = cast(_count(sd, a, axis, keepdims, where), wide.dtype)
    freedom = sd.math.max(count - ddof, 0)
    if is_root:  # the norm's gradient is 0 at the origin, as that of `sd.standard_deviation` is
        return cast(sd.norm2(deviations, axis, keepdims) / sd.math.sqrt(freedom), a.dtype)
    return cast(sd.squared_norm(deviations, axis, keepdims) / freedom, a.dtype)


_mean = mean  # NumPy's keyword hides the function in `_spread`
var = entry(np.var)(functools.partial(_spread, False))
std = entry(np.std)(functools.partial(_spread, True))


@entry(np.cumsum)
def cumsum(
    sd: SameDiff,
    a: SDVariable,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Fixed = None,
) -> SDVariable:
    return in_dtype(sd.cumsum(*on_axis(in_dtype(a, dtype), axis)), dtype)


@entry(np.cumprod)
def cumprod(
    sd: SameDiff,
    a: SDVariable,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Fixed = None,
) -> SDVariable:
    return in_dtype(sd.cumprod(*on_axis(in_dtype(a, dtype), axis)), dtype)
