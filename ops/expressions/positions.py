"""Coordinates of elements, and searches among them."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import BroadcastTo, along, reshape


def flat_indices(x: SDVariable, axis: Axes) -> tuple[SDVariable, Extent]:
    """Each element's row-major position over the axes, and how many positions there are."""
    axes = normalize_axes(axis, x.ndim)
    shape = [size if i in axes else 1 for i, size in enumerate(x.shape)]
    count = sizes.product(shape)
    return reshape(Arange.of(count, INT64, x.sd), shape), count


def neighbours(x: SDVariable) -> list[SDVariable]:
    """All elements but the last, and all but the first."""
    flat = reshape(x, (sizes.product(x.shape),))
    return [flat[:-1], flat[1:]]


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
