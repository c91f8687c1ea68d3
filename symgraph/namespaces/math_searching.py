"""The methods of `sd.math` that find positions and test order."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.gathering import ListDiff
from symgraph.ops.expressions.widening import magnitude
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.reductions import AllTrue, ArgMax, ArgMin
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import reshape


def _positions(x: SDVariable, axis: Axes) -> tuple[SDVariable, Extent]:
    """Each element's row-major position over the axes, and how many positions there are."""
    axes = normalize_axes(axis, x.ndim)
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    count = sizes.product(shape)
    return reshape(Arange.of(count, INT64, x.sd), shape), count


def _neighbours(x: SDVariable) -> list[SDVariable]:
    """All elements but the last, and all but the first."""
    flat = reshape(x, (sizes.product(x.shape),))
    return [flat[:-1], flat[1:]]


class Searching(Namespace):
    """Over several axes, a position is counted row-major, as in `sd.argmax`."""

    def iamax(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first largest absolute value."""
        return self._add(ArgMax(magnitude(self._variable(x)), axis, keepdims), name)

    def iamin(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first smallest absolute value."""
        return self._add(ArgMin(magnitude(self._variable(x)), axis, keepdims), name)

    def first_index(
        self,
        condition: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The first position at which `condition` holds, or -1."""
        condition = self._variable(condition)
        positions, count = _positions(condition, axis)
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
        """The last position at which `condition` holds, or -1."""
        condition = self._variable(condition)
        positions, _ = _positions(condition, axis)
        return Where.of(condition, positions, -1).max(axis, keepdims, name=name)

    def is_max(self, x: Operand, axis: Axes = None, *, name: str | None = None) -> SDVariable:
        """True at the first largest element over `axis`, and False elsewhere."""
        x = self._variable(x)
        positions, _ = _positions(x, axis)
        return positions.eq(ArgMax.of(x, axis, True), name=name)

    def is_non_decreasing(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each element, in row-major order, is at least the one before."""
        before, after = _neighbours(self._variable(x))
        return self._add(AllTrue(before <= after), name)

    def is_strictly_increasing(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each element, in row-major order, exceeds the one before."""
        before, after = _neighbours(self._variable(x))
        return self._add(AllTrue(before < after), name)

    def list_diff(
        self, x: Operand, y: Operand, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """The elements of the vector `x` that are not in `y`, in order, and their positions."""
        return ListDiff(x, y).join(self.graph, name)
