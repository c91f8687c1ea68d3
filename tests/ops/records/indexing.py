import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, INTEGERS, NUMBERS, Bad, BadData, Drawn, Record, Sample

NO_INDICES = np.zeros(0, np.int64)


def scatter_along(values, indices, axis, size):
    shape = list(values.shape)
    shape[axis] = size
    result, indices = np.zeros(shape, values.dtype), np.broadcast_to(indices, values.shape)
    for place in np.ndindex(values.shape):
        target = list(place)
        target[axis] = indices[place]
        result[tuple(target)] += values[place]
    return result


def scatter_add(x, indices, updates, axis=0):
    result = x.copy()
    np.add.at(result, (*[slice(None)] * (axis % x.ndim), indices), updates)
    return result


def one_hot(labels, depth, axis=-1, dtype="float32"):
    return np.moveaxis(np.eye(depth, dtype=dtype)[labels], -1, axis)


RECORDS = [
    Record(
        "sd.gather",
        lambda x, indices, axis=0: np.take(x, indices, axis),
        [
            Sample((3, 2), [0, 0, 2, -1]),
            Sample((2, 3, 2), np.array([[2, 0], [1, 1]], np.uint8), axis=-2),
            Sample((3,), 1),
            Sample((3, 2), NO_INDICES),
            Sample((0, 2), [1], axis=1),
        ],
        [
            BadData(sg.OutOfRangeError, (3,), [3]),
            BadData(sg.OutOfRangeError, (3,), [-4]),
            BadData(sg.OutOfRangeError, (0,), [0]),
            BadData(sg.OutOfRangeError, (3,), np.array([2**64 - 1], np.uint64)),
            Bad(sg.DataTypeError, (3,), [1.0]),
            Bad(sg.AxisError, (3,), [1], axis=1),
        ],
        EVERY_DTYPE,
    ),
    Record(
        "sd.take_along_axis",
        np.take_along_axis,
        [
            Sample((2, 3), [[0, 0], [-1, 1]], axis=1),
            Sample((3, 2), [[2], [0]], axis=0),
            Sample((3,), NO_INDICES, axis=0),
        ],
        [
            BadData(sg.OutOfRangeError, (2, 3), [[0], [3]], axis=1),
            Bad(sg.ShapeError, (2, 3), [0, 1], axis=1),
            Bad(sg.ShapeError, (2, 3), [[0], [1], [2]], axis=1),
        ],
        EVERY_DTYPE,
    ),
    Record(
        "scatter_along_axis",
        scatter_along,
        [
            Sample((2, 3), [[0, 0, 3], [-1, 1, 3]], axis=1, size=4),
            Sample((3, 2), [[1], [0], [1]], axis=0, size=2),
            Sample((0,), NO_INDICES, axis=0, size=2),
        ],
        [
            BadData(sg.OutOfRangeError, (2,), [0, 2], axis=0, size=2),
            Bad(sg.ShapeError, (2,), [0, 1, 1], axis=0, size=2),
        ],
        EVERY_DTYPE,
    ),
    Record(
        "sd.scatter_add",
        scatter_add,
        [
            Sample((3, 2), [0, 0, -1], (3, 2)),
            Sample((2, 3), [[1], [1]], (), axis=-1),
            Sample((3,), NO_INDICES, (0,)),
        ],
        [BadData(sg.OutOfRangeError, (3,), [3], (1,)), Bad(sg.ShapeError, (3,), [0, 1], (3,))],
        NUMBERS,
    ),
    *(
        Record(
            name,
            lambda indices, size, is_label: indices.astype(np.int64),
            [Sample([2, 0], size=3, is_label=True)],
            [BadData(sg.OutOfRangeError, [bad], size=3, is_label=True) for bad in (-1, 3)],
            INTEGERS,
        )
        for name in ("check_row", "check_length", "check_segment")
    ),
    Record(
        "product_of_zeros",
        lambda x, known_orders: np.zeros_like(x),
        [Sample((2, 3), known_orders=3)],
    ),
    Record(
        "check_index",
        lambda indices, size, is_label=False: indices.astype(np.int64) % size,
        [Sample((2, 5), size=3), Sample((), size=3), Sample([2], size=3, is_label=True)],
        [
            BadData(sg.OutOfRangeError, [3], size=3),
            BadData(sg.OutOfRangeError, [-1], size=3, is_label=True),
            Bad(sg.DataTypeError, [True], size=3),
        ],
        INTEGERS,
    ),
    Record(
        "sd.one_hot",
        one_hot,
        [
            Sample((5,), depth=3),
            Sample((2, 4), depth=3, axis=1, dtype="int32"),
            Sample((), depth=4, dtype="bool"),
            Sample((0,), depth=3),
        ],
        [
            BadData(sg.OutOfRangeError, [3], depth=3),
            BadData(sg.OutOfRangeError, [-1], depth=3),
            Bad(sg.DataTypeError, [1.0], depth=3),
            Bad(sg.ShapeError, [1], depth=-1),
        ],
        INTEGERS,
        domain=(0, 2),
    ),
    Record(
        "true_positions",
        np.flatnonzero,
        [Sample((3, 4)), Sample(()), Sample((0,)), Sample([False, False])],
        [Bad(sg.DataTypeError, Drawn((2,), dtype="int32"))],
        ["bool"],
    ),
]
