"""Formulas built on the Euclidean norm."""

from __future__ import annotations

import math

from symgraph.core import sizes
from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.norms import Norm2
from symgraph.ops.expressions.widening import nonzero, widened
from symgraph.ops.primitives.arithmetic import Maximum, Minimum
from symgraph.ops.primitives.bounds import within
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.views import StopGradient, broadcast_to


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
