"""Register-blocked reductions, at sizes that leave part of a block or of a vector over."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import symgraph as sg


def compiled(sd, outputs, feeds):
    results = sd.compile(outputs)(feeds)
    return [results[output.name] for output in outputs]


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize(
    ("size", "channels", "kernel", "stride"), [(13, 40, 3, 1), (23, 19, 5, 2), (17, 16, 7, 1)]
)
def test_a_depthwise_convolution_and_its_weights_gradient(size, channels, kernel, stride, is_known):
    rng = np.random.default_rng(0)
    image = rng.standard_normal((3, size, size + 2, channels), np.float32)
    taps = rng.standard_normal((kernel, kernel, 1, channels), np.float32)
    sd = sg.SameDiff()
    x = sd.placeholder("x", image.shape if is_known else (None, None, None, channels))
    w = sd.var("w", taps)
    y = sd.cnn.conv2d(x, w, stride=stride, groups=channels, data_format="NHWC")
    result, gradient = compiled(sd, [y, sd.grad(w, of=(y * y).sum() / 2)], {x: image})

    windows = sliding_window_view(image.astype(float), (kernel, kernel), (1, 2))
    windows = windows[:, ::stride, ::stride]
    expected = np.einsum("nyxcij,ijc->nyxc", windows, taps[:, :, 0])
    np.testing.assert_allclose(result, expected, atol=2e-5)
    by_taps = np.einsum("nyxcij,nyxc->ijc", windows, expected)
    np.testing.assert_allclose(gradient[:, :, 0], by_taps, atol=1e-3)


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize("shape", [(1, 1001, 53), (7, 9, 35), (5, 333, 20), (2, 70, 1100)])
def test_reductions_down_columns(shape, is_known):
    data = np.random.default_rng(0).standard_normal(shape, np.float32)
    data[0, -1, -1] = np.nan
    sd = sg.SameDiff()
    x = sd.placeholder("x", shape if is_known else (None, None, None))
    wide = data.astype(float)
    for axes in (1, (0, 1)):
        outputs = [(x * x).sum(axes), x.max(axes), (x > 0).sum(axes)]
        expected = [(wide * wide).sum(axes), wide.max(axes), (wide > 0).sum(axes)]
        for result, reference in zip(compiled(sd, outputs, {x: data}), expected, strict=True):
            np.testing.assert_allclose(result, reference, rtol=1e-6)


def test_a_long_sum_down_columns_keeps_its_accuracy():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (200_000, 16))
    [total] = compiled(sd, [x.sum(0)], {x: np.full(x.shape, 0.1, np.float32)})
    np.testing.assert_allclose(total, 20_000, rtol=1e-6)
