"""Gradients of activation functions."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import Softplus, Softsign
from symgraph.ops.primitives.functions import Sigmoid


@gradient(Softplus)
def softplus(op: Softplus, grad: SDVariable) -> Gradients:
    return [grad * Sigmoid.of(op.arg())]


@gradient(Softsign)
def softsign(op: Softsign, grad: SDVariable) -> Gradients:
    # The two terms of the quotient rule cancel for large x.
    divisor = 1 + abs(op.arg())
    return [grad / divisor / divisor]
