"""Diagonals and triangles of matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.errors import ShapeError
from symgraph.core.shapes import as_integer
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import Fixed, entry, in_dtype, on_axis
from symgraph.dispatch.functions.shaping import moveaxis
from symgraph.ops.expressions import matrices
from symgraph.ops.primitives.views import broadcast_to

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


@entry(np.diagonal)
def diagonal(
    sd: SameDiff, a: SDVariable, offset: int = 0, axis1: int = 0, axis2: int = 1
) -> SDVariable:
    a = moveaxis(sd, a, (axis1, axis2), (-2, -1))
    if offset := as_integer(offset, "the offset"):
        a = a[..., max(-offset, 0) :, max(offset, 0) :]
    return sd.linalg.diag_part(a)


@entry(np.trace)
def trace(
    sd: SameDiff,
    a: SDVariable,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Fixed = None,
) -> SDVariable:
    return in_dtype(diagonal(sd, in_dtype(a, dtype), offset, axis1, axis2).sum(-1), dtype)


@entry(np.linalg.diagonal)
def last_diagonal(sd: SameDiff, x: SDVariable, *, offset: int = 0) -> SDVariable:
    return diagonal(sd, x, offset, -2, -1)


@entry(np.linalg.trace)
def last_trace(
    sd: SameDiff, x: SDVariable, *, offset: int = 0, dtype: DTypeLike | None = None
) -> SDVariable:
    return trace(sd, x, offset, -2, -1, dtype)


@entry(np.diagflat)
def diagflat(sd: SameDiff, v: SDVariable, k: int = 0) -> SDVariable:
    square = sd.linalg.diag(on_axis(v, None)[0])
    above, below = max(as_integer(k, "k"), 0), max(-k, 0)
    return sd.nn.pad(square, [(below, above), (above, below)]) if k else square


@entry(np.diag)
def diag(sd: SameDiff, v: SDVariable, k: int = 0) -> SDVariable:
    if v.ndim not in (1, 2):
        raise ShapeError("needs a vector or a matrix: sd.linalg.diag and diag_part take batches")
    return diagflat(sd, v, k) if v.ndim == 1 else diagonal(sd, v, k)


def _as_matrix(m: SDVariable) -> SDVariable:
    return broadcast_to(m, m.shape * 2) if m.ndim == 1 else m


@entry(np.triu)
def triu(sd: SameDiff, m: SDVariable, k: int = 0) -> SDVariable:
    return sd.linalg.triu(_as_matrix(m), k)


@entry(np.tril)
def tril(sd: SameDiff, m: SDVariable, k: int = 0) -> SDVariable:
    return matrices.lower_part(_as_matrix(m), as_integer(k, "k"))
