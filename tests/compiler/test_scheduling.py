"""Choices of tiles that only some sizes bring about, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import symgraph as sg


@pytest.mark.parametrize(("side", "stride"), [(7, 1), (14, 1), (15, 2)])
def test_a_small_image_with_many_channels(side, stride):
    rng = np.random.default_rng(0)
    shapes = (1, side, side, 80), (1, 1, 80, 600), (3, 3, 1, 600), (1, 1, 600, 40)
    image, expand, taps, project = (rng.normal(size=shape) for shape in shapes)
    sd = sg.SameDiff()
    x = sd.placeholder("x", image.shape, "float64")
    y = sd.nn.relu(sd.cnn.conv2d(x, sd.var("expand", expand), data_format="NHWC"))
    settings = {"stride": stride, "padding": 1, "groups": 600, "data_format": "NHWC"}
    y = sd.nn.relu(sd.cnn.conv2d(y, sd.var("taps", taps), **settings))
    y = sd.cnn.conv2d(y, sd.var("project", project), data_format="NHWC")

    padded = np.pad(np.maximum(image @ expand[0, 0], 0), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = sliding_window_view(padded, (3, 3), (1, 2))[:, ::stride, ::stride]
    expected = np.maximum(np.einsum("nyxcij,ijc->nyxc", windows, taps[:, :, 0]), 0) @ project[0, 0]
    np.testing.assert_allclose(sd.compile(y)({x: image})[y.name], expected, atol=1e-9)
