"""One graph in many threads, and in a forked child."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import softmax

import symgraph as sg


@pytest.fixture(params=["interpreted", "compiled"])
def shared(request, sd):
    """Makes one callable for all threads, which has not run yet."""

    def make(outputs, training=False):
        if request.param == "compiled":
            return sd.compile(outputs, training=training)
        return lambda feeds: sd.output(feeds, outputs, training=training)

    return make


def together(work):
    barrier = threading.Barrier(8)

    def start(number):
        barrier.wait()
        return [work(number) for _ in range(5)]

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(start, range(8)))


def softmax_as_slope(sd):
    x = sd.placeholder("x", ("batch", 300), "float64")
    return sd.grad(x, of=sd.math.log_sum_exp(x, 1).sum())


def test_each_thread_gets_its_own_result(sd, shared):
    slope = softmax_as_slope(sd)
    function = shared([slope])
    data = [np.random.default_rng(i).normal(size=(1 + 150 * (i // 2), 300)) for i in range(8)]
    results = together(lambda number: function({"x": data[number]})[slope.name])
    for x, repeats in zip(data, results, strict=True):
        assert np.allclose(repeats, softmax(x, 1), rtol=1e-12, atol=0)


def test_no_state_update_is_lost(sd, shared):
    layer = sg.BatchNormalization(momentum=0.9)
    function = shared([layer(sd.placeholder("x", (None, 1), "float64"))], training=True)
    together(lambda _: function({"x": [[0], [2]]}))
    assert np.allclose(layer.moving_mean.value, 1 - 0.9**40, rtol=1e-9)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs_and_compiles(sd, shared):
    slope = softmax_as_slope(sd)
    function, x = shared([slope]), np.random.default_rng(0).normal(size=(2000, 300))
    function({"x": x})  # large enough to start the pool

    def work():
        for callable_ in (function, shared([slope, slope * 2])):
            assert np.allclose(callable_({"x": x})[slope.name], softmax(x, 1))

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
