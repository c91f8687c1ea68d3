"""Only the cases without chance; tests/core/test_distributions.py has the others."""

import numpy as np

import symgraph as sg
from tests.ops.record import Bad, BadData, Edge, Record, Sample


def located(name, finish):
    return Record(
        f"sd.random.{name}",
        lambda mean, stddev: finish(mean),
        [Sample((3,), stddev=0)],
        [Bad(sg.InvalidArgumentError, (3,), stddev=-1), Bad(sg.ShapeError, (3,), shape=(2,))],
    )


RECORDS = [
    located("normal", np.positive),
    located("normal_truncated", np.positive),
    located("log_normal", np.exp),
    Record(
        "sd.random.uniform",
        np.positive,
        [Sample((3,))],
        [Bad(sg.DataTypeError, (3,), dtype="int32")],
        call=lambda function, x, **options: function(x, x, **options),
    ),
    Record(
        "sd.random.exponential",
        np.zeros_like,
        [Edge([np.inf, np.inf])],
        [BadData(sg.InvalidArgumentError, [0.0])],
    ),
    Record(
        "sd.random.bernoulli",
        np.positive,
        [Edge([0.0, 1.0])],
        [BadData(sg.InvalidArgumentError, [1.5])],
    ),
    Record(
        "sd.random.binomial",
        lambda trials, p: (trials * p).astype(p.dtype),
        [Edge([5, 7], [0.0, 1.0])],
        [BadData(sg.InvalidArgumentError, [-1], [0.5]), Bad(sg.DataTypeError, [1.5], [0.5])],
    ),
    Record(
        "binomial",
        lambda seed, trials, p: (trials * p).astype("int64"),
        [Edge([3], [5, 7], [0.0, 1.0])],
    ),
]
