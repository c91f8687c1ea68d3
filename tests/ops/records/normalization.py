import numpy as np

import symgraph as sg
from tests.ops.record import Bad, Drawn, Record, Sample

VARIANCES = Drawn((3,), domain=(0.5, 2))


def batch_norm(x, mean, variance, gamma=1.0, beta=0.0, epsilon=1e-3, axis=-1):
    standard = (np.moveaxis(x, axis, -1) - mean) / np.sqrt(variance + epsilon)
    return np.moveaxis(standard * gamma + beta, -1, axis)


def channels(x, axis):
    """One column for each channel."""
    return np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])


def training_batch_norm(x, *affine, epsilon=1e-3, axis=-1):
    columns = channels(x, axis)
    return batch_norm(x, columns.mean(0), columns.var(0), *affine, epsilon=epsilon, axis=axis)


RECORDS = [
    Record(
        "sd.nn.batch_norm",
        batch_norm,
        [
            Sample((4, 3), (3,), VARIANCES, (3,), (3,)),
            Sample((2, 3, 2), (3,), VARIANCES, (3,), axis=1, epsilon=0.1),
            Sample((0, 3), (3,), VARIANCES),
        ],
        [
            Bad(sg.ShapeError, (4, 2), (3,), (3,)),
            Bad(sg.AxisError, (4, 3), (3,), (3,), axis=2),
            Bad(sg.InvalidArgumentError, (4, 3), (3,), (3,), epsilon=-1),
        ],
    ),
    Record(
        "training_batch_norm",
        training_batch_norm,
        [
            Sample((5, 3), (3,), (3,)),
            Sample((2, 3, 2), (3,), axis=1, epsilon=0.1),
            Sample((4, 2)),
            Sample((1, 3), (3,), (3,)),
        ],
        [Bad(sg.ShapeError, (4, 2), (3,)), Bad(sg.AxisError, (4, 3), axis=2)],
    ),
]
