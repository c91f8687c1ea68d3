"""Factorisations, solvers and determinants of batches of matrices, from NumPy and SciPy."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.dtypes import FLOAT32, FLOAT64, Array, DType, floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives import exponential, lapack
from symgraph.ops.primitives.base import Primitive, require_same_shape

_EPSILON = float(np.finfo(FLOAT64).eps)
_MODERATE = 1e8
_HIGHEST_SAFE_POWER = 900
_BELOW_ANY_POWER = -4096  # of two, in a float64 or in the ratio of two


class MatrixOp(Primitive):
    """Works on the last two axes, in float64, and rounds its results once."""

    has_rounding_errors = True
    needs_square: ClassVar[bool] = True
    tries_float32: ClassVar[bool] = False
    """Whether large matrices of a narrower dtype take float64 only if they fail in float32."""
    failure: ClassVar[str] = "the matrix is singular"
    output_count: ClassVar[int] = 1

    def __init__(self, x: Operand) -> None:
        super().__init__([x])

    def compute(self, *arrays: Array) -> Sequence[Array]:
        raise self._missing("compute(*arrays)")

    def prepare(self) -> None:
        rows, columns = matrix_shape(self.arg())
        if self.needs_square:
            self.unify(rows, columns, "the matrix must be square")

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [floating(*dtypes)] * self.output_count

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [shapes[0]] * self.output_count

    def exec(self, *arrays: Array) -> list[Array]:
        dtype = floating(*(array.dtype for array in arrays))
        is_large = arrays[0].shape[-1] > lapack.SMALL and all(array.size for array in arrays)
        is_narrow = is_large and self.tries_float32 and dtype != FLOAT64
        for working in (FLOAT32, FLOAT64) if is_narrow else (FLOAT64,):
            try:
                results = self.compute(*(array.astype(working, copy=False) for array in arrays))
            except np.linalg.LinAlgError:
                continue
            return [np.asarray(result, dtype) for result in results]
        raise InvalidArgumentError(self.failure)


class Cholesky(MatrixOp):
    """Factorises `(x + x.T) / 2`, so that the gradient is symmetric too."""

    opName = "cholesky"
    tries_float32 = True
    failure = "the matrix is not positive definite"

    def compute(self, *arrays: Array) -> Sequence[Array]:
        return [lapack.cholesky(arrays[0])]


class MatrixInverse(MatrixOp):
    opName = "matrix_inverse"
    tries_float32 = True

    def compute(self, *arrays: Array) -> Sequence[Array]:
        return [lapack.inverse(arrays[0])]


class PseudoInverse(MatrixOp):
    opName = "pseudo_inverse"
    needs_square = False
    failure = "the singular values did not converge"

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [(*shapes[0][:-2], shapes[0][-1], shapes[0][-2])]

    def cutoff(self, size: int) -> float:
        return _EPSILON * size

    def compute(self, *arrays: Array) -> Sequence[Array]:
        cutoff = self.cutoff(max(arrays[0].shape[-2:]))
        return _if_finite(lambda x: [np.linalg.pinv(x, cutoff)], arrays[0])


class TruncatedInverse(PseudoInverse):
    """Drops singular values up to `rtol + rtol_per_size * max(rows, columns)` of the largest."""

    opName = "pinv"
    rtol = Argument[float]("tArgs", 0)
    rtol_per_size = Argument[float]("tArgs", 1)

    def __init__(self, x: Operand, rtol: float, rtol_per_size: float) -> None:
        DynamicCustomOp.__init__(self, [x], tArgs=[rtol, rtol_per_size])

    def prepare(self) -> None:
        super().prepare()
        if not 0 <= self.rtol < np.inf:
            raise InvalidArgumentError(f"rtol must be 0 or more, not {self.rtol}")

    def cutoff(self, size: int) -> float:
        return self.rtol + self.rtol_per_size * size


class Determinant(MatrixOp):
    opName = "matrix_determinant"
    tries_float32 = True

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [shapes[0][:-2]]

    def compute(self, *arrays: Array) -> Sequence[Array]:
        if arrays[0].dtype == FLOAT64:
            return [np.linalg.det(arrays[0])]
        sign, logarithm = lapack.signed_log_determinant(arrays[0])
        return [sign * np.exp(logarithm)]


class LogDeterminant(Determinant):
    opName = "logdet"
    failure = "the determinant is not positive"

    def compute(self, *arrays: Array) -> Sequence[Array]:
        sign, logarithm = lapack.signed_log_determinant(arrays[0])
        if (sign <= 0).any():
            raise np.linalg.LinAlgError
        return [logarithm]


class SignedLogDeterminant(MatrixOp):
    """The sign of the determinant, and the logarithm of its absolute value."""

    opName = "signed_log_determinant"
    tries_float32 = True
    output_count = 2

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [shapes[0][:-2]] * 2

    def compute(self, *arrays: Array) -> Sequence[Array]:
        return lapack.signed_log_determinant(arrays[0])


class InverseOrNaN(MatrixOp):
    """NaN for a singular matrix, so that a gradient which is then masked out does not raise."""

    opName = "inverse_or_nan"

    def compute(self, *arrays: Array) -> Sequence[Array]:
        [x] = arrays
        with contextlib.suppress(np.linalg.LinAlgError):
            return [np.linalg.inv(x)]
        is_singular = np.asarray(np.linalg.slogdet(x).sign == 0)[..., None, None]
        inverse = np.linalg.inv(np.where(is_singular, np.eye(x.shape[-1]), x))
        return [np.where(is_singular, np.nan, inverse)]


class Directional(MatrixOp):
    """A function of a matrix, differentiated along each of the further inputs."""

    arity = None

    def __init__(self, x: Operand, *directions: Operand) -> None:
        DynamicCustomOp.__init__(self, [x, *directions])

    def prepare(self) -> None:
        super().prepare()
        for direction in self.inputs[1:]:
            what = "a direction must have the shape of the matrices"
            require_same_shape(self, direction.shape, self.arg().shape, what)


class Cofactors(Directional):
    """The gradient of the determinant, which is a polynomial, and so smooth where it is 0."""

    opName = "cofactors"

    def compute(self, *arrays: Array) -> Sequence[Array]:
        x, *directions = arrays
        if not directions and (plain := _plain_cofactors(x)) is not None:
            return [plain]
        result, is_finite = np.full(x.shape, np.nan), np.isfinite(x).all((-2, -1))
        is_plain = np.zeros(x.shape[:-2], bool)
        if not directions:
            result[is_finite], is_plain[is_finite] = _cofactors_by_inverse(x[is_finite])
        if (rest := is_finite & ~is_plain).any():
            left, values, right = np.linalg.svd(x[rest])
            turned = [left.mT @ direction[rest] @ right.mT for direction in directions]
            sign = np.sign(np.linalg.det(left @ right))[:, None, None]
            inner, power = _diagonal_cofactors(values, turned)
            result[rest] = np.ldexp(sign * left @ inner @ right, power)
        return [result]


def _plain_cofactors(x: Array) -> Array | None:
    """The determinant times the transposed inverse, if all the numbers are of moderate size."""
    if not abs(x).max(initial=0) < _MODERATE:
        return None
    try:
        determinant, inverse = lapack.determinant_and_inverse(x)
    except np.linalg.LinAlgError:
        return None
    is_in_range = ((abs(determinant) > 1e-200) & (abs(determinant) < 1e200)).all()
    is_moderate = is_in_range and abs(inverse).max(initial=0) < _MODERATE
    return np.expand_dims(determinant, (-2, -1)) * inverse.mT if is_moderate else None


def _cofactors_by_inverse(x: Array) -> tuple[Array, Array]:
    """The determinant times the transposed inverse, and which matrices of the batch have one.

    Either factor may be out of range where their product is not. So powers of two are taken out
    of the rows, the columns and the determinant, and are put back last.
    """
    powers = np.where(x == 0, _BELOW_ANY_POWER, np.frexp(x)[1])
    rows = powers.max(-1, keepdims=True, initial=_BELOW_ANY_POWER)
    scales = rows + (powers - rows).max(-2, keepdims=True, initial=_BELOW_ANY_POWER)
    scaled = np.ldexp(x, -scales)
    sign, logarithm = (part[:, None, None] for part in np.linalg.slogdet(scaled))
    is_regular = np.isfinite(logarithm)
    inverse = np.linalg.inv(np.where(is_regular, scaled, np.eye(x.shape[-1])))
    fraction, whole = np.modf(np.where(is_regular, logarithm, 0) / np.log(2))
    total = whole.astype(int) + np.linalg.trace(scales)[:, None, None]
    cofactors = np.ldexp(sign * np.exp2(fraction) * inverse.mT, total - scales)
    return cofactors, (is_regular & np.isfinite(inverse)).all((-2, -1))


def _diagonal_cofactors(values: Array, directions: list[Array]) -> tuple[Array, Array]:
    """`Cofactors` for a batch of diagonal matrices, by Leibniz's formula, without dividing.

    Each lacks a power of two, which comes second, so that no infinity meets a zero.
    """
    order, size = len(directions) + 1, values.shape[-1]
    fractions, powers = _products_of_others(values, order)
    highest = powers.max((*range(1, order + 1),), keepdims=True, initial=0, where=fractions != 0)
    excess = np.maximum(highest - _HIGHEST_SAFE_POWER, 0)
    weights, result = np.ldexp(fractions, powers - excess), np.zeros((len(values), size, size))
    for columns in itertools.permutations(range(order)):
        sign = (-1) ** sum(a > b for a, b in itertools.combinations(columns, 2))
        factors: list[Any] = [weights, [order, *range(order)]]
        for row, direction in enumerate(directions, 1):
            factors += [direction, [order, row, columns[row]]]
        if columns[0]:
            result += sign * np.einsum(*factors, [order, 0, columns[0]])
        else:
            result[:, range(size), range(size)] += sign * np.einsum(*factors, [order, 0])
    return result, excess.reshape(-1, 1, 1)


def _products_of_others(values: Array, count: int) -> tuple[Array, Array]:
    """For each choice of `count` positions, the product of the rest; 0 if two are the same.

    It comes as a factor near 1 and a power of two, since a partial product may be out of range.
    """
    size = values.shape[-1]
    is_free = np.ones(size, bool)
    for _ in range(count - 1):
        chosen = np.eye(size, dtype=bool)
        values = np.where(chosen, 1, values[..., None, :])
        is_free = is_free[..., :, None] & is_free[..., None, :] & ~chosen
    running = np.log2(np.where(values == 0, 1, values)).cumsum(-1).round().astype(int)
    powers = np.diff(running, prepend=0)
    values, ones = np.ldexp(values, -powers), np.ones((*values.shape[:-1], 1))
    before = np.cumprod(np.concatenate([ones, values[..., :-1]], -1), -1)
    after = np.cumprod(np.concatenate([ones, values[..., :0:-1]], -1), -1)[..., ::-1]
    return np.where(is_free, before * after, 0), running[..., -1:] - powers


class Solve(MatrixOp):
    """The `x` of `matrix @ x = right`. The batch axes broadcast."""

    opName = "solve"
    tries_float32 = True
    arity = 2

    def __init__(self, matrix: Operand, right: Operand) -> None:
        DynamicCustomOp.__init__(self, [matrix, right])

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        matrix, right = shapes
        if not right:
            raise ShapeError("the right side must be a vector or matrices, not a scalar")
        rows = self.unify(matrix[-1], right[-2:][0], "the two sides differ in their number of rows")
        return [(*self.broadcast(matrix[:-2], right[:-2]), rows, *right[1:][-1:])]

    def exec(self, *arrays: Array) -> list[Array]:
        matrix, right = arrays
        if right.ndim == 1:
            return [super().exec(matrix, right[:, None])[0][..., 0]]
        return super().exec(matrix, right)

    def compute(self, *arrays: Array) -> Sequence[Array]:
        return [lapack.solve(*arrays)]


class TriangularSolve(Solve):
    """Reads only one triangle of the matrix."""

    opName = "triangular_solve"
    lower = Argument[bool]("bArgs")

    def __init__(self, matrix: Operand, right: Operand, lower: bool) -> None:
        DynamicCustomOp.__init__(self, [matrix, right], bArgs=[lower])

    def compute(self, *arrays: Array) -> Sequence[Array]:
        matrix, right = arrays
        return [lapack.triangular_solve(matrix, right, self.lower)]


class LU(MatrixOp):
    """A permutation matrix, a unit lower triangle and an upper triangle."""

    opName = "lu"
    output_count = 3

    def compute(self, *arrays: Array) -> Sequence[Array]:
        from scipy.linalg import lu

        return list(lu(arrays[0], check_finite=False)) if arrays[0].size else [arrays[0].copy()] * 3


class QR(MatrixOp):
    opName = "qr"
    needs_square = False
    output_count = 2

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        *batch, rows, columns = shapes[0]
        inner = sizes.minimum(rows, columns)
        return [(*batch, rows, inner), (*batch, inner, columns)]

    def compute(self, *arrays: Array) -> Sequence[Array]:
        return np.linalg.qr(arrays[0])


class SVD(QR):
    opName = "svd"
    output_count = 3
    failure = PseudoInverse.failure

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        left, right = super().calculateOutputShape(shapes)
        return [left, right[:-1], right]

    def compute(self, *arrays: Array) -> Sequence[Array]:
        return _if_finite(lambda x: np.linalg.svd(x, full_matrices=False), arrays[0])


class Eigh(MatrixOp):
    """The ascending eigenvalues and the eigenvectors of `(x + x.T) / 2`."""

    opName = "eigh"
    output_count = 2
    failure = "the eigenvalues did not converge"

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [shapes[0][:-1], shapes[0]]

    def compute(self, *arrays: Array) -> Sequence[Array]:
        half = arrays[0] * 0.5  # halved first, so that the sum cannot overflow
        return _if_finite(np.linalg.eigh, half + half.mT)


class MatrixExponential(Directional):
    opName = "expm"

    def compute(self, *arrays: Array) -> Sequence[Array]:
        x, *directions = arrays
        if not x.size:
            return [x.copy()]
        if x.ndim == 2 and not directions and exponential.is_mild(x):
            from scipy.linalg import expm  # for one matrix, it has less overhead

            return [expm(x)]
        [result] = _if_finite(lambda finite: [exponential.exponential(finite, directions)], x)
        if np.isinf(x).any():
            result = _with_diagonal_limits(result, x, directions)
        return [result]


def _with_diagonal_limits(result: Array, x: Array, directions: Sequence[Array]) -> Array:
    """The exponential of a diagonal matrix is that of each entry, even of an infinite one."""
    if x.shape[-1] == 1:
        return math.prod(directions, start=np.exp(x))
    if directions:
        return result
    on_diagonal = np.eye(x.shape[-1], dtype=bool)
    is_diagonal = ((x == 0) | on_diagonal).all((-2, -1), keepdims=True)
    return np.where(is_diagonal, np.where(on_diagonal, np.exp(x), 0), result)


def _if_finite(function: Callable[[Array], Sequence[Array]], x: Array) -> Sequence[Array]:
    """NaN for each matrix that is not finite, on which LAPACK's SVD may never end."""
    if (is_finite := np.isfinite(x)).all():
        return function(x)
    is_bad = np.asarray(~is_finite.all((-2, -1)))
    results = function(np.where(is_bad[..., None, None], 0, x))
    for result in results:
        result[is_bad] = np.nan
    return results


def matrix_shape(x: SDVariable) -> tuple[Extent, Extent]:
    if x.ndim < 2:
        raise ShapeError(f"needs a matrix or a batch of matrices, not rank {x.ndim}")
    return x.shape[-2], x.shape[-1]
