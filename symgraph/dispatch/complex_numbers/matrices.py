"""Linear algebra, through the real matrix [[A, -B], [B, A]], which acts as A + iB does."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.complex_values import is_complex
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import Axes, normalize_axes, with_size
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.parts import RULES, as_complex, split
from symgraph.dispatch.complex_numbers.variable import ComplexVariable
from symgraph.dispatch.functions import norms
from symgraph.dispatch.functions.shaping import expand_dims, moveaxis
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.linear_algebra import matrix_shape
from symgraph.ops.primitives.views import slice_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _as_real(sd: SameDiff, z: ComplexVariable) -> SDVariable:
    return sd.concat([sd.concat([z.real, -z.imag], -1), sd.concat([z.imag, z.real], -1)], -2)


def _halves(x: SDVariable, axis: int, size: Any) -> ComplexVariable:
    return ComplexVariable(slice_axis(x, axis, 0, size), slice_axis(x, axis, size, size))


def _side(z: ComplexVariable) -> Any:
    rows, _ = matrix_shape(z.real)
    return expect_shape(z.real, (*z.shape[:-1], rows), "a square matrix").shape[-1]


def _solve(sd: SameDiff, a: Any, b: Any) -> ComplexVariable:
    if not is_complex(a):
        [matrix], parts = split(sd, a, b)
        return ComplexVariable(*(sd.linalg.solve(matrix, x) for x in parts))
    z, w = as_complex(sd, a, b)
    if not w.ndim:
        raise ShapeError("the right side must be a vector or a matrix")
    side, axis = _side(z), -min(w.ndim, 2)
    expect_shape(w.real, with_size(w.shape, w.ndim + axis, side), "the right side")
    solution = sd.linalg.solve(_as_real(sd, z), sd.concat([w.real, w.imag], axis))
    return _halves(solution, solution.ndim + axis, side)


def function_of_matrix(function: Callable[[Any], Any], sd: SameDiff, a: Any) -> ComplexVariable:
    """For a function that is a power series with real coefficients, or an inverse."""
    [z] = as_complex(sd, a)
    side = _side(z)
    return _halves(slice_axis(function(_as_real(sd, z)), z.ndim - 1, 0, side), z.ndim - 2, side)


def _matrix_power(sd: SameDiff, a: Any, n: int) -> ComplexVariable:
    return function_of_matrix(partial(np.linalg.matrix_power, n=n), sd, a)


def _vector_norm(
    sd: SameDiff, x: Any, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2
) -> SDVariable:
    [z] = as_complex(sd, x)
    if ord not in (None, 2):
        return norms.vector_norm(sd, abs(z), axis=axis, keepdims=keepdims, ord=ord)
    # One norm of both parts has no kink where a single element is 0.
    axes = normalize_axes(axis, z.ndim)
    result = sd.norm2(sd.stack([z.real, z.imag], -1), (*axes, z.ndim))
    return expand_dims(sd, result, axes) if keepdims else result


def _norm(
    sd: SameDiff, x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False
) -> SDVariable:
    [z] = as_complex(sd, x)
    axes = normalize_axes(axis, z.ndim)
    if (ord is None and axis is None) or (len(axes), ord) in (
        (1, None),
        (1, 2),
        (2, None),
        (2, "fro"),
    ):
        return _vector_norm(sd, z, axis=axis, keepdims=keepdims)
    if len(axes) != 2 or ord not in (2, -2, "nuc"):
        return norms.norm(sd, abs(z), ord, axis, keepdims)
    # The real matrix has each singular value twice.
    z = ComplexVariable(*(moveaxis(sd, part, axes, (-2, -1)) for part in (z.real, z.imag)))
    result = norms.matrix_norm(sd, _as_real(sd, z), ord=ord)
    result = result / 2 if ord == "nuc" else result
    return expand_dims(sd, result, axes) if keepdims else result


RULES[np.linalg.solve] = _solve
RULES[np.linalg.inv] = partial(_matrix_power, n=-1)
RULES[np.linalg.matrix_power] = _matrix_power
RULES[np.linalg.norm] = _norm
RULES[np.linalg.vector_norm] = _vector_norm
RULES[np.linalg.matrix_norm] = lambda sd, x, *, keepdims=False, ord="fro": _norm(
    sd, x, ord, (-2, -1), keepdims
)
