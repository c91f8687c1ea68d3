"""Gradients of the cross-entropies, which never divide by a probability."""

from __future__ import annotations

from symgraph.core.dtypes import accumulator
from symgraph.core.registry import Gradients, gradient
from symgraph.core.shapes import with_size
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.losses import (
    CrossEntropy,
    SoftmaxCrossEntropy,
    SparseSoftmaxCrossEntropy,
    WeightedLog,
    without_masked,
)
from symgraph.ops.composites.softmax import LogSoftmax, Softmax
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.views import reshape


@gradient(SoftmaxCrossEntropy, SparseSoftmaxCrossEntropy)
def cross_entropy(op: CrossEntropy, grad: SDVariable) -> Gradients:
    logits = cast(op.arg(1), accumulator(op.dtype))
    grad = reshape(grad, with_size(logits.shape, op.axis, 1))
    p, targets = Softmax.of(logits, op.axis), op.targets(op.arg(0))
    if type(op) is SparseSoftmaxCrossEntropy:
        return [None, grad * (p - targets)]
    by_targets = -grad * without_masked(LogSoftmax.of(logits, op.axis), targets)
    by_logits = grad * (p * targets.sum(op.axis, keepdims=True) - targets)
    return [by_targets * (1 - op.smoothing), by_logits]


@gradient(WeightedLog)
def weighted_log(op: WeightedLog, grad: SDVariable) -> Gradients:
    weights, logs, is_dropped = op.inputs
    return [grad * logs, gate(is_dropped, 0, grad * weights), None]
