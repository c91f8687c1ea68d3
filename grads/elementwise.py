"""Gradients of casting and choosing."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.elementwise import Cast, Elementwise, Where


@gradient(Cast)
def cast(op: Elementwise, grad: SDVariable) -> Gradients:
    return [grad]


@gradient(Where)
def where(op: Elementwise, grad: SDVariable) -> Gradients:
    condition = op.arg(0)
    return [None, Where.of(condition, grad, 0), Where.of(condition, 0, grad)]
