import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, Bad, Record, Sample

RECORDS = [
    Record(
        "sd.matmul",
        np.matmul,
        [
            Sample((3, 4), (4, 2)),
            Sample((4,), (4,)),
            Sample((3,), (2, 3, 2)),
            Sample((2, 2, 3), (3,)),
            Sample((2, 2, 3), (3, 2)),
            Sample((2, 1, 2, 3), (3, 3, 1)),
            Sample((0, 3), (3, 2)),
            Sample((2, 0), (0, 3)),
        ],
        [
            Bad(sg.ShapeError, (2, 3), (2, 3)),
            Bad(sg.ShapeError, (2, 1), (3, 2)),
            Bad(sg.ShapeError, (), (3,)),
            Bad(sg.ShapeError, (2, 1, 1), (3, 1, 1)),
        ],
        dtypes=EVERY_DTYPE,
    ),
]
