"""Polynomials, whose coefficients start with that of the highest power."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import (
    INT64,
)
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import (
    as_integer,
)
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import (
    Fixed,
    as_arrays,
    entry,
    known,
    with_rank,
)
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import (
    along,
    broadcast_to,
    full_like,
)

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _terms(p: SDVariable) -> int:
    if not p.ndim:
        raise ShapeError("the coefficients must lie along an axis")
    return known(p.shape[0], "the number of coefficients")


@entry(np.polyval)
def polyval(sd: SameDiff, p: Any, x: Any) -> SDVariable:
    # A list of Python numbers adapts to `x`, as each of them would.
    is_list = isinstance(p, list | tuple)
    x, *terms = as_arrays(sd, x, *p) if is_list else as_arrays(sd, x, p)
    if not is_list:
        terms = [terms[0][i] for i in range(_terms(terms[0]))]
    result = full_like(x, 0) + (terms[0] if terms else 0)
    for term in terms[1:]:
        result = result * x + term
    return result


@entry(np.polyder)
def polyder(sd: SameDiff, p: SDVariable, m: int = 1) -> SDVariable:
    if as_integer(m, "m") < 0:
        raise InvalidArgumentError(f"the order must be 0 or more, not {m}")
    p = expect_shape(p, (sizes.product(p.shape),), "the coefficients")
    for _ in range(m):
        p = p[:-1]
        p = p * (p.shape[0] - sd.range(p.shape[0], dtype=INT64))
    return p


@entry(np.vander)
def vander(
    sd: SameDiff, x: SDVariable, N: int | None = None, increasing: bool = False
) -> SDVariable:
    x = expect_shape(x, (sizes.product(x.shape),), "the points")
    x = cast(x, np.promote_types(x.dtype, INT64))
    copies = broadcast_to(x[:, None], (x.shape[0], x.shape[0] if N is None else N))
    powers = sd.cumprod(copies, 1, exclusive=True)
    return powers if increasing else sd.reverse(powers, 1)


@entry(np.polyfit)
def polyfit(
    sd: SameDiff,
    x: SDVariable,
    y: SDVariable,
    deg: int,
    rcond: Fixed = None,
    full: Fixed = False,
    w: SDVariable | None = None,
    cov: Fixed = False,
) -> SDVariable:
    if as_integer(deg, "deg") < 0 or y.ndim not in (1, 2):
        raise InvalidArgumentError("needs a degree of 0 or more, and a vector or matrix of values")
    powers = vander(sd, x, deg + 1)
    if w is not None:
        w = expect_shape(w, x.shape, "the weights")
        powers, y = powers * w[:, None], y * along(w, 0, y.ndim)
    scale = sd.norm2(powers, 0)  # columns of one length are far better conditioned
    return sd.linalg.lstsq(powers / scale, y) / along(scale, 0, y.ndim)


def _aligned(combine: np.ufunc, sd: SameDiff, a1: SDVariable, a2: SDVariable) -> Any:
    first, second = with_rank(a1, 1), with_rank(a2, 1)
    length = sizes.maximum(first.shape[0], second.shape[0])
    return combine(*(sd.nn.pad(x, [(length - x.shape[0], 0)]) for x in (first, second)))


entry(np.polyadd)(partial(_aligned, np.add))
entry(np.polysub)(partial(_aligned, np.subtract))


@entry(np.polyint)
def polyint(sd: SameDiff, p: SDVariable, m: int = 1, k: Fixed = None) -> SDVariable:
    if as_integer(m, "m") < 0:
        raise InvalidArgumentError(f"the order must be 0 or more, not {m}")
    p = expect_shape(p, (sizes.product(p.shape),), "the coefficients")
    for _ in range(m):
        p = sd.nn.pad(p / (p.shape[0] - sd.range(p.shape[0], dtype=INT64)), [(0, 1)])
    return p
