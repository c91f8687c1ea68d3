import numpy as np
import pytest

import symgraph as sg
from symgraph.editing.batch_norm import follow_the_flag


def layer(sd, x):
    return sg.BatchNormalization(momentum=0.75, name="norm", unbiased=True)(x)


def switched(sd, x):
    variance = sd.constant("norm/moving_variance", np.ones(2))
    y = sd.nn.batch_norm(x, sd.constant("mean", np.zeros(2)), variance)
    follow_the_flag(sd.graph, [y.op], 0.75, unbiased=True)
    return y


@pytest.mark.parametrize("define", [layer, switched])
def test_a_loaded_graph_tracks_the_unbiased_variance(define, tmp_path):
    sd = sg.SameDiff()
    name = define(sd, sd.placeholder("x", ("batch", 3, 2), "float64")).name
    sd.save(tmp_path / "model")
    loaded = sg.SameDiff.load(tmp_path / "model")
    x = np.random.default_rng(0).normal(size=(2, 3, 2))
    y = loaded.output({"x": x}, [name], training=True)[name]
    np.testing.assert_allclose(y, (x - x.mean((0, 1))) / np.sqrt(x.var((0, 1)) + 1e-3))
    expected = 0.75 + 0.25 * x.var((0, 1), ddof=1)
    np.testing.assert_allclose(loaded["norm/moving_variance"].value, expected)
