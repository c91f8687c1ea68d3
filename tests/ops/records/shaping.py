"""Shaping, filling, spread and Einstein sums."""

import numpy as np

import symgraph as sg
from tests.ops.record import Bad, BadData, Record, Sample

DTYPES = ("float64", "float32", "int32")
OVER_AXES = [Sample((2, 3)), Sample((2, 3), axis=-1, keepdims=True)]


def split(x, parts, axis=0):
    return tuple(np.split(x, parts if isinstance(parts, int) else np.cumsum(parts)[:-1], axis))


def reverse_sequence(x, lengths):
    return np.stack(
        [np.concatenate([row[:n][::-1], row[n:]]) for row, n in zip(x, lengths, strict=True)]
    )


def block(x, begin, size):
    return x[tuple(slice(b, None if n == -1 else b + n) for b, n in zip(begin, size, strict=True))]


def spread(name, function):
    def reference(x, bias_corrected=False, **options):
        return function(x.astype(float), ddof=int(bias_corrected), **options).astype(x.dtype)

    return Record(name, reference, [*OVER_AXES, Sample((3, 2), axis=0, bias_corrected=True)])


def arange(start, stop=None, step=1):
    result = np.arange(start, stop, step)
    return result.astype("float32") if result.dtype.kind == "f" else result


RECORDS = [
    Record(
        "roll",
        np.roll,
        [
            Sample((5,), shift=2, axis=0),
            Sample((2, 3), shift=-4, axis=-1),
            Sample((0, 2), shift=1, axis=0),
        ],
        [Bad(sg.AxisError, (2,), shift=1, axis=1)],
        DTYPES,
    ),
    Record("sd.shape", lambda x: np.array(x.shape, np.int64), [Sample((2, 3)), Sample(())]),
    Record("sd.size", np.size, [Sample((2, 3)), Sample(())]),
    Record(
        "sd.squeeze", np.squeeze, [Sample((2, 1, 3), axis=-2)], [Bad(sg.ShapeError, (2, 3), axis=0)]
    ),
    Record("sd.transpose", np.transpose, [Sample((2, 1, 3))]),
    Record(
        "sd.tile",
        lambda x, repeats: np.tile(x, repeats),
        [Sample((2, 3), repeats=[2]), Sample((2,), repeats=[2, 3]), Sample((2,), repeats=[0])],
        [Bad(sg.ShapeError, (2,), repeats=[-1])],
        DTYPES,
    ),
    Record("sd.reverse", np.flip, [Sample((2, 3)), Sample((2, 3), axis=-1), Sample((0, 2))]),
    Record(
        "sd.reverse_sequence",
        reverse_sequence,
        [Sample((3, 3), [2, 0, 3])],
        [BadData(sg.OutOfRangeError, (1, 2), [3])],
    ),
    Record(
        "sd.slice",
        block,
        [Sample((3, 3), begin=[1, 1], size=[1, -1])],
        [Bad(sg.ShapeError, (3,), begin=[2], size=[2])],
    ),
    Record(
        "sd.split",
        split,
        [Sample((4, 2), parts=2), Sample((2, 3), parts=[1, 2], axis=-1)],
        [Bad(sg.ShapeError, (3,), parts=2)],
    ),
    Record(
        "sd.unstack",
        lambda x, axis: tuple(np.moveaxis(x, axis, 0)),
        [Sample((2, 3), axis=-1)],
        known_shapes=[0],
    ),
    Record(
        "sd.fill",
        lambda value, shape: np.full(shape, value),
        [Sample((), shape=(2, 3))],
        dtypes=DTYPES,
        call=lambda function, value, shape: function(shape, value),
    ),
    Record(
        "sd.range",
        arange,
        [
            Sample(start=7, stop=0, step=-2),
            Sample(start=0, stop=1, step=0.3),
            Sample(start=4),
            Sample(start=3, stop=1),
        ],
        dtypes=["int64"],
    ),
    Record(
        "sd.linspace",
        lambda start, stop, count: np.linspace(float(start), float(stop), count).astype(
            start.dtype
        ),
        [Sample((), (), count=4), Sample((), (), count=1)],
    ),
    Record(
        "sd.sequence_mask",
        lambda lengths, max_length: np.arange(max_length) < lengths[..., None],
        [Sample([1, 0, 3], max_length=2), Sample([[1], [3]], max_length=4)],
        dtypes=["int64"],
    ),
    Record("sd.norm1", lambda x, **options: np.abs(x).sum(**options), OVER_AXES),
    Record("sd.norm_max", lambda x, **options: np.abs(x).max(**options), OVER_AXES),
    Record("sd.squared_norm", lambda x, **options: np.square(x).sum(**options), OVER_AXES),
    Record("sd.dot", np.vecdot, [Sample((3,), (3,)), Sample((2, 3), (2, 3), axis=0)]),
    spread("sd.variance", np.var),
    spread("sd.standard_deviation", np.std),
    Record(
        "sd.einsum",
        lambda *operands, equation: np.einsum(equation, *operands),
        [
            Sample((2, 3), (3, 2), (2,), equation="ij,jk,k->i"),
            Sample((2, 1, 2, 3), (2, 3, 1), equation="...ij,...jk"),
            Sample((2, 3, 2), equation="iji->j"),
            Sample((2, 2), (3,), (), equation="ba,c,"),
            Sample((2, 2), equation="ii"),
        ],
        [
            Bad(sg.ShapeError, (2, 3), (2, 3), equation="ij,jk"),
            Bad(sg.InvalidArgumentError, (2,), equation="i->j"),
            Bad(sg.InvalidArgumentError, (2,), equation="i,j"),
        ],
        DTYPES,
        call=lambda function, *operands, equation: function(equation, *operands),
        roundings=16,
    ),
]
