import struct

import numpy as np

import symgraph as sg
from tests.ops.record import INTEGERS, Bad, Record, Sample

PAIRS = [Sample((2, 5), (5,))]
ON_FLOATS = [Bad(sg.DataTypeError, (2,), (2,))]


def digits(x):
    return [np.binary_repr(value, 8 * x.itemsize) for value in x.flat]


def rotated(x, count, direction):
    counts = np.broadcast_to(count, x.shape).ravel().tolist()
    texts = [
        "".join(np.roll(list(text), direction * n))
        for text, n in zip(digits(x), counts, strict=True)
    ]
    return np.array([int(text, 2) for text in texts], "uint64").astype(x.dtype).reshape(x.shape)


def set_bits(x):
    return np.array([text.count("1") for text in digits(x)], x.dtype).reshape(x.shape)


def record(name, reference, samples=PAIRS, bad=ON_FLOATS):
    return Record(name, reference, samples, bad, dtypes=INTEGERS, domain=(-99, 99))


RECORDS = [
    record("sd.bitwise.and_", np.bitwise_and),
    record("sd.bitwise.or_", np.bitwise_or),
    record("sd.bitwise.xor", np.bitwise_xor),
    record("sd.bitwise.not_", np.invert, [Sample((3,))], []),
    record("sd.bitwise.left_shift", lambda x, count: x << count, [Sample((3,), count=2)]),
    record("sd.bitwise.right_shift", lambda x, count: x >> count, [Sample((3,), count=2)]),
    record(
        "sd.bitwise.left_shift_cyclic",
        lambda x, count: rotated(x, count, -1),
        [*PAIRS, Sample((3,), count=0)],
    ),
    record(
        "sd.bitwise.right_shift_cyclic",
        lambda x, count: rotated(x, count, 1),
        [*PAIRS, Sample((3,), count=-3)],
    ),
    record("sd.bitwise.bits_hamming_distance", lambda x, y: set_bits(x ^ y).sum(dtype="int64")),
    record("bit_count", set_bits, [Sample((5,)), Sample(())], []),
    Record(
        "sd.bitwise.bitcast",
        lambda x, dtype: np.array(struct.unpack("2f", struct.pack("2i", *x)), dtype),
        [Sample(np.array([0x3F800000, -0x40000000], "int32"), dtype="float32")],
        [Bad(sg.DataTypeError, (2,), dtype="int64")],
        dtypes=["float32"],
    ),
]
