import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, SPECIAL, Bad, Drawn, Edge, Record, Sample


def mask(*shape):
    return Drawn(shape, dtype="bool")


RECORDS = [
    Record(
        "sd.cast_to",
        lambda x, dtype: x.astype(dtype),
        [
            Sample((3, 4), dtype="float64"),
            Sample((), dtype="float64"),
            Sample((0, 2), dtype="float64"),
            Sample((9,), dtype="int32"),
            Edge((9,), dtype="float32"),
            Edge(SPECIAL, dtype="float16"),
            Edge(SPECIAL, dtype="bool"),
        ],
        [Bad(sg.DataTypeError, (2,), dtype="complex64"), Bad(sg.DataTypeError, (2,), dtype="real")],
        dtypes=EVERY_DTYPE,
    ),
    Record(
        "sd.where",
        np.where,
        [
            Sample(mask(3, 4), (3, 4), (3, 4)),
            Sample(mask(4, 1), (2, 1, 3), ()),
            Sample(mask(), (), ()),
            Sample(mask(0, 1), (2,), (2,)),
            Edge(mask(10), SPECIAL, SPECIAL[::-1]),
        ],
        [Bad(sg.DataTypeError, (2,), (2,), (2,)), Bad(sg.ShapeError, mask(2), (3,), ())],
        dtypes=EVERY_DTYPE,
    ),
]
