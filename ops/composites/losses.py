"""The softmax cross-entropies, and the weighting and reduction that all losses share."""

import enum
import functools
import operator

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import DType, accumulator, floating, require_kind
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.composites.gathering import OneHot, spread_labels
from symgraph.ops.composites.softmax import LogSoftmax, exponentials
from symgraph.ops.primitives.base import require_broadcast, unify_shapes
from symgraph.ops.primitives.elementwise import Where, cast, gate
from symgraph.ops.primitives.functions import Log
from symgraph.ops.primitives.indexing import TakeAlong
from symgraph.ops.primitives.logic import IsFinite
from symgraph.ops.primitives.sources import Scalar
from symgraph.ops.primitives.views import broadcast_to, reshape


class LossReduce(enum.Enum):
    """How weighted losses become one number. A mean over nothing is 0."""

    NONE = 0
    SUM = 1
    MEAN_BY_WEIGHT = 2
    MEAN_BY_NONZERO_WEIGHT_COUNT = 3


def weighted(values: SDVariable, weights: SDVariable) -> SDVariable:
    """`values * weights`, where a weight of 0 also drops an infinite value."""
    return gate(weights.eq(0) & ~IsFinite.of(values), 0, values) * weights


class WeightedLog(Composite):
    """`weights * logs`, but 0 where `is_dropped`. The weights' gradient is `logs` even there."""

    opName = "weighted_log"

    def __init__(self, weights: Operand, logs: Operand, is_dropped: Operand) -> None:
        super().__init__([weights, logs, is_dropped])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        weights, logs, is_dropped = inputs
        return [gate(is_dropped, 0, logs) * weights]


class WeightedLosses(Composite):
    """`losses * weights`, where a weight of 0 leaves out both the loss and its slope."""

    opName = "weighted_losses"

    def __init__(self, losses: Operand, weights: Operand) -> None:
        super().__init__([losses, weights])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        losses, weights = inputs
        return [Where.of(weights.eq(0) & ~IsFinite.of(losses), 0, losses) * weights]


class SelectingWeights(Composite):
    """The weights in a gradient that has left out the losses of weight 0.

    The slope of that gradient by a weight of 0 is lost, so it is NaN rather than a wrong 0.
    """

    opName = "selecting_weights"

    def __init__(self, weights: Operand) -> None:
        super().__init__([weights])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [+inputs[0]]


def check_smoothing(smoothing: float) -> None:
    if not 0 <= smoothing <= 1:
        raise InvalidArgumentError(f"label_smoothing must be in [0, 1], not {smoothing}")


class ReduceLoss(Composite):
    """Weights the losses and reduces them. `factors` are further weights, such as a class's."""

    opName = "reduce_loss"
    index_inputs = (1,)  # a Python number as the weight is not rounded to float16
    reduction_code = Argument[int]("iArgs")

    def __init__(
        self, losses: Operand, weights: Operand | None, reduction: LossReduce, *factors: SDVariable
    ) -> None:
        if not isinstance(reduction, LossReduce):
            raise InvalidArgumentError(f"reduction must be one of sg.LossReduce, not {reduction!r}")
        super().__init__(
            [losses, *([] if weights is None else [weights]), *factors], iArgs=[reduction.value]
        )

    @property
    def reduction(self) -> LossReduce:
        return LossReduce(self.reduction_code)

    def prepare(self) -> None:
        losses = self.arg()
        for weights in self.inputs[1:]:
            what = f"weights of shape {weights.shape} do not fit losses of shape {losses.shape}"
            if weights.ndim not in (0, losses.ndim):
                raise ShapeError(f"{what}: give a scalar, or the same rank")
            require_broadcast(self, weights.shape, losses.shape, what)

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = floating(inputs[0].dtype)
        losses, *given = (cast(variable, accumulator(dtype)) for variable in inputs)
        weights = None
        if given:
            weights = broadcast_to(functools.reduce(operator.mul, given), losses.shape)
            losses = WeightedLosses.of(losses, weights)
        if self.reduction is LossReduce.NONE:
            return [cast(losses, dtype)]
        total = losses.sum()
        if self.reduction is LossReduce.SUM:
            return [cast(total, dtype)]
        if weights is None:
            return [cast(total / sizes.maximum(sizes.product(losses.shape), 1), dtype)]
        if self.reduction is LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT:
            weights = cast(weights.neq(0), weights.dtype)
        divisor = weights.sum()
        return [cast(gate(divisor.eq(0), 0, total / divisor), dtype)]


class CrossEntropy(Composite):
    """The loss at each position. Smoothing moves that share of the target to all classes alike."""

    axis = Argument[int]("iArgs")
    smoothing = Argument[float]("tArgs")

    def __init__(
        self, labels: Operand, logits: Operand, axis: int = -1, label_smoothing: float = 0.0
    ) -> None:
        super().__init__([labels, logits], iArgs=[axis], tArgs=[label_smoothing])

    def prepare(self) -> None:
        labels, logits = self.inputs
        self.axis = normalize_axis(self.axis, logits.ndim)
        check_smoothing(self.smoothing)
        expected = self.labels_shape(logits.shape)
        what = f"labels of shape {labels.shape} do not fit logits of shape {logits.shape}"
        if labels.ndim != len(expected):
            cure = "sparse_softmax_cross_entropy takes class numbers, the dense form one-hot rows"
            raise ShapeError(f"{what}: expected {expected}; {cure}")
        unify_shapes(self, labels.shape, expected, what)

    @property
    def dtype(self) -> DType:
        return floating(*(variable.dtype for variable in self.inputs))

    def labels_shape(self, logits: Shape) -> Shape:
        return logits

    def distribution(self, labels: SDVariable) -> SDVariable:
        """The labels as probabilities, shaped like the logits."""
        return cast(labels, accumulator(self.dtype))

    def targets(self, labels: SDVariable) -> SDVariable:
        plain = self.distribution(labels)
        if not self.smoothing:
            return plain
        share = Scalar.of(self.smoothing, plain.dtype, self.arg().graph) / plain.shape[self.axis]
        return plain * (1 - self.smoothing) + share


class SoftmaxCrossEntropy(CrossEntropy):
    opName = "softmax_cross_entropy"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        labels, logits = inputs
        logs = LogSoftmax.of(cast(logits, accumulator(self.dtype)), self.axis)
        targets = self.targets(labels)
        return [cast(0 - (without_masked(logs, targets) * targets).sum(self.axis), self.dtype)]


def without_masked(logs: SDVariable, targets: SDVariable) -> SDVariable:
    """Log-probabilities, with 0 in place of -inf where the target is 0, to avoid `0 * inf`."""
    return gate(targets.eq(0) & logs.eq(-float("inf")), 0, logs)


class SparseSoftmaxCrossEntropy(CrossEntropy):
    opName = "sparse_softmax_cross_entropy"
    index_inputs = (0,)

    def prepare(self) -> None:
        what = "labels, which come before the logits (softmax_cross_entropy takes probabilities),"
        require_kind(self.arg(0).dtype, "iu", what)
        super().prepare()

    def labels_shape(self, logits: Shape) -> Shape:
        return logits[: self.axis] + logits[self.axis + 1 :]

    def distribution(self, labels: SDVariable) -> SDVariable:
        return OneHot.of(labels, self.arg(1).shape[self.axis], self.axis, accumulator(self.dtype))

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        labels, logits = inputs
        terms = exponentials(logits, (self.axis,))
        positions = spread_labels(labels, logits.shape[self.axis], self.axis)
        picked = TakeAlong.of(logits, positions, self.axis) - terms.shift
        if self.smoothing:
            average = terms.shifted.mean(self.axis, keepdims=True)
            kept = 1 - self.smoothing
            picked = picked * kept + average * self.smoothing if kept else average
        return [cast(reshape(Log.of(terms.divisor) - picked, labels.shape), self.dtype)]
