"""Functions of each element that are no ufuncs, and arrays like a given one."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.dtypes import (
    BOOL,
    FLOAT64,
    as_dtype,
    is_floating,
)
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import (
    as_integer,
    is_static,
    normalize_axis,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_floating,
    choose,
    entry,
    in_dtype,
    on_axis,
    unsupported,
    variable,
    variables,
    with_rank,
)
from symgraph.ops.composites.elementwise import Exceptional
from symgraph.ops.primitives.data_sizes import as_size, as_sizes
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import (
    along,
    full_like,
    move_axis,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.clip)
def clip(
    sd: SameDiff,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Fixed = None,
    *,
    min: Any = None,
    max: Any = None,
) -> SDVariable:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise InvalidArgumentError("a bound is given twice")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if isinstance(a, SDVariable) and a.dtype.kind in "iu":
        # A Python integer past the end of the dtype's range limits nothing.
        ends = np.iinfo(a.dtype)
        low = None if type(low) is int and low <= ends.min else low
        high = None if type(high) is int and high >= ends.max else high
    if low is None:
        return variable(sd, a) if high is None else sd.math.min(*variables(sd, a, high))
    if high is None:
        return sd.math.max(*variables(sd, a, low))
    return sd.math.clip_by_value(*variables(sd, a, low, high))


@entry(np.round, np.around)
def round_(sd: SameDiff, a: SDVariable, decimals: int = 0, out: Fixed = None) -> SDVariable:
    scale = 10.0 ** abs(as_integer(decimals, "decimals"))
    if decimals < 0:
        return cast(sd.math.round(a / scale) * scale, a.dtype)
    if not is_floating(a.dtype):
        return a
    return sd.math.round(a * scale) / scale if decimals else sd.math.round(a)


@entry(np.fix)
def fix(sd: SameDiff, x: SDVariable, out: Fixed = None) -> Any:
    return np.trunc(x)


@entry(np.nan_to_num)
def nan_to_num(
    sd: SameDiff,
    x: SDVariable,
    copy: Fixed = True,
    nan: Any = 0.0,
    posinf: Any = None,
    neginf: Any = None,
) -> SDVariable:
    if not is_floating(x.dtype):
        return x
    largest = float(np.finfo(x.dtype).max)
    y = sd.where(sd.math.is_nan(x), nan, x)
    y = sd.where(isposinf(sd, x), largest if posinf is None else posinf, y)
    return cast(sd.where(isneginf(sd, x), -largest if neginf is None else neginf, y), x.dtype)


@entry(np.isposinf)
def isposinf(sd: SameDiff, x: SDVariable, out: Fixed = None) -> SDVariable:
    return x.eq(math.inf)


@entry(np.isneginf)
def isneginf(sd: SameDiff, x: SDVariable, out: Fixed = None) -> SDVariable:
    return x.eq(-math.inf)


@entry(np.isclose)
def isclose(
    sd: SameDiff, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> SDVariable:
    x, y = map(as_floating, variables(sd, a, b))
    close: SDVariable = ((abs(x - y) <= atol + rtol * abs(y)) & sd.math.is_finite(y)) | x.eq(y)
    return close | (sd.math.is_nan(x) & sd.math.is_nan(y)) if equal_nan else close


@entry(np.allclose)
def allclose(sd: SameDiff, *arguments: Any, **options: Any) -> SDVariable:
    return sd.all(isclose(sd, *arguments, **options))


@entry(np.array_equal)
def array_equal(sd: SameDiff, a1: Any, a2: Any, equal_nan: bool = False) -> SDVariable:
    x, y = variables(sd, a1, a2)
    if x.shape != y.shape:
        if x.ndim == y.ndim and not is_static(x.shape + y.shape):
            raise unsupported("comparing shapes that a run decides", "use np.all(a == b)")
        return sd.scalar(False, BOOL)
    return sd.all(x.eq(y) | (x.neq(x) & y.neq(y)) if equal_nan else x.eq(y))


@entry(np.sinc)
def sinc(sd: SameDiff, x: SDVariable) -> SDVariable:
    angle = as_floating(x) * math.pi
    # Near 0 the quotient's derivatives cancel, so its Taylor series serves there.
    is_near, square = Exceptional.of(abs(angle) < 0.5), angle * angle
    series = full_like(angle, 1)
    for power in range(16, 0, -2):
        series = 1 - series * square / (power * (power + 1))
    return sd.where(is_near, series, sd.math.sin(angle) / angle)


@entry(np.real)
def real(sd: SameDiff, val: SDVariable) -> SDVariable:
    return val


@entry(np.imag)
def imag(sd: SameDiff, val: SDVariable) -> SDVariable:
    return sd.zeros_like(val)


@entry(np.angle)
def angle(sd: SameDiff, z: SDVariable, deg: bool = False) -> Any:
    radians = np.arctan2(0, z)
    return np.degrees(radians) if deg else radians


@entry(np.copy)
def copy(sd: SameDiff, a: SDVariable, order: str = "K", subok: bool = False) -> SDVariable:
    return sd.identity(a)


@entry(np.astype)
def astype(
    sd: SameDiff, x: SDVariable, dtype: DTypeLike, *, copy: bool = True, device: Fixed = None
) -> SDVariable:
    return sd.cast_to(x, dtype)


@entry(np.full_like)
def full_like_(
    sd: SameDiff,
    a: SDVariable,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Fixed = None,
) -> SDVariable:
    value = cast(variable(sd, fill_value), a.dtype if dtype is None else as_dtype(dtype))
    return sd.broadcast_to(value, a.shape if shape is None else as_sizes(shape))


def _filled(
    value: int,
    sd: SameDiff,
    a: SDVariable,
    dtype: DTypeLike | None = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Fixed = None,
) -> SDVariable:
    return full_like_(sd, a, value, dtype, shape=shape)


entry(np.zeros_like, np.empty_like)(functools.partial(_filled, 0))
entry(np.ones_like)(functools.partial(_filled, 1))


@entry(np.linspace)
def linspace(
    sd: SameDiff,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: Fixed = None,
) -> Any:
    first, last = map(as_floating, variables(sd, start, stop))
    count, span = as_size(num), last - first
    steps = sizes.maximum(count - 1 if endpoint else count, 1)
    share = along(cast(sd.range(count, dtype=FLOAT64) / steps, span.dtype), 0, span.ndim + 1)
    points = sd.where(share.eq(1), last, first + share * span)
    points = move_axis(points, 0, normalize_axis(axis, points.ndim))
    if dtype is not None and not is_floating(as_dtype(dtype)):
        points = sd.math.floor(points)
    points = in_dtype(points, dtype)
    return (points, span / (count - 1 if endpoint else count)) if retstep else points


@entry(np.logspace)
def logspace(
    sd: SameDiff,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> SDVariable:
    if np.ndim(base):
        raise unsupported("an array of bases", "raise it to the power of np.linspace")
    return in_dtype(base ** linspace(sd, start, stop, num, endpoint, axis=axis), dtype)


@entry(np.geomspace)
def geomspace(
    sd: SameDiff,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    dtype: Fixed = None,
    axis: int = 0,
) -> SDVariable:
    first, last = (cast(variable(sd, end), FLOAT64) for end in (start, stop))
    sign = sd.math.sign(first)
    low, high = (sd.math.log(end * sign) for end in (first, last))
    share = along(linspace(sd, 0.0, 1.0, num, endpoint), 0, max(first.ndim, last.ndim) + 1)
    points = sign * sd.math.exp(linspace(sd, low, high, num, endpoint))
    points = sd.where(share.eq(0), first, sd.where(share.eq(1), last, points))  # exactly
    return move_axis(points, 0, normalize_axis(axis, points.ndim))


@entry(np.meshgrid)
def meshgrid(
    sd: SameDiff,
    *xi: Any,
    copy: bool = True,
    sparse: bool = False,
    indexing: Literal["xy", "ij"] = "xy",
) -> tuple[SDVariable, ...]:
    vectors = [on_axis(variable(sd, x), None)[0] for x in xi]
    if not sparse:
        return sd.math.meshgrid(vectors, indexing)
    choose("indexing", indexing, ("xy", "ij"))
    rank = len(vectors)
    axes = [1, 0, *range(2, rank)] if indexing == "xy" and rank > 1 else range(rank)
    return tuple(with_rank(along(x, i, rank), rank) for x, i in zip(vectors, axes, strict=True))
