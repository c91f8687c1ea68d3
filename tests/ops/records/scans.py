import numpy as np
from scipy import special

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, Bad, Edge, Record, Sample


def running(total):
    def reference(x, axis=0, exclusive=False, reverse=False):
        rows = np.moveaxis(x, axis, 0)
        result = np.empty(rows.shape, total(rows, 0).dtype)
        for i in range(len(rows)):
            result[i] = total(rows[i + exclusive :] if reverse else rows[: i + 1 - exclusive], 0)
        return np.moveaxis(result, 0, axis)

    return reference


def log_total(rows, axis):
    if not len(rows):
        return np.full(rows.shape[1:], -np.inf, rows.dtype)
    return special.logsumexp(rows.astype(float), axis).astype(rows.dtype)


def recurrence(factors, terms, axis, reverse=False):
    """In closed form: each term, times the factors between it and the result."""
    factors, terms = (np.moveaxis(x, axis, 0)[:: -1 if reverse else 1] for x in (factors, terms))
    result = np.zeros_like(terms)
    for i in range(len(terms)):
        result[i] = sum(terms[j] * factors[j + 1 : i + 1].prod(0) for j in range(i + 1))
    return np.moveaxis(result[:: -1 if reverse else 1], 0, axis)


SAMPLES = [
    Sample((3, 4), axis=-1),
    Sample((4, 2), exclusive=True),
    Sample([2.0, 0.0, 5.0, 0.0], reverse=True),
    Sample((2, 3, 2), axis=1, exclusive=True, reverse=True),
    Sample((1,), exclusive=True),
    Sample((0, 2)),
]
BAD = [Bad(sg.AxisError, (2,), axis=1), Bad(sg.AxisError, ())]

RECORDS = [
    Record("sd.cumsum", running(np.sum), SAMPLES, BAD, EVERY_DTYPE),
    Record("sd.cumprod", running(np.prod), SAMPLES, BAD, EVERY_DTYPE),
    Record(
        "sd.math.logcumsumexp",
        running(log_total),
        [
            Sample((3, 4), axis=-1),
            Sample((3,), reverse=True),
            Edge((4, 2), exclusive=True),
            Edge((2, 3, 2), axis=1, exclusive=True, reverse=True),
            Edge([-np.inf, -np.inf, -900.0, 900.0, np.inf, np.inf, 0.0, np.nan]),
            Sample((0, 2)),
        ],
        BAD,
    ),
    Record(
        "linear_recurrence",
        recurrence,
        [
            Sample((2, 4), (2, 4), axis=1),
            Sample((3, 2), (3, 2), axis=0, reverse=True),
            Sample((0,), (0,), axis=0),
        ],
        [Bad(sg.ShapeError, (3,), (2,), axis=0), Bad(sg.ShapeError, (3,), (3, 1), axis=0)],
    ),
]
