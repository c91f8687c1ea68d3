"""Sorting, segments and scatters."""

from functools import partial

import numpy as np

import symgraph as sg
from tests.ops.record import FLOATS, NUMBERS, Bad, BadData, Edge, Record, Sample

DTYPES = ("float64", "float32", "int32")
AWKWARD = np.resize([1.0, np.nan, 0.0, -0.0, -np.inf, 1.0, -2.5, -np.nan, np.inf, -1.0], 300)


def argsort(x, axis=-1, descending=False):
    def order(row):
        keys = [(1, 0) if np.isnan(value) else (0, value) for value in row]
        return np.array(sorted(range(len(row)), key=keys.__getitem__, reverse=descending))

    return np.apply_along_axis(order, axis, x)


def sort(x, axis=-1, descending=False):
    return np.flip(np.sort(x, axis), axis) if descending else np.sort(x, axis)


def top_k(x, k, axis=-1, largest=True):
    order = argsort(x, axis, largest).take(range(k), axis)
    return np.take_along_axis(x, order, axis), order


def limit(dtype, sign):
    if dtype.kind == "f":
        return sign * np.inf
    return np.iinfo(dtype).max if sign > 0 else np.iinfo(dtype).min


REDUCERS = {
    "sum": lambda rows: rows.sum(0, rows.dtype),
    "prod": lambda rows: rows.prod(0, rows.dtype),
    "max": lambda rows: rows.max(0, initial=limit(rows.dtype, -1)),
    "min": lambda rows: rows.min(0, initial=limit(rows.dtype, 1)),
    "mean": lambda rows: rows.sum(0) / max(len(rows), 1),
    "sqrt_n": lambda rows: rows.sum(0) / max(len(rows), 1) ** 0.5,
}
UPDATES = {
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "update": lambda old, new: new,
}


def segment(kind, x, ids, num_segments):
    return np.stack([REDUCERS[kind](x[ids == i]) for i in range(num_segments)])


def along_axis(kind, x, ids, axis, size):
    return segment(kind, x, ids, size)


def scatter(update, x, indices, updates, axis=0):
    updates = np.broadcast_to(updates, x.take(indices, axis).shape)
    result, before = x.copy(), (slice(None),) * (axis % x.ndim)
    for place in np.ndindex(indices.shape):
        target = (*before, indices[place])
        result[target] = update(result[target], updates[before + place])
    return result


def scatter_nd(update, x, indices, updates):
    result = x.copy()
    for index, value in zip(indices, updates, strict=True):
        result[tuple(index)] = update(result[tuple(index)], value)
    return result


def stitch(first, second, a, b):
    result = np.zeros((max(*first, *second) + 1, *a.shape[1:]), a.dtype)
    for index, row in zip([*first, *second], [*a, *b], strict=True):
        result[index] = row
    return result


SORTS = [
    Sample((2, 4)),
    Sample((3, 2), axis=0, descending=True),
    Edge(AWKWARD),
    Edge(AWKWARD, descending=True),
]


def sized_partition(function, x, ids, num_partitions):
    """The sizes depend on the data, so each is stated here, for the run to check."""
    parts = function(x, ids, num_partitions)
    return [part.reshape((count, 2)) for part, count in zip(parts, (1, 0, 2), strict=False)]


RECORDS = [
    Record("sd.argsort", argsort, [*SORTS, Edge((2, 150))], [Bad(sg.AxisError, ())], NUMBERS),
    Record("sd.sort", sort, SORTS, dtypes=DTYPES),
    *(
        Record(
            "sd.top_k",
            lambda x, part=part, **options: top_k(x, **options)[part],
            [
                Sample((2, 4), k=2),
                Sample((3, 2), k=1, axis=0, largest=False),
                Edge(AWKWARD, k=100),
                Edge(np.arange(40.0).reshape(2, 20) % 7, k=5),
            ],
            [Bad(sg.ShapeError, (2,), k=3)],
            DTYPES,
            call=lambda function, x, part=part, **options: function(x, **options)[part],
        )
        for part in (0, 1)
    ),
    Record(
        "flat_positions",
        lambda x, shape: np.ravel_multi_index(tuple(x.T), shape),
        [Sample([[1, 2], [0, 1]], shape=(2, 3))],
        dtypes=["int64"],
    ),
    Record(
        "sd.invert_permutation",
        np.argsort,
        [Sample([2, 0, 1])],
        [BadData(sg.InvalidArgumentError, [0, 0])],
        ["int64"],
    ),
    *(
        Record(
            f"sd.segment_{kind}",
            partial(segment, kind),
            [
                Sample((3, 2), [1, 0, 1], num_segments=2),
                Edge((2,), [2, 0], num_segments=4),
            ],
            [BadData(sg.OutOfRangeError, (2,), [0, -1], num_segments=2)],
            FLOATS if kind in ("mean", "sqrt_n") else DTYPES,
        )
        for kind in REDUCERS
    ),
    *(
        Record(
            f"scatter_{kind}_along_axis",
            partial(along_axis, kind),
            [Sample((3,), [1, 0, 1], axis=0, size=2), *extra],
            dtypes=DTYPES,
        )
        for kind, extra in {
            "max": [],
            "min": [],
            "prod": [Sample([0.0, 2, 3, 0, 0, 4], [0, 0, 0, 1, 1, 1], axis=0, size=2)],
        }.items()
    ),
    *(
        Record(
            f"sd.scatter_{kind}",
            partial(scatter, update),
            [Sample((3, 2), [0, 0, -1], (3, 2)), Sample((2, 3), [[1], [2]], (), axis=-1)],
            [BadData(sg.OutOfRangeError, (3,), [3], (1,))],
            FLOATS if kind == "div" else DTYPES,
            domain=(0.5, 2) if kind == "div" else (-2, 2),
        )
        for kind, update in UPDATES.items()
    ),
    Record(
        "sd.gather_nd",
        lambda x, indices: x[tuple(indices.T)],
        [Sample((2, 3), [[1, -1], [0, 2], [1, 2]]), Sample((2, 3), [[1]])],
        [BadData(sg.OutOfRangeError, (2, 3), [[0, 3]])],
        DTYPES,
        known_shapes=[1],
    ),
    *(
        Record(
            f"sd.scatter_nd_{kind}",
            partial(scatter_nd, update),
            [Sample((2, 3), [[1, -1], [0, 2], [1, 2]], (3,))],
            dtypes=DTYPES,
            known_shapes=[1],
        )
        for kind, update in {"add": np.add, "update": UPDATES["update"]}.items()
    ),
    Record(
        "sd.dynamic_partition",
        lambda x, ids, num_partitions: tuple(x[ids == i] for i in range(num_partitions)),
        [Sample((3, 2), [2, 0, 2], num_partitions=3)],
        [BadData(sg.OutOfRangeError, (1, 2), [2], num_partitions=2)],
        DTYPES,
        call=sized_partition,
    ),
    Record(
        "sd.dynamic_stitch",
        stitch,
        [Sample([3, 0], [0, 1], (2, 2), (2, 2))],
        dtypes=DTYPES,
        call=lambda function, *inputs: function(inputs[:2], inputs[2:]).reshape((4, 2)),
    ),
]
