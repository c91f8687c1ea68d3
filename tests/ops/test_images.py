"""What the records of the image ops cannot say."""

import numpy as np
import pytest

import symgraph as sg


def test_a_random_crop_takes_every_block_and_passes_its_gradient_there():
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("batch", 3, 4))
    block = sd.image.random_crop(x, (None, 2, 2))
    [gradient] = sd.grad([x], block.sum())
    data, corners = np.arange(12, dtype="float32").reshape(1, 3, 4), set()
    for _ in range(60):
        results = sd.output({x: data}, [block, gradient])
        row, column = divmod(int(results[block.name][0, 0, 0]), 4)
        assert np.array_equal(results[block.name], data[:, row : row + 2, column : column + 2])
        assert np.array_equal(results[gradient.name], np.isin(data, results[block.name]))
        corners.add((row, column))
    assert corners == set(np.ndindex(2, 3))


def test_grey_and_black_have_finite_gradients():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2, 3))
    image = sd.image
    for y in (image.rgb_to_hsv(x), image.adjust_hue(x, 0.1), image.adjust_saturation(x, 2)):
        [gradient] = sd.grad([x], y.sum())
        assert np.isfinite(gradient.eval({x: [[0.5, 0.5, 0.5], [0, 0, 0]]})).all()


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_a_grid_point_that_is_nan_gives_nan_and_harms_no_other(method, padding):
    sd = sg.SameDiff()
    grid = np.array([[[np.nan, 0], [0, 0]]])
    y = sd.image.grid_sample(np.ones((1, 5, 5, 1)), grid, method=method, padding=padding)
    np.testing.assert_allclose(y.eval().ravel(), [np.nan, 1])
