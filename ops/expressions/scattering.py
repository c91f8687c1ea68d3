"""Updates and reductions at positions given by data, built on the scatter primitives."""

from typing import NamedTuple

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import normalize_axis, with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.gathering import FlatPositions, Gather
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.data_sizes import as_size, size_to_hold
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.indexing import (
    CheckIndex,
    CheckSegment,
    ScatterAlong,
    ScatterMax,
    ScatterReduce,
)
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import Concat, along, broadcast_to, full_like, reshape


class Segments(NamedTuple):
    """The slices of `values` on `axis`, each of which `ids` puts in one of `size` segments."""

    values: SDVariable
    ids: SDVariable
    size: Extent
    axis: int = 0

    def reduce(self, kind: type[ScatterReduce]) -> SDVariable:
        shape = with_size((1,) * self.values.ndim, self.axis, self.ids.shape[0])
        return kind(self.values, reshape(self.ids, shape), self.axis, self.size).outputVariable()

    def last_positions(self) -> SDVariable:
        """Where each segment's last slice is. An empty segment gives a negative number."""
        positions = Arange.of(self.ids.shape[0], INT64, self.ids.graph)
        return Segments(positions, self.ids, self.size).reduce(ScatterMax)

    def mean(self, *, by_root: bool = False) -> SDVariable:
        """Each sum over the number of its rows, or with `by_root` over the square root of that."""
        dtype, [values] = widened(self.values)
        total = self._replace(values=values).reduce(ScatterAlong)
        counts = self._replace(values=full_like(self.ids, 1)).reduce(ScatterAlong)
        counts = cast(Maximum.of(counts, 1), total.dtype)
        return cast(total / along(Sqrt.of(counts) if by_root else counts, 0, total.ndim), dtype)


def _as_rows(x: SDVariable, ids: SDVariable) -> tuple[SDVariable, SDVariable]:
    """Both with the axes of `ids`, which lead those of `x`, merged into one."""
    require_kind(ids.dtype, "iu", "the ids")
    if ids.ndim > x.ndim:
        raise ShapeError(f"the shape {x.shape} must begin with that of the ids, {ids.shape}")
    x = expect_shape(x, ids.shape + x.shape[ids.ndim :], f"for ids of shape {ids.shape}, the data")
    count = sizes.product(ids.shape)
    return reshape(x, (count, *x.shape[ids.ndim :])), cast(reshape(ids, (count,)), INT64)


def segments(x: SDVariable, ids: SDVariable, count: Extent | SDVariable | None) -> Segments:
    """The rows of `x` with their checked ids. `count` defaults to one more than the largest id."""
    rows, ids = _as_rows(x, ids)
    size = size_to_hold(ids) if count is None else as_size(count)
    return Segments(rows, CheckSegment.of(ids, size, is_label=True), size)


def with_updates(x: SDVariable, indices: SDVariable, updates: SDVariable, axis: int) -> Segments:
    """A segment for each slice of `x`, which holds that slice and then its updates in order."""
    axis = normalize_axis(axis, x.ndim)
    size = x.shape[axis]
    ids = CheckIndex.of(indices, size)
    count = sizes.product(ids.shape)
    updates = broadcast_to(updates, (*x.shape[:axis], *ids.shape, *x.shape[axis + 1 :]))
    values = Concat.of([x, reshape(updates, with_size(x.shape, axis, count))], axis)
    ids = Concat.of([Arange.of(size, INT64, x.graph), reshape(ids, (count,))], 0)
    return Segments(values, ids, size, axis)


def stitch(indices: list[SDVariable], parts: list[SDVariable]) -> SDVariable:
    rows, ids = (Concat.of(group, 0) for group in zip(*map(_as_rows, parts, indices), strict=True))
    last = segments(rows, ids, None).last_positions()
    # A row of zeros goes in front, for the positions that no index names.
    blank = broadcast_to(scalar_like(rows, 0), (1, *rows.shape[1:]))
    return Gather.of(Concat.of([blank, rows], 0), Maximum.of(last + 1, 0))


def merge_indexed_axes(x: SDVariable, indices: SDVariable) -> tuple[SDVariable, SDVariable]:
    """`x` with the indexed axes merged into one, and the positions on that axis."""
    depth = indices.shape[-1] if indices.ndim else None
    if not isinstance(depth, int) or not 1 <= depth <= x.ndim:
        raise ShapeError(f"the indices' last axis must have a known size from 1 to {x.ndim}")
    flat = FlatPositions.of(indices, x.shape[:depth])
    return reshape(x, (sizes.product(x.shape[:depth]), *x.shape[depth:])), flat
