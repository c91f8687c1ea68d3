"""`sd.random` against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

import symgraph as sg

CONTINUOUS = {
    "uniform": ((-1, 3), stats.uniform(-1, 4)),
    "normal": ((1, 2), stats.norm(1, 2)),
    "normal_truncated": ((1, 2), stats.truncnorm(-2, 2, 1, 2)),
    "log_normal": ((1, 0.5), stats.lognorm(0.5, scale=np.e)),
    "exponential": ((4,), stats.expon(scale=0.25)),
}
DISCRETE = {
    "bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "binomial": ((6, 0.4), stats.binom(6, 0.4)),
}


def draws(name, parameters, dtype, compiled):
    """Two nodes in each of two runs."""
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("count",))
    nodes = [getattr(sd.random, name)(*parameters, ("count",), dtype) for _ in range(2)]
    run = sd.compile(nodes) if compiled else lambda feeds: sd.output(feeds, nodes)
    return np.array(
        [list(run({x: np.zeros(20_000, "float32")}).values()) for _ in range(2)]
    ).reshape(4, -1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CONTINUOUS | DISCRETE)
def test_distribution(name, dtype):
    parameters, expected = (CONTINUOUS | DISCRETE)[name]
    values = draws(name, parameters, dtype, compiled=False)
    assert values.dtype == dtype
    np.testing.assert_allclose(draws(name, parameters, dtype, compiled=True), values, 1e-5, 1e-5)
    np.testing.assert_allclose(np.corrcoef(values), np.eye(4), atol=0.03)
    if name in CONTINUOUS:
        assert stats.kstest(values.ravel(), expected.cdf).pvalue > 1e-3
    else:
        counts = np.bincount(values.ravel().astype(int))
        assert stats.chisquare(counts, expected.pmf(range(len(counts))) * values.size).pvalue > 1e-3


def test_draws_are_reparameterised():
    sd = sg.SameDiff(seed=0)
    scale = sd.var("scale", np.array([0.5, 2.0]))
    for y, power in [(sd.random.normal(0, scale), 1), (sd.random.exponential(scale), -1)]:
        slope = sd.grad(scale, of=y.sum())
        results = sd.output({}, [y, slope])
        np.testing.assert_allclose(results[slope.name], power * results[y.name] / scale.value)
