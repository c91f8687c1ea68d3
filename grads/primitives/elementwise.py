"""Gradients of casting and choosing."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.elementwise import Cast, Elementwise, Where, gate


@gradient(Cast)
def cast(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad]


@gradient(Where)
def where(op: Where, grad: SDVariable) -> Gradients:
    condition, choose = op.arg(0), gate if op.is_gate else Where.of
    return [None, choose(condition, grad, 0), choose(condition, 0, grad)]
