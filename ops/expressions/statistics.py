"""Measures of spread, entropy and the confusion matrix."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import Axes
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import scatter
from symgraph.ops.composites.moments import Moments
from symgraph.ops.expressions.widening import nonzero
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Log
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.segments import size_to_hold
from symgraph.ops.primitives.sources import scalar_like
from symgraph.ops.primitives.views import reshape


def variance(x: SDVariable, axis: Axes, keepdims: bool, bias_corrected: bool) -> SDVariable:
    moments = Moments(x, axis, keepdims)
    _, biased = moments.outputVariables()
    if not bias_corrected:
        return biased
    return biased * (scalar_like(biased, moments.count) / (moments.count - 1))


def entropy(p: SDVariable, axis: Axes, keepdims: bool) -> SDVariable:
    return (-p * Log.of(nonzero(p))).sum(axis, keepdims)


def confusion_matrix(
    labels: SDVariable, predictions: SDVariable, classes: Extent | None, weights: SDVariable
) -> SDVariable:
    for item in (labels, predictions):
        require_kind(item.dtype, "iu", "labels and predictions")
    if labels.ndim != predictions.ndim:
        raise ShapeError("the labels and the predictions must have the same rank")
    if classes is None:
        largest = Maximum.of(cast(labels, INT64), cast(predictions, INT64))
        classes = size_to_hold(reshape(largest, (sizes.product(largest.shape),)))
    rows, columns = (CheckIndex.of(item, classes, True) for item in (labels, predictions))
    weights = weights if weights.dtype.kind == "f" else cast(weights, INT64)
    cells = scatter(weights, rows * classes + columns, (classes * classes,), 0)
    return cells.reshape((classes, classes))
