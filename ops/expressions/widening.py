"""Steps that keep formulas from overflowing or dividing by zero."""

from __future__ import annotations

from symgraph.core.dtypes import INT64, DType, accumulator, floating
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.arithmetic import Maximum, Minimum
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.views import StopGradient


def widened(*variables: SDVariable) -> tuple[DType, list[SDVariable]]:
    """The floating dtype of a result, and the variables in the one that it is worked out in."""
    dtype = floating(*(x.dtype for x in variables))
    return dtype, [cast(x, accumulator(dtype)) for x in variables]


def nonzero(x: SDVariable) -> SDVariable:
    """`x` with 1 for each 0: a safe divisor, whose gradient stays finite too."""
    return gate(x.eq(0), 1, x)


def magnitude(x: SDVariable) -> SDVariable:
    """`abs(x)`, in int64 for signed integers, since int8 cannot hold `abs(-128)`."""
    return abs(cast(x, INT64) if x.dtype.kind == "i" else x)


def within_one(x: SDVariable) -> SDVariable:
    """`x`, which only rounding takes out of [-1, 1], put back. Its derivatives do not change."""
    return x - StopGradient.of(x - Minimum.of(Maximum.of(x, -1), 1))
