"""Reductions over groups of rows, as methods of `sd`."""

from __future__ import annotations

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
        """The sum of the rows of each segment.

        An empty segment gives 0.

        Parameters
        ----------
        x : variable or array
            Of shape `(rows, ...)`.
        ids : variable or array
            The segment of each row, in any order: integers from 0 to `num_segments - 1`. Ids of a
            higher rank cover as many leading axes of `x`.
        num_segments : int, Size or scalar variable, optional
            The size of the result's first axis; by default one more than the largest id.

        Examples
        --------
        >>> sd.segment_sum([1, 2, 4], [2, 0, 2]).eval().tolist()
        [2, 0, 5]
        """
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterAlong), name)

    def segment_prod(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The product of the rows of each segment. Derivatives past the second are refused.

        Parameters
        ----------
        x : variable or array
            Of shape `(rows, ...)`.
        ids : variable or array
            The segment of each row, in any order: integers from 0 to `num_segments - 1`. Ids of a
            higher rank cover as many leading axes of `x`.
        num_segments : int, Size or scalar variable, optional
            The size of the result's first axis; by default one more than the largest id.
        """
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterProd), name)

    def segment_max(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The maximum of each segment; if it is empty, the dtype's lowest value, such as -inf.

        Parameters
        ----------
        x : variable or array
            Of shape `(rows, ...)`.
        ids : variable or array
            The segment of each row, in any order: integers from 0 to `num_segments - 1`. Ids of a
            higher rank cover as many leading axes of `x`.
        num_segments : int, Size or scalar variable, optional
            The size of the result's first axis; by default one more than the largest id.
        """
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterMax), name)

    def segment_min(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The minimum of each segment; if it is empty, the dtype's highest value, such as inf.

        Parameters
        ----------
        x : variable or array
            Of shape `(rows, ...)`.
        ids : variable or array
            The segment of each row, in any order: integers from 0 to `num_segments - 1`. Ids of a
            higher rank cover as many leading axes of `x`.
        num_segments : int, Size or scalar variable, optional
            The size of the result's first axis; by default one more than the largest id.
        """
        return self._named(self._segments(x, ids, num_segments).reduce(ScatterMin), name)

    def segment_mean(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The mean of the rows of each segment, or 0 if it has none.

        Parameters
        ----------
        x : variable or array
            Of shape `(rows, ...)`.
        ids : variable or array
            The segment of each row, in any order: integers from 0 to `num_segments - 1`. Ids of a
            higher rank cover as many leading axes of `x`.
        num_segments : int, Size or scalar variable, optional
            The size of the result's first axis; by default one more than the largest id.
        """
        return self._named(self._segments(x, ids, num_segments).mean(), name)

    def segment_sqrt_n(
        self, x: Operand, ids: Operand, num_segments: Count = None, *, name: str | None = None
    ) -> SDVariable:
        """The sum of each segment over the square root of its length, or 0 if it is empty.

        Parameters
        ----------
        x : variable or array
            Of shape `(rows, ...)`.
        ids : variable or array
            The segment of each row, in any order: integers from 0 to `num_segments - 1`. Ids of a
            higher rank cover as many leading axes of `x`.
        num_segments : int, Size or scalar variable, optional
            The size of the result's first axis; by default one more than the largest id.
        """
        return self._named(self._segments(x, ids, num_segments).mean(by_root=True), name)

    def dynamic_partition(
        self, x: Operand, ids: Operand, num_partitions: int, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """For each id below `num_partitions`, the rows of `x` that have it.

        Parameters
        ----------
        x : variable or array
            Of shape `(rows, ...)`.
        ids : variable or array
            The part of each row: integers from 0 to `num_partitions - 1`.
        num_partitions : int
            The number of results. Each keeps its rows in order, and its length depends on the data.

        Examples
        --------
        >>> [part.eval().tolist() for part in sd.dynamic_partition([5, 6, 7], [1, 0, 1], 2)]
        [[6], [5, 7]]
        """
        if as_integer(num_partitions, "num_partitions") < 1:
            raise InvalidArgumentError("needs at least one partition")
        x, ids, *_ = self._segments(x, ids, num_partitions)
        parts = [Gather.of(x, TruePositions.of(ids.eq(part))) for part in range(num_partitions)]
        return self._all_named(parts, name)

    def dynamic_stitch(
        self, indices: Sequence[Operand], parts: Sequence[Operand], *, name: str | None = None
    ) -> SDVariable:
        """The array with `result[indices[k]] = parts[k]`. The last repeat wins; gaps hold 0.

        Parameters
        ----------
        indices : sequence of variables or arrays
            For each part, the rows of the result that it fills. The largest is the last row.
        parts : sequence of variables or arrays
            `parts[k]` has the shape of `indices[k]`, followed by that of a row.

        Examples
        --------
        >>> sd.dynamic_stitch([[3, 0], [1]], [[5, 6], [7]]).eval().tolist()
        [6, 7, 0, 5]
        """
        if len(indices) != len(parts) or not len(parts):
            raise InvalidArgumentError("needs one or more parts, and indices for each")
        ids = [*map(self._variable, indices)]
        return self._named(scattering.stitch(ids, self._variables(*parts)), name)

    def _segments(self, x: Operand, ids: Operand, count: Count) -> scattering.Segments:
        return scattering.segments(self._variable(x), self._variable(ids), count)
