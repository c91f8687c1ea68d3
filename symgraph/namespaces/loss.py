"""`sd.loss`."""

from __future__ import annotations

from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites import losses as ops
from symgraph.ops.composites import paired_losses as paired
from symgraph.ops.composites.expectations import per_channel
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.composites.losses import LossReduce, ReduceLoss
from symgraph.ops.primitives.elementwise import Cast, Where

_MEAN = LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT


class Loss(Namespace):
    """Losses. `weights` is a scalar, or has the rank of the unreduced loss and broadcasts to it.

    Labels have the shape of the predictions; an elementwise loss also takes one scalar label.
    """

    def _reduce(
        self,
        op: paired.PairedLoss,
        weights: Operand | None,
        reduction: LossReduce,
        name: str | None,
        *factors: SDVariable,
    ) -> SDVariable:
        losses = self._add(op, None)
        reduce = ReduceLoss(losses, weights, reduction, *factors)
        if losses.dtype == op.dtype:
            return self._add(reduce, name)
        return self._add(Cast(self._add(reduce, None), op.dtype), name)

    def _without(self, labels: Operand, ignored: int | None) -> tuple[Operand, list[SDVariable]]:
        """The labels with 0 for the ignored one, and the factor that drops its positions."""
        if ignored is None:
            return labels, []
        labels = self._variable(labels)
        kept = labels.neq(ignored)
        return Where.of(kept, labels, 0), [kept]

    def softmax_cross_entropy(
        self,
        labels: Operand,
        logits: Operand,
        weights: Operand | None = None,
        *,
        class_weights: Operand | None = None,
        label_smoothing: float = 0.0,
        axis: int = -1,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """`-sum(labels * log_softmax(logits))` along `axis`; `labels` is shaped like `logits`.

        Parameters
        ----------
        labels, logits : variable or array
            Probabilities, such as one-hot rows, and scores before the softmax.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        class_weights : variable or array, optional
            `(classes,)`. Each position's weight is multiplied by `sum(labels * class_weights)`.
        label_smoothing : float
            The share of each target, from 0 to 1, that is spread evenly over all classes.
        axis : int
            The axis of the classes. The losses have the other axes of `logits`.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.

        Examples
        --------
        >>> loss = sd.loss.softmax_cross_entropy([[0.0, 1.0]], [[3.0, 3.0]])
        >>> round(float(loss.eval()), 4)  # log(2)
        0.6931
        """
        op = ops.SoftmaxCrossEntropy(labels, logits, axis, label_smoothing)
        losses, factors = self._add(op, None), []
        if class_weights is not None:
            spread = per_channel(self._variable(class_weights), op.arg(1), axis, "class_weights")
            factors.append((op.arg(0) * spread).sum(axis))
        return self._add(ReduceLoss(losses, weights, reduction, *factors), name)

    def sparse_softmax_cross_entropy(
        self,
        labels: Operand,
        logits: Operand,
        weights: Operand | None = None,
        *,
        class_weights: Operand | None = None,
        ignore_label: int | None = None,
        label_smoothing: float = 0.0,
        axis: int = -1,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """The cross-entropy for integer labels, which are shaped like `logits` without `axis`.

        The loss at each position is `-log_softmax(logits)[label]`.

        Parameters
        ----------
        labels, logits : variable or array
            Class numbers from 0, and scores before the softmax.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        class_weights : variable or array, optional
            `(classes,)`. Each position's weight is multiplied by its label's entry.
            `MEAN_BY_WEIGHT` divides by the sum of these products.
        ignore_label : int, optional
            A label whose positions get the weight 0.
        label_smoothing : float
            The share of each target, from 0 to 1, that is spread evenly over all classes.
        axis : int
            The axis of the classes. The losses have the other axes of `logits`.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.

        Examples
        --------
        >>> loss = sd.loss.sparse_softmax_cross_entropy([2, -1], np.zeros((2, 4)), ignore_label=-1)
        >>> round(float(loss.eval()), 4)  # log(4)
        1.3863
        """
        labels, factors = self._without(labels, ignore_label)
        op = ops.SparseSoftmaxCrossEntropy(labels, logits, axis, label_smoothing)
        losses = self._add(op, None)
        if class_weights is not None:
            spread = per_channel(self._variable(class_weights), op.arg(1), axis, "class_weights")
            factors.append(Gather.of(spread.reshape(spread.shape[:1]), op.arg(0)))
        return self._add(ReduceLoss(losses, weights, reduction, *factors), name)

    def sigmoid_cross_entropy(
        self,
        labels: Operand,
        logits: Operand,
        weights: Operand | None = None,
        *,
        ignore_label: int | None = None,
        label_smoothing: float = 0.0,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """The binary cross-entropy of `sigmoid(logits)`. `ignore_label` gets the weight 0.

        It is `-labels * log(p) - (1 - labels) * log(1 - p)` for `p = sigmoid(logits)`, and stays
        accurate at large logits.

        Parameters
        ----------
        labels, logits : variable or array
            Probabilities, and scores before the sigmoid. They have one shape, with a loss for each
            element. `labels` may also be a scalar.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        ignore_label : int, optional
            A label whose positions get the weight 0.
        label_smoothing : float
            The share of each label, from 0 to 1, that is replaced by one half.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.

        Examples
        --------
        >>> float(sd.loss.sigmoid_cross_entropy([0.0], [1000.0]).eval())
        1000.0
        """
        labels, factors = self._without(labels, ignore_label)
        op = paired.SigmoidCrossEntropy(labels, logits, None, label_smoothing)
        return self._reduce(op, weights, reduction, name, *factors)

    def weighted_cross_entropy_with_logits(
        self,
        labels: Operand,
        logits: Operand,
        positive_weight: Operand,
        weights: Operand | None = None,
        *,
        ignore_label: int | None = None,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """`sigmoid_cross_entropy` with the positive term scaled, by a scalar or for each class.

        It is `-positive_weight * labels * log(p) - (1 - labels) * log(1 - p)` for
        `p = sigmoid(logits)`.

        Parameters
        ----------
        labels, logits : variable or array
            Probabilities, and scores before the sigmoid. They have one shape, with a loss for each
            element. `labels` may also be a scalar.
        positive_weight : variable, array or number
            Broadcasts to `logits`. Above 1, a missed positive costs more than a false one.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        ignore_label : int, optional
            A label whose positions get the weight 0.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        labels, factors = self._without(labels, ignore_label)
        op = paired.SigmoidCrossEntropy(labels, logits, positive_weight)
        return self._reduce(op, weights, reduction, name, *factors)

    def l2_loss(
        self,
        x: Operand,
        weights: Operand | None = None,
        *,
        reduction: LossReduce = LossReduce.SUM,
        name: str | None = None,
    ) -> SDVariable:
        """`x**2 / 2`, summed by default.

        Parameters
        ----------
        x : variable or array
            Of any shape, with a loss for each element.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        reduction : LossReduce
            How the weighted losses are combined.
        """
        return self._reduce(paired.HalfSquare(x), weights, reduction, name)

    def absolute_difference(
        self,
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        *,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """`abs(predictions - labels)`.

        Parameters
        ----------
        labels, predictions : variable or array
            Of one shape, with a loss for each element. `labels` may also be a scalar.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        op = paired.AbsoluteDifference(labels, predictions)
        return self._reduce(op, weights, reduction, name)

    def mean_squared_error(
        self,
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        *,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """`(predictions - labels)**2`.

        Parameters
        ----------
        labels, predictions : variable or array
            Of one shape, with a loss for each element. `labels` may also be a scalar.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.

        Examples
        --------
        >>> labels, predictions = [0.0, 0.0], [1.0, 3.0]
        >>> float(sd.loss.mean_squared_error(labels, predictions).eval())
        5.0
        >>> float(sd.loss.mean_squared_error(labels, predictions, weights=[0.0, 2.0]).eval())
        18.0
        >>> each = sd.loss.mean_squared_error(labels, predictions, reduction=sg.LossReduce.NONE)
        >>> each.eval().tolist()
        [1.0, 9.0]
        """
        return self._reduce(paired.SquaredError(labels, predictions), weights, reduction, name)

    def huber_loss(
        self,
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        *,
        delta: float = 1.0,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """Half the squared error up to `delta`, and linear with that slope beyond.

        Parameters
        ----------
        labels, predictions : variable or array
            Of one shape, with a loss for each element. `labels` may also be a scalar.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        delta : float
            Positive. A larger error costs `delta * (abs(error) - delta / 2)`.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        return self._reduce(paired.HuberLoss(labels, predictions, delta), weights, reduction, name)

    def hinge_loss(
        self,
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        *,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """`max(0, 1 - sign * predictions)`, for labels of 1, and 0 or -1.

        `sign` is 1 for the label 1, and -1 for the other. The predictions are raw scores.

        Parameters
        ----------
        labels, predictions : variable or array
            Of one shape, with a loss for each element. `labels` may also be a scalar.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        return self._reduce(paired.HingeLoss(labels, predictions), weights, reduction, name)

    def log_loss(
        self,
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        *,
        epsilon: float = 1e-7,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """The binary cross-entropy of probabilities, with `epsilon` added in each logarithm.

        It is
        `-labels * log(predictions + epsilon) - (1 - labels) * log(1 - predictions + epsilon)`. If
        there are logits, `sigmoid_cross_entropy` is more accurate.

        Parameters
        ----------
        labels, predictions : variable or array
            Of one shape, with a loss for each element. `labels` may also be a scalar.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        epsilon : float
            Keeps the loss finite at predictions of 0 and 1.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        return self._reduce(paired.LogLoss(labels, predictions, epsilon), weights, reduction, name)

    def log_poisson(
        self,
        labels: Operand,
        log_predictions: Operand,
        weights: Operand | None = None,
        *,
        full: bool = False,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """Poisson's negative log-likelihood. `full` adds Stirling's form of `log(labels!)`.

        It is `exp(log_predictions) - labels * log_predictions`.

        Parameters
        ----------
        labels, log_predictions : variable or array
            Counts, and the logarithms of their expected values. They have one shape, with a loss
            for each element. `labels` may also be a scalar.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        full : bool
            Whether to add `k * log(k) - k + log(2 * pi * k) / 2` for each label `k` above 1.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        op = paired.LogPoisson(labels, log_predictions, full)
        return self._reduce(op, weights, reduction, name)

    def cosine_distance(
        self,
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        *,
        axis: int = -1,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """1 minus the cosine of the vectors along `axis`, which is 1 for a zero vector.

        Parameters
        ----------
        labels, predictions : variable or array
            Of one shape. The vectors need not have length 1.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        axis : int
            The axis of the vectors. The losses have the other axes.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        op = paired.CosineDistance(labels, predictions, axis)
        return self._reduce(op, weights, reduction, name)

    def mean_pairwise_squared_error(
        self,
        labels: Operand,
        predictions: Operand,
        weights: Operand | None = None,
        *,
        reduction: LossReduce = _MEAN,
        name: str | None = None,
    ) -> SDVariable:
        """For each sample on axis 0, the mean of `(error[i] - error[j])**2` over its pairs.

        `error` is `predictions - labels`, and the pairs are those of two different elements.

        Parameters
        ----------
        labels, predictions : variable or array
            Of one shape, of rank 2 or more. The losses are `(samples,)`.
        weights : variable or array, optional
            Factors of the losses: a scalar, or with their rank and broadcasting to them.
        reduction : LossReduce
            By default, the weighted sum over the number of losses whose weight is not 0.
        """
        op = paired.PairwiseSquaredError(labels, predictions)
        return self._reduce(op, weights, reduction, name)
