from itertools import combinations

import numpy as np
from scipy import special
from scipy.spatial import distance

import symgraph as sg
from tests.ops.record import Bad, Drawn, Record, Sample, at_least_float32, same_dtype
from tests.ops.records.losses import reduce_loss, weights

SHARES = Drawn((2, 3), (0.1, 0.9))


def records(method, op, reference, first=SHARES, second=(2, 3), **options):
    """The op alone, and the method that weighs and reduces it."""

    def reduced(labels, predictions, weights, **options):
        return reduce_loss(reference(labels, predictions, **options), weights)

    def call(function, labels, predictions, **options):
        return function(labels, predictions, *options.values())

    rank = reference(np.ones((2, 3)), np.ones((2, 3)) / 2, **options).ndim
    plain = Sample(first, second, **options)
    weighted = Sample(first, second, weights(*(2, 1)[:rank]), **options)
    bad = [Bad(sg.ShapeError, (3, 1), (3,)), Bad(sg.ShapeError, (3, 1), (3, 2))]
    return [
        Record(op, reference, [plain], call=call, result_dtype=at_least_float32),
        Record(f"sd.loss.{method}", reduced, [weighted], bad, result_dtype=same_dtype),
    ]


def binary(labels, logits, positive_weight=1, label_smoothing=0):
    labels = labels + label_smoothing * (0.5 - labels)
    positive = positive_weight * labels * special.log_expit(logits)
    return -positive - (1 - labels) * special.log_expit(-logits)


def poisson(labels, logs, full):
    stirling = np.log(np.sqrt(2 * np.pi * labels) * (labels / np.e) ** labels)
    return np.exp(logs) - labels * logs + np.where(full & (labels > 1), stirling, 0)


def pairwise(labels, predictions):
    rows = predictions - labels
    return np.array([np.mean([(a - b) ** 2 for a, b in combinations(row, 2)]) for row in rows])


def cosine(labels, predictions):
    return np.array([distance.cosine(*pair) for pair in zip(labels, predictions, strict=True)])


def log_loss(labels, p, epsilon):
    return -special.xlogy(labels, p + epsilon) - special.xlogy(1 - labels, 1 - p + epsilon)


RECORDS = [
    *records("absolute_difference", "absolute_difference", lambda y, p: abs(y - p)),
    *records("mean_squared_error", "squared_error", lambda y, p: (y - p) ** 2),
    *records(
        "huber_loss", "huber_loss", lambda y, p, delta: special.huber(delta, y - p), delta=0.7
    ),
    *records("hinge_loss", "hinge_loss", lambda y, p: (1 - (2 * y - 1) * p).clip(0)),
    *records("log_loss", "log_loss", log_loss, second=SHARES, epsilon=0.01),
    *records("log_poisson", "log_poisson", poisson, Drawn((2, 3), (0.1, 3)), full=True),
    *records("sigmoid_cross_entropy", "sigmoid_cross_entropy", binary),
    *records("cosine_distance", "cosine_distance_loss", cosine),
    *records("mean_pairwise_squared_error", "pairwise_squared_error", pairwise),
    Record(
        "sd.loss.weighted_cross_entropy_with_logits",
        lambda *arrays: binary(*arrays).mean(),
        [Sample(SHARES, (2, 3), weights(3))],
        [Bad(sg.ShapeError, (3, 1), (3, 1), (3,))],
        result_dtype=same_dtype,
    ),
    Record("l2_loss", lambda x: x**2 / 2, [Sample((3,))], result_dtype=at_least_float32),
    Record(
        "sd.loss.l2_loss", lambda x: np.vdot(x, x) / 2, [Sample((2, 3))], result_dtype=same_dtype
    ),
]
