import numpy as np

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, INTEGERS, Bad, binary, unary

BITS = ("int64", "bool", "int32", "uint8")
ON_FLOATS = [Bad(sg.DataTypeError, (2,), (2,))]

RECORDS = [
    binary("equal", np.equal, dtypes=EVERY_DTYPE),
    binary("not_equal", np.not_equal, dtypes=EVERY_DTYPE),
    binary("less", np.less, dtypes=EVERY_DTYPE),
    binary("less_equal", np.less_equal, dtypes=EVERY_DTYPE),
    binary("greater", np.greater, dtypes=EVERY_DTYPE),
    binary("greater_equal", np.greater_equal, dtypes=EVERY_DTYPE),
    unary("sd.math.is_nan", np.isnan, dtypes=EVERY_DTYPE),
    unary("sd.math.is_infinite", np.isinf, dtypes=EVERY_DTYPE),
    unary("sd.math.is_finite", np.isfinite, dtypes=EVERY_DTYPE),
    binary("and", np.bitwise_and, dtypes=BITS, domain=(-99, 99), bad=ON_FLOATS),
    binary("or", np.bitwise_or, dtypes=BITS, domain=(-99, 99), bad=ON_FLOATS),
    binary("xor", np.bitwise_xor, dtypes=BITS, domain=(-99, 99), bad=ON_FLOATS),
    unary("not", np.invert, dtypes=BITS, domain=(-99, 99), bad=[Bad(sg.DataTypeError, (2,))]),
    binary("left_shift", np.left_shift, dtypes=INTEGERS, domain=(-9, 70), bad=ON_FLOATS),
    binary("right_shift", np.right_shift, dtypes=INTEGERS, domain=(-9, 12), bad=ON_FLOATS),
]
