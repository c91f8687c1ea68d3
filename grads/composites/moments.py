"""Gradients of the mean, the variance, the Euclidean norm and batch norm."""

from symgraph.core import sizes
from symgraph.core.dtypes import accumulator
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.moments import Deviations, Mean, Moments, Norm2
from symgraph.ops.composites.normalization import BatchNorm, Normalization, TrainingBatchNorm
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.views import broadcast_to, reshape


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


@gradient(BatchNorm, TrainingBatchNorm)
def batch_norm(op: Normalization, grad: SDVariable) -> Gradients:
    """Either form needs only two sums over the batch."""
    deviations, inverse, scale = op.parts(op.inputs)
    grad = cast(grad, deviations.dtype)
    by_beta = grad.sum(op.other_axes, keepdims=True)
    by_gamma = (grad * deviations).sum(op.other_axes, keepdims=True) * inverse
    per_channel = [by_gamma] * op.has_gamma + [by_beta] * op.has_beta
    if type(op) is BatchNorm:
        per_channel = [-by_beta * scale, -0.5 * by_gamma * inverse * scale, *per_channel]
    else:
        count = sizes.product(grad.shape[axis] for axis in op.other_axes)
        grad = grad - by_beta / count - deviations * (by_gamma * inverse / count)
    pairs = zip(per_channel, op.inputs[1:], strict=True)
    return [grad * scale, *(reshape(g, given.shape) if given.ndim else g for g, given in pairs)]
