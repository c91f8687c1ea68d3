"""Reading and updating at positions given by data, as methods of `sd`."""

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
        """`x`, with the slices of `updates` added at `indices` on `axis`. Repeats add up."""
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
        """`x`, with the slices of `updates` subtracted at `indices` on `axis`."""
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

        Derivatives past the second are refused.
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

        Derivatives past the second are refused.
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
        """`x`, raised to `updates` at `indices` on `axis`. Ties share the gradient equally."""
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
        """`x`, lowered to `updates` at `indices` on `axis`. Ties share the gradient equally."""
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
        """`x`, with `updates` in place of the slices at `indices`. The last repeat wins."""
        segments = self._with_updates(x, indices, updates, axis)
        return self._add(Gather(segments.values, segments.last_positions(), axis), name)

    def scatter_nd_add(
        self, x: Operand, indices: Operand, updates: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`x`, with `updates` added to the slices that `gather_nd` would read."""
        x, updates = self._variables(x, updates)
        rows, places = scattering.merge_indexed_axes(x, self._variable(indices))
        return self._add(Reshape(self.scatter_add(rows, places, updates), x.shape), name)

    def scatter_nd_update(
        self, x: Operand, indices: Operand, updates: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`x`, with `updates` for the slices that `gather_nd` would read. The last repeat wins."""
        x, updates = self._variables(x, updates)
        rows, places = scattering.merge_indexed_axes(x, self._variable(indices))
        return self._add(Reshape(self.scatter_update(rows, places, updates), x.shape), name)

    def gather_nd(self, x: Operand, indices: Operand, *, name: str | None = None) -> SDVariable:
        """The slices of `x` whose leading coordinates lie along the last axis of `indices`."""
        op = Gather(*scattering.merge_indexed_axes(self._variable(x), self._variable(indices)))
        return self._add(op, name)

    def invert_permutation(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The int64 vector with `result[x[i]] = i`. Anything but a permutation is an error."""
        return self._add(InvertPermutation(x), name)

    def index(self, x: Operand, key: Any, *, name: str | None = None) -> SDVariable:
        """`x[key]`, by NumPy's rules: integers, slices, None, ..., index arrays and masks."""
        return self._named(subscript(self._variable(x), key), name)

    def gather(
        self, x: Operand, indices: Operand, axis: int = 0, *, name: str | None = None
    ) -> SDVariable:
        """The slices of `x` at `indices` on `axis`, like `np.take`. Out of range is an error."""
        return self._add(Gather(x, indices, axis), name)

    def take_along_axis(
        self, x: Operand, indices: Operand, axis: int, *, name: str | None = None
    ) -> SDVariable:
        """For each position of `indices`, the element of `x` that it names on `axis`."""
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
        """1 at each label's position on a new axis of size `depth`, and 0 elsewhere."""
        return self._add(OneHot(labels, depth, axis, self.graph.dtype_or_default(dtype)), name)

    def _with_updates(
        self, x: Operand, indices: Operand, updates: Operand, axis: int
    ) -> scattering.Segments:
        x, updates = self._variables(x, updates)
        return scattering.with_updates(x, self._variable(indices), updates, axis)
