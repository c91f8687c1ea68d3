"""`scipy.spatial.distance`."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from scipy.spatial import distance

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import Fixed, choose, entry, unsupported
from symgraph.dispatch.functions.norms import vector_norm
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.expressions.matrices import offsets_like
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import reshape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

_ORDERS = {"euclidean": 2, "cityblock": 1, "chebyshev": math.inf}
_METRICS = (*_ORDERS, "sqeuclidean", "minkowski", "cosine")
# With more features than these, the differences of all pairs would dwarf the result.
_FEW_FEATURES = 16


def _length(sd: SameDiff, difference: SDVariable, metric: str, p: float) -> SDVariable:
    if metric == "sqeuclidean":
        return sd.squared_norm(difference, -1)
    if isinstance(p, SDVariable) or not p > 0:
        raise InvalidArgumentError(f"p must be a number above 0, not {p!r}")
    return vector_norm(sd, difference, axis=-1, ord=_ORDERS.get(metric, p))


def _cosine_distances(sd: SameDiff, x: SDVariable, y: SDVariable) -> SDVariable:
    """From the rows of `x` to those of `y`. A row of zeros has no direction, and gives NaN."""
    x, y = (rows / sd.norm2(rows, -1, True) for rows in (x, y))
    return (1 - x @ y.T).clip(0, 2)


@entry(distance.cdist)
def cdist(
    sd: SameDiff,
    XA: SDVariable,
    XB: SDVariable,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    w: Fixed = None,
) -> SDVariable:
    choose("metric", metric, _METRICS)
    if p is not None and metric != "minkowski":
        raise InvalidArgumentError(f"p needs the metric 'minkowski', not {metric!r}")
    if XA.ndim != 2 or XB.ndim != 2:
        raise ShapeError("needs matrices with a point in each row")
    features, order = XA.shape[1], 2 if p is None else p
    x, y = cast(XA, FLOAT64), cast(expect_shape(XB, (XB.shape[0], features), "XB"), FLOAT64)
    if metric == "cosine":
        return _cosine_distances(sd, x, y)
    # A loop would hide the norm from its square, which is smooth where two points meet.
    is_euclidean = metric in ("euclidean", "minkowski") and order == 2
    if is_euclidean or (isinstance(features, int) and features <= _FEW_FEATURES):
        return _length(sd, x[:, None] - y, metric, order)
    rows: SDVariable = sd.scan(lambda _, row: (None, _length(sd, row - y, metric, order)), None, x)[
        1
    ]
    return rows


@entry(distance.pdist)
def pdist(
    sd: SameDiff,
    X: SDVariable,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    w: Fixed = None,
) -> SDVariable:
    return _condensed(cdist(sd, X, X, metric, p=p))


def _pair_count(points: Extent) -> Extent:
    return points * (points - 1) // 2


def _condensed(square: SDVariable) -> SDVariable:
    """The elements above the diagonal, row by row."""
    return reshape(square[offsets_like(square) > 0], (_pair_count(square.shape[0]),))


def _point_count(pairs: Extent) -> Extent:
    if isinstance(pairs, int):
        if _pair_count(points := math.isqrt(2 * pairs) + 1) != pairs:
            raise ShapeError(f"{pairs} distances are not those of all pairs of some points")
        return points
    for size in sizes.parts(pairs):
        if _pair_count(size) == pairs:
            return size
    raise unsupported(f"a vector of the unknown size {pairs}", "cdist(x, x) gives the square form")


@entry(distance.squareform)
def squareform(sd: SameDiff, X: SDVariable, force: str = "no", checks: bool = True) -> SDVariable:
    """Of a matrix, only the upper triangle is read, and nothing is checked."""
    choose("force", force, ("no", "tomatrix" if X.ndim == 1 else "tovector"))
    if X.ndim not in (1, 2):
        raise ShapeError("needs a vector or a square matrix")
    if X.ndim == 2:
        return _condensed(expect_shape(X, (X.shape[0],) * 2, "a square matrix"))
    points = _point_count(X.shape[0])
    indices = sd.range(points)
    row, column = sd.math.min(indices[:, None], indices), sd.math.max(indices[:, None], indices)
    earlier = row * (-row + (2 * points - 1)) // 2  # the pairs in the rows above
    positions = sd.where(row.eq(column), 0, earlier + column - row)
    return sd.gather(sd.nn.pad(X, (1, 0)), positions)


def _between(metric: str, sd: SameDiff, u: SDVariable, v: SDVariable, p: float = 2) -> SDVariable:
    if u.ndim != 1 or v.ndim != 1:
        raise ShapeError("needs two vectors: cdist takes matrices")
    return _cosine_distances(sd, u, v) if metric == "cosine" else _length(sd, u - v, metric, p)


def _unweighted(metric: str, sd: SameDiff, u: SDVariable, v: SDVariable, w: Fixed = None) -> Any:
    return _between(metric, sd, u, v)


for _metric in (*_ORDERS, "sqeuclidean", "cosine"):
    entry(getattr(distance, _metric))(partial(_unweighted, _metric))


@entry(distance.minkowski)
def minkowski(
    sd: SameDiff, u: SDVariable, v: SDVariable, p: float = 2, w: Fixed = None
) -> SDVariable:
    return _between("minkowski", sd, u, v, p)
