"""Gradients of the mean, the variance and the Euclidean norm."""

from __future__ import annotations

from symgraph.core.dtypes import accumulator
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.moments import Deviations, Mean, Moments, Norm2
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.views import broadcast_to


@gradient(Moments)
def moments(op: Moments, by_mean: SDVariable | None, by_variance: SDVariable | None) -> Gradients:
    x, terms = op.arg(), []
    if by_mean is not None:
        terms.append(op.restore_axes(by_mean) / op.count)
    if by_variance is not None:
        terms.append(Deviations.of(x, op.axes) * (op.restore_axes(by_variance) * 2 / op.count))
    return [broadcast_to(sum(terms[1:], terms[0]), x.shape)]


@gradient(Deviations)
def deviations(op: Deviations, grad: SDVariable) -> Gradients:
    return [grad - grad.mean(op.axes, keepdims=True)]


@gradient(Mean)
def mean(op: Mean, grad: SDVariable) -> Gradients:
    share = cast(grad, accumulator(grad.dtype)) / op.count
    return [broadcast_to(op.restore_axes(share), op.arg().shape)]


@gradient(Norm2)
def norm2(op: Norm2, grad: SDVariable) -> Gradients:
    """At the origin, where the norm has a kink, the slope is taken as 0."""
    norm = op.restore_axes(op.output)
    return [op.restore_axes(grad) * gate(norm.eq(0), 0, op.arg() / norm)]
