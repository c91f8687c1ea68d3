"""Products and contractions."""

from __future__ import annotations

import functools
import string
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.errors import ShapeError
from symgraph.core.shapes import (
    normalize_axes,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_arrays,
    entry,
    in_dtype,
    on_axis,
    unsupported,
)
from symgraph.dispatch.functions.shaping import moveaxis
from symgraph.ops.composites.expectations import expect_shape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.dot)
def dot(sd: SameDiff, a: Any, b: Any, out: Fixed = None) -> SDVariable:
    x, y = as_arrays(sd, a, b)
    if not x.ndim or not y.ndim:
        return x * y
    return x @ y if y.ndim <= 2 else tensordot(sd, x, y, (-1, -2))


@entry(np.vdot)
def vdot(sd: SameDiff, a: SDVariable, b: SDVariable) -> SDVariable:
    return on_axis(a, None)[0] @ on_axis(b, None)[0]


@entry(np.inner)
def inner(sd: SameDiff, a: Any, b: Any) -> SDVariable:
    x, y = as_arrays(sd, a, b)
    return tensordot(sd, x, y, (-1, -1)) if x.ndim and y.ndim else x * y


@entry(np.tensordot, np.linalg.tensordot)
def tensordot(sd: SameDiff, a: SDVariable, b: SDVariable, axes: Any = 2) -> SDVariable:
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    left, right = normalize_axes(left, a.ndim), normalize_axes(right, b.ndim)
    if len(left) != len(right):
        raise ShapeError("needs as many axes of one operand as of the other")
    first = string.ascii_letters[: a.ndim]
    second, shape = list(string.ascii_letters[a.ndim :][: b.ndim]), list(b.shape)
    for own, other in zip(left, right, strict=True):
        second[other], shape[other] = first[own], a.shape[own]
    # An Einstein sum would broadcast a size of 1.
    b = expect_shape(b, tuple(shape), "the second operand")
    result = [letter for letter in (*first, *second) if (letter in first) != (letter in second)]
    return sd.einsum(f"{first},{''.join(second)}->{''.join(result)}", a, b)


@entry(np.einsum)
def einsum(
    sd: SameDiff,
    subscripts: Any,
    *operands: Any,
    out: Fixed = None,
    dtype: DTypeLike | None = None,
    order: Fixed = "K",
    casting: Fixed = "safe",
    optimize: Any = False,
) -> SDVariable:
    if not isinstance(subscripts, str):
        raise unsupported("a list of axes", "give an equation such as 'ij,jk->ik'")
    return sd.einsum(subscripts, *(in_dtype(x, dtype) for x in as_arrays(sd, *operands)))


@entry(np.linalg.matmul)
def matmul(sd: SameDiff, x1: SDVariable, x2: SDVariable) -> SDVariable:
    return x1 @ x2


@entry(np.linalg.vecdot)
def vecdot(sd: SameDiff, x1: SDVariable, x2: SDVariable, *, axis: int = -1) -> SDVariable:
    x, y = moveaxis(sd, x1, axis, -1), moveaxis(sd, x2, axis, -1)
    y = expect_shape(y, (*y.shape[:-1], x.shape[-1]), "the second operand")
    return sd.einsum("...i,...i->...", x, y)


@entry(np.linalg.multi_dot)
def multi_dot(sd: SameDiff, arrays: Any, *, out: Fixed = None) -> SDVariable:
    return functools.reduce(sd.matmul, as_arrays(sd, *arrays))


@entry(np.cross, np.linalg.cross)
def cross(
    sd: SameDiff,
    a: SDVariable,
    b: SDVariable,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> SDVariable:
    if axis is not None:
        axisa = axisb = axisc = axis
    product = sd.linalg.cross(moveaxis(sd, a, axisa, -1), moveaxis(sd, b, axisb, -1))
    return moveaxis(sd, product, -1, axisc)


@entry(np.outer, np.linalg.outer)
def outer(sd: SameDiff, a: SDVariable, b: SDVariable, out: Fixed = None) -> SDVariable:
    return sd.linalg.outer(a, b)


@entry(np.kron)
def kron(sd: SameDiff, a: SDVariable, b: SDVariable) -> SDVariable:
    return sd.linalg.kron(a, b)
