"""Gather and scatter: ops that read or write at positions given by data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import BOOL, FLOAT64, INT64, Array, DType, require_kind
from symgraph.core.errors import OutOfRangeError, ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition, normalize_axis, with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.elementwise import Elementwise, cast
from symgraph.ops.sources import Arange
from symgraph.ops.views import along, broadcast_to, reshape


def checked_positions(indices: Array, size: int, noun: str | None = None) -> Array:
    """Indices as int64 counted from the front. Those that have a `noun` must not be negative."""
    if indices.size == 0:
        return indices.astype(INT64)
    low, high = int(indices.min()), int(indices.max())
    if low < (0 if noun else -size) or high >= size:
        bad = high if high >= size else low
        raise OutOfRangeError(
            f"{noun} {bad} is out of range (0 to {size - 1})"
            if noun
            else f"index {bad} is out of range for an axis of size {size}"
        )
    positions = indices.astype(INT64)
    return np.where(positions < 0, positions + size, positions) if low < 0 else positions


class CheckIndex(Elementwise):
    """Refuses indices or labels outside `size`, and counts the others from the front."""

    opName = "check_index"
    index_inputs = (0,)
    size = Argument[Any]("iArgs")
    is_label = Argument[bool]("bArgs")
    label_noun: ClassVar[str] = "label"

    def __init__(self, indices: Operand, size: Extent, is_label: bool = False) -> None:
        DynamicCustomOp.__init__(self, [indices], iArgs=[size], bArgs=[is_label])

    @property
    def noun(self) -> str | None:
        return self.label_noun if self.is_label else None

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "iu", f"{self.noun}s" if self.noun else "indices")
        return [dtypes[0], INT64]

    def compute(self, *arrays: Array) -> Array:
        return checked_positions(arrays[0], self.size, self.noun)


class CheckRow(CheckIndex):
    opName = "check_row"
    label_noun = "row number"


class CheckLength(CheckIndex):
    opName = "check_length"
    label_noun = "sequence length"


class CheckSegment(CheckIndex):
    opName = "check_segment"
    label_noun = "id"


class AlongAxis(DynamicCustomOp):
    """Takes `(values, indices)` of one rank. Off `axis`, an index size matches or is 1."""

    index_inputs = (1,)
    axis = Argument[int]("iArgs", 0)

    def prepare(self) -> None:
        self.axis = normalize_axis(self.axis, self.arg().ndim)

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        require_kind(dtypes[1], "iu", "indices")
        return [dtypes[0]]

    def match(self, values: Shape, indices: Shape) -> None:
        if len(values) != len(indices):
            raise ShapeError("the values and the indices must have the same rank")
        for axis, (size, other) in enumerate(zip(values, indices, strict=True)):
            if axis != self.axis:
                what = f"the indices do not match the values on axis {axis}"
                self.require(Condition(other, "broadcast to", size, what))


class TakeAlong(AlongAxis):
    """Like `np.take_along_axis`."""

    opName = "take_along_axis"

    def __init__(self, x: Operand, indices: Operand, axis: int) -> None:
        super().__init__([x, indices], iArgs=[axis])

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        self.match(*shapes)
        return [with_size(shapes[0], self.axis, shapes[1][self.axis])]

    def exec(self, *arrays: Array) -> list[Array]:
        x, indices = arrays
        positions = checked_positions(indices, x.shape[self.axis])
        if positions.size == positions.shape[self.axis] > 0:
            return [np.take(x, positions.ravel(), self.axis)]
        return [np.take_along_axis(x, positions, self.axis)]


class Scattering(AlongAxis):
    """Combines, with `ufunc`, the values sent to each of `size` positions on `axis`."""

    ufunc: ClassVar[np.ufunc]
    size = Argument[Any]("iArgs", 1)

    def __init__(self, values: Operand, indices: Operand, axis: int, size: Extent) -> None:
        super().__init__([values, indices], iArgs=[axis, size])

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        self.match(*shapes)
        self.unify(shapes[0][self.axis], shapes[1][self.axis], "each value needs one index")
        self.require(Condition(self.size, "be at least", 0, "the size is negative"))
        return [with_size(shapes[0], self.axis, self.size)]

    def neutral(self, dtype: DType) -> Any:
        """What a position holds if no value is sent to it."""
        return self.ufunc.identity

    def exec(self, *arrays: Array) -> list[Array]:
        values, indices = arrays
        shape: Any = with_size(values.shape, self.axis, self.size)
        places: list[Array] = list(np.indices(values.shape, sparse=True))
        places[self.axis] = checked_positions(indices, self.size)
        # ufunc.at is quick only on flat indices; float64 keeps a crowded position accurate.
        flat = sum(place * math.prod(shape[axis + 1 :]) for axis, place in enumerate(places))
        dtype = FLOAT64 if values.dtype.kind == "f" else values.dtype
        result = np.full(math.prod(shape), self.neutral(dtype), dtype)
        self.ufunc.at(result, np.ravel(flat), values.astype(dtype, copy=False).ravel())
        return [result.astype(values.dtype, copy=False).reshape(shape)]


class ScatterAlong(Scattering):
    """The transpose of `TakeAlong`: adds each value into zeros that have `size` on `axis`."""

    opName = "scatter_along_axis"
    ufunc = np.add


class Gather(Composite):
    """Like `np.take`: the axes of `indices` take the place of `axis`."""

    opName = "gather"
    index_inputs = (1,)
    axis = Argument[int]("iArgs")

    def __init__(self, x: Operand, indices: Operand, axis: int = 0) -> None:
        super().__init__([x, indices], iArgs=[axis])

    def prepare(self) -> None:
        self.axis = normalize_axis(self.axis, self.arg().ndim)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, indices = inputs
        flat = reshape(indices, with_size((1,) * x.ndim, self.axis, sizes.product(indices.shape)))
        shape = (*x.shape[: self.axis], *indices.shape, *x.shape[self.axis + 1 :])
        return [reshape(TakeAlong.of(x, flat, self.axis), shape)]


def scatter(updates: SDVariable, indices: SDVariable, shape: Shape, axis: int) -> SDVariable:
    """The transpose of `Gather`: zeros of `shape`, with the updates added at the indices."""
    axis, count = normalize_axis(axis, len(shape)), sizes.product(indices.shape)
    updates = broadcast_to(updates, (*shape[:axis], *indices.shape, *shape[axis + 1 :]))
    flat = reshape(indices, with_size((1,) * len(shape), axis, count))
    return ScatterAlong.of(reshape(updates, with_size(shape, axis, count)), flat, axis, shape[axis])


class FlatPositions(Composite):
    """The row-major positions in `shape` of the checked coordinates along the last axis."""

    opName = "flat_positions"
    index_inputs = (0,)
    shape = Argument[tuple[Any, ...]]("iArgs", slice(None))

    def __init__(self, coordinates: Operand, shape: Shape) -> None:
        super().__init__([coordinates], iArgs=shape)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        flat = CheckIndex.of(inputs[0][..., 0], self.shape[0])
        for axis, size in enumerate(self.shape[1:], 1):
            flat = flat * size + CheckIndex.of(inputs[0][..., axis], size)
        return [flat]


class OneHot(Composite):
    """1 where the position on a new axis equals the label, and 0 elsewhere."""

    opName = "one_hot"
    index_inputs = (0,)
    depth = Argument[Extent]("iArgs", 0)
    axis = Argument[int]("iArgs", 1)
    dtype = Argument[DType]("dArgs")

    def __init__(self, labels: Operand, depth: Extent, axis: int, dtype: DTypeLike) -> None:
        super().__init__([labels], iArgs=[depth, axis], dArgs=[dtype])

    def prepare(self) -> None:
        self.axis = normalize_axis(self.axis, self.arg().ndim + 1)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        labels = spread_labels(inputs[0], self.depth, self.axis)
        # Narrow integers compare twice as fast, and labels were checked to be below the depth.
        narrow = np.dtype(np.int32) if isinstance(self.depth, int) and self.depth < 2**31 else INT64
        positions = along(Arange.of(self.depth, narrow, self.sd), self.axis, labels.ndim)
        return [cast(positions.eq(cast(labels, narrow)), self.dtype)]


def spread_labels(labels: SDVariable, classes: Extent, axis: int) -> SDVariable:
    """Checked labels, with an axis of size 1 where the classes go."""
    shape = (*labels.shape[:axis], 1, *labels.shape[axis:])
    return reshape(CheckIndex.of(labels, classes, is_label=True), shape)


class TruePositions(DynamicCustomOp):
    """The flat positions at which a mask holds. How many there are depends on the data."""

    opName = "true_positions"
    has_data_dependent_shape = True

    def __init__(self, mask: Operand) -> None:
        super().__init__([mask])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        require_kind(dtypes[0], BOOL.kind, "the mask")
        return [INT64]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [(self.sd.graph.sizes.fresh(),)]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.flatnonzero(arrays[0]).astype(INT64, copy=False)]
