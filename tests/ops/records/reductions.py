import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, NUMBERS, Bad, Edge, Record, Sample, reduction

TIES_AND_NANS = [Edge([[3.0, 3.0, 1.0, 1.0], [0.0, np.nan, np.inf, np.nan]], axis=1)]
LONG = [Edge((70, 3, 2), axis=0), Edge((2, 131), axis=1)]


def position(find):
    def reference(x, axis=None, keepdims=False):
        if not isinstance(axis, tuple):
            return find(x, axis, keepdims=keepdims)
        rows = np.moveaxis(x, sorted(axis), range(len(axis)))
        found = find(rows.reshape(-1, *rows.shape[len(axis) :]), 0)
        return np.expand_dims(found, axis) if keepdims else found

    return reference


def norm(x, axis=None, keepdims=False):
    return np.hypot.reduce(x, axis, keepdims=keepdims, initial=0)


def mean(x, axis=None, keepdims=False):
    total = np.sum(x, axis, keepdims=keepdims)
    return total / (x.size // max(total.size, 1))


def unbroadcast(x, shape):
    axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return x.sum(axes, x.dtype, keepdims=True)


RECORDS = [
    reduction(
        "sd.sum", np.sum, dtypes=EVERY_DTYPE, extra=[*LONG, Sample((2,), axis=())], roundings=16
    ),
    reduction("sd.mean", mean, dtypes=EVERY_DTYPE, extra=LONG),
    reduction(
        "sd.prod", np.prod, dtypes=EVERY_DTYPE, extra=[Sample([[2.0, 0, 5], [0, 0, 5]], axis=1)]
    ),
    reduction("sd.max", np.max, dtypes=EVERY_DTYPE, empty=False, extra=TIES_AND_NANS),
    reduction("sd.min", np.min, dtypes=EVERY_DTYPE, empty=False, extra=TIES_AND_NANS),
    reduction("sd.any", np.any, dtypes=("float32", "bool", "int32"), extra=TIES_AND_NANS),
    reduction("sd.all", np.all, dtypes=("float32", "bool", "int32"), extra=TIES_AND_NANS),
    reduction(
        "sd.argmax", position(np.argmax), dtypes=EVERY_DTYPE, empty=False, extra=TIES_AND_NANS
    ),
    reduction(
        "sd.argmin", position(np.argmin), dtypes=EVERY_DTYPE, empty=False, extra=TIES_AND_NANS
    ),
    reduction("sd.norm2", norm),
    Record(
        "first",
        lambda x, axis: (
            np.take(x, [0], axis) if x.size else np.sum(x, axis, x.dtype, keepdims=True)
        ),
        [Sample((3, 4), axis=0), Sample((2, 3, 2), axis=1), Sample((0, 2), axis=0)],
        differentiable=False,
    ),
    Record(
        "unbroadcast",
        unbroadcast,
        [Sample((3, 4), shape=(1, 4)), Sample((2, 3), shape=(2, 3)), Sample((0, 2), shape=(1, 1))],
        [Bad(sg.ShapeError, (3, 4), shape=(2, 4)), Bad(sg.ShapeError, (3, 4), shape=(4,))],
        dtypes=NUMBERS,
    ),
]
