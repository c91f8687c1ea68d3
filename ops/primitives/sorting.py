"""Stable sorting. NaN counts as the largest number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import INT64, Array, DType, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Condition, with_size
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import OverAxis, Primitive
from symgraph.ops.primitives.indexing import checked_positions


class Ordering(OverAxis):
    """Finds the first `count` elements in sorted order; None means all of them."""

    count = Argument[Any]("iArgs", 1)
    descending = Argument[bool]("bArgs", 0)
    takes_all = Argument[bool]("bArgs", 1)

    def __init__(
        self, x: Operand, axis: int = -1, descending: bool = False, count: Extent | None = None
    ) -> None:
        super().__init__(
            [x], iArgs=[axis, 0 if count is None else count], bArgs=[descending, count is None]
        )


class ArgSort(Ordering, Primitive):
    opName = "argsort"

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [INT64]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        if self.takes_all:
            return [shapes[0]]
        self.require(Condition(self.count, "be at least", 0, "k is negative"))
        what = "the axis has fewer than k elements"
        self.require(Condition(shapes[0][self.axis], "be at least", self.count, what))
        return [with_size(shapes[0], self.axis, self.count)]

    def exec(self, *arrays: Array) -> list[Array]:
        rows = arrays[0].swapaxes(self.axis, -1)
        length = rows.shape[-1]
        count = length if self.takes_all else self.count
        is_few = self.descending and count <= 16 < length and rows.dtype.kind == "f"
        if is_few and rows.size and rows.min() > -np.inf:
            order = _few_largest(rows, count)
        elif rows.itemsize <= 4 and rows.size > 256 and length < 2**32:
            order = _packed_order(rows, count, self.descending)
        elif self.descending:  # sorted from the far end, so that ties keep their order
            order = length - 1 - np.argsort(rows[..., ::-1], stable=True)[..., ::-1][..., :count]
        else:
            order = np.argsort(rows, stable=True)[..., :count]
        return [order.astype(INT64, copy=False).swapaxes(self.axis, -1)]


def _few_largest(rows: Array, count: int) -> Array:
    """Repeated `argmax`. Each maximum is replaced by -inf, so the data must hold none."""
    remaining = rows.copy().reshape(-1, rows.shape[-1])
    order, each = np.empty((len(remaining), count), INT64), np.arange(len(remaining))
    for rank in range(count):
        order[:, rank] = remaining.argmax(1)
        remaining[each, order[:, rank]] = -np.inf
    return order.reshape(*rows.shape[:-1], count)


def _packed_order(rows: Array, count: int, descending: bool) -> Array:
    """Packs each value and its position into one int64. No keys tie, so the fast sort is stable."""
    if rows.dtype.kind == "f":
        bits = np.add(rows, 0, dtype=np.float32).view(np.int32)  # adding turns -0 into 0
        ranks = bits ^ ((bits >> 31) & 0x7FFFFFFF)
        ranks[np.isnan(rows)] = 0x7FFFFFFF
    else:
        ranks = rows.astype(INT64) - (2**31 if rows.dtype.kind == "u" else 0)
    keys: Array = (~ranks if descending else ranks).astype(INT64, order="C")
    keys <<= 32
    keys |= np.arange(rows.shape[-1])
    if count < rows.shape[-1]:
        keys.partition(count)
        keys = keys[..., :count]
    keys.sort()
    keys &= 0xFFFFFFFF
    return keys


class InvertPermutation(Primitive):
    opName = "invert_permutation"
    index_inputs = (0,)

    def __init__(self, x: Operand) -> None:
        super().__init__([x])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        require_kind(dtypes[0], "iu", "a permutation")
        return [INT64]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        if len(shapes[0]) != 1:
            raise ShapeError("a permutation must be a vector")
        return [shapes[0]]

    def exec(self, *arrays: Array) -> list[Array]:
        [x] = arrays
        result = np.full(x.size, -1, INT64)
        result[checked_positions(x, x.size)] = np.arange(x.size)
        if (missing := np.flatnonzero(result < 0)).size:
            raise InvalidArgumentError(f"not a permutation: {missing[0]} is missing")
        return [result]
