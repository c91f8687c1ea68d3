import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, NUMBERS, Bad, BadData, binary, unary

ON_BOOLS = [Bad(sg.DataTypeError, [True])]

RECORDS = [
    binary("sd.math.add", np.add, dtypes=EVERY_DTYPE),
    binary("sd.math.sub", np.subtract, dtypes=NUMBERS, bad=[Bad(sg.DataTypeError, [True], [True])]),
    binary("sd.math.mul", np.multiply, dtypes=EVERY_DTYPE),
    binary("sd.math.div", np.divide, dtypes=EVERY_DTYPE, domain=(0.5, 4)),
    binary("sd.math.floor_div", np.floor_divide, dtypes=NUMBERS, domain=(-9, 9)),
    binary("sd.math.floor_mod", np.remainder, dtypes=NUMBERS, domain=(-9, 9)),
    binary(
        "sd.math.pow",
        np.power,
        dtypes=NUMBERS,
        domain=(0.5, 3),
        bad=[BadData(sg.InvalidArgumentError, [2], [-1])],
    ),
    binary("sd.math.max", np.maximum, dtypes=EVERY_DTYPE),
    binary("sd.math.min", np.minimum, dtypes=EVERY_DTYPE),
    unary("sd.math.neg", np.negative, dtypes=NUMBERS, bad=ON_BOOLS),
    unary("sd.math.abs", np.abs, dtypes=EVERY_DTYPE),
    unary("sd.math.sign", np.sign, dtypes=NUMBERS, bad=ON_BOOLS),
    unary("sd.math.square", np.square, dtypes=NUMBERS),
    unary("sd.math.reciprocal", lambda x: 1 / x, dtypes=NUMBERS, domain=(0.5, 4)),
    unary("sd.math.floor", np.floor, dtypes=NUMBERS),
    unary("sd.math.ceil", np.ceil, dtypes=NUMBERS),
    unary("sd.math.round", np.rint, dtypes=NUMBERS),
]
