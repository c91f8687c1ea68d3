"""Evenly spaced numbers and grids. A bound may be a number, a size or a scalar variable."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, INT64, DType, as_dtype, floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.graph import Graph
from symgraph.core.operands import as_variables
from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.sizes import Extent, Size
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.arithmetic import Ceil, Maximum
from symgraph.ops.primitives.data_sizes import as_size
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.indexing import TruePositions
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import BroadcastTo, Concat, along, reshape


def common_dtype(graph: Graph, values: Sequence[Any], dtype: DTypeLike | None) -> DType:
    """`dtype` if it is given, else that of the variables among the values, else the default."""
    own = [value.dtype for value in values if isinstance(value, SDVariable)]
    if dtype is not None or not own:
        return graph.dtype_or_default(dtype)
    has_float = any(isinstance(value, float) for value in values)
    return floating(*own) if has_float else np.result_type(*own)


def as_scalar(graph: Graph, value: Any, dtype: DType) -> SDVariable:
    if not isinstance(value, SDVariable):
        return Scalar(value, dtype).join(graph)[0]
    if value.ndim:
        raise ShapeError("takes scalars, not arrays")
    return cast(as_variables(graph, [value])[0], dtype)


def arange(graph: Graph, bounds: list[Any], dtype: DTypeLike | None) -> SDVariable:
    """`bounds` holds the start, the stop and the step."""
    bounds = [bound.item() if isinstance(bound, np.generic) else bound for bound in bounds]
    is_real = any(np.dtype(getattr(bound, "dtype", type(bound))).kind == "f" for bound in bounds)
    dtype = common_dtype(graph, bounds, INT64 if dtype is None and not is_real else dtype)
    start, stop, step = (as_scalar(graph, bound, FLOAT64 if is_real else INT64) for bound in bounds)
    if any(isinstance(bound, SDVariable) for bound in bounds):
        steps = Ceil.of((stop - start) / step) if is_real else -((start - stop) // step)
        # A step of 0 gives a negative size, which the run refuses.
        count = as_size(cast(Where.of(step.eq(0), -1, Maximum.of(steps, 0)), INT64))
    else:
        count = _range_length(*bounds)
    return cast(start + Arange.of(count, start.dtype, start.graph) * step, dtype)


def _range_length(start: Any, stop: Any, step: Any) -> Extent:
    if step == 0 or isinstance(step, Size):
        raise InvalidArgumentError("the step must be a number other than 0, or a variable")
    if not any(isinstance(bound, float) for bound in (start, stop, step)):
        distance = stop - start if step > 0 else start - stop
        return sizes.maximum((distance + abs(step) - 1) // abs(step), 0)
    if any(isinstance(bound, Size) or not math.isfinite(bound) for bound in (start, stop, step)):
        raise InvalidArgumentError("a range of floats needs finite numbers or variables")
    return max(math.ceil(float(stop - start) / float(step)), 0)


def linspace(graph: Graph, ends: list[Any], count: Extent, dtype: DTypeLike | None) -> SDVariable:
    first, last = (as_scalar(graph, end, FLOAT64) for end in ends)
    share = Arange.of(count, FLOAT64, first.graph) / sizes.maximum(count - 1, 1)
    dtype = floating(common_dtype(graph, ends, None)) if dtype is None else as_dtype(dtype)
    return cast(Where.of(share.eq(1), last, first + share * (last - first)), dtype)


def flat_indices(x: SDVariable, axis: Axes) -> tuple[SDVariable, Extent]:
    """Each element's row-major position over the axes, and how many positions there are."""
    axes = normalize_axes(axis, x.ndim)
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    count = sizes.product(shape)
    return reshape(Arange.of(count, INT64, x.graph), shape), count


def meshgrid(vectors: list[SDVariable], indexing: str) -> list[SDVariable]:
    if indexing not in ("xy", "ij"):
        raise InvalidArgumentError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    if any(vector.ndim != 1 for vector in vectors):
        raise ShapeError("each input must be a vector")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = [vectors[axis].shape[0] for axis in axes]
    pairs = zip(vectors, axes, strict=True)
    return [BroadcastTo.of(along(vector, axis, len(axes)), shape) for vector, axis in pairs]


def true_coordinates(mask: SDVariable) -> SDVariable:
    """Like `np.nonzero`: a row for each axis, with a column for each true element."""
    flat, counts = TruePositions.of(mask)[None], [sizes.maximum(size, 1) for size in mask.shape]
    rows = [flat // sizes.product(counts[axis + 1 :]) % n for axis, n in enumerate(counts)]
    return Concat.of(rows, 0) if rows else flat[:0]
