"""Losses between labels and predictions of one shape, before weighting and reduction."""

import math

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import DType, accumulator, floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.activations import Softplus
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.composites.losses import check_smoothing, weighted
from symgraph.ops.composites.moments import Moments
from symgraph.ops.composites.normalization import check_epsilon
from symgraph.ops.expressions.statistics import cosine_similarity
from symgraph.ops.primitives.base import require_broadcast, unify_shapes
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.functions import Exp, Log, Relu


class PairedLoss(Composite):
    """The result is float32 or wider: one term may overflow float16 where the mean does not."""

    def __init__(self, labels: Operand, predictions: Operand, *parameters: float) -> None:
        super().__init__([labels, predictions], tArgs=parameters)

    @property
    def dtype(self) -> DType:
        """The dtype of the reduced loss."""
        return floating(*(variable.dtype for variable in self.inputs))

    def prepare(self) -> None:
        labels, predictions = self.inputs[:2]
        if labels.ndim == 0 and isinstance(self, ElementwiseComposite):
            return
        what = f"labels of shape {labels.shape} do not fit predictions of shape {predictions.shape}"
        unify_shapes(self, labels.shape, predictions.shape, what)

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        raise NotImplementedError

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [self.formula(*(cast(variable, accumulator(self.dtype)) for variable in inputs))]


class AbsoluteDifference(PairedLoss, ElementwiseComposite):
    opName = "absolute_difference"

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        return abs(predictions - labels)


class SquaredError(PairedLoss, ElementwiseComposite):
    opName = "squared_error"

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        error = predictions - labels
        return error * error


class HalfSquare(SquaredError):
    """Half the squared distance from 0."""

    opName = "l2_loss"

    def __init__(self, x: Operand) -> None:
        super().__init__(0, x)

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        return 0.5 * super().formula(labels, predictions)


class HuberLoss(PairedLoss, ElementwiseComposite):
    opName = "huber_loss"
    delta = Argument[float]("tArgs")

    def prepare(self) -> None:
        if not 0 < self.delta < math.inf:
            raise InvalidArgumentError(f"delta must be positive and finite, not {self.delta}")
        super().prepare()

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        error, delta = predictions - labels, self.delta
        # Squaring abs(error) instead would make the second derivative vanish at 0.
        return gate(abs(error) > delta, delta * (abs(error) - delta / 2), 0.5 * error * error)


class HingeLoss(PairedLoss, ElementwiseComposite):
    opName = "hinge_loss"

    def formula(self, labels: SDVariable, scores: SDVariable, /) -> SDVariable:
        # Labels of 0 and of -1 both become -1, so that either coding works.
        return Relu.of(1 - gate(labels < 0, labels, 2 * labels - 1) * scores)


class LogLoss(PairedLoss, ElementwiseComposite):
    opName = "log_loss"
    epsilon = Argument[float]("tArgs")

    def prepare(self) -> None:
        check_epsilon(self.epsilon)
        super().prepare()

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        positive, negative = (Log.of(p + self.epsilon) for p in (predictions, 1 - predictions))
        return 0 - weighted(positive, labels) - weighted(negative, 1 - labels)


class LogPoisson(PairedLoss, ElementwiseComposite):
    opName = "log_poisson"
    full = Argument[bool]("bArgs")

    def __init__(self, labels: Operand, log_predictions: Operand, full: bool = False) -> None:
        super().__init__(labels, log_predictions)
        self.addBArgument(full)

    def formula(self, labels: SDVariable, logs: SDVariable, /) -> SDVariable:
        loss = Exp.of(logs) - weighted(logs, labels)
        if not self.full:
            return loss
        counts = gate(labels > 1, labels, 1)
        stirling = (counts + 0.5) * Log.of(counts) - counts + 0.5 * math.log(2 * math.pi)
        return loss + gate(labels > 1, stirling, 0)


class SigmoidCrossEntropy(PairedLoss, ElementwiseComposite):
    """An optional third input weighs the term of the positive class."""

    opName = "sigmoid_cross_entropy"
    smoothing = Argument[float]("tArgs")

    def __init__(
        self,
        labels: Operand,
        logits: Operand,
        positive_weight: Operand | None = None,
        label_smoothing: float = 0.0,
    ) -> None:
        extra = [] if positive_weight is None else [positive_weight]
        Composite.__init__(self, [labels, logits, *extra], tArgs=[label_smoothing])

    def prepare(self) -> None:
        check_smoothing(self.smoothing)
        super().prepare()
        for weight in self.inputs[2:]:
            shape = self.arg(1).shape
            what = f"positive_weight of shape {weight.shape} does not fit logits of shape {shape}"
            require_broadcast(self, weight.shape, shape, what)

    def formula(self, labels: SDVariable, logits: SDVariable, /, *weight: SDVariable) -> SDVariable:
        if self.smoothing:
            labels = labels * (1 - self.smoothing) + self.smoothing / 2
        positive = labels * weight[0] if weight else labels
        # Two terms of one sign, so neither the value nor the slope cancels at a large logit.
        return weighted(Softplus.of(-logits), positive) + weighted(Softplus.of(logits), 1 - labels)


class CosineDistance(PairedLoss):
    opName = "cosine_distance_loss"
    axis = Argument[int]("iArgs")

    def __init__(self, labels: Operand, predictions: Operand, axis: int = -1) -> None:
        super().__init__(labels, predictions)
        self.addIArgument(axis)

    def prepare(self) -> None:
        super().prepare()
        self.axis = normalize_axis(self.axis, self.arg(1).ndim)

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        return 1 - cosine_similarity(labels, predictions, self.axis)


class PairwiseSquaredError(PairedLoss):
    opName = "pairwise_squared_error"

    def prepare(self) -> None:
        super().prepare()
        if self.arg().ndim < 2:
            raise ShapeError("needs an axis of samples, and at least one axis to form pairs on")

    def formula(self, labels: SDVariable, predictions: SDVariable, /) -> SDVariable:
        # The mean over all pairs is twice the unbiased variance of the errors.
        _, variance = Moments(predictions - labels, tuple(range(1, labels.ndim))).outputVariables()
        count = sizes.product(labels.shape[1:])
        return variance * (2 * count) / sizes.maximum(count - 1, 1)
