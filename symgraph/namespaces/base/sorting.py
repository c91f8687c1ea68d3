"""Sorting, as methods of `sd`."""

from __future__ import annotations

from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.gathering import Sort, TopK
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.sorting import ArgSort


class SortingOps(Namespace):
    """Equal elements keep their order, and NaN counts as the largest number."""

    def argsort(
        self, x: Operand, axis: int = -1, *, descending: bool = False, name: str | None = None
    ) -> SDVariable:
        """The positions that put `x` in order along `axis`, as int64.

        The smallest comes first, or with `descending` the largest. Equal elements keep their order,
        and NaN counts as the largest number.
        """
        return self._add(ArgSort(x, axis, descending), name)

    def sort(
        self, x: Operand, axis: int = -1, *, descending: bool = False, name: str | None = None
    ) -> SDVariable:
        """`x` in order along `axis`.

        The smallest comes first, or with `descending` the largest. Equal elements keep their order,
        and NaN counts as the largest number.
        """
        return self._add(Sort(x, axis, descending), name)

    def top_k(
        self,
        x: Operand,
        k: Extent | SDVariable,
        axis: int = -1,
        *,
        largest: bool = True,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The `k` largest elements along `axis`, largest first, and their positions.

        Parameters
        ----------
        x : variable or array
            NaN counts as the largest number, and equal elements keep their order.
        k : int, Size or scalar variable
            How many to take.
        axis : int
            The axis to search, on which both results have size `k`.
        largest : bool
            False takes the smallest elements, smallest first.

        Examples
        --------
        >>> [result.eval().tolist() for result in sd.top_k([3, 9, 5], 2)]
        [[9, 5], [1, 2]]
        """
        return TopK(x, axis, largest, as_size(k)).join(self.graph, name)
