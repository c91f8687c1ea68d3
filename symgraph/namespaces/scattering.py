"""Reading and updating at positions given by data, as methods of `sd`."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.dtypes import (
    FLOAT64,
    INT64,
    floating,
)
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import (
    normalize_axis,
    with_size,
)
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.gathering import FlatPositions, Gather, scatter
from symgraph.ops.primitives.arithmetic import Add, Subtract
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.segments import ScatterMax, ScatterMin, ScatterProd, combine
from symgraph.ops.primitives.sorting import InvertPermutation
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import (
    Concat,
    Reshape,
    broadcast_to,
    full_like,
    reshape,
)


class ScatteringOps(Namespace):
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
        return self._add(
            Subtract(x, scatter(updates, self._variable(indices), x.shape, axis)), name
        )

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
        return self._named(combine(ScatterProd, *self._joined(x, indices, updates, axis)), name)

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
        return self._named(combine(ScatterMax, *self._joined(x, indices, updates, axis)), name)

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
        return self._named(combine(ScatterMin, *self._joined(x, indices, updates, axis)), name)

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
        values, ids, size, axis = self._joined(x, indices, updates, axis)
        last = combine(ScatterMax, Arange.of(ids.shape[0], INT64, ids.sd), ids, size)
        return self._add(Gather(values, last, axis), name)

    def scatter_nd_add(
        self, x: Operand, indices: Operand, updates: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`x`, with `updates` added to the slices that `gather_nd` would read."""
        x, updates = self._variables(x, updates)
        result = self.scatter_add(*_flattened(x, self._variable(indices)), updates)
        return self._add(Reshape(result, x.shape), name)

    def scatter_nd_update(
        self, x: Operand, indices: Operand, updates: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`x`, with `updates` for the slices that `gather_nd` would read. The last repeat wins."""
        x, updates = self._variables(x, updates)
        result = self.scatter_update(*_flattened(x, self._variable(indices)), updates)
        return self._add(Reshape(result, x.shape), name)

    def gather_nd(self, x: Operand, indices: Operand, *, name: str | None = None) -> SDVariable:
        """The slices of `x` whose leading coordinates lie along the last axis of `indices`."""
        return self._add(Gather(*_flattened(self._variable(x), self._variable(indices))), name)

    def invert_permutation(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The int64 vector with `result[x[i]] = i`. Anything but a permutation is an error."""
        return self._add(InvertPermutation(x), name)

    def _joined(
        self, x: Operand, indices: Operand, updates: Operand, axis: int
    ) -> tuple[SDVariable, SDVariable, Extent, int]:
        """The slices of `x` and then of `updates`, the position of each, and the size and axis."""
        x, updates = self._variables(x, updates)
        axis = normalize_axis(axis, x.ndim)
        size = x.shape[axis]
        ids = CheckIndex.of(self._variable(indices), size)
        count = sizes.product(ids.shape)
        updates = broadcast_to(updates, (*x.shape[:axis], *ids.shape, *x.shape[axis + 1 :]))
        values = Concat.of([x, reshape(updates, with_size(x.shape, axis, count))], axis)
        ids = Concat.of([Arange.of(size, INT64, x.sd), reshape(ids, (count,))], 0)
        return values, ids, size, axis


def _flattened(x: SDVariable, indices: SDVariable) -> tuple[SDVariable, SDVariable]:
    """`x` with the indexed axes merged into one, and the positions on that axis."""
    depth = indices.shape[-1] if indices.ndim else None
    if not isinstance(depth, int) or not 1 <= depth <= x.ndim:
        raise ShapeError(f"the indices' last axis must have a known size from 1 to {x.ndim}")
    flat = FlatPositions.of(indices, x.shape[:depth])
    return reshape(x, (sizes.product(x.shape[:depth]), *x.shape[depth:])), flat
