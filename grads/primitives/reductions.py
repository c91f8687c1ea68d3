"""Gradients of reductions."""

from symgraph.core.dtypes import accumulator
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives import reductions as ops
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.logic import IsNaN
from symgraph.ops.primitives.scans import CumProd
from symgraph.ops.primitives.views import broadcast_to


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
