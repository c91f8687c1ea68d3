"""Gradients of batch norm. Either form needs only two sums over the batch."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.normalization import BatchNorm, Normalization, TrainingBatchNorm
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import reshape


@gradient(BatchNorm, TrainingBatchNorm)
def batch_norm(op: Normalization, grad: SDVariable) -> Gradients:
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
