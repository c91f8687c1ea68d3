"""Parameters that hold one value for each position on an axis."""

from __future__ import annotations

from symgraph.core.errors import ShapeError
from symgraph.core.shapes import is_static, normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.views import along, reshape


def per_channel(vector: SDVariable, x: SDVariable, axis: int, what: str) -> SDVariable:
    """`vector`, checked against `axis` of `x` and shaped to broadcast along it."""
    axis = normalize_axis(axis, x.ndim)
    size, resolve = x.shape[axis], x.graph.sizes.resolve
    both = [*map(resolve, (*vector.shape, size))]
    if vector.ndim != 1 or (is_static(both) and both[0] != both[1]):
        raise ShapeError(f"{what} must have shape {(size,)}, not {vector.shape}")
    # The reshape checks at run time what named sizes leave open.
    return along(reshape(vector, (size,)), axis, x.ndim)
