"""`sd.math` where the plain formula, or its gradient, would divide 0 by 0."""

import numpy as np
import pytest
from scipy import special

AT_ZERO = {
    "entropy": (lambda m, x: m.entropy(x), 0, 0),
    "euclidean_distance": (lambda m, x: m.euclidean_distance(x, 0), 0, 0),
    "jaccard_distance": (lambda m, x: m.jaccard_distance(x, 0), 0, 0),
    "cosine_similarity": (lambda m, x: m.cosine_similarity(x, x), 0, 0),
    "clip_by_norm": (lambda m, x: m.clip_by_norm(x, 1), 0, 1),
    "standardize": (lambda m, x: m.standardize(x + 0.1), 0, 0),
    "rational_tanh": (lambda m, x: m.rational_tanh(x), 0, 1.7159 * 2 / 3),
}


@pytest.mark.parametrize("name", AT_ZERO)
def test_value_and_slope_at_zero(sd, run, name):
    function, value, slope = AT_ZERO[name]
    x = sd.var("x", np.zeros(3))
    y = function(sd.math, x)
    gradient = sd.grad(x, of=y.sum())
    results = run(sd, {}, [y, gradient])
    np.testing.assert_allclose(results[y.name], value, atol=1e-12)
    np.testing.assert_allclose(results[gradient.name], slope, atol=1e-12)


def test_a_confusion_matrix_takes_its_size_from_the_data(sd, run):
    labels = sd.placeholder("labels", ("count",), "int32")
    sd.math.confusion_matrix(labels, labels[::-1], name="matrix")
    result = run(sd, {"labels": [0, 2, 2]}, ["matrix"])["matrix"]
    assert result.tolist() == [[0, 0, 1], [0, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize("largest", [1, 1e4, 1e18])
def test_mod_is_exact(sd, run, largest):
    x, y = (np.random.default_rng(0).uniform(-1, 1, (2, 999)) * [[largest], [1]]).astype("float32")
    sd.math.mod(x, y, name="rest")
    np.testing.assert_array_equal(run(sd, {}, ["rest"])["rest"], np.fmod(x, y))


def test_trigamma_over_its_range(sd):
    x = np.array([-20.5, -10, -0.3, 0, 1e-9, 0.5, 7, 1e9, np.inf, np.nan])
    np.testing.assert_allclose(sd.math.polygamma(1, x).eval(), special.polygamma(1, x), 2e-15)
