"""Choosing, indexing, sorting and searching."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, INT64
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    choose,
    entry,
    on_axis,
    variable,
    variables,
    with_rank,
)
from symgraph.dispatch.functions.shaping import broadcast_arrays
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions import ranges
from symgraph.ops.primitives.data_sizes import as_sizes
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import along, flattened, reshape, slice_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.where)
def where(sd: SameDiff, condition: SDVariable, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return nonzero(sd, condition)
    if x is None or y is None:
        raise InvalidArgumentError("needs both choices, or neither")
    if all(isinstance(item, int | float) for item in (x, y)):  # `sd.where` would take the default
        x, y = np.array(x), np.array(y)
    x, y = (variable(sd, item) if isinstance(item, list | tuple) else item for item in (x, y))
    return sd.where(cast(condition, BOOL), x, y)


@entry(np.select)
def select(sd: SameDiff, condlist: Any, choicelist: Any, default: Any = 0) -> SDVariable:
    conditions = list(condlist)
    result, *choices = variables(sd, default, *choicelist)
    if len(conditions) != len(choices) or not choices:
        raise InvalidArgumentError("needs one or more conditions, and a choice for each")
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = sd.where(condition, choice, result)
    return result


@entry(np.nonzero)
def nonzero(sd: SameDiff, a: SDVariable) -> tuple[SDVariable, ...]:
    if not a.ndim:
        raise ShapeError("a scalar has no positions: use np.atleast_1d")
    return sd.unstack(ranges.true_coordinates(cast(a, BOOL)))


@entry(np.argwhere)
def argwhere(sd: SameDiff, a: SDVariable) -> SDVariable:
    return ranges.true_coordinates(cast(a, BOOL)).T


@entry(np.flatnonzero)
def flatnonzero(sd: SameDiff, a: SDVariable) -> SDVariable:
    return nonzero(sd, flattened(a))[0]


@entry(np.take)
def take(
    sd: SameDiff,
    a: SDVariable,
    indices: SDVariable,
    axis: int | None = None,
    out: Fixed = None,
    mode: str = "raise",
) -> SDVariable:
    choose("mode", mode, ("raise", "wrap", "clip"))
    a, axis = on_axis(a, axis)
    if mode == "wrap":
        indices = indices % a.shape[axis]
    elif mode == "clip":
        indices = sd.math.clip_by_value(indices, 0, a.shape[axis] - 1)
    return sd.gather(a, indices, axis)


@entry(np.take_along_axis)
def take_along_axis(
    sd: SameDiff, arr: SDVariable, indices: SDVariable, axis: int | None = -1
) -> SDVariable:
    arr, axis = on_axis(arr, axis)
    return sd.take_along_axis(arr, indices, axis)


@entry(np.compress)
def compress(
    sd: SameDiff, condition: SDVariable, a: SDVariable, axis: int | None = None, out: Fixed = None
) -> SDVariable:
    return take(sd, a, flatnonzero(sd, condition), axis)


@entry(np.sort)
def sort(
    sd: SameDiff,
    a: SDVariable,
    axis: int | None = -1,
    kind: str | None = None,
    order: Fixed = None,
    *,
    stable: bool | None = None,
) -> SDVariable:
    return sd.sort(*on_axis(a, axis))  # a stable sort serves for every kind


@entry(np.argsort)
def argsort(
    sd: SameDiff,
    a: SDVariable,
    axis: int | None = -1,
    kind: str | None = None,
    order: Fixed = None,
    *,
    stable: bool | None = None,
) -> SDVariable:
    return sd.argsort(*on_axis(a, axis))


@entry(np.searchsorted)
def searchsorted(
    sd: SameDiff, a: SDVariable, v: SDVariable, side: str = "left", sorter: SDVariable | None = None
) -> SDVariable:
    choose("side", side, ("left", "right"))
    a = expect_shape(a, (sizes.product(a.shape),), "the sorted array")
    parts = [flattened(v), a] if side == "left" else [a, flattened(v)]
    # In a stable sort of both, count the elements of `a` up to each value. That needs no sorter.
    order, first = sd.argsort(sd.concat(parts)), parts[0].shape[0]
    counts = sd.cumsum(cast(order >= first if side == "left" else order < first, INT64))
    start = 0 if side == "left" else first
    places = slice_axis(sd.invert_permutation(order), 0, start, sizes.product(v.shape))
    return reshape(sd.gather(counts, places), v.shape)


@entry(np.isin)
def isin(
    sd: SameDiff,
    element: SDVariable,
    test_elements: SDVariable,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> SDVariable:
    found = sd.any(element[..., None].eq(flattened(test_elements)), -1)
    return ~found if invert else found


@entry(np.digitize)
def digitize(sd: SameDiff, x: SDVariable, bins: SDVariable, right: bool = False) -> SDVariable:
    below = searchsorted(sd, bins, x, "left" if right else "right")
    return sd.where(sd.any(bins[:1] > bins[-1:]), bins.shape[0] - below, below)


@entry(np.partition)
def partition(
    sd: SameDiff,
    a: SDVariable,
    kth: Any,
    axis: int | None = -1,
    kind: Fixed = "introselect",
    order: Fixed = None,
) -> SDVariable:
    return sort(sd, a, axis)  # a sorted array is partitioned at every position


@entry(np.argpartition)
def argpartition(
    sd: SameDiff,
    a: SDVariable,
    kth: Any,
    axis: int | None = -1,
    kind: Fixed = "introselect",
    order: Fixed = None,
) -> SDVariable:
    return argsort(sd, a, axis)


@entry(np.extract)
def extract(sd: SameDiff, condition: SDVariable, arr: SDVariable) -> SDVariable:
    return compress(sd, condition, arr)


@entry(np.choose)
def choose_(
    sd: SameDiff, a: SDVariable, choices: Any, out: Fixed = None, mode: str = "raise"
) -> SDVariable:
    choose("mode", mode, ("raise", "wrap", "clip"))
    a, *options = broadcast_arrays(
        sd, cast(a, INT64) if a.dtype == BOOL else a, *variables(sd, *choices)
    )
    if mode == "raise":  # here a negative position does not count from the end
        a = sd.where(a < 0, len(options), a)
    else:
        a = a % len(options) if mode == "wrap" else sd.math.clip_by_value(a, 0, len(options) - 1)
    return sd.take_along_axis(sd.stack(options), a[None], 0)[0]


@entry(np.ix_)
def ix_(sd: SameDiff, *vectors: Any) -> tuple[SDVariable, ...]:
    given = [variable(sd, vector) for vector in vectors]
    if any(x.ndim != 1 for x in given):
        raise ShapeError("each index must be a vector")
    given = [flatnonzero(sd, x) if x.dtype == BOOL else x for x in given]
    return tuple(with_rank(along(x, i, len(given)), len(given)) for i, x in enumerate(given))


@entry(np.unravel_index)
def unravel_index(
    sd: SameDiff, indices: SDVariable, shape: Any, order: Fixed = "C"
) -> tuple[SDVariable, ...]:
    shape = as_sizes(shape)
    count = sizes.product(shape)
    # Looking the positions up refuses those that are out of range.
    indices = cast(indices, np.promote_types(indices.dtype, INT64))
    flat = sd.gather(sd.range(count, dtype=INT64), sd.where(indices < 0, count, indices))
    return tuple(flat // sizes.product(shape[i + 1 :]) % size for i, size in enumerate(shape))
