"""Gathering, sorting and one-hot encoding, built on the indexing primitives."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import INT64, DType
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import normalize_axis, with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import OverAxis
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckIndex, ScatterAlong, TakeAlong, TruePositions
from symgraph.ops.primitives.logic import IsIn
from symgraph.ops.primitives.sorting import ArgSort, Ordering
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import along, broadcast_to, full_like, reshape


class Gather(OverAxis, Composite):
    """Like `np.take`: the axes of `indices` take the place of `axis`."""

    opName = "gather"
    index_inputs = (1,)

    def __init__(self, x: Operand, indices: Operand, axis: int = 0) -> None:
        super().__init__([x, indices], iArgs=[axis])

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
        positions = along(Arange.of(self.depth, narrow, self.arg().graph), self.axis, labels.ndim)
        return [cast(positions.eq(cast(labels, narrow)), self.dtype)]


def spread_labels(labels: SDVariable, classes: Extent, axis: int) -> SDVariable:
    """Checked labels, with an axis of size 1 where the classes go."""
    shape = (*labels.shape[:axis], 1, *labels.shape[axis:])
    return reshape(CheckIndex.of(labels, classes, is_label=True), shape)


class ListDiff(Composite):
    """The elements of a vector that another array lacks, and their positions."""

    opName = "list_diff"
    has_data_dependent_shape = True

    def __init__(self, x: Operand, y: Operand) -> None:
        super().__init__([x, y])

    def prepare(self) -> None:
        if self.arg().ndim != 1:
            raise ShapeError("x must be a vector")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        positions = TruePositions.of(~IsIn.of(*inputs))
        return [Gather.of(inputs[0], positions), positions]


class ProductOfZeros(Composite):
    """A product of two or more factors that are 0, in the gradient of `ScatterProd`.

    It is 0, and so are its first `known_orders` derivatives. A higher one need not be 0, so
    asking for it raises instead of giving a wrong value.
    """

    opName = "product_of_zeros"
    known_orders = Argument[int]("iArgs")

    def __init__(self, x: Operand, known_orders: int) -> None:
        super().__init__([x], iArgs=[known_orders])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [full_like(inputs[0], 0)]


class Sort(Ordering, Composite):
    opName = "sort"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        order = ArgSort.of(inputs[0], self.axis, self.descending)
        return [TakeAlong.of(inputs[0], order, self.axis)]


class TopK(Ordering, Composite):
    opName = "top_k"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        order = ArgSort.of(inputs[0], self.axis, self.descending, self.count)
        return [TakeAlong.of(inputs[0], order, self.axis), order]
