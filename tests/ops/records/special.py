import numpy as np
from scipy import special

import symgraph as sg
from tests.ops.record import FLOATS, Bad, Record, Sample, binary, same_dtype, unary

POSITIVE = (0.2, 4)
REAL = {"dtypes": (*FLOATS, "int32"), "result_dtype": lambda d: np.result_type(d, np.float16)}
PAIRS = [Sample((3, 7), (3, 7)), Sample((2, 1), (3,)), Sample((), ()), Sample((0, 2), (1, 2))]


def wide(function):
    return lambda *arrays, **options: function(*(x.astype(float) for x in arrays), **options)


def mills(x):
    finite = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) / special.ndtr(x)
    return np.where(x == -np.inf, np.inf, finite)


def difference(x, step, order=0):
    return special.polygamma(order, x + step) - special.polygamma(order, x)


RECORDS = [
    unary("log2", np.log2, domain=POSITIVE, **REAL),
    unary("log10", np.log10, domain=POSITIVE, **REAL),
    unary("cbrt", np.cbrt, domain=POSITIVE, **REAL),
    unary("trunc", wide(np.trunc), result_dtype=same_dtype),
    binary("hypot", np.hypot, **REAL),
    binary("logaddexp", np.logaddexp, **REAL),
    unary("gamma", wide(special.gamma), domain=POSITIVE, result_dtype=same_dtype),
    Record("beta", wide(special.beta), PAIRS, domain=POSITIVE, roundings=32, **REAL),
    unary("ndtr", wide(special.ndtr), **REAL),
    unary("erfinv", wide(special.erfinv), domain=(-0.9, 0.9), result_dtype=same_dtype),
    unary("erfcinv", wide(special.erfcinv), domain=(0.1, 1.9), result_dtype=same_dtype),
    Record("exceptional", np.copy, [Sample((3, 2))], dtypes=["bool"]),
    binary("sd.math.xlogy", wide(special.xlogy), domain=POSITIVE, **REAL),
    unary("sd.math.log_ndtr", wide(special.log_ndtr), **REAL),
    unary("inverse_mills_ratio", wide(mills), result_dtype=same_dtype),
    unary("sd.math.ndtri", wide(special.ndtri), domain=(0.1, 0.9), result_dtype=same_dtype),
    unary("sd.math.i0e", wide(special.i0e), **REAL),
    unary("sd.math.i1e", wide(special.i1e), **REAL),
    Record(
        "sd.math.betaln",
        wide(special.betaln),
        [*PAIRS, Sample([12.0, 30.0, -0.5], [0.5, 11.0, 1.25])],
        [Bad(sg.ShapeError, (2, 3), (2,))],
        domain=POSITIVE,
        roundings=32,  # Both sides subtract logarithms of gamma functions that reach 9.
        **REAL,
    ),
    Record(
        "polygamma_difference",
        wide(difference),
        [Sample((3,), (3,)), Sample((2, 1), (3,), order=1)],
        [Bad(sg.InvalidArgumentError, (2,), (2,), order=-1)],
        domain=POSITIVE,
        result_dtype=same_dtype,
    ),
]
