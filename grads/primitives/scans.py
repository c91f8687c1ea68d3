"""Gradients of running sums and products."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.registry import Gradients, gradient
from symgraph.core.shapes import with_size
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence
from symgraph.ops.primitives.views import Pad, slice_axis


def _shifted(x: SDVariable, axis: int, backward: bool) -> SDVariable:
    """`x` moved one place along `axis`, with 0 in the place that falls vacant."""
    count = sizes.maximum(x.shape[axis] - 1, 0)
    kept = slice_axis(x, axis, int(backward), count)
    return Pad.of(kept, with_size((0,) * x.ndim, axis, int(not backward)), (1,) * x.ndim, x.shape)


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
