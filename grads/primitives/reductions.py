"""Gradients of reductions, and of running sums and products."""

from symgraph.core import sizes
from symgraph.core.dtypes import accumulator
from symgraph.core.registry import Gradients, gradient
from symgraph.core.shapes import with_size
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives import reductions as ops
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.logic import IsNaN
from symgraph.ops.primitives.scans import CumProd, CumSum, LinearRecurrence
from symgraph.ops.primitives.views import Pad, broadcast_to, slice_axis


@gradient(ops.Sum)
def sum_(op: ops.Sum, grad: SDVariable) -> Gradients:
    return [broadcast_to(op.restore_axes(grad), op.arg().shape)]


@gradient(ops.Unbroadcast)
def unbroadcast(op: ops.Unbroadcast, grad: SDVariable) -> Gradients:
    return [broadcast_to(grad, op.arg().shape)]


@gradient(ops.Max, ops.Min)
def extreme(op: ops.Reduction, grad: SDVariable) -> Gradients:
    """Ties share the gradient equally. If the result is NaN, the NaNs take it."""
    x = op.arg()
    chosen = x.eq(op.restore_axes(op.output)) | IsNaN.of(x)
    ties = cast(chosen, accumulator(grad.dtype)).sum(op.axes, keepdims=True)
    return [gate(chosen, op.restore_axes(grad) / ties, 0)]


@gradient(ops.Prod)
def prod(op: ops.Prod, grad: SDVariable) -> Gradients:
    """The product of the other elements, as prefix times suffix products: no division by 0."""

    def others(rows: SDVariable) -> SDVariable:
        before = CumProd.of(rows, -1, exclusive=True)
        return before * CumProd.of(rows, -1, exclusive=True, reverse=True)

    return [op.restore_axes(grad) * op.over_rows(others)]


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
