"""Formulas over reductions: spread, entropy, similarity, norms and the confusion matrix."""

import math

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import scatter
from symgraph.ops.composites.moments import Moments, Norm2
from symgraph.ops.expressions.widening import nonzero, widened
from symgraph.ops.primitives.arithmetic import Maximum, Minimum
from symgraph.ops.primitives.bounds import within
from symgraph.ops.primitives.data_sizes import size_to_hold
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Log
from symgraph.ops.primitives.indexing import CheckIndex
from symgraph.ops.primitives.sources import scalar_like
from symgraph.ops.primitives.views import StopGradient, broadcast_to, reshape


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


def cosine_similarity(
    x: SDVariable, y: SDVariable, axis: Axes, keepdims: bool = False
) -> SDVariable:
    """It is 0 if either is all zeros."""
    shape = (x * y).shape
    x, y = broadcast_to(x, shape), broadcast_to(y, shape)
    x, y = (item / nonzero(Norm2.of(item, axis, True)) for item in (x, y))
    cosine = (x * y).sum(axis, keepdims)
    # Rounding can take it out of [-1, 1]. This clips the value and leaves the derivatives alone.
    return cosine - StopGradient.of(cosine - Minimum.of(Maximum.of(cosine, -1), 1))


def clip_by_norm(x: SDVariable, limit: SDVariable, axis: Axes, per_element: bool) -> SDVariable:
    """With `per_element`, the norm is divided by the number of elements before it is compared."""
    dtype, [x] = widened(x)
    limit = cast(within(limit, 0, math.inf, "the limit"), x.dtype)
    norm = Norm2.of(x, axis, True)
    if per_element:
        norm = norm / sizes.product(x.shape[i] for i in normalize_axes(axis, x.ndim))
    is_over = norm > limit
    return cast(x * (Where.of(is_over, limit, 1) / Where.of(is_over, norm, 1)), dtype)
