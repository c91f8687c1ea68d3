"""Reductions over groups of rows, as methods of `sd`."""

from __future__ import annotations

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.dtypes import (
    INT64,
    accumulator,
    floating,
    require_kind,
)
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import (
    as_integer,
)
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.indexing import CheckSegment, ScatterAlong, TruePositions
from symgraph.ops.primitives.segments import (
    ScatterMax,
    ScatterMin,
    ScatterProd,
    combine,
    size_to_hold,
)
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import (
    Concat,
    along,
    broadcast_to,
    full_like,
    reshape,
)


class SegmentOps(Namespace):
    """`ids` gives each row of `x` a segment, in any order. An id out of range is an error.

    `num_segments` defaults to one more than the largest id.
    """

    def segment_sum(
        self,
        x: Operand,
        ids: Operand,
        num_segments: Extent | SDVariable | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The sum of the rows of each segment."""
        return self._named(combine(ScatterAlong, *self._segments(x, ids, num_segments)), name)

    def segment_prod(
        self,
        x: Operand,
        ids: Operand,
        num_segments: Extent | SDVariable | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The product of the rows of each segment. Derivatives past the second are refused."""
        return self._named(combine(ScatterProd, *self._segments(x, ids, num_segments)), name)

    def segment_max(
        self,
        x: Operand,
        ids: Operand,
        num_segments: Extent | SDVariable | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The maximum of each segment; if it is empty, the dtype's lowest value, such as -inf."""
        return self._named(combine(ScatterMax, *self._segments(x, ids, num_segments)), name)

    def segment_min(
        self,
        x: Operand,
        ids: Operand,
        num_segments: Extent | SDVariable | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The minimum of each segment; if it is empty, the dtype's highest value, such as inf."""
        return self._named(combine(ScatterMin, *self._segments(x, ids, num_segments)), name)

    def segment_mean(
        self,
        x: Operand,
        ids: Operand,
        num_segments: Extent | SDVariable | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The mean of the rows of each segment, or 0 if it has none."""
        return self._named(_scaled_sum(*self._segments(x, ids, num_segments), root=False), name)

    def segment_sqrt_n(
        self,
        x: Operand,
        ids: Operand,
        num_segments: Extent | SDVariable | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The sum of each segment over the square root of its length, or 0 if it is empty."""
        return self._named(_scaled_sum(*self._segments(x, ids, num_segments), root=True), name)

    def dynamic_partition(
        self, x: Operand, ids: Operand, num_partitions: int, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """For each id below `num_partitions`, the rows of `x` that have it."""
        if as_integer(num_partitions, "num_partitions") < 1:
            raise InvalidArgumentError("needs at least one partition")
        x, ids, _ = self._segments(x, ids, num_partitions)
        parts = [Gather.of(x, TruePositions.of(ids.eq(part))) for part in range(num_partitions)]
        return self._all_named(parts, name)

    def dynamic_stitch(
        self, indices: Sequence[Operand], parts: Sequence[Operand], *, name: str | None = None
    ) -> SDVariable:
        """The array with `result[indices[k]] = parts[k]`. The last repeat wins; gaps hold 0."""
        if len(indices) != len(parts) or not len(parts):
            raise InvalidArgumentError("needs one or more parts, and indices for each")
        pairs = [
            _as_rows(part, self._variable(ids))
            for part, ids in zip(self._variables(*parts), indices, strict=True)
        ]
        rows, ids = (Concat.of(group, 0) for group in zip(*pairs, strict=True))
        rows, ids, size = self._segments(rows, ids, None)
        last = combine(ScatterMax, Arange.of(ids.shape[0], INT64, ids.sd) + 1, ids, size)
        blank = broadcast_to(scalar_like(rows, 0), (1, *rows.shape[1:]))
        return self._add(Gather(Concat.of([blank, rows], 0), Maximum.of(last, 0)), name)

    def _segments(
        self, x: Operand, ids: Operand, count: Extent | SDVariable | None
    ) -> tuple[SDVariable, SDVariable, Extent]:
        rows, ids = _as_rows(self._variable(x), self._variable(ids))
        size = size_to_hold(ids) if count is None else as_size(count)
        return rows, CheckSegment.of(ids, size, is_label=True), size


def _as_rows(x: SDVariable, ids: SDVariable) -> tuple[SDVariable, SDVariable]:
    """Both with the axes of `ids`, which lead those of `x`, merged into one."""
    require_kind(ids.dtype, "iu", "the ids")
    if ids.ndim > x.ndim:
        raise ShapeError(f"the shape {x.shape} must begin with that of the ids, {ids.shape}")
    x = expect_shape(x, ids.shape + x.shape[ids.ndim :], f"for ids of shape {ids.shape}, the data")
    count = sizes.product(ids.shape)
    return reshape(x, (count, *x.shape[ids.ndim :])), cast(reshape(ids, (count,)), INT64)


def _scaled_sum(x: SDVariable, ids: SDVariable, size: Extent, *, root: bool) -> SDVariable:
    dtype = floating(x.dtype)
    total = combine(ScatterAlong, cast(x, accumulator(dtype)), ids, size)
    counts = cast(Maximum.of(combine(ScatterAlong, full_like(ids, 1), ids, size), 1), total.dtype)
    return cast(total / along(Sqrt.of(counts) if root else counts, 0, x.ndim), dtype)
