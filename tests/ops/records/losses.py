import numpy as np
from scipy import special

import symgraph as sg
from symgraph import LossReduce
from tests.ops.record import Bad, BadData, Drawn, Edge, Record, Sample, same_dtype


def weights(*shape):
    return Drawn(shape, domain=(0.2, 1))


def dense(labels, logits, axis=-1, label_smoothing=0.0):
    targets = labels * (1 - label_smoothing) + label_smoothing / logits.shape[axis]
    return -(targets * special.log_softmax(logits, axis)).sum(axis)


def sparse(labels, logits, axis=-1, label_smoothing=0.0):
    one_hot = np.moveaxis(np.eye(logits.shape[axis])[labels], -1, axis)
    return dense(one_hot, logits, axis, label_smoothing)


def reduce_loss(losses, weights=1.0, reduction=LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT):
    weights = np.broadcast_to(weights, losses.shape)
    if reduction is LossReduce.NONE:
        return losses * weights
    divisor = {
        LossReduce.SUM: 1,
        LossReduce.MEAN_BY_WEIGHT: weights.sum(),
        LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT: np.count_nonzero(weights),
    }[reduction]
    return np.sum(losses * weights) / (divisor or 1)


def reduced(loss):
    return lambda labels, logits, *weights, **options: reduce_loss(
        loss(labels, logits, **options), *weights
    )


def loss(name, reference, samples, bad):
    return Record(name, reference, samples, bad, result_dtype=same_dtype)


DENSE = [
    Sample(weights(2, 3), (2, 3)),
    Sample(weights(2, 3, 2), (2, 3, 2), axis=1, label_smoothing=0.1),
    Sample(weights(3), (3,)),
    Sample((0, 3), (0, 3)),
]
BAD_DENSE = [
    Bad(sg.ShapeError, (3, 1), (3,)),
    Bad(sg.ShapeError, (2, 1), (2, 3)),
    Bad(sg.InvalidArgumentError, (3,), (3,), label_smoothing=2),
]
SPARSE = [
    Sample([2, 0], (2, 3)),
    Sample([[0, 2], [1, 1]], (2, 3, 2), axis=1, label_smoothing=0.1),
    Sample(1, (3,)),
    Sample(np.zeros(0, np.int32), (0, 3)),
]
BAD_SPARSE = [
    BadData(sg.OutOfRangeError, [3], (1, 3)),
    BadData(sg.OutOfRangeError, [-1], (1, 3)),
    Bad(sg.DataTypeError, [1.0], (1, 3)),
    Bad(sg.ShapeError, [0, 1], (3, 3)),
]

RECORDS = [
    loss("softmax_cross_entropy", dense, DENSE, BAD_DENSE),
    loss("sparse_softmax_cross_entropy", sparse, SPARSE, BAD_SPARSE),
    loss(
        "sd.loss.softmax_cross_entropy",
        reduced(dense),
        [Sample(weights(2, 3), (2, 3), weights(2), axis=1, label_smoothing=0.1)],
        [Bad(sg.ShapeError, (2, 3), (2, 3), (3,))],
    ),
    loss(
        "sd.loss.sparse_softmax_cross_entropy",
        reduced(sparse),
        [Sample([1, 0, 1], (2, 3), weights(3), axis=0, label_smoothing=0.1)],
        [Bad(sg.ShapeError, [0, 1], (2, 3), (2, 1))],
    ),
    Record(
        "weighted_log",
        lambda weights, logs, is_dropped: weights * np.where(is_dropped, 0, logs),
        [Sample((2, 3), (3,), [False] * 3), Edge([0.0, 1.0], [-np.inf] * 2, [True, False])],
    ),
    Record(
        "weighted_losses",
        lambda losses, weights: np.where(weights == 0, 0, losses) * weights,
        [Sample((2, 3), (2, 3)), Edge([np.nan, np.inf], [0.0, 1.0])],
    ),
    Record("selecting_weights", lambda weights: weights, [Sample((2, 3))]),
    loss(
        "reduce_loss",
        reduce_loss,
        [
            *(
                Sample((2, 3), weights(2, 1), reduction=reduction)
                for reduction in list(LossReduce)[::-1]
            ),
            Sample((0,), weights(), reduction=LossReduce.MEAN_BY_WEIGHT),
            Edge((3,), [2.0, 0.0, 1.0], reduction=LossReduce.MEAN_BY_NONZERO_WEIGHT_COUNT),
        ],
        [Bad(sg.ShapeError, (2, 3), (3,), reduction=LossReduce.SUM)],
    ),
]
