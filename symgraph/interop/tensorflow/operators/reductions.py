"""Ops along axes, and over segments."""

from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, INT32, INT64, is_floating
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.shapes import normalize_axes
from symgraph.core.variable import SDVariable
from symgraph.interop.conventions import extreme, mean
from symgraph.interop.tensorflow.node import TensorFlowNode, imports
from symgraph.interop.tensorflow.operators.indexing import checked_indices
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import slice_axis


@imports("Sum", "Prod", "Max", "Min", "All", "Any", "Mean")
def reduce(node: TensorFlowNode, x: SDVariable, axes: SDVariable) -> Any:
    chosen = normalize_axes(np.ravel(node.integers(axes)).tolist(), x.ndim)
    keepdims = node.attribute("keep_dims", False)
    if not chosen:
        return x
    if node.kind in ("Max", "Min"):
        return extreme(node.kind == "Max", x, chosen, keepdims)
    if node.kind == "Mean":
        return mean(x, chosen, keepdims)
    return getattr(node.sd, node.kind.lower())(x, chosen, keepdims)


@imports("ArgMax", "ArgMin", result="output_type")
def position(node: TensorFlowNode, x: SDVariable, axis: SDVariable) -> Any:
    return getattr(node.sd, node.kind.lower())(x, node.integer(axis))


@imports("Cumsum", "Cumprod")
def running(node: TensorFlowNode, x: SDVariable, axis: SDVariable) -> Any:
    flags = {name: node.attribute(name, False) for name in ("exclusive", "reverse")}
    return getattr(node.sd, node.kind.lower())(x, node.integer(axis), **flags)


@imports("TopKV2")
def top_k(node: TensorFlowNode, x: SDVariable, k: SDVariable) -> list[SDVariable]:
    count = node.target.sizes(k)[0]
    if not node.attribute("sorted", True) and count != 1:
        raise UnsupportedOperationError("sorted=False leaves the order to TensorFlow's kernel")
    values, positions = node.sd.top_k(x, count)
    return [values, cast(positions, node.attribute("index_type", INT32))]


@imports("NthElement")
def nth_element(node: TensorFlowNode, x: SDVariable, n: SDVariable) -> SDVariable:
    ordered = node.sd.sort(x, descending=node.attribute("reverse", False))
    return node.sd.gather(ordered, checked_indices(n, x.shape[-1]), -1)


@imports("SegmentSum", "SegmentProd", "SegmentMean", "SegmentMax", "SegmentMin")
def segments(node: TensorFlowNode, x: SDVariable, ids: SDVariable) -> Any:
    sd, kind = node.sd, node.kind.removeprefix("Segment").lower()
    ids = provided(ids, checked(ids[1:] >= ids[:-1], "the segment ids are not sorted"))
    result = getattr(sd, f"segment_{kind}")(x, ids)
    if kind not in ("max", "min"):
        return result
    counts = sd.segment_sum(sd.ones_like(cast(x, INT64)), ids, result.shape[0])
    return sd.where(counts > 0, result, 0)


@imports("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin")
def unsorted_segments(
    node: TensorFlowNode, x: SDVariable, ids: SDVariable, number: SDVariable
) -> Any:
    sd, kind = node.sd, node.kind.removeprefix("UnsortedSegment").lower()
    count, rows = node.target.sizes(number)[0], sizes.product(ids.shape)
    # Rows with a negative id are dropped: they go to an extra segment at the front.
    shifted = sd.math.max(cast(ids, INT64) + 1, 0).reshape([rows])
    method = getattr(sd, f"segment_{kind}")
    result = method(x.reshape([rows, *x.shape[ids.ndim :]]), shifted, count + 1)
    result = slice_axis(result, 0, 1, count)
    if kind in ("max", "min") and is_floating(x.dtype):
        limit = float(np.finfo(x.dtype).max)
        return sd.math.max(result, -limit) if kind == "max" else sd.math.min(result, limit)
    return result


@imports("Bincount", "DenseBincount")
def bincount(
    node: TensorFlowNode, ids: SDVariable, number: SDVariable, weights: SDVariable
) -> SDVariable:
    """The dense form counts each row of a matrix apart. Ids past the last bin are dropped."""
    sd, [count] = node.sd, node.target.sizes(number)
    batch = ids.shape[:-1] if node.kind == "DenseBincount" else ()
    rows, is_binary = sizes.product(batch), node.attribute("binary_output", False)
    places = sd.math.min(cast(ids, INT64), cast(number, INT64))
    places = provided(places, checked(ids >= 0, "an id is negative"))
    starts = (sd.range(rows) * (count + 1)).reshape([*batch, 1])
    flat = (places + starts).reshape([sizes.product(ids.shape)])
    amounts = sd.fill(flat.shape, 1, weights.dtype)
    if 0 not in weights.shape and not is_binary:
        if not isinstance(sizes.product(weights.shape), int):
            advice = node.target.advice(weights)
            raise UnsupportedOperationError(f"the number of weights must be known{advice}")
        amounts = weights.reshape([-1])
    totals = sd.segment_sum(amounts, flat, rows * (count + 1)).reshape([*batch, count + 1])
    return (sd.math.min(totals, 1) if is_binary else totals)[..., :count]


@imports("HistogramFixedWidth", result="dtype", default="int32")
def histogram(
    node: TensorFlowNode, x: SDVariable, bounds: SDVariable, number: SDVariable
) -> SDVariable:
    """The outermost bins also take what lies beyond them."""
    sd, [count] = node.sd, node.target.sizes(number)
    x, (low, high) = cast(x, FLOAT64).reshape([-1]), cast(bounds.reshape([2]), FLOAT64)
    is_valid = checked(sd.all(x.eq(x)) & (low < high), "a value is NaN, or the range is empty")
    places = provided((x - low) / ((high - low) / count), is_valid)
    bins = cast(sd.math.min(sd.math.max(places, 0), sd.scalar(count - 1, FLOAT64)), INT64)
    return sd.segment_sum(sd.ones_like(bins), bins, count)


@imports("InTopK", "InTopKV2", result="")
def in_top_k(
    node: TensorFlowNode, scores: SDVariable, labels: SDVariable, k: SDVariable | None = None
) -> SDVariable:
    """Ties count as within. A label out of range, or a score that is not finite, gives False."""
    sd = node.sd
    is_label = sd.range(scores.shape[1]).eq(labels[:, None])
    own = sd.where(is_label, scores, 0).sum(1, keepdims=True)
    is_within = cast(scores > own, INT64).sum(1) < (node.attribute("k") if k is None else k)
    return is_within & sd.any(is_label, 1) & sd.all(sd.math.is_finite(scores), 1)


@imports("L2Loss")
def half_sum_of_squares(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    return (x * x).sum() / 2
