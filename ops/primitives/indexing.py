"""Ops that read or write at positions given by data, or that find such positions."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import BOOL, FLOAT64, INT64, Array, DType, require_kind
from symgraph.core.errors import OutOfRangeError, ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition, with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import OverAxis, Primitive
from symgraph.ops.primitives.elementwise import Elementwise


def checked_positions(indices: Array, size: int, noun: str | None = None) -> Array:
    """The indices as int64 from 0 to `size - 1`. A negative one counts from the end.

    `noun`, such as "label", says in errors what the indices are, and forbids negative ones.
    """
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
    """`checked_positions` as an op. Its subclasses differ only in the noun that errors use."""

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


class AlongAxis(OverAxis, Primitive):
    """Takes `(values, indices)` of one rank. On the other axes, the indices broadcast."""

    arity = 2
    index_inputs = (1,)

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


class ScatterReduce(AlongAxis):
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


class ScatterAlong(ScatterReduce):
    """The transpose of `TakeAlong`: adds each value into zeros that have `size` on `axis`."""

    opName = "scatter_along_axis"
    ufunc = np.add


class TruePositions(Primitive):
    """The flat positions at which a mask holds. How many there are depends on the data."""

    opName = "true_positions"
    has_data_dependent_shape = True

    def __init__(self, mask: Operand) -> None:
        super().__init__([mask])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        require_kind(dtypes[0], BOOL.kind, "the mask")
        return [INT64]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [(self.size_table.fresh(),)]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.flatnonzero(arrays[0]).astype(INT64, copy=False)]


class ScatterProd(ScatterReduce):
    opName = "scatter_prod_along_axis"
    ufunc = np.multiply


class ScatterExtreme(ScatterReduce):
    def neutral(self, dtype: DType) -> Any:
        limits: tuple[float, float] = (False, True) if dtype == BOOL else (-math.inf, math.inf)
        if dtype.kind in "iu":
            limits = np.iinfo(dtype).min, np.iinfo(dtype).max
        return min(limits) if self.ufunc is np.maximum else max(limits)


class ScatterMax(ScatterExtreme):
    opName = "scatter_max_along_axis"
    ufunc = np.maximum


class ScatterMin(ScatterExtreme):
    opName = "scatter_min_along_axis"
    ufunc = np.minimum
