"""Arrays made from a few numbers, as methods of `sd`."""

from __future__ import annotations

from numpy.typing import DTypeLike

from symgraph.core.dtypes import INT64, as_dtype, require_kind
from symgraph.core.sizes import Extent, Size
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.expressions import ranges
from symgraph.ops.primitives import views
from symgraph.ops.primitives.data_sizes import Sizes, as_size, as_sizes, size_to_hold
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import BroadcastTo, reshape


class FillingOps(Namespace):
    """A size may be an integer, a named size or an integer scalar variable."""

    def fill(
        self,
        shape: Sizes,
        value: float | SDVariable,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """An array with one value everywhere, like `np.full`.

        Parameters
        ----------
        shape
            The sizes: integers, unknown sizes or integer scalar variables.
        value
            A number, or a scalar variable.
        dtype
            By default that of a variable `value`, and otherwise `sd.dtype`.

        Examples
        --------
        >>> sd.fill((2,), 7).eval().tolist()
        [7.0, 7.0]
        """
        dtype = ranges.common_dtype(self.graph, [value], dtype)
        scalar = ranges.as_scalar(self.graph, value, dtype)
        return self._add(BroadcastTo(scalar, as_sizes(shape)), name)

    def range(
        self,
        start: float | Size | SDVariable,
        stop: float | Size | SDVariable | None = None,
        step: float | SDVariable = 1,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`start`, `start + step`, ... short of `stop`, like `np.arange`; `range(n)` is from 0.

        Parameters
        ----------
        start, stop, step
            Numbers or scalar variables. `start` and `stop` may be sizes too.
        dtype
            By default int64 for integers. With a float among them, it is that of the variables, or
            `sd.dtype` if there are none.

        Examples
        --------
        >>> sd.range(1, 7, 2).eval().tolist()
        [1, 3, 5]
        """
        bounds = [0, start, step] if stop is None else [start, stop, step]
        return self._named(ranges.arange(self.graph, bounds, dtype), name)

    def linspace(
        self,
        start: float | SDVariable,
        stop: float | SDVariable,
        count: Extent | SDVariable,
        dtype: DTypeLike | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`count` evenly spaced numbers from the scalar `start` to the scalar `stop`, inclusive.

        Parameters
        ----------
        start, stop
            Numbers or scalar variables.
        count
            The length: an integer, a size or an integer scalar variable.
        dtype
            By default that of the floating variables among the ends, or `sd.dtype` for numbers.

        Examples
        --------
        >>> sd.linspace(0, 1, 3).eval().tolist()
        [0.0, 0.5, 1.0]
        """
        return self._named(ranges.linspace(self.graph, [start, stop], as_size(count), dtype), name)

    def sequence_mask(
        self,
        lengths: Operand,
        max_length: Extent | SDVariable | None = None,
        dtype: DTypeLike = "bool",
        *,
        name: str | None = None,
    ) -> SDVariable:
        """Whether each position on a new last axis, by default the longest, is below the length.

        Parameters
        ----------
        lengths
            Integers of any shape.
        max_length
            The size of the new axis; by default, the largest of `lengths`.
        dtype
            The result's dtype.

        Examples
        --------
        >>> sd.sequence_mask([1, 2]).eval().tolist()
        [[True, False], [True, True]]
        """
        lengths = self._variable(lengths)
        require_kind(lengths.dtype, "iu", "the lengths")
        ends = cast(lengths, INT64)
        count = size_to_hold(ends.reshape((-1,)) - 1) if max_length is None else as_size(max_length)
        mask = Arange.of(count, INT64, ends.graph) < reshape(ends, (*ends.shape, 1))
        return self._named(cast(mask, as_dtype(dtype)), name)

    def scalar(
        self, value: float | Size, dtype: DTypeLike | None = None, *, name: str | None = None
    ) -> SDVariable:
        """A fixed number, or the run-time value of a size such as `x.shape[0]`.

        Parameters
        ----------
        value
            The number or size.
        dtype
            By default `sd.dtype`.
        """
        return self._add(Scalar(value, self.graph.dtype_or_default(dtype)), name)

    def zeros_like(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Zeros in the shape and dtype of `x`."""
        return self._named(views.full_like(self._variable(x), 0), name)

    def ones_like(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Ones in the shape and dtype of `x`."""
        return self._named(views.full_like(self._variable(x), 1), name)
