"""Plain decompositions of the composites whose own ones work around rounding and overflow."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

from symgraph.core.dtypes import FLOAT64
from symgraph.core.op import DynamicCustomOp
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.losses import SparseSoftmaxCrossEntropy, without_masked
from symgraph.ops.composites.moments import Deviations, Moments
from symgraph.ops.composites.softmax import LogSoftmax, LogSumExp, Softmax
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Exp, Log
from symgraph.ops.primitives.sources import literal_value
from symgraph.ops.primitives.views import broadcast_to

Producer: TypeAlias = Callable[[SDVariable], DynamicCustomOp | None]


def softmax(op: Softmax, producer: Producer) -> list[SDVariable]:
    logits, masks = op.arg(), []
    while type(choice := producer(logits)) is Where:
        if literal_value(producer(choice.arg(2))) != -math.inf:
            break
        masks.append(choice.arg(0))
        logits = choice.arg(1)
    powers = Exp.of(logits)
    if not masks:
        return [powers / powers.sum(op.axes, keepdims=True)]
    # SymPy takes every exponential to be positive, so it would miss a fully masked row.
    mask = broadcast_to(reduce(operator.and_, masks), op.arg().shape)
    return [Where.of(mask, powers / Where.of(mask, powers, 0).sum(op.axes, keepdims=True), 0)]


def log_softmax(op: LogSoftmax, producer: Producer) -> list[SDVariable]:
    return [op.arg() - LogSumExp.of(op.arg(), op.axes, keepdims=True)]


def log_sum_exp(op: LogSumExp, producer: Producer) -> list[SDVariable]:
    return [Log.of(Exp.of(op.arg()).sum(op.axes, op.keepdims))]


def sparse_cross_entropy(op: SparseSoftmaxCrossEntropy, producer: Producer) -> list[SDVariable]:
    logits, targets = cast(op.arg(1), FLOAT64), op.targets(op.arg(0))
    picked = (without_masked(logits, targets) * targets).sum(op.axis)
    return [LogSumExp.of(logits, op.axis) - picked]


def deviations(op: Deviations | Moments, producer: Producer) -> list[SDVariable]:
    return [op.arg() - op.arg().mean(op.axes, keepdims=True)]


def moments(op: Moments, producer: Producer) -> list[SDVariable]:
    [centred] = deviations(op, producer)
    return [term.mean(op.axes, op.keepdims) for term in (op.arg(), centred * centred)]


TEXTBOOK: dict[type, Callable[[Any, Producer], list[SDVariable]]] = {
    Softmax: softmax,
    LogSoftmax: log_softmax,
    LogSumExp: log_sum_exp,
    SparseSoftmaxCrossEntropy: sparse_cross_entropy,
    Deviations: deviations,
    Moments: moments,
}
