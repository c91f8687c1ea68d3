"""Factorising and solving batches of float32 or float64 matrices, each in its own dtype.

NumPy is quickest over a batch, but works in float64 only. So float32 goes to SciPy, one matrix at a
time. Failure raises `LinAlgError`.
"""

from collections.abc import Callable

import numpy as np

from symgraph.core.dtypes import FLOAT32, FLOAT64, Array

CANCELLED = {FLOAT64: 4 * 2.0**-52, FLOAT32: 64 * 2.0**-23}
"""Rounding often turns a zero pivot into a tiny one, which LAPACK accepts. So a matrix also fails
if terms cancel to within this fraction. Scaling rows or columns does not affect that. The margin
of float32 is wide, because float64 then has the last word."""
SMALL = 32
"""Up to this size, NumPy's batches in float64 beat a loop over SciPy's functions."""


def cholesky(x: Array) -> Array:
    """The lower factor of `(x + x.T) / 2`."""
    half = x * 0.5  # halved first, so that the sum cannot overflow
    symmetric = half + half.mT
    if x.dtype == FLOAT64:
        factor = np.linalg.cholesky(symmetric.mT)  # transposed, it is in LAPACK's order
    else:
        from scipy.linalg.lapack import spotrf

        factor = _each(lambda a: _solution(*spotrf(a.T, overwrite_a=True)).T, symmetric)
    if (np.linalg.diagonal(factor) ** 2 < CANCELLED[x.dtype] * np.linalg.diagonal(x)).any():
        raise np.linalg.LinAlgError
    return factor


def inverse(x: Array) -> Array:
    if x.dtype == FLOAT64:
        result = np.linalg.inv(x)
    else:
        result = _general_solve(x, np.eye(x.shape[-1], dtype=x.dtype, order="F"))
    if (np.abs(x * result.mT).sum(-1) * CANCELLED[x.dtype] > 1).any():
        raise np.linalg.LinAlgError
    return result


def signed_log_determinant(x: Array) -> tuple[Array, Array]:
    if x.dtype == FLOAT64:
        return np.linalg.slogdet(x)
    pivots = _each(lambda matrix: _signed_pivots(*_float32_lu(matrix)), x)
    return np.sign(pivots).prod(-1), np.log(np.abs(pivots)).sum(-1)


def determinant_and_inverse(x: Array) -> tuple[Array, Array]:
    """Of float64 matrices. A single large one is factorised only once."""
    if x.ndim > 2 or len(x) <= SMALL:
        return np.linalg.det(x), np.linalg.inv(x)
    from scipy.linalg.lapack import dgetrf, dgetri

    factors, swaps, _ = dgetrf(x.T)
    pivots = _signed_pivots(factors, swaps)
    inverse = _solution(*dgetri(factors, swaps, lwork=64 * len(x), overwrite_lu=True))
    return np.sign(pivots).prod() * np.exp(np.log(np.abs(pivots)).sum()), inverse.T


def _signed_pivots(factors: Array, swaps: Array) -> Array:
    """Their product is the determinant."""
    return np.where(swaps == np.arange(len(swaps)), 1.0, -1.0) * factors.diagonal()


def solve(matrix: Array, right: Array) -> Array:
    solution, cancelled = _general_solve(matrix, right), CANCELLED[matrix.dtype]
    magnitudes = np.abs(right)
    if matrix.shape[-1] > SMALL and solution.size:
        # A column fails if it is noise in every row. One row each, tried first, saves a product.
        extra = (None,) * (solution.ndim - matrix.ndim)
        largest = np.broadcast_to(magnitudes.argmax(-2), solution[..., 0, :].shape)
        rows = np.take_along_axis(matrix[extra], largest[..., None], -2)
        if not (magnitudes.max(-2) <= np.abs(rows * solution.mT).sum(-1) * cancelled).any():
            return solution
    noise = np.abs(matrix) @ np.abs(solution) * cancelled
    if ((magnitudes <= noise).all(-2) & right.any(-2)).any():
        raise np.linalg.LinAlgError
    return solution


def triangular_solve(matrix: Array, right: Array, lower: bool) -> Array:
    if matrix.shape[-1] <= SMALL or not (matrix.size and right.size):
        step = -1 if lower else 1  # an upper triangle is never pivoted
        upper = np.triu(matrix[..., ::step, ::step])
        return np.linalg.solve(upper, right[..., ::step, :])[..., ::step, :]
    from scipy.linalg import solve_triangular

    return _each(
        lambda a, b: solve_triangular(a, b, lower=lower, check_finite=False), matrix, right
    )


def _general_solve(matrix: Array, right: Array) -> Array:
    if matrix.dtype == FLOAT64:
        return np.linalg.solve(matrix, right)
    from scipy.linalg.lapack import sgetrs

    if matrix.ndim == 2:  # one factorisation serves a batch of right sides
        factors = _float32_lu(matrix)
        return _each(lambda b: sgetrs(*factors, b)[0], right)
    return _each(lambda a, b: sgetrs(*_float32_lu(a), b)[0], matrix, right)


def _float32_lu(matrix: Array) -> tuple[Array, Array]:
    """The packed factors and the row swaps. It fails if a pivot is 0, or mere rounding noise."""
    from scipy.linalg.lapack import sgetrf

    factors, swaps, failure = sgetrf(matrix)
    magnitudes = np.abs(factors)
    limits = magnitudes.diagonal() / CANCELLED[FLOAT32]
    for row in np.flatnonzero(limits < magnitudes.sum(0)):  # no multiplier exceeds 1
        failure |= limits[row] < magnitudes[row, :row] @ magnitudes[:row, row]
    return _solution(factors, failure), swaps


def _solution(result: Array, failure: int) -> Array:
    if failure:
        raise np.linalg.LinAlgError
    return result


def _each(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function` for each matrix of batches that broadcast, and that are not empty."""
    batch = np.broadcast_shapes(*(array.shape[:-2] for array in arrays))
    if not batch:
        return function(*arrays)
    spread = [
        np.broadcast_to(array, batch + array.shape[-2:]) if array.shape[:-2] != batch else array
        for array in arrays
    ]
    results = np.stack([function(*(array[at] for array in spread)) for at in np.ndindex(batch)])
    return results.reshape(batch + results.shape[1:])
