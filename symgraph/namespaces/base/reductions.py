"""Reductions, norms and running totals, as methods of `sd`."""

from __future__ import annotations

from symgraph.core.dtypes import accumulator, floating
from symgraph.core.shapes import Axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.moments import Mean, Moments, Norm2
from symgraph.ops.expressions import statistics
from symgraph.ops.primitives import reductions
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.scans import CumProd, CumSum
from symgraph.ops.primitives.sources import scalar_like


class ReductionOps(Namespace):
    """A reduction's `axis` defaults to all axes."""

    def norm1(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the absolute values.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
        return abs(self._floating(x)).sum(axis, keepdims, name=name)

    def norm_max(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The largest absolute value.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
        return abs(self._floating(x)).max(axis, keepdims, name=name)

    def squared_norm(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the squares.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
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
        """The variance; `bias_corrected` divides by `n - 1` instead of `n`.

        Parameters
        ----------
        x : variable or array
            The samples. Integers give a floating result.
        axis : int or sequence of int, optional
            The axes to reduce; all by default.
        keepdims : bool
            Whether those axes stay, with size 1.
        bias_corrected : bool
            Whether the sum of the `n` squared deviations is divided by `n - 1`, like NumPy's
            `ddof=1`.
        """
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
        """The square root of `variance`. Where it is 0, so is its gradient.

        Parameters
        ----------
        x : variable or array
            The samples. Integers give a floating result.
        axis : int or sequence of int, optional
            The axes to reduce; all by default.
        keepdims : bool
            Whether those axes stay, with size 1.
        bias_corrected : bool
            Whether the sum of the `n` squared deviations is divided by `n - 1`, like NumPy's
            `ddof=1`.
        """
        x = self._floating(x)
        # Stabilising turns the root of a biased variance into a norm, whose slope is 0 at 0.
        moments = Moments(cast(x, accumulator(x.dtype)), axis, keepdims)
        root = Sqrt.of(moments.outputVariables()[1])
        if bias_corrected:
            count = scalar_like(root, moments.count)
            root = root * Sqrt.of(count / (count - 1))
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
        """The sum of `x * y`.

        This is not `np.dot`: for a matrix product, use `matmul`.

        Parameters
        ----------
        x, y : variable or array
            They broadcast against each other.
        axis : int or sequence of int, optional
            The axes to reduce; all by default.
        keepdims : bool
            Whether those axes stay, with size 1.
        """
        x, y = self._variables(x, y)
        return (x * y).sum(axis, keepdims, name=name)

    def sum(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.

        Examples
        --------
        >>> sd.sum([[1, 2], [3, 4]], axis=1, keepdims=True).eval().tolist()
        [[3], [7]]
        """
        return self._add(reductions.Sum(x, axis, keepdims), name)

    def mean(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The mean.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.

        Examples
        --------
        >>> sd.mean([[1, 2], [3, 4]], axis=0).eval().tolist()
        [2.0, 3.0]
        """
        return self._add(Mean(x, axis, keepdims), name)

    def prod(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The product.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
        return self._add(reductions.Prod(x, axis, keepdims), name)

    def max(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The largest element. Ties share the gradient equally.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
        return self._add(reductions.Max(x, axis, keepdims), name)

    def min(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The smallest element. Ties share the gradient equally.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
        return self._add(reductions.Min(x, axis, keepdims), name)

    def any(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """Whether any element is not zero.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
        return self._add(reductions.AnyTrue(x, axis, keepdims), name)

    def all(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """Whether no element is zero.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
        return self._add(reductions.AllTrue(x, axis, keepdims), name)

    def argmax(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first largest element, as int64.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1. Over several axes, positions count in row-major order, as if those
        were flattened.
        """
        return self._add(reductions.ArgMax(x, axis, keepdims), name)

    def argmin(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The position of the first smallest element, as int64.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1. Over several axes, positions count in row-major order, as if those
        were flattened.
        """
        return self._add(reductions.ArgMin(x, axis, keepdims), name)

    def norm2(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The Euclidean norm, whose gradient at the origin is 0.

        `x` is reduced over `axis`: one axis, several, or by default all. With `keepdims`, those
        axes stay with size 1.
        """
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
        """The running sum; `exclusive` leaves each element out of its own result.

        Parameters
        ----------
        x : variable or array
            The result has its shape.
        axis : int
            The axis to run along. Unlike in NumPy, the default does not flatten `x`.
        exclusive : bool
            Whether each result covers only the elements before its own.
        reverse : bool
            Whether to run from the last element to the first.

        Examples
        --------
        >>> sd.cumsum([1, 2, 3], exclusive=True, reverse=True).eval().tolist()
        [5, 3, 0]
        """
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
        """The running product; `exclusive` leaves each element out of its own result.

        Parameters
        ----------
        x : variable or array
            The result has its shape.
        axis : int
            The axis to run along. Unlike in NumPy, the default does not flatten `x`.
        exclusive : bool
            Whether each result covers only the elements before its own.
        reverse : bool
            Whether to run from the last element to the first.
        """
        return self._add(CumProd(x, axis, exclusive, reverse), name)

    def _floating(self, x: Operand) -> SDVariable:
        x = self._variable(x)
        return cast(x, floating(x.dtype))
