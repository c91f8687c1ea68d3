import numpy as np
from scipy import stats

from tests.ops.record import Record, Sample

RECORDS = [
    Record(
        "standard_normal",
        lambda radius, angle: stats.rayleigh.ppf(radius) * np.cos(np.pi * angle),
        [Sample((2, 3), (2, 3))],
        dtypes=("float64", "float32"),
        domain=(0.05, 0.95),
        result_dtype=np.dtype,
    ),
    Record(
        "truncated_normal",
        lambda draws: stats.truncnorm.ppf(draws, -2, 2),
        [Sample((2, 3))],
        dtypes=("float64", "float32"),
        domain=(0.05, 0.95),
        result_dtype=np.dtype,
    ),
]
