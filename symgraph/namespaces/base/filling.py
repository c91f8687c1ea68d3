"""Arrays made from a few numbers, as methods of `sd`."""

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
        """An array full of `value`. `dtype` defaults to a variable's own, and else to float32."""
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
        """`start`, `start + step`, ... short of `stop`, like `np.arange`; `range(n)` is from 0."""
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
        """`count` evenly spaced numbers from the scalar `start` to the scalar `stop`, inclusive."""
        return self._named(ranges.linspace(self.graph, [start, stop], as_size(count), dtype), name)

    def sequence_mask(
        self,
        lengths: Operand,
        max_length: Extent | SDVariable | None = None,
        dtype: DTypeLike = "bool",
        *,
        name: str | None = None,
    ) -> SDVariable:
        """Whether each position on a new last axis, by default the longest, is below the length."""
        lengths = self._variable(lengths)
        require_kind(lengths.dtype, "iu", "the lengths")
        ends = cast(lengths, INT64)
        count = size_to_hold(ends.reshape((-1,)) - 1) if max_length is None else as_size(max_length)
        mask = Arange.of(count, INT64, ends.graph) < reshape(ends, (*ends.shape, 1))
        return self._named(cast(mask, as_dtype(dtype)), name)

    def scalar(
        self, value: float | Size, dtype: DTypeLike | None = None, *, name: str | None = None
    ) -> SDVariable:
        """A fixed number, or the run-time value of a size such as `x.shape[0]`."""
        return self._add(Scalar(value, self.graph.dtype_or_default(dtype)), name)

    def zeros_like(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Zeros in the shape and dtype of `x`."""
        return self._named(views.full_like(self._variable(x), 0), name)

    def ones_like(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Ones in the shape and dtype of `x`."""
        return self._named(views.full_like(self._variable(x), 1), name)
