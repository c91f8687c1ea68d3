import numpy as np
from scipy import special

import symgraph as sg
from tests.ops.record import NUMBERS, Bad, same_dtype, unary

RECORDS = [
    unary(
        "sd.nn.relu",
        lambda x: np.maximum(x, 0),
        dtypes=NUMBERS,
        bad=[Bad(sg.DataTypeError, [True])],
    ),
    unary("sd.nn.sigmoid", special.expit, result_dtype=same_dtype),
    unary("sd.nn.softplus", lambda x: np.logaddexp(0, x)),
]
