"""The linear filters of `scipy.ndimage`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from symgraph.core.dtypes import FLOAT64, is_floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Axes, as_integer, normalize_axes, normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import Fixed, choose, entry, unsupported, variable
from symgraph.dispatch.sliding import correlated
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import move_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

# What `np.pad` calls each mode.
_MODES = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
}


def _filtered(
    sd: SameDiff, x: SDVariable, weights: SDVariable, mode: str, fill: Any, flips: bool = False
) -> SDVariable:
    choose("mode", mode, tuple(_MODES))
    if not is_floating(x.dtype):
        raise unsupported("filtering integers, which SciPy truncates,", "use .astype(float) first")
    margins = [(size // 2, (size - 1) // 2) for size in weights.shape]
    if flips:
        weights, margins = sd.reverse(weights), [(after, before) for before, after in margins]
    return correlated(sd, x, cast(weights, x.dtype), margins, _MODES[mode], fill)


def _on_all_axes(
    flips: bool,
    sd: SameDiff,
    input: SDVariable,
    weights: SDVariable,
    output: Fixed = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Fixed = 0,
    *,
    axes: Fixed = None,
) -> SDVariable:
    if weights.ndim != input.ndim:
        raise ShapeError("the weights must have as many axes as the input")
    return _filtered(sd, input, weights, mode, cval, flips)


def _on_one_axis(
    flips: bool,
    sd: SameDiff,
    input: SDVariable,
    weights: SDVariable,
    axis: int = -1,
    output: Fixed = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Fixed = 0,
) -> SDVariable:
    if weights.ndim != 1:
        raise ShapeError("the weights must be a vector")
    axis = normalize_axis(axis, input.ndim)
    return move_axis(
        _filtered(sd, move_axis(input, axis, -1), weights, mode, cval, flips), -1, axis
    )


entry(ndimage.convolve)(partial(_on_all_axes, True))
entry(ndimage.correlate)(partial(_on_all_axes, False))
entry(ndimage.convolve1d)(partial(_on_one_axis, True))
correlate1d = entry(ndimage.correlate1d)(partial(_on_one_axis, False))


@entry(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    sd: SameDiff,
    input: SDVariable,
    sigma: Any,
    axis: int = -1,
    order: Fixed = 0,
    output: Fixed = None,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> SDVariable:
    if radius is None and isinstance(sigma, SDVariable):
        raise unsupported("a kernel whose size depends on sigma", "pass radius")
    radius = int(truncate * sigma + 0.5) if radius is None else as_integer(radius, "radius")
    width = cast(variable(sd, sigma), FLOAT64)
    if radius < 0 or width.ndim:
        raise InvalidArgumentError("sigma and radius must be numbers from 0 up")
    distances = np.arange(-radius, radius + 1.0)
    # At a width of 0, all the weight is in the middle.
    scaled = sd.where(distances == 0, 0, distances / width)
    return correlate1d(sd, input, sd.nn.softmax(-scaled * scaled / 2), axis, None, mode, cval)


def _per_axis(value: Any, count: int, name: str) -> list[Any]:
    is_several = isinstance(value, list | tuple) or np.ndim(value)
    values = list(value) if is_several else [value] * count
    if len(values) != count:
        raise InvalidArgumentError(f"{name} must be one value, or one for each of {count} axes")
    return values


@entry(ndimage.gaussian_filter)
def gaussian_filter(
    sd: SameDiff,
    input: SDVariable,
    sigma: Any,
    order: Fixed = 0,
    output: Fixed = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Axes = None,
) -> SDVariable:
    axes = normalize_axes(axes, input.ndim)
    given = {"sigma": sigma, "mode": mode, "radius": radius}
    columns = [_per_axis(value, len(axes), name) for name, value in given.items()]
    for axis, width, edge, reach in zip(axes, *columns, strict=True):
        if isinstance(width, SDVariable) or width > 0:
            input = gaussian_filter1d(
                sd, input, width, axis, mode=edge, cval=cval, truncate=truncate, radius=reach
            )
    return input


@entry(ndimage.laplace)
def laplace(
    sd: SameDiff,
    input: SDVariable,
    output: Fixed = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    *,
    axes: Axes = None,
) -> SDVariable:
    axes = normalize_axes(axes, input.ndim)
    pairs = zip(axes, _per_axis(mode, len(axes), "mode"), strict=True)
    stencil = variable(sd, [1, -2, 1])
    bends = [correlate1d(sd, input, stencil, axis, None, edge, cval) for axis, edge in pairs]
    return sd.math.merge_add(bends)
