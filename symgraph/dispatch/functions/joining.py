"""Joining, splitting and padding arrays."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import with_size
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_arrays,
    choose,
    entry,
    holds_variables,
    in_dtype,
    known,
    on_axis,
    unsupported,
    variable,
    variables,
    with_rank,
)
from symgraph.dispatch.functions.shaping import at_least
from symgraph.ops.expressions.padding import width_pairs
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import broadcast_to, move_axis, slice_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.concatenate)
def concatenate(
    sd: SameDiff,
    arrays: Any,
    axis: int | None = 0,
    out: Fixed = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Fixed = "same_kind",
) -> SDVariable:
    parts = [on_axis(in_dtype(part, dtype), axis)[0] for part in variables(sd, *arrays)]
    return sd.concat(parts, axis or 0)


@entry(np.stack)
def stack(
    sd: SameDiff,
    arrays: Any,
    axis: int = 0,
    out: Fixed = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Fixed = "same_kind",
) -> SDVariable:
    return sd.stack([in_dtype(part, dtype) for part in as_arrays(sd, *arrays)], axis)


@entry(np.hstack)
def hstack(
    sd: SameDiff, tup: Any, *, dtype: DTypeLike | None = None, casting: Fixed = "same_kind"
) -> SDVariable:
    parts = [with_rank(part, 1) for part in as_arrays(sd, *tup)]
    return concatenate(sd, parts, min(parts[0].ndim - 1, 1), dtype=dtype)


@entry(np.vstack)
def vstack(
    sd: SameDiff, tup: Any, *, dtype: DTypeLike | None = None, casting: Fixed = "same_kind"
) -> SDVariable:
    return concatenate(sd, [with_rank(part, 2) for part in as_arrays(sd, *tup)], dtype=dtype)


@entry(np.dstack)
def dstack(sd: SameDiff, tup: Any) -> SDVariable:
    return sd.concat([at_least(part, 3) for part in as_arrays(sd, *tup)], 2)


@entry(np.column_stack)
def column_stack(sd: SameDiff, tup: Any) -> SDVariable:
    return sd.concat([with_rank(x, 2).T if x.ndim < 2 else x for x in as_arrays(sd, *tup)], 1)


@entry(np.block)
def block(sd: SameDiff, arrays: Any) -> SDVariable:
    def joined(item: Any) -> tuple[SDVariable, int]:
        """The block of a nested list, and how deep that is."""
        if not isinstance(item, list):
            return variable(sd, item), 0
        parts, depths = zip(*map(joined, item), strict=True) if item else ((), ())
        if len(set(depths)) != 1:
            raise ShapeError("the lists of blocks must have one depth, and none may be empty")
        depth = depths[0] + 1
        rank = max(depth, *(part.ndim for part in parts))
        return sd.concat([with_rank(part, rank) for part in parts], -depth), depth

    return joined(arrays)[0]


@entry(np.append)
def append(sd: SameDiff, arr: Any, values: Any, axis: int | None = None) -> SDVariable:
    return concatenate(sd, as_arrays(sd, arr, values), axis)


@entry(np.insert)
def insert(
    sd: SameDiff, arr: SDVariable, obj: Any, values: SDVariable, axis: int | None = None
) -> SDVariable:
    if not isinstance(obj, int | np.integer):
        raise unsupported("inserting at anything but one integer", "use np.concatenate")
    arr, axis = on_axis(arr, axis)
    size = arr.shape[axis]
    place = size + int(obj) if obj < 0 else int(obj)
    new = move_axis(with_rank(cast(values, arr.dtype), arr.ndim), 0, axis)
    new = broadcast_to(new, with_size(arr.shape, axis, new.shape[axis]))
    before, after = slice_axis(arr, axis, 0, place), slice_axis(arr, axis, place, size - place)
    return sd.concat([before, new, after], axis)


@entry(np.delete)
def delete(sd: SameDiff, arr: SDVariable, obj: Any, axis: int | None = None) -> SDVariable:
    if holds_variables(obj):
        raise unsupported("deleting at computed positions", "index with a mask")
    arr, axis = on_axis(arr, axis)
    positions = np.arange(known(arr.shape[axis], "the size of the axis"))
    return sd.gather(arr, np.delete(positions, obj), axis)


@entry(np.array_split)
def array_split(
    sd: SameDiff, ary: SDVariable, indices_or_sections: Any, axis: int = 0
) -> list[SDVariable]:
    ary, axis = on_axis(ary, axis)
    cuts = indices_or_sections
    if isinstance(cuts, int | np.integer):
        if cuts < 1:
            raise InvalidArgumentError(f"the number of parts must be positive, not {cuts}")
        each, extra = ary.shape[axis] // int(cuts), ary.shape[axis] % int(cuts)
        cuts = [each * i + sizes.minimum(extra, i) for i in range(1, cuts)]
    leading = (slice(None),) * axis
    return [ary[(*leading, slice(*ends))] for ends in pairwise([None, *cuts, None])]


@entry(np.split)
def split(
    sd: SameDiff, ary: SDVariable, indices_or_sections: Any, axis: int = 0
) -> list[SDVariable]:
    if isinstance(indices_or_sections, int | np.integer):
        return list(sd.split(ary, int(indices_or_sections), axis))
    return array_split(sd, ary, indices_or_sections, axis)


@entry(np.hsplit)
def hsplit(sd: SameDiff, ary: SDVariable, indices_or_sections: Any) -> list[SDVariable]:
    return split(sd, ary, indices_or_sections, min(ary.ndim - 1, 1))


@entry(np.vsplit)
def vsplit(sd: SameDiff, ary: SDVariable, indices_or_sections: Any) -> list[SDVariable]:
    return split(sd, ary, indices_or_sections, 0)


@entry(np.dsplit)
def dsplit(sd: SameDiff, ary: SDVariable, indices_or_sections: Any) -> list[SDVariable]:
    return split(sd, ary, indices_or_sections, 2)


@entry(np.pad)
def pad(
    sd: SameDiff,
    array: SDVariable,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = 0,
    reflect_type: Fixed = "even",
) -> SDVariable:
    choose("mode", mode, ("constant", "edge", "reflect", "symmetric", "wrap"))
    if mode != "wrap" and isinstance(constant_values, int | float):
        value = array.dtype.type(constant_values).item()
        return sd.nn.pad(array, pad_width, mode, value=value)
    if mode != "constant" and not (isinstance(constant_values, int) and constant_values == 0):
        raise InvalidArgumentError(f"constant_values needs the mode 'constant', not {mode!r}")
    values = broadcast_to(cast(variable(sd, constant_values), array.dtype), (array.ndim, 2))
    for axis, (before, after) in enumerate(width_pairs(pad_width, array.ndim)):
        size = array.shape[axis]
        if mode == "wrap":
            positions = sd.range(before + size + after, dtype=INT64) - before
            array = sd.gather(array, positions % size, axis)
        else:
            first = broadcast_to(values[axis, 0], with_size(array.shape, axis, before))
            last = broadcast_to(values[axis, 1], with_size(array.shape, axis, after))
            array = sd.concat([first, array, last], axis)
    return array
