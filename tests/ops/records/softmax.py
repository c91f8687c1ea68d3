import numpy as np
from scipy import special

import symgraph as sg
from tests.ops.record import Bad, Edge, Record, Sample, reduction, same_dtype


def over_classes(function):
    def reference(x, axis=-1, flatten=False):
        return function(x, tuple(range(axis % x.ndim, x.ndim)) if flatten else axis)

    return reference


def log_sum_exp(x, axis=None, keepdims=False):
    return np.log(np.sum(np.exp(x), axis, keepdims=keepdims))


SAMPLES = [
    Sample((3, 5)),
    Sample((2, 3, 2), axis=1),
    Sample((2, 3, 2), axis=-2, flatten=True),
    Sample((2, 1)),
    Sample((0, 3)),
    Edge([[0.0, 1000.0, -np.inf], [0.0, np.nan, 1.0]]),
]
BAD = [Bad(sg.AxisError, (2, 3), axis=2), Bad(sg.AxisError, ())]

RECORDS = [
    Record("sd.nn.softmax", over_classes(special.softmax), SAMPLES, BAD, result_dtype=same_dtype),
    Record(
        "sd.nn.log_softmax",
        over_classes(special.log_softmax),
        SAMPLES,
        BAD,
        result_dtype=same_dtype,
    ),
    reduction("sd.math.log_sum_exp", log_sum_exp, empty=Edge),
]
