"""Classification, ROC and regression figures."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError, OutOfRangeError, ShapeError
from symgraph.core.shapes import as_integer


def _ratio(numerator: Array, denominator: Array) -> Array:
    result: Array = np.divide(
        numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0
    )
    return result


def _without_column(array: Array) -> Array:
    return array[..., 0] if array.ndim > 1 and array.shape[-1] == 1 else array


class Evaluation:
    """Each figure is computed when it is read, and raises if the data does not suit it.

    To classify, `predictions` holds scores along its last axis, the probability of class 1, or
    class numbers. `labels` holds class numbers or one-hot rows.
    """

    def __init__(self, predictions: Array, labels: Array) -> None:
        self.predictions, self.labels = predictions, labels
        self._output, self._truth = _without_column(predictions), _without_column(labels)
        for what, array in (("predictions", predictions), ("labels", labels)):
            if not np.isfinite(array).all():
                raise InvalidArgumentError(f"the {what} hold NaN or infinity")
        if self._truth.shape not in (self._output.shape, self._output.shape[:-1]):
            raise ShapeError(
                f"labels of shape {labels.shape} do not fit predictions of {predictions.shape}"
            )
        if self._truth.shape != self._output.shape:
            _ = self._classes  # these can only be class numbers, so bad ones are refused at once

    def __repr__(self) -> str:
        is_scored = self._truth.shape != self._output.shape
        figure = f": accuracy {self.accuracy:.4f}" if is_scored else ""
        return f"<Evaluation of {len(self.labels)} rows{figure}>"

    # Classification

    @cached_property
    def _classes(self) -> tuple[Array, Array, int]:
        """The true classes, the predicted ones, and how many classes there are."""
        output, truth = self._output, self._truth
        if output.dtype.kind != "f" and output.shape == truth.shape:
            predicted, count = output, int(max(output.max(), truth.max(), 1)) + 1
        elif output.ndim > 1:
            predicted, count = output.argmax(-1), output.shape[-1]
            if truth.shape == output.shape:
                if truth.min() < 0 or not np.allclose(truth.sum(-1), 1, atol=1e-2):
                    raise InvalidArgumentError("to classify, each row of labels must sum to 1")
                truth = truth.argmax(-1)
        elif output.min() < 0 or output.max() > 1:
            raise InvalidArgumentError("to classify, a single output must be a probability")
        else:
            predicted, count = output > 0.5, 2
        for what, array in (("label", truth), ("prediction", predicted)):
            bad = (array < 0) | (array >= count) | (array != array.astype(np.int64))
            if bad.any():
                raise OutOfRangeError(f"the {what} {array[bad][0]} is not one of {count} classes")
        return truth.astype(np.int64).ravel(), predicted.astype(np.int64).ravel(), count

    @property
    def accuracy(self) -> float:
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
        hits, _, predicted = self._counts
        return _ratio(hits, predicted)

    @property
    def class_recall(self) -> Array:
        hits, true, _ = self._counts
        return _ratio(hits, true)

    @property
    def class_f1(self) -> Array:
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

    def roc_curve(self, positive: int = 1) -> tuple[Array, Array, Array]:
        """False and true positive rates, and their thresholds, for one class against the rest."""
        positive, output = as_integer(positive, "the class"), self._output
        if output.ndim > 1:
            is_positive = self._classes[0] == positive
        elif np.isin(self._truth, (0, 1)).all():
            is_positive = self._truth == positive
        else:
            raise OutOfRangeError("the ROC of a single output needs labels of 0 and 1")
        if is_positive.all() or not is_positive.any():
            raise InvalidArgumentError(f"the ROC needs labels both in and outside class {positive}")
        scores = output[..., positive].ravel() if output.ndim > 1 else output
        if output.ndim == 1 and positive == 0:
            scores = 1 - scores.astype(np.float64)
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
        errors: Array = np.subtract(self._output, self._truth, dtype=np.float64)
        return errors

    @property
    def mean_squared_error(self) -> float:
        return float(np.mean(self._errors**2))

    @property
    def root_mean_squared_error(self) -> float:
        return float(np.sqrt(self.mean_squared_error))

    @property
    def mean_absolute_error(self) -> float:
        return float(np.mean(np.abs(self._errors)))

    @property
    def r_squared(self) -> float:
        """The mean over the columns. One with constant labels scores 1 if it is exact, else 0."""
        left = np.mean(self._errors**2, axis=0)
        spread = np.var(self._truth, axis=0, dtype=np.float64)
        return float(np.mean(np.where(spread > 0, 1 - _ratio(left, spread), left == 0)))
