"""Solves, inverses and factorisations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import (
    INT32,
)
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import (
    as_integer,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    choose,
    entry,
    unsupported,
    with_rank,
)
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions import matrices
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.linear_algebra import matrix_shape
from symgraph.ops.primitives.views import (
    broadcast_to,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


class EighResult(NamedTuple):
    eigenvalues: SDVariable
    eigenvectors: SDVariable


class SlogdetResult(NamedTuple):
    sign: SDVariable
    logabsdet: SDVariable


class QRResult(NamedTuple):
    Q: SDVariable
    R: SDVariable


class SVDResult(NamedTuple):
    U: SDVariable
    S: SDVariable
    Vh: SDVariable


@entry(np.linalg.solve)
def solve(sd: SameDiff, a: SDVariable, b: SDVariable) -> SDVariable:
    return sd.linalg.solve(a, b)


@entry(np.linalg.inv)
def inv(sd: SameDiff, a: SDVariable) -> SDVariable:
    return sd.linalg.matrix_inverse(a)


@entry(np.linalg.det)
def det(sd: SameDiff, a: SDVariable) -> SDVariable:
    return sd.linalg.matrix_determinant(a)


def mirrored(sd: SameDiff, a: SDVariable, *, lower: bool) -> SDVariable:
    """The symmetric matrix that has this triangle of `a`."""
    a = expect_shape(a, (*a.shape[:-1], matrix_shape(a)[0]), "a square matrix")
    offsets = matrices.offsets_like(a)
    return sd.where(offsets <= 0 if lower else offsets >= 0, a, matrices.transposed(a))


@entry(np.linalg.cholesky)
def cholesky(sd: SameDiff, a: SDVariable, *, upper: bool = False) -> SDVariable:
    # NumPy reads one triangle, where the op takes the mean of both.
    factor = sd.linalg.cholesky(mirrored(sd, a, lower=not upper))
    return matrices.transposed(factor) if upper else factor


@entry(np.linalg.qr)
def qr(sd: SameDiff, a: SDVariable, mode: str = "reduced") -> Any:
    choose("mode", mode, ("reduced", "r"))
    factors = QRResult(*sd.linalg.qr(a))
    return factors.R if mode == "r" else factors


@entry(np.linalg.svd)
def svd(
    sd: SameDiff,
    a: SDVariable,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: Fixed = False,
) -> Any:
    rows, columns = matrix_shape(a)
    if compute_uv and full_matrices and rows != columns:
        raise unsupported("the full decomposition of an oblong matrix", "pass full_matrices=False")
    factors = SVDResult(*sd.linalg.svd(a))
    return factors if compute_uv else factors.S


@entry(np.linalg.svdvals)
def svdvals(sd: SameDiff, x: SDVariable) -> SDVariable:
    return sd.linalg.svd(x)[1]


def _rank(sd: SameDiff, a: SDVariable, values: SDVariable) -> SDVariable:
    """How many singular values of `a` stand out from its rounding errors."""
    noise = values[..., :1] * sizes.maximum(*matrix_shape(a)) * float(np.finfo(values.dtype).eps)
    return (values > noise).sum(-1)


@entry(np.linalg.matrix_rank)
def matrix_rank(
    sd: SameDiff,
    A: SDVariable,
    tol: SDVariable | None = None,
    hermitian: Fixed = False,
    *,
    rtol: Fixed = None,
) -> SDVariable:
    values = svdvals(sd, A := with_rank(A, 2))
    return _rank(sd, A, values) if tol is None else (values > tol[..., None]).sum(-1)


@entry(np.linalg.lstsq)
def lstsq(
    sd: SameDiff, a: SDVariable, b: SDVariable, rcond: Fixed = None
) -> tuple[SDVariable, ...]:
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise ShapeError("needs one matrix, and a vector or matrix: sd.linalg.lstsq takes batches")
    solution, values = sd.linalg.lstsq(a, b), svdvals(sd, a)
    rank, (rows, columns) = _rank(sd, a, values), a.shape
    residuals = with_rank(sd.squared_norm(b - a @ solution, 0), 1)
    # NumPy gives no residuals unless the matrix is tall and of full rank.
    is_given = rank.eq(columns) & (rank < rows)
    return solution, residuals[broadcast_to(is_given, residuals.shape)], cast(rank, INT32), values


@entry(np.linalg.matrix_power)
def matrix_power(sd: SameDiff, a: SDVariable, n: int) -> SDVariable:
    rows, _ = matrix_shape(a)
    a = expect_shape(a, (*a.shape[:-1], rows), "a square matrix")
    if not as_integer(n, "the exponent"):
        return broadcast_to(sd.linalg.eye(rows, dtype=a.dtype), a.shape)
    result = base = inv(sd, a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


@entry(np.linalg.slogdet)
def slogdet(sd: SameDiff, a: SDVariable) -> SlogdetResult:
    return SlogdetResult(*sd.linalg.slogdet(a))


@entry(np.linalg.eigh)
def eigh(sd: SameDiff, a: SDVariable, UPLO: str = "L") -> EighResult:
    return EighResult(*sd.linalg.eigh(a, UPLO))


@entry(np.linalg.eigvalsh)
def eigvalsh(sd: SameDiff, a: SDVariable, UPLO: str = "L") -> SDVariable:
    return eigh(sd, a, UPLO).eigenvalues


@entry(np.linalg.pinv)
def pinv(
    sd: SameDiff,
    a: SDVariable,
    rcond: float | None = None,
    hermitian: Fixed = False,
    *,
    rtol: float | None = 1e-15,
) -> SDVariable:
    rtol = rtol if rcond is None else rcond
    return sd.linalg.pinv(a, rtol=rtol)
