import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, Bad, Record, Sample


def running(total):
    def reference(x, axis=0, exclusive=False, reverse=False):
        rows = np.moveaxis(x, axis, 0)
        result = np.empty(rows.shape, total(rows, 0).dtype)
        for i in range(len(rows)):
            result[i] = total(rows[i + exclusive :] if reverse else rows[: i + 1 - exclusive], 0)
        return np.moveaxis(result, 0, axis)

    return reference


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
