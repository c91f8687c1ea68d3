"""Medians and quantiles, with and without NaNs."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import (
    FLOAT64,
    INT64,
    floating,
    is_floating,
)
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import (
    Axes,
    normalize_axes,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    choose,
    entry,
    holds_variables,
    variable,
)
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import (
    along,
    flattened,
    permute,
    reshape,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")


def _quantile(
    whole: int,
    skips_nan: bool,
    sd: SameDiff,
    a: SDVariable,
    q: Any,
    axis: Axes = None,
    out: Fixed = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Fixed = None,
) -> SDVariable:
    """`q` runs from 0 to `whole`."""
    choose("method", method, _METHODS)
    is_weak, share = type(q) in (int, float), variable(sd, q)
    if not holds_variables(q) and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= whole)):
        raise InvalidArgumentError(f"q must be from 0 to {whole}, not {q}")
    axes = normalize_axes(axis, a.ndim)
    others = [i for i in range(a.ndim) if i not in axes]
    kept, size = [a.shape[i] for i in others], sizes.product(a.shape[i] for i in axes)
    ordered = sd.sort(reshape(permute(a, [*axes, *others]), (size, *kept)), 0)
    # NaNs sort last, so the numbers are the first `count` elements.
    count = (
        (~sd.math.is_nan(ordered)).sum(0, True)
        if skips_nan
        else sd.fill((1, *kept), 0, INT64) + size
    )
    shares = along(flattened(cast(share, FLOAT64) / whole), 0, ordered.ndim)
    last = sd.math.max(count - 1, 0)
    # A computed share that is out of range must fail in the run, and not wrap around.
    place = sd.where((shares >= 0) & (shares <= 1), shares * last, size)

    def at(position: SDVariable) -> SDVariable:
        return sd.take_along_axis(ordered, cast(position, INT64), 0)

    below, above = sd.math.floor(place), sd.math.ceil(place)
    if method in ("linear", "midpoint"):
        dtype = floating(a.dtype) if is_weak else floating(np.result_type(a.dtype, share.dtype))
        low, high = cast(at(below), dtype), cast(at(sd.math.min(below + 1, last)), dtype)
        fraction = cast(place - below if method == "linear" else (above - below) / 2, dtype)
        # The first form is exact at a tie, and the second is right beside an infinity.
        gap = high - low
        unbounded = sd.where(fraction.eq(0), low, low * (1 - fraction) + high * fraction)
        result = sd.where(sd.math.is_finite(gap), low + gap * fraction, unbounded)
    else:
        result = at({"lower": below, "higher": above}.get(method, sd.math.round(place)))
    if is_floating(a.dtype) and not skips_nan:
        result = sd.where(sd.math.is_nan(ordered[-1:]), math.nan, result)
    shape = [1 if i in axes else n for i, n in enumerate(a.shape)] if keepdims else kept
    return reshape(result, (*share.shape, *shape))


def _median(
    skips_nan: bool,
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    out: Fixed = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> SDVariable:
    return _quantile(1, skips_nan, sd, a, 0.5, axis, keepdims=keepdims)


entry(np.quantile)(functools.partial(_quantile, 1, False))
entry(np.percentile)(functools.partial(_quantile, 100, False))
entry(np.median)(functools.partial(_median, False))
entry(np.nanquantile)(functools.partial(_quantile, 1, True))
entry(np.nanpercentile)(functools.partial(_quantile, 100, True))
entry(np.nanmedian)(functools.partial(_median, True))
