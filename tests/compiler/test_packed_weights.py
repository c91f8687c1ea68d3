"""Packed copies of weights: when they are made and dropped, and that they change no result."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import symgraph as sg
from symgraph.compiler.execute import weights

DEPTH, COLUMNS = 300, 200
BYTES = 4 * DEPTH * COLUMNS


@pytest.fixture(autouse=True)
def _no_copies(monkeypatch):
    monkeypatch.setattr(weights, "_copies", {})


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def layer(kind):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("batch", DEPTH), "float32")
    w = getattr(sd, kind)("w", normal(0, COLUMNS, DEPTH))
    return sd, w, sd.matmul(x, w.T, name="y")


def assert_product(result, x, w):
    np.testing.assert_allclose(result["y"], x.astype(np.float64) @ w.T, atol=2e-4)


@pytest.mark.parametrize("kind", ["constant", "var"])
def test_batch_sizes_share_one_copy_which_goes_with_the_graph(kind):
    sd, w, y = layer(kind)
    function = sd.compile([y])
    for rows in (20, 64, 131):
        x = normal(rows, rows, DEPTH)
        assert_product(function({"x": x}), x, w.value)
    assert BYTES <= weights.packed_bytes() < 1.1 * BYTES
    del sd, w, y, function
    gc.collect()
    assert weights.packed_bytes() == 0


def test_a_new_value_drops_the_copy_and_is_packed_once_it_stays():
    sd, w, y = layer("var")
    function, x = sd.compile([y]), normal(1, 40, DEPTH)
    function({"x": x})
    for seed in (2, 3, 4):
        w.value = normal(seed, COLUMNS, DEPTH)
        unpacked = function({"x": x})
        assert_product(unpacked, x, w.value)
        assert weights.packed_bytes() == 0
    np.testing.assert_array_equal(function({"x": x})["y"], unpacked["y"])
    assert weights.packed_bytes() >= BYTES


@pytest.mark.parametrize("kind", ["constant", "var"])
def test_writing_into_the_users_arrays_changes_no_weight(kind):
    sd, given, x = sg.SameDiff(), normal(0, DEPTH, COLUMNS), normal(1, 40, DEPTH)
    w = getattr(sd, kind)("w", given)
    function = sd.compile([sd.matmul(sd.placeholder("x", x.shape, "float32"), w, name="y")])
    function({"x": x})
    given += 1
    w.value[...] = 0
    w.eval()[...] = 0
    np.testing.assert_array_equal(w.value, normal(0, DEPTH, COLUMNS))
    assert_product(function({"x": x}), x, w.value.T)


def test_validating_between_steps_sees_the_trained_weights():
    sd = sg.SameDiff()  # large enough for fit to update it in place
    w, x = sd.var("w", normal(0, 1100, 1000) / 30), normal(1, 40, 1000)
    y = sd.matmul(sd.placeholder("x", x.shape, "float32"), w.T, name="y")
    sd.set_loss_variables((y * y).mean())
    sd.set_training_config(sg.TrainingConfig(sg.Adam(0.01)))
    function = sd.compile([y])
    for _ in range(3):
        for _ in range(2):
            assert_product(function({"x": x}), x, w.value)
        assert weights.packed_bytes() > 0
        sd.fit([{"x": x}], progress=False)
        assert weights.packed_bytes() == 0


def test_a_feed_is_never_kept():
    sd, _, y = layer("var")
    function, x, w = sd.compile([y]), normal(1, 40, DEPTH), normal(2, COLUMNS, DEPTH)
    for _ in range(3):
        w += 1
        assert_product(function({"x": x, "w": w}), x, w)
    assert weights.packed_bytes() == 0


def test_training_keeps_no_copy(monkeypatch):
    monkeypatch.setattr(weights.Form, "copy_of", lambda *_: pytest.fail("a weight was packed"))
    sd, _, y = layer("var")
    sd.set_loss_variables((y * y).mean())
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.1)))
    losses = sd.fit([{"x": normal(1, 40, DEPTH)}], epochs=3, progress=False).loss
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("kind", ["constant", "var"])
def test_beyond_the_budget_the_bits_are_the_same(kind, monkeypatch):
    feeds = {"x": normal(1, 40, DEPTH)}
    with monkeypatch.context() as patch:
        patch.setattr(weights, "BUDGET", BYTES - 1)
        unpacked = layer(kind)[0].compile(["y"])
        expected = unpacked(feeds)["y"]
        assert weights.packed_bytes() == 0
    np.testing.assert_array_equal(layer(kind)[0].compile(["y"])(feeds)["y"], expected)


def test_calls_that_race_with_assignments_see_one_whole_value():
    sd, w, y = layer("var")
    function, x = sd.compile([y]), np.ones((40, DEPTH), np.float32)
    w.value = np.zeros(w.shape)

    def work(number):
        if number % 8 == 0:
            w.value = np.full(w.shape, number)
        return np.unique(function({"x": x})["y"]) / DEPTH

    with ThreadPoolExecutor(4) as pool:
        for [value] in pool.map(work, range(200)):
            assert value in range(0, 200, 8)


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize("kind", ["var", "placeholder"])
def test_threads_divide_the_weights_when_rows_are_few(kind, threads, monkeypatch):
    monkeypatch.setattr(sg.runtime.threads, "requested", threads)
    sd, feeds = sg.SameDiff(), {}
    x = sd.placeholder("x", ("batch", 700), "float32")
    values = {"first": normal(1, 700, 1500) / 20, "second": normal(2, 700, 1500) / 20}
    if kind == "var":
        first, second = (sd.var(*item) for item in values.items())
    else:
        first, second = (sd.placeholder(name, (700, 1500), "float32") for name in values)
        feeds = values

    def layer(h):
        return sd.math.tanh(h @ first) @ second.T

    looped = sd.while_loop([0, x], lambda n, h: n < 2, lambda n, h: (n + 1, layer(h)))[1]
    function = sd.compile([twice := layer(layer(x)), looped])
    for rows in (1, 3, 13, 70):
        expected = start = normal(rows, rows, 700)
        for _ in range(2):
            expected = np.tanh(expected.astype(np.float64) @ values["first"]) @ values["second"].T
        results = function({"x": start, **feeds})
        for output in (twice, looped):
            np.testing.assert_allclose(results[output.name], expected, atol=1e-4)
