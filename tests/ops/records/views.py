import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, Bad, Edge, Record, Sample


def view(name, reference, samples, bad=(), **fields):
    return Record(name, reference, samples, bad, EVERY_DTYPE, roundings=0, **fields)


def grid(starts, steps, counts):
    triples = zip(starts, steps, counts, strict=True)
    return np.ix_(*(start + step * np.arange(count) for start, step, count in triples))


def pad(x, starts, steps, shape, fill=0):
    result = np.full(shape, fill, x.dtype)
    result[grid(starts, steps, x.shape)] = x
    return result


def on_list(function, *parts, **options):
    return function(parts, **options)


RECORDS = [
    view("sd.identity", lambda x: x, [Sample((2, 3)), Sample(()), Sample((0,))]),
    view("sd.stop_gradient", lambda x: x, [Edge((2, 3)), Edge(())]),
    view(
        "sd.reshape",
        lambda x, shape: x.reshape(shape),
        [
            Sample((2, 3, 2), shape=(3, -1)),
            Sample((2, 3), shape=6),
            Sample((1, 1), shape=()),
            Sample((0, 3), shape=(2, 0)),
        ],
        [
            Bad(sg.ShapeError, (2, 3), shape=(4,)),
            Bad(sg.ShapeError, (2, 3), shape=(4, -1)),
            Bad(sg.ShapeError, (2, 3), shape=(-1, -1)),
            Bad(sg.ShapeError, (2, 3), shape=(-2, -3)),
            Bad(sg.ShapeError, (2, 3), shape=("unheard_of", 3)),
            Bad(sg.InvalidArgumentError, (2, 3), shape=(2.0, 3)),
        ],
    ),
    view(
        "sd.expand_dims",
        np.expand_dims,
        [Sample((2, 3), axis=1), Sample((), axis=-1)],
        [Bad(sg.AxisError, (2,), axis=2)],
    ),
    view(
        "sd.broadcast_to",
        np.broadcast_to,
        [Sample((3, 1), shape=(2, 3, 4)), Sample((), shape=(2,)), Sample((1, 2), shape=(0, 2))],
        [Bad(sg.ShapeError, (3,), shape=(2,)), Bad(sg.ShapeError, (1, 3), shape=(3,))],
    ),
    view(
        "sd.permute",
        np.transpose,
        [Sample((2, 3, 4), axes=(1, -1, 0)), Sample((), axes=()), Sample((0, 2), axes=(1, 0))],
        [Bad(sg.AxisError, (2, 3), axes=(0, 0)), Bad(sg.AxisError, (2, 3), axes=(0,))],
    ),
    view(
        "slice",
        lambda x, starts, steps, shape: x[grid(starts, steps, shape)],
        [
            Sample((4, 5), starts=(1, 4), steps=(1, -2), shape=(2, 3)),
            Sample((3,), starts=(7,), steps=(1,), shape=(0,)),
        ],
        [
            Bad(sg.ShapeError, (3,), starts=(1,), steps=(2,), shape=(2,)),
            Bad(sg.ShapeError, (3,), starts=(-1,), steps=(1,), shape=(2,)),
            Bad(sg.InvalidArgumentError, (3,), starts=(1,), steps=(0,), shape=(2,)),
        ],
    ),
    view(
        "pad",
        pad,
        [
            Sample((2, 3), starts=(1, 4), steps=(1, -2), shape=(4, 5)),
            Sample((2,), starts=(1,), steps=(1,), shape=(4,), fill=1),
            Sample((0,), starts=(0,), steps=(1,), shape=(2,)),
        ],
        [
            Bad(sg.ShapeError, (3,), starts=(1,), steps=(1,), shape=(3,)),
            Bad(sg.DataTypeError, [1], starts=(0,), steps=(1,), shape=(2,), fill=0.5),
        ],
    ),
    view(
        "sd.concat",
        lambda *parts, axis=0: np.concatenate(parts, axis),
        [Sample((2, 3), (2, 1), (2, 2), axis=-1), Sample((0, 2), (3, 2)), Sample((2,))],
        [
            Bad(sg.ShapeError, (2, 3), (2, 1)),
            Bad(sg.ShapeError, (2, 3), (3,)),
            Bad(sg.AxisError, (), ()),
            Bad(sg.InvalidArgumentError),
        ],
        call=on_list,
    ),
    view(
        "sd.stack",
        lambda *parts, axis=0: np.stack(parts, axis),
        [Sample((2, 3), (2, 3), axis=-1), Sample((), (), ()), Sample((0,), (0,))],
        [Bad(sg.ShapeError, (2,), (3,)), Bad(sg.InvalidArgumentError)],
        call=on_list,
    ),
]
