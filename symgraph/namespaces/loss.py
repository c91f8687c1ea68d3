"""`sd.loss`."""

from __future__ import annotations

from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.losses import (
    LossReduce,
    ReduceLoss,
    SoftmaxCrossEntropy,
    SparseSoftmaxCrossEntropy,
)

_MEAN = LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT


class Loss(Namespace):
    """Losses. `weights` is a scalar, or has the rank of the unreduced loss and broadcasts to it."""

    def softmax_cross_entropy(
        self,
        labels: Operand,
        logits: Operand,
        weights: Operand | None = None,
        *,
        label_smoothing: float = 0.0,
        axis: int = -1,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """`-sum(labels * log_softmax(logits))` along `axis`; `labels` is shaped like `logits`."""
        losses = self._add(SoftmaxCrossEntropy(labels, logits, axis, label_smoothing), None)
        return self._add(ReduceLoss(losses, weights, reduction), name)

    def sparse_softmax_cross_entropy(
        self,
        labels: Operand,
        logits: Operand,
        weights: Operand | None = None,
        *,
        label_smoothing: float = 0.0,
        axis: int = -1,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """The cross-entropy for integer labels, which are shaped like `logits` without `axis`."""
        losses = self._add(SparseSoftmaxCrossEntropy(labels, logits, axis, label_smoothing), None)
        return self._add(ReduceLoss(losses, weights, reduction), name)
