import numpy as np

import symgraph as sg
from tests.ops.record import BadData, Record, Sample

RECORDS = [
    Record(
        "size_from_value",
        lambda size: np.empty((size, 0), bool),
        [Sample(3), Sample(0)],
        [BadData(sg.ShapeError, -1)],
        dtypes=["int64"],
    ),
]
