"""Named sizes far from the compiler's guess, and positions that take no memory."""

import tracemalloc

import numpy as np
import pytest
from scipy import special

import symgraph as sg

KERNEL = np.cos(np.arange(400.0))


def convolved(sd, x):
    return sd.cnn.conv1d(x.reshape((1, 1, -1)), sd.constant("w", KERNEL.reshape(-1, 1, 1)))[0, 0]


@pytest.mark.parametrize(
    ("build", "reference", "lengths"),
    [
        (lambda sd, x: sd.math.exp(x[256:]), lambda x: np.exp(x[256:]), [9000, 257, 256, 3]),
        (lambda sd, x: x[-4:20] * 2, lambda x: x[-4:20] * 2, [22, 3, 300]),
        (lambda sd, x: x[300::7].sum(), lambda x: x[300::7].sum(), [9000, 301, 5]),
        (
            lambda sd, x: sd.nn.softmax(x.reshape((-1, 512))),
            lambda x: special.softmax(x.reshape(-1, 512), -1),
            [512, 51200],
        ),
        (convolved, lambda x: np.correlate(x, KERNEL), [400, 3001]),
    ],
)
def test_a_size_that_is_zero_for_short_inputs(build, reference, lengths):
    sd = sg.SameDiff()
    y = build(sd, sd.placeholder("x", ("n",), "float64"))
    function = sd.compile([y])
    for length in lengths:
        x = np.sin(np.arange(length) ** 2.0)
        np.testing.assert_allclose(function({"x": x})[y.name], reference(x), atol=1e-11)


@pytest.mark.parametrize(
    "build",
    [
        lambda sd, x: sd.argmax(x, 0),
        lambda sd, x: sd.nn.dropout(x, 0.5).sum(),
        lambda sd, x: (sd.range(x.shape[0]) * x).sum(),
        lambda sd, x: (sd.linspace(0.0, 1.0, x.shape[0]) * x).sum(),
    ],
)
def test_new_lengths_take_no_memory_of_their_order(build):
    sd = sg.SameDiff(seed=0)
    function = sd.compile([build(sd, sd.placeholder("x", ("n",)))], training=True)
    x = np.ones(500_000, "float32")
    function({"x": x})
    tracemalloc.start()
    try:
        for shorter in range(1, 9):
            function({"x": x[shorter:]})
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "float32", "float64"])
def test_a_range_under_views_and_gathers(dtype):
    def views(numbers, take, picks):
        table = numbers.reshape((-1, 6))
        return [
            numbers[::-1],
            numbers[5::3],
            table.T,
            table[:, 1:4].max(1),
            take(numbers, picks, 0),
            take(table, picks, 0),
            take(table, picks, 1),
        ]

    sd = sg.SameDiff()
    x, picks = sd.placeholder("x", ("n", 6)), sd.placeholder("picks", (11,), "int64")
    outputs = views(sd.range(x.shape[0] * 6, dtype=dtype), sd.gather, picks)
    function = sd.compile(outputs)
    for rows in (7, 40_001):
        feeds = {"x": np.zeros((rows, 6)), "picks": np.arange(11) * 5 % 12 - 6}
        expected = views(np.arange(rows * 6, dtype=dtype), np.take, feeds["picks"])
        for result, array in zip(function(feeds).values(), expected, strict=True):
            np.testing.assert_array_equal(result, array, strict=True)
