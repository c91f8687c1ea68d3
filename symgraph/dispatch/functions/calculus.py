"""Differences, integrals, convolutions and interpolation of samples."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import (
    BOOL,
    FLOAT64,
    INT64,
    is_floating,
)
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import (
    Axes,
    as_integer,
    normalize_axes,
    normalize_axis,
    with_size,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_arrays,
    as_floating,
    choose,
    entry,
    on_axis,
    unsupported,
    variable,
    with_rank,
)
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import (
    along,
    broadcast_to,
    flattened,
    move_axis,
    reshape,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.diff)
def diff(
    sd: SameDiff, a: SDVariable, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None
) -> SDVariable:
    if as_integer(n, "n") < 0:
        raise InvalidArgumentError(f"the order must be 0 or more, not {n}")
    a, axis = on_axis(a, axis)
    if n and (prepend is not None or append is not None):
        parts = as_arrays(sd, *(part for part in (prepend, a, append) if part is not None))
        end = with_size(a.shape, axis, 1)
        a = sd.concat([part if part.ndim else broadcast_to(part, end) for part in parts], axis)
    for _ in range(n):
        earlier, later = _cut(a, axis, None, -1), _cut(a, axis, 1, None)
        a = later.neq(earlier) if a.dtype == BOOL else later - earlier
    return a


def _cut(x: SDVariable, axis: int, start: int | None, stop: int | None) -> SDVariable:
    return x[(*[slice(None)] * axis, slice(start, stop))]


@entry(np.ediff1d)
def ediff1d(
    sd: SameDiff,
    ary: SDVariable,
    to_end: SDVariable | None = None,
    to_begin: SDVariable | None = None,
) -> SDVariable:
    parts = (to_begin, diff(sd, flattened(ary)), to_end)
    return sd.concat([cast(flattened(part), ary.dtype) for part in parts if part is not None])


@entry(np.gradient)
def gradient(
    sd: SameDiff, f: SDVariable, *spacings: Any, axis: Axes = None, edge_order: int = 1
) -> Any:
    choose("edge_order", edge_order, (1, 2))
    f, axes = as_floating(f), normalize_axes(axis, f.ndim)
    steps = [cast(variable(sd, step), f.dtype) for step in spacings or [1.0]]
    if len(steps) == 1 and not steps[0].ndim:
        steps *= len(axes)
    if len(steps) != len(axes):
        raise InvalidArgumentError(f"needs one spacing, or one for each of {len(axes)} axes")
    slopes = [_slope(sd, f, *pair, edge_order) for pair in zip(steps, axes, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slope(sd: SameDiff, f: SDVariable, step: SDVariable, axis: int, order: int) -> SDVariable:
    """The slopes of the parabolas through each three neighbours, by divided differences."""
    f = move_axis(f, axis, -1)
    if step.ndim:
        step = diff(sd, expect_shape(step, f.shape[-1:], "the coordinates"))
    chords = diff(sd, f) / step
    before, after = (step[:-1], step[1:]) if step.ndim else (step, step)
    bend = diff(sd, chords) / (before + after)
    first, last = chords[..., 0], chords[..., -1]
    if order == 2:
        first = first - bend[..., 0] * (step[0] if step.ndim else step)
        last = last + bend[..., -1] * (step[-1] if step.ndim else step)
    if step.ndim:
        inner = (chords[..., :-1] * after + chords[..., 1:] * before) / (before + after)
    else:
        inner = (f[..., 2:] - f[..., :-2]) / (2 * step)
    slopes = reshape(sd.concat([first[..., None], inner, last[..., None]], -1), f.shape)
    return move_axis(slopes, -1, axis)


@entry(np.trapezoid)
def trapezoid(
    sd: SameDiff, y: SDVariable, x: SDVariable | None = None, dx: Any = 1.0, axis: int = -1
) -> SDVariable:
    if x is not None:
        dx = (
            along(diff(sd, x), normalize_axis(axis, y.ndim), y.ndim)
            if x.ndim == 1
            else diff(sd, x, axis=axis)
        )
    y, own = on_axis(y, axis)
    areas: SDVariable = dx * (_cut(y, own, 1, None) + _cut(y, own, None, -1)) / 2
    return areas.sum(axis)


@entry(np.unwrap)
def unwrap(
    sd: SameDiff,
    p: SDVariable,
    discont: float | None = None,
    axis: int = -1,
    *,
    period: float = 2 * math.pi,
) -> SDVariable:
    if not is_floating(p.dtype) and isinstance(period, int | np.integer):
        raise unsupported("an integer period for integers", "give the period as a float")
    p, axis = on_axis(as_floating(p), axis)
    steps = diff(sd, p, axis=axis, prepend=_cut(p, axis, None, 1))
    turns = sd.math.sign(steps) * sd.math.ceil(abs(steps) / period - 0.5)
    turns = turns if discont is None else sd.where(abs(steps) < discont, 0, turns)
    return p - reshape(sd.cumsum(turns, axis), p.shape) * period


def _sliding(sd: SameDiff, a: SDVariable, v: SDVariable, mode: str, leans_late: bool) -> SDVariable:
    """The convolution. For an even overlap, `leans_late` says where the mode "same" starts."""
    choose("mode", mode, ("full", "same", "valid"))
    if a.ndim != 1 or v.ndim != 1 or 0 in (*a.shape, *v.shape):
        raise ShapeError("needs two vectors that are not empty")
    dtype, (n,), (m,) = np.result_type(a.dtype, v.dtype), a.shape, v.shape
    short, long = sizes.minimum(n, m), sizes.maximum(n, m)
    late = sizes.minimum(sizes.maximum(m - n, 0), 1) if leans_late else 0
    start, count = {
        "full": (0, n + m - 1),
        "same": ((short - 1 + late) // 2, long),
        "valid": (short - 1, long - short + 1),
    }[mode]
    if isinstance(n, int) and not (isinstance(m, int) and m <= n):
        a, v, n, m = v, a, m, n  # the kernel should be the short one, whose size is known
    padded = sd.nn.pad(cast(a, dtype), [(m - 1 - start, start + count - n)])
    kernel = sd.reverse(cast(v, dtype))
    if isinstance(m, int) and is_floating(dtype):
        return reshape(sd.cnn.conv1d(padded[None, None], kernel[:, None, None]), (count,))
    positions = sd.range(count, dtype=INT64)[:, None] + sd.range(m, dtype=INT64)
    return sd.gather(padded, positions) @ kernel


@entry(np.convolve)
def convolve(sd: SameDiff, a: SDVariable, v: SDVariable, mode: str = "full") -> SDVariable:
    return _sliding(sd, with_rank(a, 1), with_rank(v, 1), mode, False)


@entry(np.correlate)
def correlate(sd: SameDiff, a: SDVariable, v: SDVariable, mode: str = "valid") -> SDVariable:
    return _sliding(sd, a, sd.reverse(v), mode, True)


@entry(np.interp)
def interp(
    sd: SameDiff,
    x: SDVariable,
    xp: SDVariable,
    fp: SDVariable,
    left: Any = None,
    right: Any = None,
    period: Fixed = None,
) -> SDVariable:
    return sd.math.interp(cast(x, FLOAT64), cast(xp, FLOAT64), cast(fp, FLOAT64), left, right)
