"""Determinants, inverses, solves and Cholesky factors of small matrices of SymPy expressions.

Nothing is pivoted, so a formula holds wherever its op is defined, and nothing is simplified.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy

from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.ops.primitives import linear_algebra as ops
from symgraph.symbolic.atoms import known_shape

Positions = tuple[int, ...]


class Minors:
    """Laplace's expansion, differentiated along each of `directions`. Minors are shared."""

    def __init__(self, matrix: Array, *directions: Array) -> None:
        self.matrix, self.directions = matrix, directions
        self.whole, self.all_directions = (*range(len(matrix)),), (*range(len(directions)),)
        self.minor = cache(self._expand)

    def _expand(self, rows: Positions, columns: Positions, pending: Positions) -> Any:
        if len(pending) > len(rows):
            return sympy.S.Zero
        if not rows:
            return sympy.S.One
        # By the product rule, a row comes from the matrix or from one of the pending directions.
        sources = [(self.matrix, pending)]
        sources += [(self.directions[each], _without(pending, each)) for each in pending]
        terms = (
            sympy.Mul(
                (-1) ** place,
                source[rows[0], column],
                self.minor(rows[1:], _without(columns, column), rest),
            )
            for place, column in enumerate(columns)
            for source, rest in sources
        )
        return sympy.Add(*terms)

    def determinant(self) -> Any:
        return self.minor(self.whole, self.whole, self.all_directions)

    def cofactors(self) -> Array:
        result = np.empty(self.matrix.shape, object)
        for row, column in np.ndindex(result.shape):
            rows, columns = _without(self.whole, row), _without(self.whole, column)
            minor = self.minor(rows, columns, self.all_directions)
            result[row, column] = (-1) ** (row + column) * minor
        return result


def _without(positions: Positions, position: int) -> Positions:
    return tuple(other for other in positions if other != position)


def _nonzero(op: ops.MatrixOp, x: Any) -> Any:
    if x == 0:
        raise InvalidArgumentError(op.failure)
    return x


def _positive(op: ops.MatrixOp, x: Any) -> Any:
    if x.is_number and x.is_extended_nonpositive:
        raise InvalidArgumentError(op.failure)
    return x


def _lazily(function: Any, x: Any) -> Any:
    """SymPy would walk the whole of a determinant in search of a simpler form."""
    return function(x, evaluate=x.is_number)


def _signed_log_determinant(op: ops.MatrixOp, x: Array) -> tuple[Any, Any]:
    if (determinant := Minors(x).determinant()) == 0:
        return sympy.S.Zero, -sympy.oo
    return _lazily(sympy.sign, determinant), _lazily(sympy.log, _lazily(sympy.Abs, determinant))


def _inverse(op: ops.MatrixOp, x: Array) -> Any:
    minors = Minors(x)
    if isinstance(op, ops.InverseOrNaN) and minors.determinant() == 0:
        return np.full(x.shape, sympy.nan, object)
    return minors.cofactors().T / _nonzero(op, minors.determinant())


def _solve(op: ops.MatrixOp, matrix: Array, right: Array) -> Any:
    minors = Minors(matrix)
    return minors.cofactors().T @ right / _nonzero(op, minors.determinant())


def _substitute(op: ops.TriangularSolve, matrix: Array, right: Array) -> Array:
    result, order = right.copy(), [*range(len(matrix))][:: 1 if op.lower else -1]
    for count, row in enumerate(order):
        solved = order[:count]
        rest = right[row] - matrix[row, solved] @ result[solved]
        result[row] = rest / _nonzero(op, matrix[row, row])
    return result


def _cholesky(op: ops.MatrixOp, x: Array) -> Array:
    symmetric, factor = (x + x.T) / 2, np.full(x.shape, sympy.S.Zero, object)
    for column in range(len(x)):
        rest = symmetric[column:, column] - factor[column:, :column] @ factor[column, :column]
        factor[column, column] = root = sympy.sqrt(_positive(op, rest[0]))
        factor[column + 1 :, column] = rest[1:] / root
    return factor


def _expansion_reads(size: int) -> int:
    return 3 * math.factorial(size)


class Method(NamedTuple):
    formula: Callable[..., Any]
    """Takes the op, and one matrix of each input."""
    reads: Callable[[int], int] = _expansion_reads
    """About how often a result names an element, written out, by the size of the matrix."""
    steps: Callable[[int], int] = lambda size: size << size
    """About how many operations one matrix takes."""


METHODS: dict[type, Method] = {
    ops.Determinant: Method(lambda op, x: Minors(x).determinant()),
    ops.LogDeterminant: Method(
        lambda op, x: _lazily(sympy.log, _positive(op, Minors(x).determinant()))
    ),
    ops.SignedLogDeterminant: Method(_signed_log_determinant),
    ops.Cofactors: Method(
        lambda op, *matrices: Minors(*matrices).cofactors(),
        lambda size: _expansion_reads(max(size - 1, 0)),
    ),
    ops.MatrixInverse: Method(_inverse),
    ops.InverseOrNaN: Method(_inverse),
    ops.Solve: Method(_solve),
    ops.TriangularSolve: Method(_substitute, lambda size: 1 << size, lambda size: size**2),
    ops.Cholesky: Method(_cholesky, lambda size: 4**size // 3, lambda size: size**3),
}


def cost(op: ops.MatrixOp) -> tuple[int, int]:
    """The reads of each result, and the operations of the whole batch."""
    method, size = METHODS[type(op)], known_shape(op.arg())[-1]
    directions = len(op.inputs) - 1 if isinstance(op, ops.Cofactors) else 0
    count = math.prod(known_shape(op.output))
    batch = math.prod(known_shape(op.output)[: _batch_rank(op)])
    steps = batch * method.steps(size) * (directions + 1) * 2**directions + count * size
    return method.reads(size) * max(math.perm(size, directions), 1), steps


def _batch_rank(op: ops.MatrixOp) -> int:
    return max(variable.ndim for variable in op.inputs) - 2


def apply(op: ops.MatrixOp, *inputs: Array) -> list[Array]:
    """The op's outputs, one matrix of the batch at a time."""
    results = [np.empty(known_shape(output), object) for output in op.outputs]
    batch = results[0].shape[: _batch_rank(op)]
    inputs = tuple(np.broadcast_to(x, batch + x.shape[-2:]) for x in inputs)
    for index in np.ndindex(batch):
        with np.errstate(all="ignore"):
            parts = METHODS[type(op)].formula(op, *(x[index] for x in inputs))
        for result, part in zip(results, parts if len(results) > 1 else [parts], strict=True):
            result[index] = part
    return results
