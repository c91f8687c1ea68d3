"""Gather and scatter are each other's gradient."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.indexing import ScatterAlong, TakeAlong


@gradient(TakeAlong)
def take_along(op: TakeAlong, grad: SDVariable) -> Gradients:
    x, indices = op.inputs
    return [ScatterAlong.of(grad, indices, op.axis, x.shape[op.axis]), None]


@gradient(ScatterAlong)
def scatter_along(op: ScatterAlong, grad: SDVariable) -> Gradients:
    return [TakeAlong.of(grad, op.arg(1), op.axis), None]
