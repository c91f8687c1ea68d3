"""Activations that the backward pass computes again, against the interpreter."""

import numpy as np
import pytest

import symgraph as sg


@pytest.mark.parametrize("groups", [1, 16])
def test_an_activation_between_two_convolutions(groups):
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", (16, 24, 24, 16), "float64")
    weights = [
        sd.var(f"w{index}", shape=(kernel, kernel, width, 16), init="xavier", dtype="float64")
        for index, (kernel, width) in enumerate([(1, 16), (3, 16 // groups), (1, 16)])
    ]
    y = x
    for w in weights:
        y = sd.cnn.conv2d(y, w, padding="same", groups=16 // w.shape[2], data_format="NHWC")
        y = sd.nn.relu6(sg.BatchNormalization()(y, training=True))
    loss = (y * x).sum()
    outputs = [loss, *sd.grad(weights, of=loss)]
    feeds = {x: np.random.default_rng(0).normal(size=x.shape)}
    expected = sd.output(feeds, outputs)
    for name, result in sd.compile(outputs)(feeds).items():
        np.testing.assert_allclose(result, expected[name], atol=1e-9)


@pytest.mark.parametrize("shape", [(2, 256, 256), ("b", "n", "n")])
def test_a_large_value_that_a_scalar_statement_reads(shape):
    sd, given = sg.SameDiff(), np.random.default_rng(0).normal(size=(2, 256, 256))
    x = sd.placeholder("x", shape, "float64")

    def function(x):
        powers = np.exp(x)
        return [powers.sum(-1), powers[0, 0, 0] * powers.sum()]

    for pair in zip(sd.compile(function(x))({x: given}).values(), function(given), strict=True):
        np.testing.assert_allclose(*pair)
