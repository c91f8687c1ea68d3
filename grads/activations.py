"""Gradients of activation functions."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.activations import Relu, Sigmoid, Softplus, Softsign
from symgraph.ops.elementwise import gate


@gradient(Relu)
def relu(op: Relu, grad: SDVariable) -> Gradients:
    return [gate(op.arg() <= 0, 0, grad)]


@gradient(Sigmoid)
def sigmoid(op: Sigmoid, grad: SDVariable) -> Gradients:
    # 1 - sigmoid(x) would round to 0 for large x, and a logarithm downstream would magnify that.
    return [grad * (op.output * Sigmoid.of(-op.arg()))]


@gradient(Softplus)
def softplus(op: Softplus, grad: SDVariable) -> Gradients:
    return [grad * Sigmoid.of(op.arg())]


@gradient(Softsign)
def softsign(op: Softsign, grad: SDVariable) -> Gradients:
    # The two terms of the quotient rule cancel for large x.
    divisor = 1 + abs(op.arg())
    return [grad / divisor / divisor]
