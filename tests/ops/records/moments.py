import numpy as np

import symgraph as sg
from tests.ops.record import Bad, Drawn, Record, Sample, at_least_float32

SAMPLES = [
    Sample((5, 3), axis=0),
    Sample((2, 3, 2), axis=(0, -1), keepdims=True),
    Sample((1, 3), axis=0),
    Sample((0, 3), axis=1),
    Sample(()),
]
BAD = [Bad(sg.AxisError, (2, 3), axis=2), Bad(sg.AxisError, (2, 3), axis=(0, 0))]
COUNTS = Drawn((), domain=(2, 9))


def moments(x, **options):
    return x.mean(**options), x.var(**options)


def deviations(x, axis=None, keepdims=False):
    return x - x.mean(axis, keepdims=True)


def sufficient_statistics(x, axis=None, shift=0.0, keepdims=False):
    count = np.prod(x.shape if axis is None else np.take(x.shape, axis))
    return count, *(np.sum((x - shift) ** power, axis, keepdims=keepdims) for power in (1, 2))


def normalize_moments(counts, sums, squares, shift=0.0):
    return shift + sums / counts, (squares * counts - sums**2) / counts**2


RECORDS = [
    Record("sd.math.moments", moments, SAMPLES, BAD, result_dtype=at_least_float32),
    Record("deviations", deviations, SAMPLES, BAD, result_dtype=at_least_float32),
    Record(
        "sd.math.sufficient_statistics",
        sufficient_statistics,
        [*SAMPLES, Sample((4, 2), axis=0, shift=0.5)],
        BAD,
        result_dtype=at_least_float32,
    ),
    Record(
        "sd.math.normalize_moments",
        normalize_moments,
        [Sample(COUNTS, (3,), (3,)), Sample(COUNTS, (), (), shift=1.5), Sample(COUNTS, (0,), (0,))],
        [Bad(sg.ShapeError, (), (2,), (3,))],
    ),
]
