"""The methods of `sd.math` that find positions, test order or look up by position."""

from __future__ import annotations

from symgraph.core.shapes import Axes, normalize_axis
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.gathering import Gather, ListDiff
from symgraph.ops.expressions.ranges import flat_indices
from symgraph.ops.expressions.widening import magnitude
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.indexing import CheckRow
from symgraph.ops.primitives.reductions import AllTrue, ArgMax, ArgMin


class PositionOps(Namespace):
    """Over several axes, a position is counted row-major, as in `sd.argmax`."""

    def iamax(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first largest absolute value.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to search; by default all. Over several, a position is counted row-major.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return self._add(ArgMax(magnitude(self._variable(x)), axis, keepdims), name)

    def iamin(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first smallest absolute value.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to search; by default all. Over several, a position is counted row-major.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return self._add(ArgMin(magnitude(self._variable(x)), axis, keepdims), name)

    def first_index(
        self,
        condition: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The first position at which `condition` holds, or -1.

        Parameters
        ----------
        condition : any shape
            Booleans.
        axis : int or tuple of int, optional
            The axes to search; by default all. Over several, a position is counted row-major.
        keepdims : bool
            Whether the reduced axes stay, with size 1.

        Examples
        --------
        >>> sd.math.first_index([[False, True], [False, False]], axis=1).eval().tolist()
        [1, -1]
        """
        condition = self._variable(condition)
        positions, count = flat_indices(condition, axis)
        first = Where.of(condition, positions, count).min(axis, keepdims)
        return self._add(Where(first.eq(count), -1, first), name)

    def last_index(
        self,
        condition: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The last position at which `condition` holds, or -1.

        Parameters
        ----------
        condition : any shape
            Booleans.
        axis : int or tuple of int, optional
            The axes to search; by default all. Over several, a position is counted row-major.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        condition = self._variable(condition)
        positions, _ = flat_indices(condition, axis)
        return Where.of(condition, positions, -1).max(axis, keepdims, name=name)

    def is_max(self, x: Operand, axis: Axes = None, *, name: str | None = None) -> SDVariable:
        """True at the first largest element over `axis`, and False elsewhere.

        Parameters
        ----------
        x : any shape
            The values. The result has this shape.
        axis : int or tuple of int, optional
            The axes of each group of values; by default all.
        """
        x = self._variable(x)
        positions, _ = flat_indices(x, axis)
        return positions.eq(ArgMax.of(x, axis, True), name=name)

    def is_non_decreasing(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each element, in row-major order, is at least the one before."""
        flat = self._variable(x).reshape((-1,))
        return self._add(AllTrue(flat[:-1] <= flat[1:]), name)

    def is_strictly_increasing(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each element, in row-major order, exceeds the one before."""
        flat = self._variable(x).reshape((-1,))
        return self._add(AllTrue(flat[:-1] < flat[1:]), name)

    def list_diff(
        self, x: Operand, y: Operand, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """The elements of the vector `x` that are not in `y`, in order, and their positions.

        Parameters
        ----------
        x : (n,)
            The values to keep from.
        y : (m,)
            The values to leave out.
        """
        return ListDiff(x, y).join(self.graph, name)

    def embedding_lookup(
        self, table: Operand, indices: Operand, *, name: str | None = None
    ) -> SDVariable:
        """The rows of `table` at `indices`. Unlike in `sd.gather`, a negative index is an error.

        Parameters
        ----------
        table : (rows, ...)
            One embedding a row.
        indices : integers of any shape
            The result has this shape, followed by that of a row.

        Examples
        --------
        >>> sd.math.embedding_lookup([[1.0, 2.0], [3.0, 4.0]], [1, 1, 0]).eval().tolist()
        [[3.0, 4.0], [3.0, 4.0], [1.0, 2.0]]
        """
        table = self._variable(table)
        rows = table.shape[normalize_axis(0, table.ndim)]
        return self._add(Gather(table, CheckRow.of(self._variable(indices), rows, True)), name)
