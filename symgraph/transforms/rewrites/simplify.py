"""Work that changes no bit of any result, removed.

`x + 0` and `x * 0` stay: the first changes the sign of a zero, and the second keeps NaNs.
"""

from __future__ import annotations

from functools import partial

from symgraph.core.op import DynamicCustomOp
from symgraph.core.registry import BUILT_IN_OPS
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.arithmetic import Divide, Multiply, Negative, Power, Square
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where, cast
from symgraph.ops.primitives.reductions import Sum, Unbroadcast
from symgraph.ops.primitives.views import (
    BroadcastTo,
    Identity,
    Permute,
    Reshape,
    StopGradient,
    permute,
    reshape,
)
from symgraph.transforms.rewrites.matching import Matcher, Table, rewrite_in

SIMPLIFYING: Table = {}
simplifies = partial(rewrite_in, SIMPLIFYING)


@simplifies(Identity, StopGradient, Reshape, BroadcastTo, Unbroadcast, Cast)
def unchanged(op: DynamicCustomOp, match: Matcher) -> SDVariable | None:
    x, y = op.inputs[0], op.outputs[0]
    return x if x.dtype == y.dtype and x.shape == y.shape else None


@simplifies(Sum)
def sum_of_nothing_else(op: Sum, match: Matcher) -> SDVariable | None:
    return None if op.axes else op.arg()


@simplifies(Reshape)
def reshape_of_view(op: Reshape, match: Matcher) -> SDVariable | None:
    inner = match.producer(op.arg(), Reshape, BroadcastTo)
    if type(inner) is Reshape:
        return reshape(inner.arg(), op.output.shape)
    return inner.arg() if inner and not inner.arg().ndim else None


@simplifies(Permute)
def permute_twice(op: Permute, match: Matcher) -> SDVariable | None:
    inner = match.producer(op.arg(), Permute)
    return permute(inner.arg(), [inner.axes[axis] for axis in op.axes]) if inner else None


@simplifies(Multiply)
def times_one(op: Multiply, match: Matcher) -> SDVariable | None:
    for one, other in (op.inputs, op.inputs[::-1]):
        spread = match.producer(one, BroadcastTo)
        if match.is_literal(spread.arg() if spread else one, 1):
            return other
    return None


@simplifies(Divide, Power)
def right_identity(op: Elementwise, match: Matcher) -> SDVariable | None:
    return op.arg(0) if match.is_literal(op.arg(1), 1) else None


@simplifies(Power)
def power_of_two(op: Power, match: Matcher) -> SDVariable | None:
    return Square.of(cast(op.arg(0), op.output.dtype)) if match.is_literal(op.arg(1), 2) else None


@simplifies(Where)
def same_either_way(op: Where, match: Matcher) -> SDVariable | None:
    return op.arg(1) if match.view.resolve(op.arg(1)) is match.view.resolve(op.arg(2)) else None


@simplifies(Negative)
def negative_twice(op: Negative, match: Matcher) -> SDVariable | None:
    return match.argument(op.arg(), Negative)


@simplifies(*(kind for kind in BUILT_IN_OPS.values() if issubclass(kind, Elementwise)))
def broadcast_last(op: Elementwise, match: Matcher) -> SDVariable | None:
    """Compute before broadcasting, on fewer elements."""
    spreads = [match.producer(variable, BroadcastTo) for variable in op.inputs]
    if not any(spreads):
        return None
    pairs = zip(spreads, op.inputs, strict=True)
    return op.copy([spread.arg() if spread else given for spread, given in pairs]).outputVariable()
