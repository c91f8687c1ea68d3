"""Gradients of the gamma family."""

from __future__ import annotations

from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.gamma import LogGamma, Polygamma


@gradient(LogGamma)
def log_gamma(op: LogGamma, grad: SDVariable) -> Gradients:
    return [grad * Polygamma.of(op.arg(), 0)]


@gradient(Polygamma)
def polygamma(op: Polygamma, grad: SDVariable) -> Gradients:
    return [grad * Polygamma.of(op.arg(), op.order + 1)]
