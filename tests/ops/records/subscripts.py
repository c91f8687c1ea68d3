import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, Bad, Record, Sample

RECORDS = [
    Record(
        "sd.index",
        lambda x, key: x[key],
        [
            Sample((3, 4), key=np.s_[-1, ::-2]),
            Sample((2, 3, 2), key=np.s_[None, ..., 1:]),
            Sample((3, 2, 3), key=np.s_[[0, 0, 2], :, [1, 1, -1]]),
            Sample((3,), key=np.s_[5:]),
            Sample((), key=()),
        ],
        [
            Bad(sg.OutOfRangeError, (3,), key=3),
            Bad(sg.OutOfRangeError, (3,), key=(0, 0)),
            Bad(sg.InvalidArgumentError, (3,), key=1.0),
            Bad(sg.InvalidArgumentError, (3,), key=np.s_[::0]),
            Bad(sg.ShapeError, (3,), key=[True, False]),
        ],
        EVERY_DTYPE,
    ),
]
