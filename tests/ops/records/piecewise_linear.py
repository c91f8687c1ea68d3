import numpy as np

import symgraph as sg
from tests.ops.record import SPECIAL, Bad, BadData, Edge, Record, Sample, same_dtype

POINTS = [-1.5, -0.25, 0.5, 0.75, 1.25]

RECORDS = [
    Record(
        "find_interval",
        lambda x, points: np.maximum(np.searchsorted(points, x, "right") - 1, 0),
        [Sample((7,), POINTS), Edge(POINTS, POINTS)],
        dtypes=("float64",),
    ),
    Record(
        "sd.math.interp",
        np.interp,
        [
            Sample((2, 3), POINTS, (5,)),
            Sample([-2.0, 0.0, 2.0], POINTS, (5,), (), ()),
            Sample((), [0.25], (1,), left=3.0),
            Edge(SPECIAL, [-1.0, -1.0, 0.5, 0.5, 3.0, 3.0], (6,)),
            Edge(SPECIAL, [-3.0, -1.0, 0.25, 1.0, 3.0], [-np.inf, 1.0, np.inf, 2.0, np.nan]),
        ],
        [
            Bad(sg.ShapeError, (3,), (2,), (3,)),
            Bad(sg.ShapeError, (3,), (2, 2), (2,)),
            Bad(sg.ShapeError, (3,), (0,), (0,)),
            BadData(sg.InvalidArgumentError, (3,), [1.0, 0.0], (2,)),
            Bad(sg.ShapeError, (3,), (2,), (2,), (3,)),
        ],
        ("float64", "float32"),
        result_dtype=same_dtype,
        roundings=16,
    ),
]
