import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, Bad, Record, Sample

RECORDS = [
    Record(
        "sd.scalar",
        lambda value, dtype="float32": np.array(value, dtype),
        [
            Sample(value=0.1),
            Sample(value=0.1, dtype="float64"),
            Sample(value=-np.inf, dtype="float16"),
            Sample(value=2**62 + 1, dtype="int64"),
            Sample(value=True, dtype="bool"),
        ],
        [
            Bad(sg.DataTypeError, value=256, dtype="uint8"),
            Bad(sg.DataTypeError, value=0.5, dtype="int32"),
            Bad(sg.InvalidArgumentError, value="3"),
            Bad(sg.InvalidArgumentError, value=None),
        ],
        dtypes=["float32"],
    ),
    Record(
        "arange",
        lambda length, dtype: np.arange(length, dtype=dtype),
        [Sample(length=19, dtype="int32"), Sample(length=0, dtype="float32")],
        [
            Bad(sg.ShapeError, length=-1, dtype="int32"),
            Bad(sg.DataTypeError, length=1, dtype="bool"),
        ],
        dtypes=["float32"],
    ),
    Record("sd.zeros_like", np.zeros_like, [Sample((2, 3)), Sample(())], dtypes=EVERY_DTYPE),
    Record("sd.ones_like", np.ones_like, [Sample((2, 3)), Sample((0,))], dtypes=EVERY_DTYPE),
]
