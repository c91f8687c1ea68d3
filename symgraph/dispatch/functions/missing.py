"""Reductions that skip NaNs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.dtypes import (
    is_floating,
)
from symgraph.core.shapes import (
    Axes,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions import reductions
from symgraph.dispatch.functions.arguments import (
    Fixed,
    entry,
    variable,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _replaced(sd: SameDiff, a: SDVariable, value: float) -> SDVariable:
    return sd.where(sd.math.is_nan(a), value, a) if is_floating(a.dtype) else a


def _with_neutral(
    plain: Callable[..., SDVariable],
    neutral: int,
    sd: SameDiff,
    a: SDVariable,
    *arguments: Any,
    **options: Any,
) -> SDVariable:
    return plain(sd, _replaced(sd, a, neutral), *arguments, **options)


def _with_mask(
    plain: Callable[..., SDVariable],
    sd: SameDiff,
    a: SDVariable,
    *arguments: Any,
    where: Any = True,
    **options: Any,
) -> SDVariable:
    return plain(sd, a, *arguments, where=~sd.math.is_nan(a) & variable(sd, where), **options)


def _extreme(
    sign: int,
    sd: SameDiff,
    a: SDVariable,
    axis: Axes = None,
    out: Fixed = None,
    keepdims: bool = False,
) -> SDVariable:
    result = (sd.max if sign > 0 else sd.min)(_replaced(sd, a, -sign * math.inf), axis, keepdims)
    if not is_floating(a.dtype):
        return result
    return sd.where(sd.all(sd.math.is_nan(a), axis, keepdims), math.nan, result)


entry(np.nanmax)(functools.partial(_extreme, 1))
entry(np.nanmin)(functools.partial(_extreme, -1))
entry(np.nanmean)(functools.partial(_with_mask, reductions.mean))
entry(np.nanvar)(functools.partial(_with_mask, reductions.var))
entry(np.nanstd)(functools.partial(_with_mask, reductions.std))
entry(np.nansum)(functools.partial(_with_neutral, reductions.sum_, 0))
entry(np.nanprod)(functools.partial(_with_neutral, reductions.prod, 1))
entry(np.nancumsum)(functools.partial(_with_neutral, reductions.cumsum, 0))
entry(np.nancumprod)(functools.partial(_with_neutral, reductions.cumprod, 1))
