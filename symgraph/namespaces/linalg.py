"""`sd.linalg`."""

from __future__ import annotations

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
        """Ones on the main diagonal and zeros elsewhere, of shape (rows, columns).

        Parameters
        ----------
        rows : int or size
            The number of rows.
        columns : int or size, optional
            The number of columns; by default, `rows`.
        dtype : dtype, optional
            The dtype of the result; by default, the graph's.

        Examples
        --------
        >>> sd.linalg.eye(2, 3).eval().tolist()
        [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
        """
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
        """Ones on and below a diagonal and zeros above it, of shape (rows, columns).

        Parameters
        ----------
        rows : int or size
            The number of rows.
        columns : int or size, optional
            The number of columns; by default, `rows`.
        diagonal : int
            0 is the main diagonal, 1 the one above it, and -1 the one below.
        dtype : dtype, optional
            The dtype of the result; by default, the graph's.
        """
        mask = self._offsets(rows, columns) <= as_integer(diagonal, "diagonal")
        return self._add(Cast(mask, self.graph.dtype_or_default(dtype)), name)

    def triu(self, x: Operand, diagonal: int = 0, *, name: str | None = None) -> SDVariable:
        """`x` with zeros below a diagonal, whatever it held there.

        Parameters
        ----------
        x : (..., m, n)
            Matrices.
        diagonal : int
            0 is the main diagonal, 1 the one above it, and -1 the one below.
        """
        offset = as_integer(diagonal, "diagonal")
        return self._named(matrices.upper_part(self._variable(x), offset), name)

    def matrix_band_part(
        self, x: Operand, lower: int, upper: int, *, name: str | None = None
    ) -> SDVariable:
        """`x` with zeros outside a band around the main diagonal.

        Parameters
        ----------
        x : (..., m, n)
            Matrices.
        lower, upper : int
            How many diagonals to keep below and above the main one; -1 keeps them all.
        """
        result = self._variable(x)
        matrix_shape(result)
        if as_integer(lower, "lower") >= 0:
            result = matrices.upper_part(result, -lower)
        if as_integer(upper, "upper") >= 0:
            result = matrices.lower_part(result, upper)
        return self._named(result, name)

    def diag(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Diagonal matrices, of shape (..., n, n). To read a diagonal, use `diag_part`.

        Parameters
        ----------
        x : (..., n)
            The diagonals. Unlike in `np.diag`, a matrix is a batch of them.

        Examples
        --------
        >>> sd.linalg.diag([1.0, 2.0]).eval().tolist()
        [[1.0, 0.0], [0.0, 2.0]]
        """
        return self._named(matrices.diagonal_matrix(self._variable(x)), name)

    def diag_part(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The main diagonal, of shape (..., min(m, n)).

        Parameters
        ----------
        x : (..., m, n)
            Matrices.
        """
        return self._named(matrices.diagonal(self._variable(x)), name)

    def set_diag(self, x: Operand, diagonal: Operand, *, name: str | None = None) -> SDVariable:
        """`x` with a new main diagonal.

        Parameters
        ----------
        x : (..., m, n)
            Matrices.
        diagonal : (..., min(m, n))
            One vector for each matrix.
        """
        return self._named(matrices.with_diagonal(*self._variables(x, diagonal)), name)

    def trace(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The sum of the main diagonal, one for each matrix.

        Parameters
        ----------
        x : (..., m, n)
            Matrices.
        """
        return self._named(matrices.diagonal(self._variable(x)).sum(-1), name)

    def cross(self, a: Operand, b: Operand, *, name: str | None = None) -> SDVariable:
        """The right-handed cross product along the last axis.

        Parameters
        ----------
        a, b : (..., 3)
            Vectors. The other axes broadcast.
        """
        return self._named(matrices.cross(*self._variables(a, b)), name)

    def outer(self, a: Operand, b: Operand, *, name: str | None = None) -> SDVariable:
        """The outer product `result[i, j] = a[i] * b[j]`, of shape (a.size, b.size).

        Parameters
        ----------
        a, b : any shape
            As in `np.outer`, each is flattened first, so there is no batch.

        Examples
        --------
        >>> sd.linalg.outer([1, 2], [3, 4]).eval().tolist()
        [[3, 4], [6, 8]]
        """
        left, right = map(flattened, self._variables(a, b))
        return self._named(matrices.as_column(left) * right, name)

    def kron(self, a: Operand, b: Operand, *, name: str | None = None) -> SDVariable:
        """The Kronecker product: a block `a[i, j] * b` for each element of `a`.

        Parameters
        ----------
        a, b : any shape
            As in `np.kron`, every axis takes part, so there is no batch. The lower rank gains
            leading axes of size 1, and each size of the result is the product of theirs.

        Examples
        --------
        >>> sd.linalg.kron([[1, 10]], [[1, 2], [3, 4]]).eval().tolist()
        [[1, 2, 10, 20], [3, 4, 30, 40]]
        """
        return self._add(Kronecker(a, b), name)

    def matrix_determinant(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The determinant of each matrix.

        It has derivatives of every order, at a singular matrix too.

        Parameters
        ----------
        x : (..., n, n)
            Square matrices.
        """
        return self._add(linear_algebra.Determinant(x), name)

    def logdet(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The logarithm of each determinant. It does not overflow.

        Parameters
        ----------
        x : (..., n, n)
            Matrices with positive determinants, or the run raises. `slogdet` takes any.
        """
        return self._add(linear_algebra.LogDeterminant(x), name)

    def slogdet(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """Each determinant as `sign * exp(logarithm)`, which does not overflow.

        Parameters
        ----------
        x : (..., n, n)
            Square matrices.

        Returns
        -------
        sign : (...)
            1 or -1, or 0 for a singular matrix.
        logarithm : (...)
            `log(abs(det(x)))`, with the gradient `inv(x).T`. For a singular matrix it is `-inf`,
            and its gradient is NaN.

        Examples
        --------
        >>> sign, logarithm = sd.linalg.slogdet(np.diag([-1e200, 1e200]))
        >>> float(sign.eval()), round(float(logarithm.eval()))
        (-1.0, 921)
        """
        return linear_algebra.SignedLogDeterminant(x).join(self.graph, name)

    def matrix_inverse(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse of each matrix. To multiply by it, `solve` is more accurate.

        Parameters
        ----------
        x : (..., n, n)
            Regular matrices, or the run raises. `pinv` takes any.
        """
        return self._add(linear_algebra.MatrixInverse(x), name)

    def pinv(self, x: Operand, *, rtol: float | None = None, name: str | None = None) -> SDVariable:
        """The Moore-Penrose pseudo-inverse, of shape (..., n, m).

        Its gradients are those among the matrices of the same rank, as it jumps where the rank
        does.

        Parameters
        ----------
        x : (..., m, n)
            Matrices of any rank.
        rtol : float, optional
            Singular values up to this fraction of the largest count as 0. The default is SciPy's:
            `max(m, n)` times the epsilon of the dtype, or of float32 for float16.

        Examples
        --------
        >>> sd.linalg.pinv(np.ones((2, 2))).eval().round(6).tolist()
        [[0.25, 0.25], [0.25, 0.25]]
        """
        x = self._variable(x)
        epsilon = float(np.finfo(np.promote_types(floating(x.dtype), FLOAT32)).eps)
        if rtol is not None and rtol > (noise := 100 * epsilon):
            # The op's gradient takes what it drops to be 0, so subtract what is really there.
            u, values, vh = self.svd(x)
            largest = values[..., :1]
            is_dropped = (values > noise * largest) & (values <= rtol * largest)
            left = matrices.keep(matrices.as_row(is_dropped), u * matrices.as_row(values))
            x = x - left @ matrices.keep(matrices.as_column(is_dropped), vh)
        tolerances = (0.0, epsilon) if rtol is None else (rtol, 0.0)
        return self._add(linear_algebra.TruncatedInverse(x, *tolerances), name)

    def expm(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The matrix exponential `I + x + x @ x / 2 + ...`, as in `scipy.linalg.expm`.

        It has derivatives of every order at every matrix, whatever its eigenvalues.

        Parameters
        ----------
        x : (..., n, n)
            Square matrices.

        Examples
        --------
        >>> sd.linalg.expm([[0.0, 2.0], [0.0, 0.0]]).eval().tolist()
        [[1.0, 2.0], [0.0, 1.0]]
        """
        return self._add(linear_algebra.MatrixExponential(x), name)

    def cholesky(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The lower triangular `l` with `l @ l.T == (x + x.T) / 2`.

        Parameters
        ----------
        x : (..., n, n)
            Matrices whose symmetric parts are positive definite, or the run raises.

        Examples
        --------
        >>> sd.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]).eval().tolist()
        [[2.0, 0.0], [1.0, 3.0]]
        """
        return self._add(linear_algebra.Cholesky(x), name)

    def lu(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """The factors `p, l, u` with `p @ l @ u == x`, by partial pivoting.

        Parameters
        ----------
        x : (..., n, n)
            Square matrices.

        Returns
        -------
        p : (..., n, n)
            A permutation matrix.
        l : (..., n, n)
            Lower triangular, with ones on its diagonal.
        u : (..., n, n)
            Upper triangular.
        """
        return linear_algebra.LU(x).join(self.graph, name)

    def qr(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """The reduced factors `q, r` with `q @ r == x`. The gradient needs full rank.

        Parameters
        ----------
        x : (..., m, n)
            Matrices.

        Returns
        -------
        q : (..., m, k)
            Orthonormal columns, where `k = min(m, n)`.
        r : (..., k, n)
            Upper triangular. Its diagonal may be negative.
        """
        return linear_algebra.QR(x).join(self.graph, name)

    def svd(self, x: Operand, *, name: str | None = None) -> tuple[SDVariable, ...]:
        """The reduced singular value decomposition, with `u @ diag(s) @ vh == x`.

        Gradients through the columns of `u` and the rows of `vh` that a loss uses exist where their
        singular values are distinct and not zero. Those of `u @ vh` exist at ties too.

        Parameters
        ----------
        x : (..., m, n)
            Matrices.

        Returns
        -------
        u : (..., m, k)
            Orthonormal columns, where `k = min(m, n)`.
        s : (..., k)
            The singular values, descending.
        vh : (..., k, n)
            Orthonormal rows.

        Examples
        --------
        >>> u, s, vh = sd.linalg.svd([[0.0, 2.0], [-3.0, 0.0]])
        >>> s.eval().tolist()
        [3.0, 2.0]
        """
        return linear_algebra.SVD(x).join(self.graph, name)

    def eigh(
        self, x: Operand, UPLO: str = "L", *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """The eigenvalues and eigenvectors of symmetric matrices, as in `np.linalg.eigh`.

        At equal eigenvalues, a function of the matrix such as `v * sqrt(w) @ v.T` or `log(w).sum()`
        has derivatives of every order. A loss that reads only the space that their vectors span, or
        only other vectors, has a gradient. One that tells those vectors apart gets NaN.

        Parameters
        ----------
        x : (..., n, n)
            Matrices, of which one triangle is read. The other has a gradient of 0.
        UPLO : "L" or "U"
            Whether that is the lower triangle or the upper.

        Returns
        -------
        w : (..., n)
            The eigenvalues, ascending.
        v : (..., n, n)
            Orthonormal columns of arbitrary sign, with `x @ v[:, i] == w[i] * v[:, i]`.

        Examples
        --------
        >>> w, v = sd.linalg.eigh([[2.0, 1.0], [1.0, 2.0]])
        >>> w.eval().tolist()
        [1.0, 3.0]
        """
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
        """The `x` of `matrix @ x == right`.

        Parameters
        ----------
        matrix : (..., n, n)
            Regular matrices, or the run raises.
        right : (n,) or (..., n, k)
            One vector, or matrices whose batch axes broadcast with those of `matrix`.

        Returns
        -------
        x : (..., n) or (..., n, k)
            A vector for a vector, and matrices for matrices.

        Examples
        --------
        >>> sd.linalg.solve([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0]).eval().tolist()
        [1.0, 2.0]
        """
        return self._add(linear_algebra.Solve(matrix, right), name)

    def triangular_solve(
        self, matrix: Operand, right: Operand, *, lower: bool = True, name: str | None = None
    ) -> SDVariable:
        """The `x` of `matrix @ x == right`, by substitution in one triangle.

        Parameters
        ----------
        matrix : (..., n, n)
            Matrices with no 0 on the diagonal, or the run raises.
        right : (n,) or (..., n, k)
            One vector, or matrices whose batch axes broadcast with those of `matrix`.
        lower : bool
            Whether to read the lower triangle or the upper. The rest counts as 0.

        Returns
        -------
        x : (..., n) or (..., n, k)
            A vector for a vector, and matrices for matrices.
        """
        return self._add(linear_algebra.TriangularSolve(matrix, right, lower), name)

    def lstsq(
        self,
        matrix: Operand,
        right: Operand,
        *,
        l2_regularizer: float = 0.0,
        name: str | None = None,
    ) -> SDVariable:
        """The shortest `x` that minimises `|matrix @ x - right|² + l2_regularizer * |x|²`.

        Parameters
        ----------
        matrix : (..., m, n)
            Matrices of any rank.
        right : (m,) or (..., m, k)
            One vector, or matrices whose batch axes broadcast with those of `matrix`.
        l2_regularizer : float
            The weight of the ridge penalty, 0 or more.

        Returns
        -------
        x : (..., n) or (..., n, k)
            A vector for a vector, and matrices for matrices.

        Examples
        --------
        >>> sd.linalg.lstsq([[1.0], [1.0]], [1.0, 3.0]).eval().round(4).tolist()
        [2.0]
        """
        return self._add(LeastSquares(matrix, right, l2_regularizer), name)

    def _offsets(self, rows: Extent, columns: Extent | None) -> SDVariable:
        return matrices.offsets(self.graph, rows, rows if columns is None else columns)
