"""The statistics of `sd.math`: moments, magnitudes, counts and entropies."""

from __future__ import annotations

import math

from symgraph.core.dtypes import floating
from symgraph.core.shapes import Axes
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.moments import Moments, NormalizeMoments, SufficientStatistics
from symgraph.ops.composites.softmax import LogSumExp
from symgraph.ops.expressions import statistics
from symgraph.ops.expressions.widening import magnitude, nonzero, widened
from symgraph.ops.primitives.elementwise import Cast, cast
from symgraph.ops.primitives.functions import Log, Sqrt


class StatisticsOps(Namespace):
    """Summaries over `axis`."""

    def amax(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The largest absolute value.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return magnitude(self._variable(x)).max(axis, keepdims, name=name)

    def amin(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The smallest absolute value.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return magnitude(self._variable(x)).min(axis, keepdims, name=name)

    def amean(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The mean of the absolute values.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return magnitude(self._variable(x)).mean(axis, keepdims, name=name)

    def asum(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the absolute values.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return magnitude(self._variable(x)).sum(axis, keepdims, name=name)

    def count_non_zero(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """How many elements are not 0.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return self._variable(x).neq(0).sum(axis, keepdims, name=name)

    def count_zero(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """How many elements are 0.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return self._variable(x).eq(0).sum(axis, keepdims, name=name)

    def zero_fraction(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The share of the elements that are 0.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        x = self._variable(x)
        return cast(x.eq(0), floating(x.dtype)).mean(axis, keepdims, name=name)

    def entropy(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """`-sum(x * log(x))`. An element that is 0 adds nothing, and its slope is taken as 0.

        Parameters
        ----------
        x : any shape
            Probabilities, which are not normalised first.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        dtype, [x] = widened(self._variable(x))
        return self._add(Cast(statistics.entropy(x, axis, keepdims), dtype), name)

    def shannon_entropy(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The entropy in bits, `-sum(x * log2(x))`.

        Parameters
        ----------
        x : any shape
            Probabilities, which are not normalised first.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        dtype, [x] = widened(self._variable(x))
        return self._add(Cast(statistics.entropy(x, axis, keepdims) / math.log(2), dtype), name)

    def log_entropy(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The natural logarithm of the entropy.

        Parameters
        ----------
        x : any shape
            Probabilities, which are not normalised first.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        dtype, [x] = widened(self._variable(x))
        return self._add(Cast(Log.of(statistics.entropy(x, axis, keepdims)), dtype), name)

    def standardize(self, x: Operand, axis: Axes = None, *, name: str | None = None) -> SDVariable:
        """`(x - mean) / std`, with the biased variance; 0 where `x` is constant.

        Parameters
        ----------
        x : any shape
            The values. The result has this shape.
        axis : int or tuple of int, optional
            The axes of each group of values; by default all.

        Examples
        --------
        >>> sd.math.standardize([1.0, 5.0]).eval().tolist()
        [-1.0, 1.0]
        """
        dtype, [x] = widened(self._variable(x))
        mean, variance = Moments(x, axis, True).join(self.graph)
        return self._add(Cast((x - mean) / Sqrt.of(nonzero(variance)), dtype), name)

    def confusion_matrix(
        self,
        labels: Operand,
        predictions: Operand,
        num_classes: Extent | None = None,
        weights: Operand | None = None,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """How often each label (row) met each prediction (column), or the sum of those `weights`.

        Without `num_classes`, the largest label or prediction sets the size in each run.

        Parameters
        ----------
        labels, predictions : the same shape
            The true and the predicted classes, as integers from 0.
        num_classes : int, optional
            The result is (num_classes, num_classes).
        weights : the shape of `labels`, optional
            What each pair adds, in place of 1.

        Examples
        --------
        >>> sd.math.confusion_matrix([0, 1, 1], [0, 0, 1], 2).eval().tolist()
        [[1, 0], [1, 1]]
        """
        labels, predictions = self._variable(labels), self._variable(predictions)
        amounts = self._variable(1 if weights is None else weights)
        y = statistics.confusion_matrix(labels, predictions, num_classes, amounts)
        return self._named(y, name)

    def log_sum_exp(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """`log(sum(exp(x)))` without overflow; -inf for a fully masked row.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.

        Examples
        --------
        >>> sd.math.log_sum_exp([1000.0, 0.0]).eval().tolist()
        1000.0
        """
        return self._add(LogSumExp(x, axis, keepdims), name)

    def moments(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """The mean and the biased variance, in float32 or wider.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.

        Examples
        --------
        >>> sd.math.moments([[1.0, 5.0], [2.0, 2.0]], axis=1)[1].eval().tolist()
        [4.0, 0.0]
        """
        return Moments(x, axis, keepdims).join(self.graph, name)

    def sufficient_statistics(
        self,
        x: Operand,
        axis: Axes = None,
        shift: float = 0.0,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The count, and the sum and the sum of squares of `x - shift`.

        Parameters
        ----------
        x : any shape
            The values.
        axis : int or tuple of int, optional
            The axes to reduce; by default all.
        shift : float
            What is subtracted from the values first. One near the mean keeps the variance accurate.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        return SufficientStatistics(x, axis, shift, keepdims).join(self.graph, name)

    def normalize_moments(
        self,
        counts: Operand,
        mean_ss: Operand,
        variance_ss: Operand,
        shift: float = 0.0,
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The mean and variance from `sufficient_statistics`. The variance is not clamped at 0.

        Parameters
        ----------
        counts : scalar, or the shape of the sums
            How many values were summed.
        mean_ss, variance_ss : the same shape
            The sum of `x - shift`, and that of its squares.
        shift : float
            The shift with which the sums were taken.
        """
        return NormalizeMoments(counts, mean_ss, variance_ss, shift).join(self.graph, name)
