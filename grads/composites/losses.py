"""Gradients of the cross-entropies, which never divide by a probability."""

import math

from symgraph.core.dtypes import accumulator
from symgraph.core.registry import Gradients, gradient
from symgraph.core.shapes import with_size
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites import losses as ops
from symgraph.ops.composites.softmax import LogSoftmax, Softmax
from symgraph.ops.primitives.elementwise import Where, cast, gate
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.views import reshape


@gradient(ops.SoftmaxCrossEntropy, ops.SparseSoftmaxCrossEntropy)
def cross_entropy(op: ops.CrossEntropy, grad: SDVariable) -> Gradients:
    logits = cast(op.arg(1), accumulator(op.dtype))
    grad = reshape(grad, with_size(logits.shape, op.axis, 1))
    p, targets = Softmax.of(logits, op.axis), op.targets(op.arg(0))
    if type(op) is ops.SparseSoftmaxCrossEntropy:
        return [None, grad * (p - targets)]
    by_targets = -grad * ops.without_masked(LogSoftmax.of(logits, op.axis), targets)
    by_logits = grad * (p * targets.sum(op.axis, keepdims=True) - targets)
    return [by_targets * (1 - op.smoothing), by_logits]


@gradient(ops.WeightedLog)
def weighted_log(op: ops.WeightedLog, grad: SDVariable) -> Gradients:
    weights, logs, is_dropped = op.inputs
    return [grad * logs, gate(is_dropped, 0, grad * weights), None]


@gradient(ops.WeightedLosses)
def weighted_losses(op: ops.WeightedLosses, grad: SDVariable) -> Gradients:
    losses, weights = op.inputs
    is_void = weights.eq(0) & ~IsFinite.of(losses)
    by_weights = grad * Where.of(is_void, 0, losses)
    sources = [weights, *(x for inner in topological_order([weights]) for x in inner.inputs)]
    if any(x.variable_type is VariableType.VARIABLE for x in sources):
        # Learning to reweight examples differentiates this gradient by weights that start at 0.
        return [Where.of(is_void, 0, grad * weights), by_weights]
    return [Where.of(weights.eq(0), 0, grad * ops.SelectingWeights.of(weights)), by_weights]


@gradient(ops.SelectingWeights)
def selecting_weights(op: ops.SelectingWeights, grad: SDVariable) -> Gradients:
    return [Where.of(op.arg().eq(0), math.nan, grad)]
