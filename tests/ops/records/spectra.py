"""The references are sums over the definition, or NumPy's transforms of real signals."""

import numpy as np

import symgraph as sg
from tests.ops.record import Bad, Record, Sample, at_least_float32, same_dtype


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def as_parts(z):
    return np.stack([z.real, z.imag], -1)


def by_definition(x, length=None, axis=-1, is_inverse=False):
    z = np.moveaxis(as_complex(x), axis, -1)
    length = length or z.shape[-1]
    z = z[..., :length]
    turns = np.outer(np.arange(z.shape[-1]), np.arange(length)) / length
    waves = np.exp(2j * np.pi * turns) / length if is_inverse else np.exp(-2j * np.pi * turns)
    return as_parts(np.moveaxis(z @ waves, -1, axis))


def stft(x, window=1, *, frame_length, hop):
    starts = range(0, x.shape[-1] - frame_length + 1, hop)
    return as_parts(
        np.stack([np.fft.rfft(x[..., i : i + frame_length] * window) for i in starts], -2)
    )


def spectral(name, reference, samples, bad, **fields):
    return Record(
        name, reference, samples, bad, **{"result_dtype": same_dtype} | fields, roundings=32
    )


COMPLEX = [
    Sample((2, 5, 2)),
    Sample((3, 2, 2), length=4, axis=0),
    Sample((7, 2), length=6),
    Sample((1, 2)),
    Sample((0, 4, 2)),
]
NOT_COMPLEX = [
    Bad(sg.ShapeError, (4, 1)),
    Bad(sg.AxisError, (4, 2), axis=1),
    Bad(sg.ShapeError, (4, 2), length=0),
    Bad(sg.ShapeError, (4, 2), length=-1),
    Bad(sg.ShapeError, (0, 2)),
]
RECORDS = [
    spectral(
        "fourier_transform",
        by_definition,
        [Sample((2, 3, parts), is_inverse=flag) for parts in (1, 2) for flag in (False, True)],
        [Bad(sg.ShapeError, (4, 3), is_inverse=False)],
        result_dtype=at_least_float32,
    ),
    spectral("sd.math.fft", by_definition, COMPLEX, NOT_COMPLEX),
    spectral(
        "sd.math.ifft",
        lambda x, **options: by_definition(x, **options, is_inverse=True),
        COMPLEX,
        NOT_COMPLEX,
    ),
    spectral(
        "sd.math.rfft",
        lambda x, length=None, axis=-1: as_parts(np.fft.rfft(x, length, axis)),
        [Sample((2, 5)), Sample((3, 2), length=6, axis=0), Sample((7,), length=4)],
        [Bad(sg.AxisError, ()), Bad(sg.InvalidArgumentError, (4,), length=2.5)],
    ),
    spectral(
        "sd.math.irfft",
        lambda x, length=None, axis=-1: np.fft.irfft(as_complex(x), length, axis),
        [
            Sample((2, 4, 2)),
            Sample((3, 2, 2), length=5, axis=0),
            Sample((2, 2), length=6),
            Sample((5, 2), length=4),
        ],
        [*NOT_COMPLEX, Bad(sg.ShapeError, (1, 2))],
    ),
    spectral(
        "sd.math.stft",
        stft,
        [Sample((2, 9), (4,), frame_length=4, hop=2), Sample((8,), frame_length=3, hop=5)],
        [
            Bad(sg.InvalidArgumentError, (8,), frame_length=4, hop=0),
            Bad(sg.ShapeError, (3,), frame_length=4, hop=2),
            Bad(sg.ShapeError, (8,), (1,), frame_length=4, hop=2),
        ],
        call=lambda function, x, window=None, **options: function(x, window=window, **options),
    ),
]
