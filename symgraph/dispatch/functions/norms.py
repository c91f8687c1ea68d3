"""The norms of vectors and matrices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import (
    Axes,
    normalize_axes,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    as_floating,
    choose,
    entry,
)
from symgraph.dispatch.functions.shaping import expand_dims, moveaxis
from symgraph.ops.primitives.elementwise import cast

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.linalg.vector_norm)
def vector_norm(
    sd: SameDiff, x: SDVariable, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2
) -> SDVariable:
    if isinstance(ord, str):
        raise InvalidArgumentError(f"a vector has no norm of order {ord!r}")
    x = as_floating(x)
    usual = {None: sd.norm2, 2: sd.norm2, 1: sd.norm1, math.inf: sd.norm_max}
    if ord in usual:
        return usual[ord](x, axis, keepdims)
    if ord == -math.inf:
        return sd.math.amin(x, axis, keepdims)
    if ord == 0:
        return cast(sd.math.count_non_zero(x, axis, keepdims), x.dtype)
    total = (abs(x) ** float(ord)).sum(axis, keepdims)
    return sd.where(total.eq(0), 0, total ** (1 / float(ord)))  # no slope at the origin


@entry(np.linalg.matrix_norm)
def matrix_norm(
    sd: SameDiff, x: SDVariable, *, keepdims: bool = False, ord: Any = "fro"
) -> SDVariable:
    return norm(sd, x, ord, (-2, -1), keepdims)


@entry(np.linalg.norm)
def norm(
    sd: SameDiff, x: SDVariable, ord: Any = None, axis: Axes = None, keepdims: bool = False
) -> SDVariable:
    x, axes = as_floating(x), normalize_axes(axis, x.ndim)
    if len(axes) == 1 or (ord is None and axis is None):
        return vector_norm(sd, x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ShapeError("a norm is over one axis or two: np.linalg.vector_norm takes more")
    choose("a matrix's ord", ord, (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf))
    if ord in (None, "fro"):
        return sd.norm2(x, axes, keepdims)
    x = moveaxis(sd, x, axes, (-2, -1))
    if ord in ("nuc", 2, -2):
        values = sd.linalg.svd(x)[1]
    else:
        values = sd.norm1(x, -2 if ord in (1, -1) else -1)
    result = (sd.sum if ord == "nuc" else sd.max if ord > 0 else sd.min)(values, -1)
    return expand_dims(sd, result, axes) if keepdims else result


@entry(np.linalg.cond)
def cond(sd: SameDiff, x: SDVariable, p: Any = None) -> SDVariable:
    if p not in (None, 2, -2):
        return matrix_norm(sd, x, ord=p) * matrix_norm(sd, sd.linalg.matrix_inverse(x), ord=p)
    values = sd.linalg.svd(x)[1]
    largest, smallest = values[..., 0], values[..., -1]
    ratio = smallest / largest if p == -2 else largest / smallest
    return sd.where(largest.eq(0), math.inf, ratio)
