"""Whole functions that were written for arrays, against themselves on arrays and differences."""

import numpy as np
import pytest

import symgraph as sg
from benchmarks.spellings.numpy_functions import FUNCTIONS

NEED_CALL = {"mixture_likelihood", "pendulum", "smoothed", "markov_chain"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_runs_differentiates_and_prints(name):
    function, shapes = FUNCTIONS[name]
    random = np.random.default_rng(0)
    arrays, steps = ([random.normal(size=shape) for shape in shapes] for _ in range(2))
    expected = function(*arrays)
    weights = random.normal(size=np.shape(expected))

    sd = sg.SameDiff()
    inputs = [sd.var(f"x{i}", array) for i, array in enumerate(arrays)]
    y = sd.call(function, *inputs)
    value, *slopes = sd.compile([y, *sd.grad(inputs, of=(y * weights).sum())])({}).values()
    np.testing.assert_allclose(value, expected, rtol=1e-9)

    def moved(distance):
        points = (x + distance * step for x, step in zip(arrays, steps, strict=True))
        return np.sum(function(*points) * weights)

    along = sum(np.sum(slope * step) for slope, step in zip(slopes, steps, strict=True))
    np.testing.assert_allclose(along, (moved(1e-6) - moved(-1e-6)) / 2e-6, rtol=1e-5)
    assert all(x.name in str(y) for x in inputs)
    if name not in NEED_CALL:
        np.testing.assert_allclose(function(*inputs).eval(), expected, rtol=1e-9)
