"""Reading and updating at positions given by data, as methods of `sd`."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from symgraph.core.dtypes import FLOAT64, floating
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.gathering import Gather, OneHot, scatter
from symgraph.ops.expressions import scattering
from symgraph.ops.expressions.subscripts import subscript
from symgraph.ops.primitives.arithmetic import Add, Subtract
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import ScatterMax, ScatterMin, ScatterProd, TakeAlong
from symgraph.ops.primitives.sorting import InvertPermutation
from symgraph.ops.primitives.views import Reshape, full_like


class IndexingOps(Namespace):
    """Each scatter gives a new array. `updates` broadcasts to the shape that `gather` gives."""

    def scatter_add(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x`, with the slices of `updates` added at `indices` on `axis`. Repeats add up.

        Parameters
        ----------
        x : variable or array
            The starting values. The result is a new array of this shape.
        indices : variable or array
            Integer positions on `axis`, of any shape. They may repeat, and negative ones count from
            the end.
        updates : variable, array or number
            Broadcasts to the shape of `gather(x, indices, axis)`.
        axis : int
            The axis that is indexed.

        Examples
        --------
        >>> sd.scatter_add([0, 0, 0], [2, 0, 2], [1, 10, 100]).eval().tolist()
        [10, 0, 101]
        """
        x, updates = self._variables(x, updates)
        return self._add(Add(x, scatter(updates, self._variable(indices), x.shape, axis)), name)

    def scatter_sub(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x`, with the slices of `updates` subtracted at `indices` on `axis`.

        `x`, `indices`, `updates` and `axis` are as in `scatter_add`. Every repeat of an index
        counts.
        """
        x, updates = self._variables(x, updates)
        op = Subtract(x, scatter(updates, self._variable(indices), x.shape, axis))
        return self._add(op, name)

    def scatter_mul(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x`, multiplied by the slices of `updates` at `indices` on `axis`.

        `x`, `indices`, `updates` and `axis` are as in `scatter_add`. Every repeat of an index
        counts. Derivatives past the second are refused.
        """
        return self._named(self._with_updates(x, indices, updates, axis).reduce(ScatterProd), name)

    def scatter_div(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x`, divided by the slices of `updates` at `indices` on `axis`.

        `x`, `indices`, `updates` and `axis` are as in `scatter_add`. Every repeat of an index
        counts. Derivatives past the second are refused.
        """
        x, updates = self._variables(x, updates)
        # In float64, the product of narrower divisors does not overflow before the quotient does.
        divisors = self.scatter_mul(full_like(cast(x, FLOAT64), 1), indices, updates, axis)
        return self._named(cast(x / divisors, floating(x.dtype, updates.dtype)), name)

    def scatter_max(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x`, raised to `updates` at `indices` on `axis`. Ties share the gradient equally.

        `x`, `indices`, `updates` and `axis` are as in `scatter_add`. Every repeat of an index
        counts.
        """
        return self._named(self._with_updates(x, indices, updates, axis).reduce(ScatterMax), name)

    def scatter_min(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x`, lowered to `updates` at `indices` on `axis`. Ties share the gradient equally.

        `x`, `indices`, `updates` and `axis` are as in `scatter_add`. Every repeat of an index
        counts.
        """
        return self._named(self._with_updates(x, indices, updates, axis).reduce(ScatterMin), name)

    def scatter_update(
        self,
        x: Operand,
        indices: Operand,
        updates: Operand,
        axis: int = 0,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`x`, with `updates` in place of the slices at `indices`. The last repeat wins.

        This is how to write `x[indices] = updates`, since a variable cannot be assigned into.

        Parameters
        ----------
        x : variable or array
            The starting values. The result is a new array of this shape.
        indices : variable or array
            Integer positions on `axis`, of any shape. They may repeat, and negative ones count from
            the end.
        updates : variable, array or number
            Broadcasts to the shape of `gather(x, indices, axis)`.
        axis : int
            The axis that is indexed.

        Examples
        --------
        >>> sd.scatter_update([1, 2, 3], [0, 2], 9).eval().tolist()
        [9, 2, 9]
        """
        segments = self._with_updates(x, indices, updates, axis)
        return self._add(Gather(segments.values, segments.last_positions(), axis), name)

    def scatter_nd_add(
        self, x: Operand, indices: Operand, updates: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`x`, with `updates` added to the slices that `gather_nd` would read.

        Parameters
        ----------
        x : variable or array
            Of rank `k` or more.
        indices : variable or array
            Integers of shape `(..., k)`. Each row holds coordinates on the first `k` axes of `x`.
        updates : variable, array or number
            Broadcasts to `indices.shape[:-1] + x.shape[k:]`.

        Returns
        -------
        SDVariable
            A new array, shaped like `x`.
        """
        x, updates = self._variables(x, updates)
        rows, places = scattering.merge_indexed_axes(x, self._variable(indices))
        return self._add(Reshape(self.scatter_add(rows, places, updates), x.shape), name)

    def scatter_nd_update(
        self, x: Operand, indices: Operand, updates: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`x`, with `updates` for the slices that `gather_nd` would read. The last repeat wins.

        Parameters
        ----------
        x : variable or array
            Of rank `k` or more.
        indices : variable or array
            Integers of shape `(..., k)`. Each row holds coordinates on the first `k` axes of `x`.
        updates : variable, array or number
            Broadcasts to `indices.shape[:-1] + x.shape[k:]`.

        Returns
        -------
        SDVariable
            A new array, shaped like `x`.
        """
        x, updates = self._variables(x, updates)
        rows, places = scattering.merge_indexed_axes(x, self._variable(indices))
        return self._add(Reshape(self.scatter_update(rows, places, updates), x.shape), name)

    def gather_nd(self, x: Operand, indices: Operand, *, name: str | None = None) -> SDVariable:
        """The slices of `x` whose leading coordinates lie along the last axis of `indices`.

        Parameters
        ----------
        x : variable or array
            Of rank `k` or more.
        indices : variable or array
            Integers of shape `(..., k)`. Each row holds coordinates on the first `k` axes of `x`.

        Returns
        -------
        SDVariable
            Of shape `indices.shape[:-1] + x.shape[k:]`.

        Examples
        --------
        >>> sd.gather_nd([[1, 2], [3, 4]], [[0, 1], [1, 0]]).eval().tolist()
        [2, 3]
        """
        op = Gather(*scattering.merge_indexed_axes(self._variable(x), self._variable(indices)))
        return self._add(op, name)

    def invert_permutation(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The int64 vector with `result[x[i]] = i`. Anything but a permutation is an error."""
        return self._add(InvertPermutation(x), name)

    def index(self, x: Operand, key: Any, *, name: str | None = None) -> SDVariable:
        """`x[key]`, by NumPy's rules: integers, slices, None, ..., index arrays and masks.

        `key` is what would stand between the brackets; `np.s_[1:, 0]` makes one. Unlike the
        brackets, this form can name its result.
        """
        return self._named(subscript(self._variable(x), key), name)

    def gather(
        self, x: Operand, indices: Operand, axis: int = 0, *, name: str | None = None
    ) -> SDVariable:
        """The slices of `x` at `indices` on `axis`, like `np.take`. Out of range is an error.

        Parameters
        ----------
        x : variable or array
            What is read, such as a table of embeddings.
        indices : variable or array
            Integers of any shape, whose axes take the place of `axis`. Negative ones count from the
            end.
        axis : int
            The axis that is indexed.

        Examples
        --------
        >>> sd.gather([[1, 2], [3, 4], [5, 6]], [2, 0]).eval().tolist()
        [[5, 6], [1, 2]]
        """
        return self._add(Gather(x, indices, axis), name)

    def take_along_axis(
        self, x: Operand, indices: Operand, axis: int, *, name: str | None = None
    ) -> SDVariable:
        """For each position of `indices`, the element of `x` that it names on `axis`.

        Parameters
        ----------
        x : variable or array
            What is read.
        indices : variable or array
            Integers, with the rank of `x`. On the other axes they broadcast to its sizes.
        axis : int
            The axis that is indexed, on which the result has the size of `indices`.

        Examples
        --------
        >>> sd.take_along_axis([[1, 2], [3, 4]], [[1], [0]], axis=1).eval().tolist()
        [[2], [3]]
        """
        return self._add(TakeAlong(x, indices, axis), name)

    def one_hot(
        self,
        labels: Operand,
        depth: Extent,
        axis: int = -1,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """1 at each label's position on a new axis of size `depth`, and 0 elsewhere.

        Parameters
        ----------
        labels : variable or array
            Integers from 0 to `depth - 1`, of any shape. Any other is an error.
        depth : int or Size
            The number of classes.
        axis : int
            Where the new axis is in the result.
        dtype : dtype
            That of the result.

        Examples
        --------
        >>> sd.one_hot([2, 0], 3).eval().tolist()
        [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
        """
        return self._add(OneHot(labels, depth, axis, self.graph.dtype_or_default(dtype)), name)

    def _with_updates(
        self, x: Operand, indices: Operand, updates: Operand, axis: int
    ) -> scattering.Segments:
        x, updates = self._variables(x, updates)
        return scattering.with_updates(x, self._variable(indices), updates, axis)
