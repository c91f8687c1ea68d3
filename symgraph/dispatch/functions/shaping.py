"""Changing the shape of one array, and the order of its axes or elements."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import (
    INT64,
)
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import (
    Axes,
    as_integer,
    as_tuple,
    normalize_axes,
    normalize_axis,
    with_size,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    choose,
    entry,
    known,
    on_axis,
    variable,
    with_rank,
)
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.rolling import Roll
from symgraph.ops.expressions import blocks
from symgraph.ops.primitives.data_sizes import as_sizes
from symgraph.ops.primitives.views import (
    broadcast_to,
    move_axis,
    permute,
    reshape,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.reshape)
def reshape_(
    sd: SameDiff,
    a: SDVariable,
    shape: Any = None,
    order: str = "C",
    *,
    newshape: Any = None,
    copy: bool | None = None,
) -> SDVariable:
    choose("order", order, ("C", "F"))
    if (shape is None) == (newshape is None):
        raise InvalidArgumentError("needs one shape")
    shape = as_sizes(newshape if shape is None else shape)
    return sd.reshape(a, shape) if order == "C" else sd.reshape(a.T, shape[::-1]).T


@entry(np.ravel)
def ravel(sd: SameDiff, a: SDVariable, order: str = "C") -> SDVariable:
    return reshape_(sd, a, sizes.product(a.shape), order)


@entry(np.transpose)
def transpose(sd: SameDiff, a: SDVariable, axes: Sequence[int] | None = None) -> SDVariable:
    return sd.transpose(a) if axes is None else sd.permute(a, normalize_axes(axes, a.ndim))


@entry(np.swapaxes)
def swapaxes(sd: SameDiff, a: SDVariable, axis1: int, axis2: int) -> SDVariable:
    first, second = normalize_axis(axis1, a.ndim), normalize_axis(axis2, a.ndim)
    return permute(a, [{first: second, second: first}.get(i, i) for i in range(a.ndim)])


@entry(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(sd: SameDiff, x: SDVariable) -> SDVariable:
    return swapaxes(sd, x, -1, -2)


@entry(np.moveaxis)
def moveaxis(sd: SameDiff, a: SDVariable, source: Axes, destination: Axes) -> SDVariable:
    sources, places = normalize_axes(source, a.ndim), normalize_axes(destination, a.ndim)
    if len(sources) != len(places):
        raise InvalidArgumentError("needs as many destinations as sources")
    moved = dict(zip(places, sources, strict=True))
    others = (axis for axis in range(a.ndim) if axis not in sources)
    return permute(a, [moved[i] if i in moved else next(others) for i in range(a.ndim)])


@entry(np.squeeze)
def squeeze(sd: SameDiff, a: SDVariable, axis: Axes = None) -> SDVariable:
    if axis is None:
        what = "without an axis to squeeze, each size"
        axis = [i for i, size in enumerate(a.shape) if known(size, what) == 1]
    return sd.squeeze(a, axis)


@entry(np.expand_dims)
def expand_dims(sd: SameDiff, a: SDVariable, axis: int | Sequence[int]) -> SDVariable:
    rank, old = a.ndim + len(as_tuple(axis)), iter(a.shape)
    new = normalize_axes(axis, rank)
    return reshape(a, [1 if i in new else next(old) for i in range(rank)])


def _at_least(rank: int, sd: SameDiff, *arrays: Any) -> Any:
    results = [at_least(variable(sd, array), rank) for array in arrays]
    return results[0] if len(results) == 1 else tuple(results)


def at_least(x: SDVariable, rank: int) -> SDVariable:
    """NumPy puts a third axis last, and the first two in front."""
    return with_rank(x, 2)[..., None] if rank == 3 > x.ndim else with_rank(x, rank)


for _rank, _function in enumerate([np.atleast_1d, np.atleast_2d, np.atleast_3d], 1):
    entry(_function)(functools.partial(_at_least, _rank))


@entry(np.broadcast_to)
def broadcast_to_(sd: SameDiff, array: SDVariable, shape: Any, subok: bool = False) -> SDVariable:
    return sd.broadcast_to(array, as_sizes(shape))


@entry(np.broadcast_arrays)
def broadcast_arrays(sd: SameDiff, *arrays: Any, subok: bool = False) -> tuple[SDVariable, ...]:
    parts = [variable(sd, array) for array in arrays]
    # An elementwise op knows how named sizes broadcast.
    shape = functools.reduce(sd.math.or_, parts).shape
    return tuple(broadcast_to(part, shape) for part in parts)


@entry(np.flip)
def flip(sd: SameDiff, m: SDVariable, axis: Axes = None) -> SDVariable:
    return sd.reverse(m, axis)


@entry(np.flipud)
def flipud(sd: SameDiff, m: SDVariable) -> SDVariable:
    return sd.reverse(m, 0)


@entry(np.fliplr)
def fliplr(sd: SameDiff, m: SDVariable) -> SDVariable:
    return sd.reverse(m, 1)


@entry(np.rot90)
def rot90(sd: SameDiff, m: SDVariable, k: int = 1, axes: tuple[int, int] = (0, 1)) -> SDVariable:
    first, second = normalize_axes(axes, m.ndim)
    for _ in range(as_integer(k, "k") % 4):
        m = swapaxes(sd, sd.reverse(m, second), first, second)
    return m


@entry(np.roll)
def roll(sd: SameDiff, a: SDVariable, shift: Any, axis: Axes = None) -> SDVariable:
    if axis is None:
        return reshape(roll(sd, on_axis(a, None)[0], shift, 0), a.shape)
    shifts, axes = np.broadcast_arrays(np.array(as_sizes(shift), object), np.array(axis))
    for steps, each in zip(shifts, axes, strict=True):
        a, each = on_axis(a, each)
        a = Roll.of(a, steps, each)
    return a


@entry(np.tile)
def tile(sd: SameDiff, A: SDVariable, reps: Any) -> SDVariable:
    return sd.tile(A, reps)


@entry(np.repeat)
def repeat(sd: SameDiff, a: SDVariable, repeats: Any, axis: int | None = None) -> SDVariable:
    a, axis = on_axis(a, axis)
    counts = as_sizes(repeats)
    if len(counts) == 1:
        return blocks.repeat(a, with_size((1,) * a.ndim, axis, counts[0]))
    fixed = [known(count, "with a count for each element, each count") for count in counts]
    a = expect_shape(a, with_size(a.shape, axis, len(fixed)), "the repeated array")
    return sd.gather(a, np.repeat(np.arange(len(fixed)), fixed), axis)


@entry(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    sd: SameDiff,
    x: SDVariable,
    window_shape: Any,
    axis: Axes = None,
    *,
    subok: bool = False,
    writeable: Fixed = False,
) -> SDVariable:
    axes = [normalize_axis(i, x.ndim) for i in (range(x.ndim) if axis is None else as_tuple(axis))]
    widths = as_sizes(window_shape)
    if len(widths) != len(axes):
        raise ShapeError(f"needs a window size for each of {len(axes)} axes")
    for each, width in zip(axes, widths, strict=True):
        count = x.shape[each] - width + 1
        if isinstance(count, int) and count < 1:
            raise ShapeError(f"a window of {width} does not fit in axis {each}")
        positions = sd.range(count, dtype=INT64)[:, None] + sd.range(width, dtype=INT64)
        x = move_axis(sd.gather(x, positions, each), each + 1, -1)
    return x


@entry(np.resize)
def resize(sd: SameDiff, a: SDVariable, new_shape: Any) -> SDVariable:
    shape, flat = as_sizes(new_shape), on_axis(a, None)[0]
    if flat.shape[0] == 0:
        return sd.broadcast_to(sd.scalar(0, a.dtype), shape)
    return reshape(
        sd.gather(flat, sd.range(sizes.product(shape), dtype=INT64) % flat.shape[0]), shape
    )


@entry(np.apply_along_axis)
def apply_along_axis(
    sd: SameDiff, func1d: Any, axis: int, arr: SDVariable, *arguments: Any, **options: Any
) -> SDVariable:
    axis = normalize_axis(axis, arr.ndim)
    rows = move_axis(arr, axis, arr.ndim - 1)
    others = rows.shape[:-1]
    results: Any = sd.vmap(
        lambda row: variable(sd, func1d(row, *arguments, **options)),
        reshape(rows, (sizes.product(others), rows.shape[-1])),
    )
    results = reshape(results, (*others, *results.shape[1:]))
    own = range(len(others), results.ndim)
    return permute(results, [*range(axis), *own, *range(axis, len(others))])
