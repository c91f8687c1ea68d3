import numpy as np

import symgraph as sg
from tests.ops.record import Bad, Record, Sample


def dropout(x, rate, training=None):
    """Only the cases without chance; tests/core/test_randomness.py has the others."""
    return x * (1 - rate) if training else x


def bits(state, stream, shape):
    def scrambled(x, shifts, factors, modulus):
        for shift, factor in zip(shifts, (*factors, 1), strict=True):
            x = (x ^ x >> shift) * factor % modulus
        return x

    def wide(x):
        return scrambled(x % 2**64, (30, 27, 31), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB), 2**64)

    def narrow(x):
        return scrambled(x % 2**32, (16, 13, 16), (0x85EBCA6B, 0xC2B2AE35), 2**32)

    key = wide(wide(int(state)) + stream)
    values = [narrow(narrow(key + index) ^ key >> 32) for index in range(np.prod(shape, dtype=int))]
    return np.array(values, "uint32").reshape(shape)


RECORDS = [
    Record(
        "sd.nn.dropout",
        dropout,
        [
            Sample((3, 4), rate=0.0, training=True),
            Sample((3,), rate=1.0, training=True),
            Sample((2,), rate=0.5),
        ],
        [Bad(sg.InvalidArgumentError, (3,), rate=1.5)],
    ),
    Record(
        "random_bits",
        bits,
        [
            Sample(np.uint64(2**63 + 5), stream=3, shape=shape)
            for shape in [(2, 11), (), (2, 1, 2, 3)]
        ],
        dtypes=["float32"],
    ),
]
