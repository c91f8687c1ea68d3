"""Classification, ROC and regression figures."""

from functools import cached_property

import numpy as np

from symgraph.core.arguments import bool_argument
from symgraph.core.dtypes import Array, as_array
from symgraph.core.errors import InvalidArgumentError, OutOfRangeError, ShapeError
from symgraph.core.shapes import as_integer


def _ratio(numerator: Array, denominator: Array) -> Array:
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)


def _without_column(array: Array) -> Array:
    return array[..., 0] if array.ndim > 1 and array.shape[-1] == 1 else array


def _aligned(predictions: Array, labels: Array) -> tuple[Array, Array]:
    """Without last axes of size 1: the labels have the output's shape, or lack its last axis."""
    output = _without_column(predictions)
    has_classes = output.shape[-1:] != (1,)
    shapes = [output.shape, output.shape[:-1]] if has_classes else [output.shape]
    for truth in (labels, _without_column(labels)):
        if truth.shape in shapes and truth.ndim:
            return output, truth
    raise ShapeError(
        f"labels of shape {labels.shape} do not fit predictions of {predictions.shape}"
    )


def _selected(array: Array, kept: Array) -> Array:
    """`array[kept]`, without a copy if that is all of it."""
    return array.reshape(kept.size, *array.shape[kept.ndim :]) if kept.all() else array[kept]


def _may_be_scores(output: Array) -> bool:
    return output.ndim > 1 and output.dtype.kind == "f"


def _are_distributions(rows: Array) -> bool:
    return bool(rows.min() >= 0 and np.allclose(rows.sum(-1, dtype=np.float64), 1, atol=1e-2))


class _LogOdds:
    """Ranks rows as their softmax does, but has no ties where that would round to 0 or 1."""

    def __init__(self, logits: Array) -> None:
        from scipy.special import logsumexp

        ordered = np.sort(logits, -1).astype(np.float64)  # so rows that tie round alike
        self._logits, self._largest = logits, ordered[:, -1].copy()
        ordered -= self._largest[:, None]
        self._log_rest = logsumexp(ordered[:, :-1], -1)
        self._rest = np.exp(ordered[:, :-1]).sum(-1)

    def of(self, positive: int) -> Array:
        gap = self._logits[:, positive] - self._largest
        others = self._rest - np.exp(gap, where=gap < 0, out=np.zeros_like(gap))
        odds: Array = np.where(gap == 0, -self._log_rest, gap - np.log1p(others))
        return odds


class Evaluation:
    """Classification, ROC and regression figures, as `sd.evaluate` returns them.

    Each figure is computed when it is read, and raises if the data does not suit it.

    Parameters
    ----------
    predictions
        Scores with the classes on the last axis, the probability of class 1, class numbers, or the
        values of a regression.
    labels
        Class numbers, one-hot rows, or true values in the shape of `predictions`.
    ignore_label
        Positions with this label are left out, as are one-hot rows of that class or filled with
        that number.
    from_logits
        Whether scores are logits. By default rows of scores are, unless each is a distribution, and
        a single output is not.

    Examples
    --------
    >>> figures = sg.Evaluation(np.array([0.9, 0.2, 0.6, 0.1]), np.array([1, 0, 0, 0]))
    >>> figures.accuracy, figures.precision, figures.recall
    (0.75, 0.5, 1.0)
    """

    def __init__(
        self,
        predictions: Array,
        labels: Array,
        *,
        ignore_label: int | None = None,
        from_logits: bool | None = None,
    ) -> None:
        self.predictions = predictions = as_array(predictions, "the predictions")
        self.labels = labels = as_array(labels, "the labels")
        self._from_logits = None if from_logits is None else bool_argument(from_logits)
        output, truth = _aligned(predictions, labels)
        kept: Array = np.ones(truth.shape, bool)
        is_by_rows = truth.shape == output.shape == predictions.shape and _may_be_scores(output)
        if ignore_label is not None:
            ignored = as_integer(ignore_label, "ignore_label")
            kept = truth != ignored
            filled = np.asarray(kept.any(-1))
            is_by_rows = is_by_rows and bool(filled.any()) and _are_distributions(truth[filled])
            if is_by_rows:  # a one-hot row is ignored whole, by its class
                kept[...] = (filled & (truth.argmax(-1) != ignored))[..., None]
        if not kept.any():
            raise InvalidArgumentError("there are no labels, or all of them are ignored")
        self._columns, self._kept = truth, kept
        if is_by_rows:
            kept = kept[..., 0]
        # From here on, the output has either a row of scores or one number for each position.
        output, truth = _selected(output, kept), _selected(truth, kept)
        self._output, self._truth = output, truth
        # A logit of -inf is a masked class.
        largest = output.max(-1) if output.ndim > 1 else output
        for what, array in (("predictions", largest), ("labels", truth)):
            if not np.isfinite(array).all():
                raise InvalidArgumentError(f"the {what} hold NaN or infinity")
        if truth.shape != output.shape:
            _ = self._classes  # the labels are class numbers, so refuse bad ones at once

    def __repr__(self) -> str:
        is_scored = self._truth.shape != self._output.shape
        figure = f": accuracy {self.accuracy:.4f}" if is_scored else ""
        return f"<Evaluation of {len(self.labels)} rows{figure}>"

    # Classification

    @cached_property
    def _classes(self) -> tuple[Array, Array, int]:
        """The true classes, the predicted ones, and how many classes there are."""
        output, truth = self._output, self._truth
        if self._from_logits and output.ndim == 1:
            predicted, count = output > 0, 2
        elif output.dtype.kind != "f" and output.shape == truth.shape:
            predicted, count = output, int(max(output.max(), truth.max(), 1)) + 1
        elif output.ndim > 1:
            predicted, count = output.argmax(-1), output.shape[-1]
            if truth.shape == output.shape:
                if not _are_distributions(truth):
                    raise InvalidArgumentError("to classify, each row of labels must sum to 1")
                truth = truth.argmax(-1)
        elif output.min() < 0 or output.max() > 1:
            raise InvalidArgumentError(
                "to classify, a single output must be a probability: take its sigmoid, "
                "or pass from_logits=True to sg.Evaluation"
            )
        else:
            predicted, count = output > 0.5, 2
        for what, array in (("label", truth), ("prediction", predicted)):
            bad = (array < 0) | (array >= count) | (array != array.astype(np.int64))
            if bad.any():
                cure = ": to leave it out, pass it as ignore_label" if array is truth else ""
                raise OutOfRangeError(
                    f"the {what} {array[bad][0]} is not one of {count} classes{cure}"
                )
        return truth.astype(np.int64), predicted.astype(np.int64), count

    @property
    def accuracy(self) -> float:
        """The share of positions whose predicted class is the true one."""
        truth, predicted, _ = self._classes
        return float(np.mean(truth == predicted))

    @property
    def confusion_matrix(self) -> Array:
        """Counts, with a row for each true class and a column for each predicted one."""
        truth, predicted, count = self._classes
        return np.bincount(truth * count + predicted, minlength=count**2).reshape(count, count)

    @cached_property
    def _counts(self) -> list[Array]:
        truth, predicted, count = self._classes
        hits = truth[truth == predicted]
        return [np.bincount(classes, minlength=count) for classes in (hits, truth, predicted)]

    @property
    def class_precision(self) -> Array:
        """For each class, the share of its predictions that are right; 0 if there are none."""
        hits, _, predicted = self._counts
        return _ratio(hits, predicted)

    @property
    def class_recall(self) -> Array:
        """For each class, the share of its labels that are found; 0 if there are none."""
        hits, true, _ = self._counts
        return _ratio(hits, true)

    @property
    def class_f1(self) -> Array:
        """For each class, the harmonic mean of its precision and its recall."""
        hits, true, predicted = self._counts
        return _ratio(2 * hits, true + predicted)

    def _overall(self, figures: Array) -> float:
        _, true, predicted = self._counts
        return float(figures[1] if len(figures) == 2 else figures[true + predicted > 0].mean())

    @property
    def precision(self) -> float:
        """Of class 1 if there are two classes; otherwise the mean over the classes that occur."""
        return self._overall(self.class_precision)

    @property
    def recall(self) -> float:
        """Averaged like `precision`."""
        return self._overall(self.class_recall)

    @property
    def f1(self) -> float:
        """Averaged like `precision`."""
        return self._overall(self.class_f1)

    # ROC

    @cached_property
    def _log_odds(self) -> _LogOdds | None:
        """What ranks the rows if the scores are logits, which compare only within a row."""
        output, is_needed = self._output, self._from_logits
        if is_needed is None:
            is_needed = output.ndim > 1 and not _are_distributions(output)
        if not is_needed:
            return None
        return _LogOdds(output if output.ndim > 1 else np.stack([np.zeros_like(output), output], 1))

    def roc_curve(self, positive: int = 1) -> tuple[Array, Array, Array]:
        """False and true positive rates, and their thresholds, for `positive` against the rest.

        For logits, the thresholds are probabilities.
        """
        positive, output = as_integer(positive, "the class"), self._output
        if output.ndim > 1:
            is_positive = self._classes[0] == positive
        elif np.isin(self._truth, (0, 1)).all():
            is_positive = self._truth == positive
        else:
            raise OutOfRangeError("the ROC of a single output needs labels of 0 and 1")
        if is_positive.all() or not is_positive.any():
            raise InvalidArgumentError(f"the ROC needs labels both in and outside class {positive}")
        if self._log_odds is not None:
            from scipy.special import expit

            odds, groups = np.unique(self._log_odds.of(positive), return_inverse=True)
            thresholds = expit(odds)
        elif output.ndim == 1 and positive == 0:  # 1 - p would round small ones together
            negated, groups = np.unique(-output.astype(np.float64), return_inverse=True)
            thresholds = 1 + negated
        else:
            scores = output[:, positive] if output.ndim > 1 else output
            thresholds, groups = np.unique(scores, return_inverse=True)
        false, true = (
            np.append(0, np.bincount(groups[side], minlength=len(thresholds))[::-1].cumsum())
            for side in (~is_positive, is_positive)
        )
        return false / false[-1], true / true[-1], np.append(np.inf, thresholds[::-1])

    @property
    def auc(self) -> float:
        """The area under the ROC: of class 1 of two, or else the mean over the labels' classes."""
        is_binary = self._output.ndim == 1 or self._output.shape[-1] == 2
        curves = map(self.roc_curve, [1] if is_binary else np.unique(self._classes[0]).tolist())
        return float(np.mean([np.trapezoid(true, false) for false, true, _ in curves]))

    # Regression

    @cached_property
    def _errors(self) -> Array:
        if self._output.shape != self._truth.shape:
            raise ShapeError("regression figures need labels of the predictions' shape")
        if not np.isfinite(self._output).all():
            raise InvalidArgumentError("the predictions hold infinity")
        errors: Array = np.subtract(self._output, self._truth, dtype=np.float64)
        return errors

    @property
    def mean_squared_error(self) -> float:
        """The mean of `(predictions - labels) ** 2` over all elements."""
        return float(np.mean(self._errors**2))

    @property
    def root_mean_squared_error(self) -> float:
        """The square root of `mean_squared_error`."""
        return float(np.sqrt(self.mean_squared_error))

    @property
    def mean_absolute_error(self) -> float:
        """The mean of `abs(predictions - labels)` over all elements."""
        return float(np.mean(np.abs(self._errors)))

    @property
    def r_squared(self) -> float:
        """The mean over the columns. One with constant labels scores 1 if it is exact, else 0."""
        kept, truth = self._kept, self._columns.astype(np.float64)
        errors = np.zeros(kept.shape)
        errors[kept] = self._errors.ravel()
        # Measured from one of the labels, constant ones have a spread of exactly 0.
        offsets = np.where(kept, truth - truth.max(0, where=kept, initial=-np.inf), 0)
        counts = kept.sum(0)
        deviations = np.where(kept, offsets - _ratio(offsets.sum(0), counts), 0)
        left, spread = (errors**2).sum(0), (deviations**2).sum(0)
        scores = np.where(spread > 0, 1 - _ratio(left, spread), left == 0)
        return float(scores.mean(where=counts > 0))
