"""Reductions, norms and running totals, as methods of `sd`."""

from symgraph.core.dtypes import floating
from symgraph.core.shapes import Axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.moments import Mean, Norm2
from symgraph.ops.expressions import statistics
from symgraph.ops.primitives import reductions
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.logic import Equal
from symgraph.ops.primitives.scans import CumProd, CumSum


class ReductionOps(Namespace):
    """A reduction's `axis` defaults to all axes."""

    def norm1(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the absolute values."""
        return abs(self._floating(x)).sum(axis, keepdims, name=name)

    def norm_max(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The largest absolute value."""
        return abs(self._floating(x)).max(axis, keepdims, name=name)

    def squared_norm(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the squares."""
        x = self._floating(x)
        return self.dot(x, x, axis, keepdims, name=name)

    def variance(
        self,
        x: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        bias_corrected: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The variance; `bias_corrected` divides by `n - 1` instead of `n`."""
        x = self._floating(x)
        y = cast(statistics.variance(x, axis, keepdims, bias_corrected), x.dtype)
        return self._named(y, name)

    def standard_deviation(
        self,
        x: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        bias_corrected: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The square root of `variance`. Where it is 0, so is its gradient."""
        x = self._floating(x)
        variance = statistics.variance(x, axis, keepdims, bias_corrected)
        root = Where.of(Equal.guard(variance, 0), 0, Sqrt.of(variance))
        return self._named(cast(root, x.dtype), name)

    def dot(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The sum of `x * y`."""
        x, y = self._variables(x, y)
        return (x * y).sum(axis, keepdims, name=name)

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

    def _floating(self, x: Operand) -> SDVariable:
        x = self._variable(x)
        return cast(x, floating(x.dtype))
