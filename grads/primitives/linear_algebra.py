"""Gradients of factorisations, solvers and determinants, in terms of the same ops."""

import itertools
import math

import numpy as np

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.elementwise import Exceptional
from symgraph.ops.expressions import matrices
from symgraph.ops.expressions.matrices import as_column, as_row, lower_part, transposed
from symgraph.ops.primitives import linear_algebra as ops
from symgraph.ops.primitives.elementwise import gate
from symgraph.ops.primitives.reductions import largest, unbroadcast
from symgraph.ops.primitives.views import Concat, Pad, full_like, reshape, slice_axis

_BANDS, _FEWEST_BANDED_ROWS = 4, 256


def _per_matrix(x: SDVariable) -> SDVariable:
    return as_column(as_column(x))


def _total(terms: list[SDVariable]) -> SDVariable:
    """Rules omit the terms of an unused output: zeros times a NaN matrix would not be masked."""
    return sum(terms[1:], terms[0])


def _over_transposed(x: SDVariable, triangle: SDVariable, *, lower: bool) -> SDVariable:
    """`x` times the inverse of the transposed triangle."""
    return transposed(ops.TriangularSolve.of(triangle, transposed(x), lower))


def _mirrored(x: SDVariable) -> SDVariable:
    """The symmetric matrix that has the lower triangle of `x`."""
    return gate(matrices.offsets_like(x) <= 0, x, transposed(x))


def _lower_product(left: SDVariable, right: SDVariable) -> SDVariable:
    """Has the lower triangle of `left.T @ right`, for two lower triangles. The rest is arbitrary.

    Large ones go by bands of rows, which skips most of the zeros and two thirds of the work.
    """
    order, rows, columns = left.shape[-1], left.ndim - 2, left.ndim - 1
    if not isinstance(order, int) or order < _FEWEST_BANDED_ROWS:
        return transposed(left) @ right
    bands = []
    for start, stop in itertools.pairwise(order * band // _BANDS for band in range(_BANDS + 1)):
        first, second = (slice_axis(x, rows, start, order - start) for x in (left, right))
        band = transposed(slice_axis(first, columns, start, stop - start))
        band = band @ slice_axis(second, columns, 0, stop)
        bands.append(Pad.of(band, [0] * band.ndim, [1] * band.ndim, (*band.shape[:-1], order)))
    return Concat.of(bands, rows)


@gradient(ops.Cholesky)
def cholesky(op: ops.Cholesky, grad: SDVariable) -> Gradients:
    upper = transposed(op.output)
    middle = _mirrored(_lower_product(op.output, lower_part(grad))) * 0.5
    half = ops.TriangularSolve.of(upper, middle, False)
    return [_over_transposed(half, upper, lower=False)]


@gradient(ops.MatrixInverse, ops.InverseOrNaN)
def matrix_inverse(op: ops.MatrixInverse, grad: SDVariable) -> Gradients:
    inverse = transposed(op.output)
    return [-(inverse @ grad @ inverse)]


@gradient(ops.PseudoInverse, ops.TruncatedInverse)
def pseudo_inverse(op: ops.PseudoInverse, grad: SDVariable) -> Gradients:
    """Valid where the rank is constant. The grouping avoids a (rows, rows) matrix for tall `x`."""
    x, inverse = op.arg(), op.output
    flipped, flipped_grad = transposed(inverse), transposed(grad)
    by_rows = flipped_grad @ (inverse @ flipped)
    by_columns = flipped @ (inverse @ flipped_grad)
    outside = by_rows - x @ (inverse @ by_rows) + by_columns - by_columns @ (inverse @ x)
    return [outside - flipped @ (grad @ flipped)]


@gradient(ops.Determinant)
def determinant(op: ops.Determinant, grad: SDVariable) -> Gradients:
    return [_per_matrix(grad) * ops.Cofactors.of(op.arg())]


@gradient(ops.LogDeterminant)
def log_determinant(op: ops.LogDeterminant, grad: SDVariable) -> Gradients:
    return [_per_matrix(grad) * transposed(ops.MatrixInverse.of(op.arg()))]


@gradient(ops.SignedLogDeterminant)
def signed_log_determinant(
    op: ops.SignedLogDeterminant, _: SDVariable | None, grad: SDVariable | None
) -> Gradients:
    return [None if grad is None else _per_matrix(grad) * transposed(ops.InverseOrNaN.of(op.arg()))]


@gradient(ops.Cofactors)
def cofactors(op: ops.Cofactors, grad: SDVariable) -> Gradients:
    """Derivatives of the determinant are symmetric in their directions."""
    return _along_one_more(op, grad, *op.inputs)


@gradient(ops.MatrixExponential)
def matrix_exponential(op: ops.MatrixExponential, grad: SDVariable) -> Gradients:
    """The adjoint of a power series' derivative is its derivative at the transposed matrices."""
    return _along_one_more(op, grad, *map(transposed, op.inputs))


def _along_one_more(
    op: ops.Directional, grad: SDVariable, x: SDVariable, *directions: SDVariable
) -> Gradients:
    """`grad` joins the directions for the gradient by `x`, and replaces each one for its own."""
    others = (directions[:i] + directions[i + 1 :] for i in range(len(directions)))
    return [op.copy([x, *rest, grad]).outputVariable() for rest in (directions, *others)]


@gradient(ops.Solve, ops.TriangularSolve)
def solve(op: ops.Solve, grad: SDVariable) -> Gradients:
    (matrix, right), solution = op.inputs, op.output
    if right.ndim == 1:
        right, solution, grad = map(as_column, (right, solution, grad))
    if isinstance(op, ops.TriangularSolve):
        by_right = ops.TriangularSolve.of(transposed(matrix), grad, not op.lower)
        by_matrix = (lower_part if op.lower else matrices.upper_part)(
            -by_right @ transposed(solution)
        )
    else:
        by_right = ops.Solve.of(transposed(matrix), grad)
        by_matrix = -by_right @ transposed(solution)
    by_right = reshape(unbroadcast(by_right, right.shape), op.arg(1).shape)
    return [unbroadcast(by_matrix, matrix.shape), by_right]


@gradient(ops.LU)
def lu(
    op: ops.LU, _: SDVariable | None, by_lower: SDVariable | None, by_upper: SDVariable | None
) -> Gradients:
    if by_lower is None and by_upper is None:
        return [None]
    permutation, lower, upper = op.outputs
    terms = [] if by_lower is None else [lower_part(transposed(lower) @ by_lower, -1)]
    if by_upper is not None:
        terms.append(matrices.upper_part(by_upper @ transposed(upper)))
    half = ops.TriangularSolve.of(transposed(lower), _total(terms), False)
    return [permutation @ _over_transposed(half, upper, lower=False)]


@gradient(ops.QR)
def qr(op: ops.QR, by_q: SDVariable | None, by_r: SDVariable | None) -> Gradients:
    x, (q, r) = op.arg(), op.outputs
    axis, inner, rest = x.ndim - 1, q.shape[-1], []
    if inner != x.shape[-1]:
        # In a wide matrix, the extra columns do not affect q; their part of r is q.T @ extra.
        extra, r = slice_axis(x, axis, inner, x.shape[-1] - inner), slice_axis(r, axis, 0, inner)
        if by_r is None:
            rest = [full_like(extra, 0)]
        else:
            by_extra = slice_axis(by_r, axis, inner, extra.shape[-1])
            by_q = _total([extra @ transposed(by_extra), *([] if by_q is None else [by_q])])
            by_r, rest = slice_axis(by_r, axis, 0, inner), [q @ by_extra]
    terms = [] if by_r is None else [r @ transposed(by_r)]
    if by_q is not None:
        terms.append(-(transposed(by_q) @ q))
    turned = q @ _mirrored(_total(terms))
    result = _over_transposed(turned if by_q is None else by_q + turned, r, lower=False)
    return [Concat.of([result, *rest], axis) if rest else result]


@gradient(ops.SVD)
def svd(
    op: ops.SVD,
    by_left: SDVariable | None,
    by_values: SDVariable | None,
    by_right: SDVariable | None,
) -> Gradients:
    left, values, right = op.outputs
    row, column, count = as_row(values), as_column(values), values.shape[-1]
    terms = [] if by_values is None else [left * as_row(by_values)]
    overlaps: list[SDVariable] = []
    if by_left is not None:
        overlaps.append(transposed(left) @ by_left)
        if left.shape[-2] != count:
            terms.append((by_left - left @ overlaps[0]) / row)
    if by_right is not None:
        overlaps.append(right @ transposed(by_right))
    if overlaps:
        # 1 / (s[j]**2 - s[i]**2) is split into partial fractions, so that no square overflows.
        skews = [overlap - transposed(overlap) for overlap in overlaps]
        together = _total(skews)
        apart = skews[0] - skews[1] if skews[1:] else -skews[0] if by_left is None else skews[0]
        is_pair = matrices.offsets_like(together).neq(0)
        gaps = gate(is_pair, row - column, math.inf)
        if by_values is None:
            gaps = gate(
                _is_rounding_noise(gaps, values) & _is_rounding_noise(together, *overlaps),
                math.inf,
                gaps,
            )
        rotation = together / gaps + apart / gate(is_pair, row + column, 1)
        terms.append(left @ gate(is_pair, rotation * 0.5, 0))
    result = _total(terms) @ right
    if by_right is not None and right.shape[-1] != count:
        result = result + (left / row) @ (by_right - transposed(overlaps[-1]) @ right)
    return [result]


@gradient(ops.Eigh)
def eigh(op: ops.Eigh, by_values: SDVariable | None, by_vectors: SDVariable | None) -> Gradients:
    values, vectors = op.outputs
    terms = [] if by_values is None else [vectors * as_row(by_values)]
    if by_vectors is not None:
        overlap = transposed(vectors) @ by_vectors
        skew, gaps = overlap - transposed(overlap), as_row(values) - as_column(values)
        is_pair, is_tie = matrices.offsets_like(skew).neq(0), _is_rounding_noise(gaps, values)
        if by_values is None:
            gaps = gate(is_tie & _is_rounding_noise(skew, overlap), math.inf, gaps)
        else:
            # The cotangents do not determine the limit at a tie. Dividing by 0 says so, where
            # noise over noise would give a plausible but wrong number.
            gaps = gate(is_tie, 0, gaps)
        terms.append(vectors @ gate(is_pair, skew * 0.5 / gate(is_pair, gaps, 1), 0))
    return [_total(terms) @ transposed(vectors)]


def _is_rounding_noise(x: SDVariable, *sources: SDVariable) -> SDVariable:
    """Where the matrices `x` hold no more than the rounding errors of their sources.

    The vectors of equal singular values are defined only up to a rotation. A loss that does not
    depend on it, such as one of `u @ vh`, has a gradient there although the formula gives 0 / 0.
    """
    magnitudes = [abs(as_row(s) if s.ndim < x.ndim else s) for s in sources]
    scale = largest(_total(magnitudes), (x.ndim - 2, x.ndim - 1))
    return Exceptional.of(abs(x) <= scale * (16 * float(np.finfo(x.dtype).eps)))
