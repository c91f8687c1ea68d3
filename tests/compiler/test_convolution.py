"""Convolutions large enough to be tiled and threaded, against the interpreter."""

import numpy as np
import pytest

import symgraph as sg


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("stride", "groups", "kernel"), [(1, 1, 2), (2, 2, 3), (1, 8, 2)])
def test_a_block_and_its_gradients(data_format, stride, groups, kernel):
    shape = (18, 20, 8) if data_format == "NHWC" else (8, 18, 20)
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("batch", *shape), "float64")
    w = sd.var("w", shape=(3, 3, 8 // groups, 8), init="xavier", dtype="float64")
    y = sd.cnn.conv2d(x, w, stride=stride, padding="same", groups=groups, data_format=data_format)
    y = sg.BatchNormalization(data_format.index("C"))(y, training=True)
    y = sd.cnn.max_pooling2d(sd.nn.relu(y), kernel, 2, data_format=data_format)
    outputs = [y, *sd.grad([x, w], of=(y * y).sum())]
    feeds = {x: np.random.default_rng(0).normal(size=(21, *shape))}
    expected = sd.output(feeds, outputs)
    for name, result in sd.compile(outputs)(feeds).items():
        np.testing.assert_allclose(result, expected[name], atol=1e-9)


def test_a_value_that_stays_in_registers_is_not_prefetched():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2048, 128), "float64")
    ratio = x / 3
    y = sd.math.exp(x - (ratio * ratio).sum(1, keepdims=True) - ratio.max(1, keepdims=True))
    feeds = {x: np.random.default_rng(0).normal(size=x.shape)}
    np.testing.assert_allclose(sd.compile(y)(feeds)[y.name], y.eval(feeds))
