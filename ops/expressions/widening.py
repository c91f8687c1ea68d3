"""Steps that keep formulas from overflowing or dividing by zero."""

from symgraph.core.dtypes import INT64, DType, accumulator, floating
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import cast, gate


def widened(*variables: SDVariable) -> tuple[DType, list[SDVariable]]:
    """The result's floating dtype, and the variables cast to float32 or wider for computing it."""
    dtype = floating(*(x.dtype for x in variables))
    return dtype, [cast(x, accumulator(dtype)) for x in variables]


def nonzero(x: SDVariable) -> SDVariable:
    """`x` with 1 for each 0: a safe divisor, whose gradient stays finite too."""
    return gate(x.eq(0), 1, x)


def magnitude(x: SDVariable) -> SDVariable:
    """`abs(x)`, in int64 for signed integers, since int8 cannot hold `abs(-128)`."""
    return abs(cast(x, INT64) if x.dtype.kind == "i" else x)
