"""NumPy's `x[key]`, spelled as slices, reshapes and one gather."""

import numbers
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, INT64, as_array
from symgraph.core.errors import InvalidArgumentError, OutOfRangeError, ShapeError
from symgraph.core.operands import as_variables
from symgraph.core.shapes import as_integer
from symgraph.core.sizes import Extent, Size
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.primitives.indexing import CheckIndex, TakeAlong, TruePositions, checked_positions
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import Identity, Slice, move_axis, permute, reshape


def subscript(x: SDVariable, key: Any) -> SDVariable:
    """A new variable that is `x[key]`."""
    if isinstance(key, tuple) and len(key) == x.ndim == 2 and _counts_rows(key[0], x.shape[0]):
        columns = _read(x, key[1])
        if getattr(columns, "shape", None) == x.shape[:1] and columns.dtype != BOOL:
            # This keeps the rows apart, so that it fuses with the ops before it.
            return reshape(TakeAlong.of(x, reshape(columns, (x.shape[0], 1)), 1), x.shape[:1])
        key = key[0], columns
    items = [_read(x, item) for item in (key if isinstance(key, tuple) else (key,))]
    has_arrays = any(isinstance(item, SDVariable) for item in items)
    advanced = [i for i, item in enumerate(items) if isinstance(item, SDVariable | int | Size)]
    are_neighbours = bool(advanced) and advanced[-1] - advanced[0] == len(advanced) - 1

    grid: list[tuple[Extent, int, Extent]] = []
    shape: list[Extent] = []
    indices: dict[int, SDVariable] = {}  # by axis of `shape`
    for item in _without_ellipsis(items, x):
        covered = x.shape[len(grid) : len(grid) + _axes_used(item)]
        if item is None:
            shape.append(1)
        elif isinstance(item, slice):
            grid.append(slice_grid(item, covered[0]))
            shape.append(grid[-1][2])
        elif isinstance(item, SDVariable):
            indices[len(shape)] = _positions(item, covered)
            grid += [(0, 1, size) for size in covered]
            shape.append(sizes.product(covered))
        else:
            grid.append((_position(item, covered[0]), 1, 1))
            if has_arrays:  # NumPy then treats an integer as one more index array
                indices[len(shape)] = as_variables(x.graph, [0])[0]
                shape.append(1)

    result = x
    if any(triple != (0, 1, size) for triple, size in zip(grid, x.shape, strict=True)):
        starts, steps, counts = zip(*grid, strict=True)
        result = Slice.of(x, starts, steps, counts)
    result = reshape(result, shape)
    if indices:
        result = _gather(result, indices, min(indices) if are_neighbours else 0)
    return Identity.of(x) if result is x else result


def _counts_rows(index: Any, rows: Extent) -> bool:
    """Whether it is the first index of `x[np.arange(len(x)), labels]`."""
    if isinstance(index, SDVariable):
        return isinstance(index.op, Arange) and index.shape == (rows,) and index.dtype == INT64
    if not isinstance(index, np.ndarray | range) or not isinstance(rows, int):
        return False
    return np.asarray(index).dtype.kind == "i" and np.array_equal(index, np.arange(rows))


def _read(x: SDVariable, item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice | Size):
        return item
    if isinstance(item, numbers.Integral) and not isinstance(item, bool):
        return int(item)
    if not isinstance(item, SDVariable | str):
        item = as_array(item, "an index")
        item = item.astype(INT64) if item.size == 0 and item.dtype != BOOL else item
    [variable] = as_variables(x.graph, [item])
    if variable.dtype.kind == "f":
        raise InvalidArgumentError(f"an index must be an integer or a bool, not {variable.dtype}")
    return variable


def _axes_used(item: Any) -> int:
    if isinstance(item, SDVariable) and item.dtype == BOOL:
        return item.ndim
    return 0 if item is None or item is ... else 1


def _without_ellipsis(items: list[Any], x: SDVariable) -> list[Any]:
    spare = x.ndim - sum(map(_axes_used, items))
    places = [i for i, item in enumerate(items) if item is ...] or [len(items)]
    if spare < 0 or len(places) > 1:
        raise OutOfRangeError(f"too many indices for rank {x.ndim}")
    return [*items[: places[0]], *[slice(None)] * spare, *items[places[0] + 1 :]]


def _position(index: Extent, size: Extent) -> Extent:
    if isinstance(index, int) and isinstance(size, int):
        return int(checked_positions(np.array(index), size))
    return _from_front(index, size)


def _from_front(index: Extent, size: Extent) -> Extent:
    """A negative index counts from the end, even if only a run can tell its sign."""
    if sizes.is_never_negative(index):
        return index
    is_negative = sizes.minimum(sizes.maximum(-index, 0), 1)
    return index + is_negative * size


def slice_grid(item: slice, size: Extent) -> tuple[Extent, int, Extent]:
    """The start, step and count that a Python slice selects from an axis."""
    step = 1 if item.step is None else as_integer(item.step, "a slice's step")
    if step == 0:
        raise InvalidArgumentError("a slice's step cannot be 0")
    if item.start is None and item.stop is None and step == 1:  # an unnamed size equals None
        return 0, 1, size
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(value: Any, default: Extent, is_capped: bool = True) -> Extent:
        if value is None:
            return default
        if not isinstance(value, Size) and (value := as_integer(value, "a slice's bound")) < 0:
            return sizes.maximum(value + size, low)
        if not sizes.is_never_negative(value):
            value = sizes.maximum(_from_front(value, size), low)
        return sizes.minimum(value, high) if is_capped else value

    start = bound(item.start, low if step > 0 else high)
    # A lower end past the axis selects nothing, capped or not, and the count is simpler without.
    lower, upper = (item.start, item.stop) if step > 0 else (item.stop, item.start)
    distance = sizes.maximum(bound(upper, high) - bound(lower, low, is_capped=False), 0)
    return start, step, (distance + abs(step) - 1) // abs(step)


def _positions(index: SDVariable, covered: tuple[Extent, ...]) -> SDVariable:
    if index.dtype != BOOL:
        return index
    positions = TruePositions(index)
    result = positions.outputVariable()
    for pair in zip(index.shape, covered, strict=True):
        positions.unify(*pair, f"a mask of shape {index.shape} does not match axes {covered}")
    return result


def _gather(x: SDVariable, indices: dict[int, SDVariable], destination: int) -> SDVariable:
    """Index several axes at once, by merging them into one at `destination`."""
    if len(indices) == 1:
        [(axis, index)] = indices.items()
        return Gather.of(move_axis(x, axis, destination), index, destination)
    flat: SDVariable | None = None
    for axis, index in indices.items():
        position = CheckIndex.of(index, x.shape[axis])
        try:
            flat = position if flat is None else flat * x.shape[axis] + position
        except ShapeError as error:
            raise ShapeError(f"the index arrays do not fit together: {error.args[0]}") from None
    assert flat is not None
    others = [axis for axis in range(x.ndim) if axis not in indices]
    before, after = others[:destination], others[destination:]
    order = [*before, *indices, *after]
    merged = sizes.product(x.shape[axis] for axis in indices)
    shape = [*(x.shape[axis] for axis in before), merged, *(x.shape[axis] for axis in after)]
    return Gather.of(reshape(permute(x, order), shape), flat, destination)
