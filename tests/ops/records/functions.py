import numpy as np
from scipy import special

from tests.ops.record import FLOATS, binary, unary

REAL = (*FLOATS, "int32")
POSITIVE, UNIT = (0.2, 4), (-0.9, 0.9)


def function(name, reference, domain=(-2, 2)):
    return unary(
        f"sd.math.{name}",
        reference,
        domain=domain,
        dtypes=REAL,
        result_dtype=lambda dtype: np.result_type(dtype, np.float16),
    )


RECORDS = [
    function("sqrt", np.sqrt, POSITIVE),
    function("rsqrt", lambda x: 1 / np.sqrt(x), POSITIVE),
    function("exp", np.exp),
    function("expm1", np.expm1),
    function("log", np.log, POSITIVE),
    function("log1p", np.log1p, (-0.8, 4)),
    function("sin", np.sin),
    function("cos", np.cos),
    function("tan", np.tan, (-1.3, 1.3)),
    function("asin", np.arcsin, UNIT),
    function("acos", np.arccos, UNIT),
    function("atan", np.arctan),
    function("sinh", np.sinh),
    function("cosh", np.cosh),
    function("tanh", np.tanh),
    function("asinh", np.arcsinh),
    function("acosh", np.arccosh, (1.2, 4)),
    function("atanh", np.arctanh, UNIT),
    function("erf", special.erf),
    function("erfc", special.erfc),
    binary("sd.math.atan2", np.arctan2, dtypes=REAL),
]
