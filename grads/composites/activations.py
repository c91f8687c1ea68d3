"""Gradients of activation functions. Those of softmax and its kin use the probabilities."""

from symgraph.core.dtypes import accumulator
from symgraph.core.registry import Gradients, gradient
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import Softplus, Softsign
from symgraph.ops.composites.softmax import LogSoftmax, LogSumExp, Softmax
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.functions import Sigmoid


@gradient(Softplus)
def softplus(op: Softplus, grad: SDVariable) -> Gradients:
    return [grad * Sigmoid.of(op.arg())]


@gradient(Softsign)
def softsign(op: Softsign, grad: SDVariable) -> Gradients:
    # The two terms of the quotient rule cancel for large x.
    divisor = 1 + abs(op.arg())
    return [grad / divisor / divisor]


@gradient(Softmax)
def softmax(op: Softmax, grad: SDVariable) -> Gradients:
    p = cast(op.output, accumulator(grad.dtype))
    return [p * (grad - (grad * p).sum(op.axes, keepdims=True))]


@gradient(LogSoftmax)
def log_softmax(op: LogSoftmax, grad: SDVariable) -> Gradients:
    x, grad = (cast(variable, accumulator(grad.dtype)) for variable in (op.arg(), grad))
    p = Softmax.of(x, op.axis, flatten=op.flatten)
    return [grad - p * grad.sum(op.axes, keepdims=True)]


@gradient(LogSumExp)
def log_sum_exp(op: LogSumExp, grad: SDVariable) -> Gradients:
    # Along the same axis, the softmax shares its exponentials with the op itself.
    is_one_axis = len(op.axes) == 1
    weights = Softmax.of(op.arg(), op.axes[0]) if is_one_axis else op.over_rows(Softmax.of)
    return [op.restore_axes(grad) * weights]
