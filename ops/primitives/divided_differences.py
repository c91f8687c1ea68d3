"""The derivatives of a function of a diagonal matrix, by the formula of Daleckii and Krein."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core.dtypes import FLOAT64, Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand
from symgraph.ops.primitives.linear_algebra import MatrixOp, matrix_shape

_ROUNDING = 2 * float(np.finfo(FLOAT64).eps)
_MOST_CANCELLATION = 1e-4
_CHUNK = 2**14  # elements, few enough for the cache


class DividedDifferences(MatrixOp):
    """The derivative of `f` at `diag(w)` along `k` symmetric directions. The batch axes broadcast.

    The rows of the table are the ascending `w`; then `f(w)` and its first `k + 1` derivatives; and
    for all of those but the last, the size of the terms that were added to make it, which tells
    its rounding error.
    """

    opName = "divided_differences"
    arity = None
    needs_square = False

    def __init__(self, table: Operand, *directions: Operand) -> None:
        DynamicCustomOp.__init__(self, [table, *directions])

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        (rows, size), directions = matrix_shape(self.arg()), self.inputs[1:]
        if not directions:
            raise InvalidArgumentError("needs at least one direction")
        self.unify(rows, 2 * len(directions) + 4, "the table does not fit the directions")
        for own in itertools.chain(*map(matrix_shape, directions)):
            size = self.unify(size, own, "a direction does not fit the table")
        return [(*self.broadcast(*(shape[:-2] for shape in shapes)), size, size)]

    def compute(self, *arrays: Array) -> Sequence[Array]:
        table, *directions = arrays
        rows = np.moveaxis(table, -2, 0)
        return [_along(rows, _of_all_pairs(rows), directions)]


def _parts(rows: Array) -> tuple[Array, Array, Array]:
    """The points, the derivatives, and bounds on the rounding errors of those."""
    count = len(rows) // 2
    points, derivatives, sizes = rows[0], rows[1 : count + 1], rows[count + 1 :]
    return points, derivatives, _ROUNDING * (sizes + _finite(abs(points * derivatives[1:])))


def _columns(rows: Array, *indices: Any) -> Array:
    return rows[:, *indices]


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0)


def _difference(nodes: Sequence[Array]) -> Array:
    """The divided difference over columns of the table, in ascending order if more than two.

    Newton's quotients cancel where points are close. An estimate from the derivatives is exact to
    fourth order there, so it serves wherever the quotient cannot be told from it.
    """
    points, derivatives, noise = zip(*map(_parts, nodes), strict=True)
    level = [(own[0], error[0]) for own, error in zip(derivatives, noise, strict=True)]
    for order in range(1, len(nodes)):
        before, level, scale = level, [], 1 / math.factorial(order + 1)
        for first, ((low, low_error), (high, high_error)) in enumerate(itertools.pairwise(before)):
            span = range(first, first + order + 1)
            gap = points[span[-1]] - points[first]
            quotient, error = (high - low) / gap, (low_error + high_error) / abs(gap)
            centre = sum(points[i] - points[first] for i in span) / (order + 1)
            bend: Any = sum(
                (points[i] - points[first] - centre) * derivatives[i][order + 1] for i in span
            )
            bend = _finite(bend * (scale * (order + 1) / (2 * order + 4)))
            estimate = sum(derivatives[i][order] * scale for i in span) - bend
            is_close = (gap == 0) | (abs(quotient - estimate) < error)
            error = np.where(is_close, np.fmin(error, abs(bend) + noise[first][order]), error)
            level.append((np.where(is_close, estimate, quotient), error))
    return np.asarray(level[0][0])


def _of_all_pairs(rows: Array) -> Array:
    """The first divided differences. Most pairs are far enough apart for the plain quotient."""
    points, (values, slopes, *_), (noise, *_) = _parts(rows)
    rise, gaps = (x[..., :, None] - x[..., None, :] for x in (values, points))
    slope = slopes[..., :, None]
    is_straight = (rise == gaps * slope) & (slope == slopes[..., None, :])
    result: Array = np.where(is_straight, slope, rise / gaps)
    is_far = abs(rise) * 1e-13 > noise[..., :, None] + noise[..., None, :]
    if (is_close := ~(is_far | is_straight)).any():
        *batch, first, second = np.nonzero(is_close)
        result[is_close] = _difference([_columns(rows, *batch, at) for at in (first, second)])
    return result


def _along(rows: Array, pairs: Array, directions: list[Array]) -> Array:
    """The derivative commutes with `diag(w)` as the lower ones do with the directions.

    That gives its entries by matrix products, but for those of close points.
    """
    if (order := len(directions)) == 1:
        return pairs * directions[0]
    total: Any = sum(
        _along(rows, pairs, directions[:i] + directions[i + 1 :]) @ direction
        for i, direction in enumerate(directions)
    )
    points, derivatives, noise = _parts(rows)
    gaps = points[..., :, None] - points[..., None, :]
    result: Array = (total - total.mT) / gaps
    slopes, errors = (
        x[..., :, None] + x[..., None, :] for x in (abs(derivatives[1 : order + 1]), noise[:order])
    )
    limit = _MOST_CANCELLATION ** (1 / (order - 1))
    is_far = (abs(gaps) * slopes > errors * (limit / _ROUNDING)).all(0)
    if points.size:
        # The products round as their largest terms do, which may come from a distant point.
        reach = np.take_along_axis(abs(gaps), abs(pairs).argmax(-1, keepdims=True), -1)
        is_far &= abs(gaps) > limit * np.maximum(reach, reach.mT)
    is_close = np.broadcast_to(~is_far, result.shape)
    rows = np.moveaxis(rows, 0, -2)
    rows = np.moveaxis(np.broadcast_to(rows, (*result.shape[:-2], *rows.shape[-2:])), -2, 0)
    directions = [np.broadcast_to(direction, result.shape) for direction in directions]
    chosen = np.argwhere(np.triu(is_close))
    step = max(_CHUNK // max(points.shape[-1], 1) ** (order - 1), 1)
    for start in range(0, len(chosen), step):
        *batch, first, last = chosen[start : start + step].T
        entries = _over_paths(rows, directions, batch, first, last)
        result[*batch, first, last] = result[*batch, last, first] = entries
    return result


def _over_paths(
    rows: Array, directions: list[Array], batch: list[Array], first: Array, last: Array
) -> Array:
    """These entries, each as a sum over all paths of indices from `first` to `last`."""
    inner = np.indices([rows.shape[-1]] * (len(directions) - 1)).reshape(len(directions) - 1, -1)
    batch, path = [index[:, None] for index in batch], [first[:, None], *inner, last[:, None]]
    nodes = [_columns(rows, *batch, index) for index in np.sort(np.broadcast_arrays(*path), 0)]
    steps = [*itertools.pairwise(path)]
    products = sum(
        math.prod(direction[*batch, *step] for direction, step in zip(order, steps, strict=True))
        for order in itertools.permutations(directions)
    )
    return np.asarray((_difference(nodes) * products).sum(-1))
