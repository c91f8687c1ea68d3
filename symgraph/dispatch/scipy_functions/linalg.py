"""`scipy.linalg`.

The options that allow overwriting, skip a check or choose a LAPACK routine have no effect.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, INT64, floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import Axes, as_integer
from symgraph.core.variable import SDVariable
from symgraph.dispatch.complex_numbers.matrices import function_of_matrix
from symgraph.dispatch.complex_numbers.parts import RULES
from symgraph.dispatch.functions import linear_algebra, norms
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_arrays,
    choose,
    entry,
    unsupported,
    variable,
    with_rank,
)
from symgraph.dispatch.table import NEAREST
from symgraph.ops.expressions import matrices
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.linear_algebra import matrix_shape
from symgraph.ops.primitives.views import slice_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_DEFINITE = ("pos", "positive definite")
_SYMMETRIC = (*_DEFINITE, "sym", "symmetric", "her", "hermitian")
# How many diagonals are read below and above the main one, where -1 means all.
_BANDS = {
    **dict.fromkeys((None, "gen", "general", "banded"), (-1, -1)),
    "diagonal": (0, 0),
    "tridiagonal": (1, 1),
    "lower triangular": (-1, 0),
    "upper triangular": (0, -1),
}


def _as_assumed(sd: SameDiff, a: SDVariable, assume_a: str | None, lower: bool) -> SDVariable:
    """The matrix that SciPy sees, as it reads only the elements that the assumption leaves open."""
    choose("assume_a", assume_a, (*_BANDS, *_SYMMETRIC))
    if assume_a in _BANDS:
        band = _BANDS[assume_a]
        return a if band == (-1, -1) else sd.linalg.matrix_band_part(a, *band)
    return linear_algebra.mirrored(sd, a, lower=lower)


@entry(linalg.solve)
def solve(
    sd: SameDiff,
    a: SDVariable,
    b: SDVariable,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> SDVariable:
    a, b = cast(with_rank(a, 2), floating(a.dtype, b.dtype)), with_rank(b, 1)
    if assume_a in _DEFINITE:
        return cho_solve(sd, cho_factor(sd, a, lower), b)
    if assume_a in ("lower triangular", "upper triangular"):
        return solve_triangular(sd, a, b, int(transposed), assume_a == "lower triangular")
    a = _as_assumed(sd, a, assume_a, lower)
    return sd.linalg.solve(matrices.transposed(a) if transposed else a, b)


@entry(linalg.solve_triangular)
def solve_triangular(
    sd: SameDiff,
    a: SDVariable,
    b: SDVariable,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> SDVariable:
    choose("trans", trans, (0, 1, 2, "N", "T", "C"))
    if unit_diagonal:
        a = sd.where(matrices.offsets_like(a).eq(0), 1, a)
    if trans not in (0, "N"):
        a, lower = matrices.transposed(a), not lower
    return sd.linalg.triangular_solve(a, b, lower=bool(lower))


@entry(linalg.cholesky)
def cholesky(
    sd: SameDiff,
    a: SDVariable,
    lower: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> SDVariable:
    return linear_algebra.cholesky(sd, with_rank(a, 2), upper=not lower)


@entry(linalg.cho_factor)
def cho_factor(
    sd: SameDiff,
    a: SDVariable,
    lower: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> tuple[SDVariable, bool]:
    """The other triangle, which SciPy leaves unspecified, is 0."""
    return cholesky(sd, a, lower), lower


@entry(linalg.cho_solve)
def cho_solve(
    sd: SameDiff,
    c_and_lower: tuple[Any, bool],
    b: SDVariable,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> SDVariable:
    factor, lower = c_and_lower
    factor = variable(sd, factor)
    if factor.ndim > 2 and b.ndim == 1:  # the second solve would take the vectors for a matrix
        return cho_solve(sd, (factor, lower), b[:, None])[..., 0]
    half = solve_triangular(sd, factor, b, "N" if lower else "T", lower)
    return solve_triangular(sd, factor, half, "T" if lower else "N", lower)


@entry(linalg.inv)
def inv(
    sd: SameDiff,
    a: SDVariable,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> SDVariable:
    if assume_a in _DEFINITE:
        identity = sd.linalg.eye(matrix_shape(a)[0], dtype=a.dtype)
        return cho_solve(sd, cho_factor(sd, a, lower), identity)
    return sd.linalg.matrix_inverse(_as_assumed(sd, a, assume_a, lower))


@entry(linalg.det)
def det(
    sd: SameDiff, a: SDVariable, overwrite_a: bool = False, check_finite: bool = True
) -> SDVariable:
    return sd.linalg.matrix_determinant(cast(a, FLOAT64))


@entry(linalg.norm)
def norm(
    sd: SameDiff,
    a: SDVariable,
    ord: Any = None,
    axis: Axes = None,
    keepdims: bool = False,
    check_finite: bool = True,
) -> SDVariable:
    return norms.norm(sd, a, ord, axis, keepdims)


@entry(linalg.eigh)
def eigh(
    sd: SameDiff,
    a: SDVariable,
    b: SDVariable | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: Fixed = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Fixed = None,
    driver: str | None = None,
) -> Any:
    if b is None:
        values, vectors = sd.linalg.eigh(a, "L" if lower else "U")
    else:
        # With `b = root @ root.T`, it is the ordinary problem of `inv(root) @ a @ inv(root).T`.
        root = sd.linalg.cholesky(_as_assumed(sd, b, "pos", lower))
        half = sd.linalg.triangular_solve(root, _as_assumed(sd, a, "sym", lower))
        values, vectors = sd.linalg.eigh(sd.linalg.triangular_solve(root, half.mT))
        vectors = solve_triangular(sd, root, vectors, "T", True)
    if subset_by_index is not None:
        first, last = (as_integer(index, "subset_by_index") for index in subset_by_index)
        size = values.shape[-1]
        if not 0 <= first <= last or (isinstance(size, int) and last >= size):
            raise InvalidArgumentError(
                f"subset_by_index must ascend from 0 to below {size}, but is {subset_by_index}"
            )
        values, vectors = (
            slice_axis(x, x.ndim - 1, first, last - first + 1) for x in (values, vectors)
        )
    return values if eigvals_only else (values, vectors)


@entry(linalg.eigvalsh)
def eigvalsh(
    sd: SameDiff,
    a: SDVariable,
    b: SDVariable | None = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: Fixed = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Fixed = None,
    driver: str | None = None,
) -> Any:
    return eigh(sd, a, b, lower=lower, eigvals_only=True, subset_by_index=subset_by_index)


@entry(linalg.svd)
def svd(
    sd: SameDiff,
    a: SDVariable,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    result = linear_algebra.svd(sd, a, full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


@entry(linalg.svdvals)
def svdvals(
    sd: SameDiff, a: SDVariable, overwrite_a: bool = False, check_finite: bool = True
) -> SDVariable:
    return sd.linalg.svd(a)[1]


@entry(linalg.qr)
def qr(
    sd: SameDiff,
    a: SDVariable,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: Fixed = False,
    check_finite: bool = True,
) -> tuple[SDVariable, ...]:
    choose("mode", mode, ("full", "economic", "r"))
    q, r = sd.linalg.qr(a)
    missing = a.shape[-2] - r.shape[-2]
    if mode == "r":
        return (sd.nn.pad(r, [(0, 0)] * (a.ndim - 2) + [(0, missing), (0, 0)]),)
    if mode == "full" and missing != 0:
        raise unsupported("the full factors of a matrix that may be tall", 'pass mode="economic"')
    return q, r


@entry(linalg.lstsq)
def lstsq(
    sd: SameDiff,
    a: SDVariable,
    b: SDVariable,
    cond: Fixed = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[SDVariable, ...]:
    solution, residues, rank, values = linear_algebra.lstsq(sd, a, b)
    if b.ndim == 1 and sizes.minimum(*matrix_shape(a)) != a.shape[0]:
        # SciPy gives a scalar, or an empty vector at a low rank. One variable cannot be both.
        residues = sd.nn.pad(residues, (0, 1), value=math.nan)[0]
    return solution, residues, cast(rank, INT64), values


@entry(linalg.pinv)
def pinv(
    sd: SameDiff,
    a: SDVariable,
    *,
    atol: Fixed = None,
    rtol: float | None = None,
    return_rank: Fixed = False,
    check_finite: bool = True,
) -> SDVariable:
    return sd.linalg.pinv(a, rtol=rtol)


@entry(linalg.expm)
def expm(sd: SameDiff, A: SDVariable) -> SDVariable:
    return sd.linalg.expm(A if A.ndim else with_rank(A, 2))


def _of_rank(x: SDVariable, rank: int) -> SDVariable:
    """Versions of SciPy disagree on what more axes mean."""
    if x.ndim > rank:
        raise ShapeError(f"an argument has {x.ndim} axes, but at most {rank} are supported")
    return with_rank(x, rank)


@entry(linalg.block_diag)
def block_diag(sd: SameDiff, *arrs: Any) -> SDVariable:
    blocks = [_of_rank(block, 2) for block in as_arrays(sd, *arrs)]
    widths = [block.shape[1] for block in blocks]
    margins = [(sizes.total(widths[:i]), sizes.total(widths[i + 1 :])) for i in range(len(blocks))]
    return sd.concat([sd.nn.pad(x, [(0, 0), m]) for x, m in zip(blocks, margins, strict=True)])


@entry(linalg.toeplitz)
def toeplitz(sd: SameDiff, c: SDVariable, r: SDVariable | None = None) -> SDVariable:
    c, r = _of_rank(c, 1), _of_rank(c if r is None else r, 1)
    offsets = matrices.offsets(sd.graph, c.shape[0], r.shape[0])
    return sd.gather(sd.concat([c[::-1], r[1:]]), offsets + (c.shape[0] - 1))


@entry(linalg.circulant)
def circulant(sd: SameDiff, c: SDVariable) -> SDVariable:
    c = _of_rank(c, 1)
    return sd.gather(c, -matrices.offsets(sd.graph, c.shape[0], c.shape[0]) % c.shape[0])


_WAYS: list[tuple[list[Any], str]] = [
    (
        [linalg.sqrtm, linalg.logm, linalg.fractional_matrix_power, linalg.funm],
        "For a symmetric matrix, take w, v = eigh(a), and then (v * f(w)) @ v.T.",
    ),
    ([linalg.eig, linalg.eigvals], "For a symmetric matrix, use eigh."),
    ([linalg.lu], "sd.linalg.lu factorises a square matrix."),
    ([linalg.lu_factor, linalg.lu_solve], "Use solve."),
    ([linalg.solve_banded, linalg.solveh_banded], "Use solve on the whole matrix."),
    ([linalg.solve_toeplitz], "Use solve on the matrix that toeplitz gives."),
    ([linalg.pinvh], "Use pinv."),
]
RULES[linalg.expm] = lambda sd, A: function_of_matrix(sd.linalg.expm, sd, A)
RULES.update({getattr(linalg, x): RULES[getattr(np.linalg, x)] for x in ("inv", "norm", "solve")})
NEAREST.update({function: way for functions, way in _WAYS for function in functions})
