"""Reductions over groups of rows, as methods of `sd`."""

from collections.abc import Sequence

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import as_integer
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.expressions import scattering
from symgraph.ops.primitives.indexing import (
    ScatterAlong,
    ScatterMax,
    ScatterMin,
    ScatterProd,
    TruePositions,
)

Count = Extent | SDVariable | None


class SegmentOps(Namespace):
    """`ids` gives each row of `x` a segment, in any order. An id out of range is an error.

    `num_segments` defaults to one more than the largest id.
    """

    def segment_sum(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the rows of each segment."""
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterAlong), name)

    def segment_prod(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The product of the rows of each segment. Derivatives past the second are refused."""
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterProd), name)

    def segment_max(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The maximum of each segment; if it is empty, the dtype's lowest value, such as -inf."""
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterMax), name)

    def segment_min(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The minimum of each segment; if it is empty, the dtype's highest value, such as inf."""
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterMin), name)

    def segment_mean(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The mean of the rows of each segment, or 0 if it has none."""
        return self._named(self._segments(x, ids, num_segments).mean(), name)

    def segment_sqrt_n(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The sum of each segment over the square root of its length, or 0 if it is empty."""
        return self._named(self._segments(x, ids, num_segments).mean(by_root=True), name)

    def dynamic_partition(
        self, x: Operand, ids: Operand, num_partitions: int, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """For each id below `num_partitions`, the rows of `x` that have it."""
        if as_integer(num_partitions, "num_partitions") < 1:
            raise InvalidArgumentError("needs at least one partition")
        x, ids, *_ = self._segments(x, ids, num_partitions)
        parts = [Gather.of(x, TruePositions.of(ids.eq(part))) for part in range(num_partitions)]
        return self._all_named(parts, name)

    def dynamic_stitch(
        self, indices: Sequence[Operand], parts: Sequence[Operand], *, name: str | None = None
    ) -> SDVariable:
        """The array with `result[indices[k]] = parts[k]`. The last repeat wins; gaps hold 0."""
        if len(indices) != len(parts) or not len(parts):
            raise InvalidArgumentError("needs one or more parts, and indices for each")
        ids = [*map(self._variable, indices)]
        return self._named(scattering.stitch(ids, self._variables(*parts)), name)

    def _segments(self, x: Operand, ids: Operand, count: Count) -> scattering.Segments:
        return scattering.segments(self._variable(x), self._variable(ids), count)
