"""Diagonals, bands and other parts of the matrices on the last two axes."""

from symgraph.core import sizes
from symgraph.core.dtypes import as_dtype
from symgraph.core.errors import ShapeError
from symgraph.core.graph import Graph
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.linear_algebra import matrix_shape
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import Concat, Pad, move_axis, reshape, slice_axis


def transposed(x: SDVariable) -> SDVariable:
    return move_axis(x, -1, -2)


def as_row(x: SDVariable) -> SDVariable:
    return reshape(x, (*x.shape[:-1], 1, x.shape[-1]))


def as_column(x: SDVariable) -> SDVariable:
    return reshape(x, (*x.shape, 1))


def offsets(graph: Graph, rows: Extent, columns: Extent) -> SDVariable:
    """How far each element lies above the main diagonal."""
    down, across = (Arange.of(size, as_dtype("int64"), graph) for size in (rows, columns))
    return across - as_column(down)


def offsets_like(x: SDVariable) -> SDVariable:
    return offsets(x.graph, *matrix_shape(x))


def keep(mask: SDVariable, x: SDVariable) -> SDVariable:
    """Zero outside the mask, even where `x` is not finite."""
    return Where.of(mask, x, scalar_like(x, 0))


def upper_part(x: SDVariable, offset: int = 0) -> SDVariable:
    return keep(offsets_like(x) >= offset, x)


def lower_part(x: SDVariable, offset: int = 0) -> SDVariable:
    return keep(offsets_like(x) <= offset, x)


def diagonal_matrix(x: SDVariable) -> SDVariable:
    if not x.ndim:
        raise ShapeError("needs a vector or a batch of vectors, not a scalar")
    return keep(offsets(x.graph, x.shape[-1], x.shape[-1]).eq(0), as_row(x))


def diagonal(x: SDVariable) -> SDVariable:
    rows = slice_axis(x, x.ndim - 2, 0, sizes.minimum(*matrix_shape(x)))
    sums = keep(offsets_like(rows).eq(0), rows).sum(-1)
    return sums if sums.dtype == x.dtype else sums.cast_to(x.dtype)


def with_diagonal(x: SDVariable, values: SDVariable) -> SDVariable:
    values = expect_shape(values, (*x.shape[:-2], sizes.minimum(*matrix_shape(x))), "the diagonal")
    if values.shape != x.shape[:-1]:
        values = Pad.of(values, [0] * values.ndim, [1] * values.ndim, x.shape[:-1])
    return Where.of(offsets_like(x).eq(0), as_column(values), x)


def cross(a: SDVariable, b: SDVariable) -> SDVariable:
    vectors = [expect_shape(v, (*v.shape[:-1], 3), "a vector") for v in (a, b)]
    left, right = ([slice_axis(v, v.ndim - 1, i, 1) for i in range(3)] for v in vectors)
    parts = [left[i] * right[j] - left[j] * right[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return Concat.of(parts, -1)
