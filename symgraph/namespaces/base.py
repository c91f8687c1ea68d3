"""The ops that are methods of `sd` itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from symgraph.core.shapes import Axes, ShapeLike, normalize_axis
from symgraph.core.sizes import Extent, Size
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.einsum import Einsum
from symgraph.ops.composites.gathering import Gather, OneHot
from symgraph.ops.composites.moments import Mean
from symgraph.ops.composites.norms import Norm2
from symgraph.ops.expressions.subscripts import subscript
from symgraph.ops.primitives import reductions, views
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.products import MatMul
from symgraph.ops.primitives.scans import CumProd, CumSum
from symgraph.ops.primitives.sources import Scalar


class BaseOps(Namespace):
    """Reductions, views, indexing and products. A reduction's `axis` defaults to all axes."""

    def scalar(
        self, value: float | Size, dtype: DTypeLike = "float32", *, name: str | None = None
    ) -> SDVariable:
        """A fixed number, or the run-time value of a size such as `x.shape[0]`."""
        return self._add(Scalar(value, dtype), name)

    def sum(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum."""
        return self._add(reductions.Sum(x, axis, keepdims), name)

    def mean(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The mean."""
        return self._add(Mean(x, axis, keepdims), name)

    def prod(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The product."""
        return self._add(reductions.Prod(x, axis, keepdims), name)

    def max(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The largest element. Ties share the gradient equally."""
        return self._add(reductions.Max(x, axis, keepdims), name)

    def min(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The smallest element. Ties share the gradient equally."""
        return self._add(reductions.Min(x, axis, keepdims), name)

    def any(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """Whether any element is not zero."""
        return self._add(reductions.AnyTrue(x, axis, keepdims), name)

    def all(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """Whether no element is zero."""
        return self._add(reductions.AllTrue(x, axis, keepdims), name)

    def argmax(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first largest element, as int64."""
        return self._add(reductions.ArgMax(x, axis, keepdims), name)

    def argmin(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first smallest element, as int64."""
        return self._add(reductions.ArgMin(x, axis, keepdims), name)

    def norm2(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The Euclidean norm, whose gradient at the origin is 0."""
        return self._add(Norm2(x, axis, keepdims), name)

    def cumsum(
        self,
        x: Operand,
        axis: int = 0,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The running sum; `exclusive` leaves each element out of its own result."""
        return self._add(CumSum(x, axis, exclusive, reverse), name)

    def cumprod(
        self,
        x: Operand,
        axis: int = 0,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The running product; `exclusive` leaves each element out of its own result."""
        return self._add(CumProd(x, axis, exclusive, reverse), name)

    def identity(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x` under another name."""
        return self._add(views.Identity(x), name)

    def stop_gradient(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x`, treated as a constant by differentiation."""
        return self._add(views.StopGradient(x), name)

    def matmul(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x @ y`: leading axes broadcast, as in NumPy."""
        return self._add(MatMul(x, y), name)

    def einsum(self, equation: str, *operands: Operand, name: str | None = None) -> SDVariable:
        """An Einstein sum such as "ij,jk->ik", by NumPy's rules, taken two operands at a time."""
        return self._add(Einsum(equation, *operands), name)

    def where(
        self, condition: Operand, a: Operand, b: Operand, *, name: str | None = None
    ) -> SDVariable:
        """`a` where `condition` holds, else `b`. NaNs of the other branch reach no gradient."""
        return self._add(Where(condition, a, b), name)

    def cast_to(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> SDVariable:
        """`x` as another dtype."""
        return self._add(Cast(x, dtype), name)

    def zeros_like(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Zeros in the shape and dtype of `x`."""
        return self._named(views.full_like(self._variable(x), 0), name)

    def ones_like(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Ones in the shape and dtype of `x`."""
        return self._named(views.full_like(self._variable(x), 1), name)

    def reshape(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> SDVariable:
        """`x` in another shape, which may hold named sizes and one -1."""
        return self._add(views.Reshape(x, shape), name)

    def permute(self, x: Operand, axes: Sequence[int], *, name: str | None = None) -> SDVariable:
        """`x` with its axes in the given order."""
        return self._add(views.Permute(x, axes), name)

    def broadcast_to(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> SDVariable:
        """`x` repeated to fill `shape`."""
        return self._add(views.BroadcastTo(x, shape), name)

    def expand_dims(self, x: Operand, axis: int, *, name: str | None = None) -> SDVariable:
        """`x` with a new axis of size 1."""
        x = self._variable(x)
        axis = normalize_axis(axis, x.ndim + 1)
        return x.reshape((*x.shape[:axis], 1, *x.shape[axis:]), name=name)

    def concat(
        self, parts: Sequence[Operand], axis: int = 0, *, name: str | None = None
    ) -> SDVariable:
        """The parts, joined along an existing axis."""
        return self._add(views.Concat(parts, axis), name)

    def stack(
        self, parts: Sequence[Operand], axis: int = 0, *, name: str | None = None
    ) -> SDVariable:
        """The parts, which have one shape, joined along a new axis."""
        return self.concat(
            [self.expand_dims(part, axis) for part in self._variables(*parts)], axis, name=name
        )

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
        dtype: DTypeLike = "float32",
        *,
        name: str | None = None,
    ) -> SDVariable:
        """1 at each label's position on a new axis of size `depth`, and 0 elsewhere."""
        return self._add(OneHot(labels, depth, axis, dtype), name)
