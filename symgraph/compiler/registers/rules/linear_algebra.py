"""Solves and factorisations of small matrices, unrolled.

Where the NumPy kernel might refuse a matrix, this code fails, and that kernel then decides.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symgraph.compiler.registers.arrays import Tensor, cast, elements, shaped, small
from symgraph.compiler.registers.rules.reductions import combined, dot
from symgraph.compiler.registers.scalars import Node, Unsuitable
from symgraph.compiler.registers.tracing import Site, scalarises
from symgraph.core import dtypes
from symgraph.core.dtypes import FLOAT64, Array
from symgraph.core.program import Instruction, Program
from symgraph.ops.primitives import linear_algebra as ops
from symgraph.ops.primitives.arithmetic import Add, Multiply, Sign
from symgraph.ops.primitives.functions import Log, Sqrt
from symgraph.ops.primitives.lapack import CANCELLED
from symgraph.ops.primitives.logic import And, Or

_LARGEST_MATRIX, _LARGEST_EXPANSION = 8, 4
# Wider than the kernels' margin, since LAPACK rounds differently.
_DOUBTFUL = 4 * CANCELLED[dtypes.FLOAT64]
_TINY = float(np.finfo(FLOAT64).tiny)


class _Elimination(NamedTuple):
    """Gaussian elimination with partial pivoting. Rows are swapped by selects, not branches."""

    upper: Array
    right: Array
    is_odd: Node
    """Whether the number of swaps is odd."""

    @property
    def pivots(self) -> list[Node]:
        return [*self.upper.diagonal()]

    @property
    def is_singular(self) -> Node:
        return combined(Or, [pivot.equals(0) for pivot in self.pivots])

    @property
    def is_doubtful(self) -> Node:
        """Whether a pivot is NaN or within rounding of 0. No term of it exceeds those above it."""
        is_clear = [self.pivots[0].like(0) < abs(self.pivots[0])]
        for k, pivot in enumerate(self.pivots[1:], 1):
            is_clear.append(combined(Add, [*abs(self.upper[:k, k])]) * _DOUBTFUL < abs(pivot))
        return ~combined(And, is_clear)

    def fail_if_not_finite(self) -> None:
        """Which results are then NaN depends on the order of LAPACK's operations."""
        self.is_odd.graph.fail_if(~combined(And, [abs(pivot) < math.inf for pivot in self.pivots]))

    def signed(self, x: Node) -> Node:
        return self.is_odd.select(-x, x)


def _eliminate(matrix: Array, right: Array | None = None) -> _Elimination:
    """Value numbering shares the work on a matrix among all the ops that take it."""
    size = len(matrix)
    rows = matrix.copy() if right is None else np.concatenate([matrix, right], 1)
    graph = rows[0, 0].graph
    is_odd = graph.constant(False, np.dtype(bool))
    for k in range(size):
        for other in range(k + 1, size):
            swaps = abs(rows[k, k]) < abs(rows[other, k])
            is_odd = swaps.select(~is_odd, is_odd)
            for column in range(k, rows.shape[1]):
                x, y = rows[k, column], rows[other, column]
                rows[k, column], rows[other, column] = swaps.select(y, x), swaps.select(x, y)
        divisor = rows[k, k].equals(0).select(-1, -rows[k, k])
        for row in rows[k + 1 :]:
            factor = row[k] / divisor
            for column in range(k + 1, rows.shape[1]):
                row[column] = factor.multiply_add(rows[k, column], row[column])
    return _Elimination(rows[:, :size], rows[:, size:], is_odd)


def _substituted(upper: Array, right: Array) -> Array:
    solution = right.copy()
    for k in reversed(range(len(upper))):
        negated = -upper[k, :k:-1]
        for column in solution.T:
            column[k] = dot(negated, column[:k:-1], column[k]) / upper[k, k]
    return solution


def _magnitudes(left: Array, right: Array) -> Node:
    return dot(abs(left), abs(right), left[0].like(0))


def _identity(matrix: Array) -> Array:
    return shaped(map(matrix[0, 0].like, np.eye(len(matrix)).flat), matrix.shape)


def _solve(op: Any, matrix: Array, right: Array) -> list[Array]:
    elimination = _eliminate(matrix, right)
    solution, doubts = _substituted(*elimination[:2]), [elimination.is_doubtful]
    for given, found in zip(right.T, solution.T, strict=True):
        pairs = zip(given, matrix, strict=True)
        is_noise = combined(
            And, [abs(y) <= _magnitudes(row, found) * _DOUBTFUL for y, row in pairs]
        )
        doubts.append(is_noise & ~combined(And, [y.equals(0) for y in given]))
    doubts[0].graph.fail_if(combined(Or, doubts))
    return [solution]


def _triangular_solve(op: Any, matrix: Array, right: Array) -> list[Array]:
    is_regular = combined(And, [(x.like(0) < x) & (x < math.inf) for x in abs(matrix.diagonal())])
    is_regular.graph.fail_if(~is_regular)
    step = -1 if op.lower else 1
    return [_substituted(matrix[::step, ::step], right[::step])[::step]]


def _inverse(op: Any, matrix: Array) -> list[Array]:
    elimination = _eliminate(matrix, _identity(matrix))
    inverse = _substituted(*elimination[:2])
    growths = map(_magnitudes, matrix, inverse.T)
    doubts = [elimination.is_doubtful, *(x.like(1 / _DOUBTFUL) < x for x in growths)]
    doubts[0].graph.fail_if(combined(Or, doubts))
    return [inverse]


def _inverse_or_nan(op: Any, matrix: Array) -> list[Array]:
    elimination = _eliminate(matrix, _identity(matrix))
    elimination.fail_if_not_finite()
    inverse, is_singular = _substituted(*elimination[:2]), elimination.is_singular
    return [shaped((is_singular.select(math.nan, x) for x in inverse.flat), matrix.shape)]


def _determinant(op: Any, matrix: Array) -> list[Array]:
    """The kernel adds logarithms, so it copes where a partial product is out of range."""
    elimination = _eliminate(matrix)
    products, is_singular = (
        np.multiply.accumulate(elimination.upper.diagonal()),
        elimination.is_singular,
    )
    is_lost = combined(Or, [(abs(x) < _TINY) | abs(x).equals(math.inf) for x in products])
    is_lost.graph.fail_if(is_lost & ~is_singular)
    return [np.asarray(is_singular.select(0, elimination.signed(products[-1])))]


def _sign_and_logarithm(elimination: _Elimination) -> tuple[Node, Node]:
    pivots, graph = elimination.pivots, elimination.is_odd.graph
    sign = elimination.signed(combined(Multiply, [graph.apply(Sign, x) for x in pivots]))
    return sign, combined(Add, graph.apply_each(Log, [(abs(x),) for x in pivots], FLOAT64))


def _signed_log_determinant(op: Any, matrix: Array) -> list[Array]:
    elimination = _eliminate(matrix)
    elimination.fail_if_not_finite()
    sign, logarithm = _sign_and_logarithm(elimination)
    return [np.asarray(sign + 0), np.asarray(logarithm)]


def _log_determinant(op: Any, matrix: Array) -> list[Array]:
    elimination = _eliminate(matrix)
    sign, logarithm = _sign_and_logarithm(elimination)
    sign.graph.fail_if(elimination.is_doubtful | ~sign.equals(1))
    return [np.asarray(logarithm)]


def _cholesky(op: Any, matrix: Array) -> list[Array]:
    graph, doubts = matrix[0, 0].graph, []
    factor = np.full(matrix.shape, matrix[0, 0].like(0))
    growth = matrix[0, 0].like(1)  # A pivot that lost digits makes the later ones less sure.
    for k in range(len(matrix)):
        negated = -factor[k, :k]
        square = dot(negated, factor[k, :k], matrix[k, k])
        doubts.append(~(abs(matrix[k, k]) * growth * _DOUBTFUL < square))
        growth = growth + matrix[k, k] / square
        factor[k, k] = graph.apply(Sqrt, square)
        for row in range(k + 1, len(matrix)):
            mean = (matrix[row, k] + matrix[k, row]) * 0.5
            factor[row, k] = dot(negated, factor[row, :k], mean) / factor[k, k]
    graph.fail_if(combined(Or, doubts))
    return [factor]


def _cofactors(op: Any, matrix: Array, *directions: Array) -> list[Array]:
    """By Laplace's expansion, which holds for singular matrices too, but grows quickly."""
    if directions or not 1 < len(matrix) <= _LARGEST_EXPANSION:
        raise Unsuitable

    def cofactor(x: Array, row: int, column: int) -> Node:
        minor = np.delete(np.delete(x, row, 0), column, 1)
        value: Node = minor[0, 0]
        if len(minor) > 1:
            value = dot(minor[0], (cofactor(minor, 0, k) for k in range(len(minor))), value.like(0))
        return -value if (row + column) % 2 else value

    result = shaped((cofactor(matrix, *at) for at in np.ndindex(matrix.shape)), matrix.shape)
    is_finite = combined(And, [abs(x) < math.inf for x in result.flat])
    is_finite.graph.fail_if(~is_finite)
    return [result]


MATRIX_RULES: dict[type, Callable[..., list[Array]]] = {
    ops.Solve: _solve,
    ops.TriangularSolve: _triangular_solve,
    ops.MatrixInverse: _inverse,
    ops.InverseOrNaN: _inverse_or_nan,
    ops.Determinant: _determinant,
    ops.SignedLogDeterminant: _signed_log_determinant,
    ops.LogDeterminant: _log_determinant,
    ops.Cholesky: _cholesky,
    ops.Cofactors: _cofactors,
}
"""By op class, `rule(op, *matrices)`, for one item of the batch in float64."""


def one_item(site: Site, inputs: Sequence[Tensor]) -> list[Array]:
    """The results for inputs without batch axes."""
    matrices = [cast(x, FLOAT64) for x in inputs]
    if len(matrices[0]) > _LARGEST_MATRIX:
        raise Unsuitable
    results = MATRIX_RULES[type(site.op)](site.op, *(x.reshape(len(x), -1) for x in matrices))
    return [cast(x[:, 0] if matrices[-1].ndim == 1 else x, site.dtype) for x in results]


def batch_rank(instruction: Instruction, program: Program) -> int:
    """How many of the first axes of the op's outputs are batch axes."""
    return max(len(program.shapes[number]) for number in instruction.inputs) - 2


@scalarises(*MATRIX_RULES)
def matrix_op(site: Site, *inputs: Tensor) -> list[Array]:
    batch = small(site.shape)[: batch_rank(site.instruction, site.program)]
    spread = [np.broadcast_to(x, batch + x.shape[-2:]) for x in map(elements, inputs)]
    items = [one_item(site, [x[index] for x in spread]) for index in np.ndindex(batch)]
    return [np.stack(results).reshape(small(site.shape)) for results in zip(*items, strict=True)]
