"""The summaries of `sd.math`: magnitudes, counts and entropies."""

from __future__ import annotations

import math

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, floating, require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import Axes
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.gathering import scatter
from symgraph.ops.composites.moments import Moments
from symgraph.ops.expressions.widening import magnitude, nonzero, widened
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import Cast, cast
from symgraph.ops.primitives.functions import Log, Sqrt
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.views import Concat, reshape


def _entropy(p: SDVariable, axis: Axes, keepdims: bool) -> SDVariable:
    return (-p * Log.of(nonzero(p))).sum(axis, keepdims)


class Statistics(Namespace):
    """Summaries over `axis`."""

    def amax(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The largest absolute value."""
        return magnitude(self._variable(x)).max(axis, keepdims, name=name)

    def amin(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The smallest absolute value."""
        return magnitude(self._variable(x)).min(axis, keepdims, name=name)

    def amean(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The mean of the absolute values."""
        return magnitude(self._variable(x)).mean(axis, keepdims, name=name)

    def asum(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the absolute values."""
        return magnitude(self._variable(x)).sum(axis, keepdims, name=name)

    def count_non_zero(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """How many elements are not 0."""
        return self._variable(x).neq(0).sum(axis, keepdims, name=name)

    def count_zero(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """How many elements are 0."""
        return self._variable(x).eq(0).sum(axis, keepdims, name=name)

    def zero_fraction(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The share of the elements that are 0."""
        x = self._variable(x)
        return cast(x.eq(0), floating(x.dtype)).mean(axis, keepdims, name=name)

    def entropy(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """`-sum(x * log(x))`. An element that is 0 adds nothing, and its slope is taken as 0."""
        dtype, [x] = widened(self._variable(x))
        return self._add(Cast(_entropy(x, axis, keepdims), dtype), name)

    def shannon_entropy(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The entropy in bits."""
        dtype, [x] = widened(self._variable(x))
        return self._add(Cast(_entropy(x, axis, keepdims) / math.log(2), dtype), name)

    def log_entropy(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The natural logarithm of the entropy."""
        dtype, [x] = widened(self._variable(x))
        return self._add(Cast(Log.of(_entropy(x, axis, keepdims)), dtype), name)

    def standardize(self, x: Operand, axis: Axes = None, *, name: str | None = None) -> SDVariable:
        """`(x - mean) / std`, with the biased variance; 0 where `x` is constant."""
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
        """
        labels, predictions = self._variable(labels), self._variable(predictions)
        for classes in (labels, predictions):
            require_kind(classes.dtype, "iu", "labels and predictions")
        if labels.ndim != predictions.ndim:
            raise ShapeError("the labels and the predictions must have the same rank")
        if num_classes is None:
            largest = Maximum.of(cast(labels, INT64), cast(predictions, INT64))
            flat = reshape(largest, (sizes.product(largest.shape),))
            num_classes = as_size(Concat.of([flat, np.array([-1])], 0).max() + 1)
        rows, columns = (CheckIndex.of(item, num_classes, True) for item in (labels, predictions))
        amounts = self._variable(1 if weights is None else weights)
        amounts = amounts if amounts.dtype.kind == "f" else cast(amounts, INT64)
        cells = scatter(amounts, rows * num_classes + columns, (num_classes * num_classes,), 0)
        return cells.reshape((num_classes, num_classes), name=name)
