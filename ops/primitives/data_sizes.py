"""Sizes that come from the value of a variable."""

from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import BOOL, Array, DType, require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import as_extents, as_tuple
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.views import Pad


class SizeFromValue(Primitive):
    """Turns a value into a size: the result is an empty array of shape `(value, 0)`."""

    opName = "size_from_value"
    has_data_dependent_shape = True

    def __init__(self, value: Operand) -> None:
        super().__init__([value])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        require_kind(dtypes[0], "iu", "a size")
        return [BOOL]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        if any(size != 1 for size in shapes[0]):
            raise ShapeError("a size must be one integer")
        return [(self.size_table.fresh(), 0)]

    def exec(self, *arrays: Array) -> list[Array]:
        if not 0 <= (size := arrays[0].item()) < 2**62:
            raise ShapeError(f"a size cannot be {size}")
        return [np.empty((size, 0), BOOL)]


def as_size(value: SDVariable | Extent) -> Extent:
    """A size as it is, or an integer scalar variable as a new unknown size."""
    return SizeFromValue.of(value).shape[0] if isinstance(value, SDVariable) else value


Sizes = Sequence[Extent | str | SDVariable] | SDVariable


def as_sizes(values: Sizes) -> list[Extent]:
    """Sizes from a list that may hold integer variables, or from one integer vector."""
    if isinstance(values, SDVariable):
        count = values.shape[0] if values.ndim == 1 else None
        if not isinstance(count, int):
            raise ShapeError("sizes must come as a list, or as a vector of known length")
        values = [values[i] for i in range(count)]
    return as_extents([as_size(value) for value in as_tuple(values)])


def size_to_hold(ids: SDVariable) -> Extent:
    """One more than the largest of a vector of int64 ids, or 0 if there is none."""
    return as_size(Pad.of(ids, [0], [1], [ids.shape[0] + 1], -1).max() + 1)
