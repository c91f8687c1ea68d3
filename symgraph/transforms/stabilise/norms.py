"""Norms written by hand, and their squares, at the origin."""

from typing import NamedTuple

from symgraph.core.dtypes import FLOAT64, accumulator, is_floating
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.functions import Hypot
from symgraph.ops.composites.moments import Deviations, Mean, Moments, Norm2
from symgraph.ops.primitives.arithmetic import Abs, Divide, Multiply, Negative, Power, Square
from symgraph.ops.primitives.elementwise import Cast, cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.products import MatMul
from symgraph.ops.primitives.reductions import Sum
from symgraph.ops.primitives.sources import scalar_like
from symgraph.ops.primitives.views import Identity
from symgraph.transforms.stabilise.logarithms import MOVES
from symgraph.transforms.stabilise.matching import Matcher

_MOST_SCALINGS = 5  # keeps each search short


def squared(op: DynamicCustomOp | None, match: Matcher) -> SDVariable | None:
    """`x`, if `op` squares it in any of the three spellings."""
    if op is None:
        return None
    is_square = (
        type(op) is Square
        or (type(op) is Multiply and match.same(op.arg(0), op.arg(1)))
        or (type(op) is Power and match.is_literal(op.arg(1), 2))
    )
    return op.arg() if is_square else None


def spelled_out_norm(op: DynamicCustomOp, match: Matcher) -> SDVariable | None:
    """The root of a sum or mean of squares, whose gradient is 0 / 0 at the origin."""
    if type(op) is Power and not match.is_literal(op.arg(1), 0.5):
        return None
    if dot := match.producer(op.arg(), MatMul):
        is_norm = dot.arg().ndim == 1 and dot.arg().dtype == op.output.dtype
        return Norm2.of(dot.arg(), 0) if is_norm and match.same(dot.arg(0), dot.arg(1)) else None
    total = match.producer(op.arg(), Sum, Mean)
    x = squared(total and match.producer(total.arg(), Square, Multiply, Power), match)
    if total is None or x is None or x.dtype != op.output.dtype:
        return None
    if type(total) is Sum:
        return Norm2.of(x, total.axes, total.keepdims)
    norm = Norm2.of(cast(x, accumulator(x.dtype)), total.axes, total.keepdims)
    return norm / Sqrt.of(scalar_like(norm, total.count))


def standard_deviation(op: DynamicCustomOp, match: Matcher) -> SDVariable | None:
    """A norm too, whose gradient is 0 / 0 for constant data."""
    if type(op) is Power and not match.is_literal(op.arg(1), 0.5):
        return None
    moments = match.producer(op.arg(), Moments)
    if moments is None or not match.same(op.arg(), moments.outputs[1]):
        return None
    norm = Norm2.of(Deviations.of(moments.arg(), moments.axes), moments.axes, moments.keepdims)
    return norm / Sqrt.of(scalar_like(norm, moments.count))


class _Path(NamedTuple):
    norm: DynamicCustomOp
    steps: list[tuple[DynamicCustomOp, int]]
    """The ops that scale or move the norm, innermost first, and which input holds it."""


def _path_to_norm(x: SDVariable, match: Matcher, depth: int = _MOST_SCALINGS) -> _Path | None:
    known = len(match.opened)
    op = match.producer(x, Norm2, Hypot, Abs, Multiply, Divide, Negative, Cast, *MOVES)
    if op is not None and is_floating(x.dtype):
        if type(op) in (Norm2, Hypot, Abs):
            return _Path(op, [])
        for position in range(1 + (type(op) is Multiply) if depth else 0):
            if path := _path_to_norm(op.arg(position), match, depth - 1):
                return _Path(path.norm, [*path.steps, (op, position)])
    del match.opened[known:]
    return None


def squared_norm(op: DynamicCustomOp, match: Matcher) -> SDVariable | None:
    """Smooth at the origin, which the chain rule through the norm's kink would miss.

    Either factor may be scaled, as a distance is by a kernel's width.
    """
    if type(op) is Power and not match.is_literal(op.arg(1), 2):
        return None
    first = _path_to_norm(op.arg(), match)
    second = _path_to_norm(op.arg(1), match) if first and type(op) is Multiply else first
    if first is None or second is None or not match.same(first.norm.output, second.norm.output):
        return None
    if second is first or match.same(op.arg(0), op.arg(1)):
        steps = [step for step in first.steps for _ in range(1 if type(step[0]) in MOVES else 2)]
    else:
        steps = [step for step in first.steps + second.steps if type(step[0]) is not Identity]
        if any(type(step) in MOVES for step, _ in steps):
            return None
    norm, is_scaled = first.norm, any(type(step) in (Multiply, Divide) for step, _ in steps)
    # The square may overflow where its scaled form does not.
    x = cast(norm.arg(), FLOAT64 if is_scaled else accumulator(norm.output.dtype))
    result = (x * x).sum(norm.axes, norm.keepdims) if isinstance(norm, Norm2) else x * x
    if type(norm) is Hypot:
        result = result + Square.of(cast(norm.arg(1), x.dtype))
    for step, position in steps:
        if type(step) is not Cast:
            inputs = [result if i == position else given for i, given in enumerate(step.inputs)]
            result = step.copy(inputs).outputVariable()
    return result
