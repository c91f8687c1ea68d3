"""`sd.linalg`."""

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.dtypes import FLOAT32, floating
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import as_integer
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.kronecker import Kronecker
from symgraph.ops.composites.least_squares import LeastSquares
from symgraph.ops.expressions import matrices
from symgraph.ops.primitives import linear_algebra
from symgraph.ops.primitives.elementwise import Cast, Where
from symgraph.ops.primitives.linear_algebra import matrix_shape
from symgraph.ops.primitives.views import flattened


class LinearAlgebra(Namespace):
    """Matrices lie on the last two axes, and any axes before those are a batch."""

    def eye(
        self,
        rows: Extent,
        columns: Extent | None = None,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """Ones on the main diagonal and zeros elsewhere; square unless `columns` is given."""
        return self._add(
            Cast(self._offsets(rows, columns).eq(0), self.graph.dtype_or_default(dtype)), name
        )

    def tri(
        self,
        rows: Extent,
        columns: Extent | None = None,
        diagonal: int = 0,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> SDVariable:
        """Ones on and below a diagonal, which is counted upwards from the main one."""
        mask = self._offsets(rows, columns) <= as_integer(diagonal, "diagonal")
        return self._add(Cast(mask, self.graph.dtype_or_default(dtype)), name)

    def triu(self, x: Operand, diagonal: int = 0, *, name: str | None = None) -> SDVariable:
        """`x` with zeros below a diagonal, which is counted upwards from the main one."""
        offset = as_integer(diagonal, "diagonal")
        return self._named(matrices.upper_part(self._variable(x), offset), name)

    def matrix_band_part(
        self, x: Operand, lower: int, upper: int, *, name: str | None = None
    ) -> SDVariable:
        """Keeps `lower` diagonals below the main one and `upper` above; -1 keeps them all."""
        result = self._variable(x)
        matrix_shape(result)
        if as_integer(lower, "lower") >= 0:
            result = matrices.upper_part(result, -lower)
        if as_integer(upper, "upper") >= 0:
            result = matrices.lower_part(result, upper)
        return self._named(result, name)

    def diag(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Diagonal matrices, from the vectors on the last axis."""
        return self._named(matrices.diagonal_matrix(self._variable(x)), name)

    def diag_part(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The main diagonal."""
        return self._named(matrices.diagonal(self._variable(x)), name)

    def set_diag(self, x: Operand, diagonal: Operand, *, name: str | None = None) -> SDVariable:
        """`x` with a new main diagonal: one vector for each matrix."""
        return self._named(matrices.with_diagonal(*self._variables(x, diagonal)), name)

    def trace(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The sum of the main diagonal."""
        return self._named(matrices.diagonal(self._variable(x)).sum(-1), name)

    def cross(self, a: Operand, b: Operand, *, name: str | None = None) -> SDVariable:
        """The cross product along the last axis, of size 3. The other axes broadcast."""
        return self._named(matrices.cross(*self._variables(a, b)), name)

    def outer(self, a: Operand, b: Operand, *, name: str | None = None) -> SDVariable:
        """The outer product."""
        left, right = map(flattened, self._variables(a, b))
        return self._named(matrices.as_column(left) * right, name)

    def kron(self, a: Operand, b: Operand, *, name: str | None = None) -> SDVariable:
        """The Kronecker product."""
        return self._add(Kronecker(a, b), name)

    def matrix_determinant(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The determinant. It has derivatives of every order, at a singular matrix too."""
        return self._add(linear_algebra.Determinant(x), name)

    def logdet(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The logarithm of the determinant, which must be positive. It does not overflow."""
        return self._add(linear_algebra.LogDeterminant(x), name)

    def slogdet(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """The sign and logarithm."""
        return linear_algebra.SignedLogDeterminant(x).join(self.graph, name)

    def matrix_inverse(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse. A singular matrix raises."""
        return self._add(linear_algebra.MatrixInverse(x), name)

    def pinv(self, x: Operand, *, rtol: float | None = None, name: str | None = None) -> SDVariable:
        """The pseudo-inverse."""
        x = self._variable(x)
        epsilon = float(np.finfo(np.promote_types(floating(x.dtype), FLOAT32)).eps)
        tolerances = (0.0, epsilon) if rtol is None else (rtol, 0.0)
        return self._add(linear_algebra.TruncatedInverse(x, *tolerances), name)

    def expm(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The matrix exponential."""
        return self._add(linear_algebra.MatrixExponential(x), name)

    def cholesky(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Lower triangular `l` with `l @ l.T == (x + x.T) / 2`, which must be positive definite."""
        return self._add(linear_algebra.Cholesky(x), name)

    def lu(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """`p, l, u` with `p @ l @ u == x`, for square `x`; `l` has ones on its diagonal."""
        return linear_algebra.LU(x).join(self.graph, name)

    def qr(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """The reduced `q, r` with `q @ r == x`. The gradient needs full rank."""
        return linear_algebra.QR(x).join(self.graph, name)

    def svd(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """The reduced `u, s, vh` with `u @ diag(s) @ vh == x`, and `s` descending.

        Gradients through the columns of `u` and the rows of `vh` that a loss uses exist where their
        singular values are distinct and not zero. Those of `u @ vh` exist at ties too.
        """
        return linear_algebra.SVD(x).join(self.graph, name)

    def eigh(
        self, x: Operand, UPLO: str = "L", *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """Eigenvalues."""
        if UPLO not in ("L", "U", "l", "u"):
            raise InvalidArgumentError(f"UPLO must be 'L' or 'U', not {UPLO!r}")
        x = self._variable(x)
        rows, _ = matrix_shape(x)
        x = expect_shape(x, (*x.shape[:-1], rows), "a square matrix")
        offsets = matrices.offsets_like(x)
        is_read = offsets <= 0 if UPLO.upper() == "L" else offsets >= 0
        symmetric = Where.of(is_read, x, matrices.transposed(x))
        return linear_algebra.Eigh(symmetric).join(self.graph, name)

    def solve(self, matrix: Operand, right: Operand, *, name: str | None = None) -> SDVariable:
        """The `x` of `matrix @ x == right`, where `right` is one vector or matrices."""
        return self._add(linear_algebra.Solve(matrix, right), name)

    def triangular_solve(
        self, matrix: Operand, right: Operand, *, lower: bool = True, name: str | None = None
    ) -> SDVariable:
        """Like `solve`, but reads only the lower, or else the upper, triangle of the matrix."""
        return self._add(linear_algebra.TriangularSolve(matrix, right, lower), name)

    def lstsq(
        self,
        matrix: Operand,
        right: Operand,
        *,
        l2_regularizer: float = 0.0,
        name: str | None = None,
    ) -> SDVariable:
        """The shortest `x` that minimises `|matrix @ x - right|² + l2_regularizer * |x|²`."""
        return self._add(LeastSquares(matrix, right, l2_regularizer), name)

    def _offsets(self, rows: Extent, columns: Extent | None) -> SDVariable:
        return matrices.offsets(self.graph, rows, rows if columns is None else columns)
