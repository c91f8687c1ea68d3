"""SciPy's entropies of probabilities that have rounded to 0 or 1, against derivations."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.special import expit, softmax

import symgraph as sg

Z = np.array([-800.0, 0.0, 800.0])
HALF, LOG_HALF = 0.5, np.log(0.5)
SHARES = np.array([0.5, 0.0, 0.5])

CASES = {
    "xlogy": (lambda z: special.xlogy(2, expit(z)), 2 * (LOG_HALF - 800), [2, 1, 0]),
    "complement": (lambda z: special.xlogy(2, 1 - expit(z)), 2 * (LOG_HALF - 800), [0, -1, -2]),
    "xlog1py": (lambda z: special.xlog1py(2, -expit(z)), 2 * (LOG_HALF - 800), [0, -1, -2]),
    "poisson": (lambda z: special.xlogy(np.arange(3), np.exp(z)), 1600, [0, 1, 2]),
    "entr": (lambda z: special.entr(softmax(z)), 0, [0, 0, 0]),
    "entropy": (lambda z: stats.entropy(softmax(z)), 0, [0, 0, 0]),
    "rel_entr": (lambda z: special.rel_entr(SHARES, softmax(z)), LOG_HALF + 800, [-0.5, 0, 0.5]),
    "kl_div": (lambda z: special.kl_div(SHARES, softmax(z)), LOG_HALF + 800, [-0.5, 0, 0.5]),
    "reverse": (lambda z: special.rel_entr(softmax(z), HALF), -LOG_HALF, [0, 0, 0]),
    "both": (lambda z: special.rel_entr(softmax(z), softmax(-z)), 1600, [-1, 0, 1]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient(name):
    function, value, slope = CASES[name]
    sd = sg.SameDiff()
    z = sd.var("z", Z)
    y = sd.call(function, z).sum()
    np.testing.assert_allclose(y.eval(), value, atol=1e-12)
    np.testing.assert_allclose(sd.grad(z, of=y).eval(), slope, atol=1e-12)
