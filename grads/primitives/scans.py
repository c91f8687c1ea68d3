"""Gradients of running sums and products."""

import math

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64
from symgraph.core.registry import Gradients, gradient
from symgraph.core.shapes import with_size
from symgraph.core.variable import SDVariable
from symgraph.ops.expressions.widening import nonzero
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Exp
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence, LogCumSumExp
from symgraph.ops.primitives.views import Pad, StopGradient, slice_axis


def _shifted(x: SDVariable, axis: int, backward: bool, fill: float = 0) -> SDVariable:
    """`x` moved one place along `axis`, with `fill` in the place that falls vacant."""
    count = sizes.maximum(x.shape[axis] - 1, 0)
    kept = slice_axis(x, axis, int(backward), count)
    starts = with_size((0,) * x.ndim, axis, int(not backward))
    return Pad.of(kept, starts, (1,) * x.ndim, x.shape, fill)


@gradient(CumSum)
def cumsum(op: CumSum, grad: SDVariable) -> Gradients:
    return [CumSum.of(grad, op.axis, op.exclusive, not op.reverse)]


@gradient(CumProd)
def cumprod(op: CumProd, grad: SDVariable) -> Gradients:
    x, backward = op.arg(), not op.reverse
    if op.exclusive:
        grad = _shifted(grad, op.axis, backward)
    later = LinearRecurrence.of(_shifted(x, op.axis, backward), grad, op.axis, backward)
    return [CumProd.of(x, op.axis, exclusive=True, reverse=op.reverse) * later]


@gradient(LinearRecurrence)
def linear_recurrence(op: LinearRecurrence, grad: SDVariable) -> Gradients:
    backward = not op.reverse
    later = LinearRecurrence.of(_shifted(op.arg(0), op.axis, backward), grad, op.axis, backward)
    return [later * _shifted(op.output, op.axis, op.reverse), later]


@gradient(LogCumSumExp)
def logcumsumexp(op: LogCumSumExp, grad: SDVariable) -> Gradients:
    """The results serve only as shifts. The sums are taken again, which undoes their rounding."""
    axis, backward = op.axis, not op.reverse
    x, shift = cast(op.arg(), FLOAT64), cast(StopGradient.of(op.output), FLOAT64)
    if op.exclusive:
        x = _shifted(x, axis, op.reverse, -math.inf)
    is_tie = abs(x).eq(math.inf) & x.eq(shift)  # not `IsInfinite`, which formulas leave out
    terms = Where.of(is_tie, cast(x > 0, FLOAT64), Exp.of(Where.of(is_tie, 0, x - shift)))
    before = _shifted(shift, axis, op.reverse, -math.inf)
    decay = Exp.of(Where.of(before.eq(shift), 0, before - shift))
    shares = grad / nonzero(LinearRecurrence.of(decay, terms, axis, op.reverse))
    result = terms * LinearRecurrence.of(_shifted(decay, axis, backward), shares, axis, backward)
    return [_shifted(result, axis, backward) if op.exclusive else result]
