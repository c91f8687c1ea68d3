"""Threads take rows that never mix through a whole loop. NumPy's loops give the expected values."""

import signal

import numpy as np
import pytest

import symgraph as sg
from symgraph.compiler.execute import binding, parted_loops
from symgraph.core.errors import OutOfRangeError
from symgraph.runtime import threads

WIDTH = 48


@pytest.fixture
def parts(monkeypatch):
    """The number of parts of each parted loop, as it is bound for three threads."""
    found = []

    def noted(*arguments):
        tiling = parted_loops.parted_tiling(*arguments)
        found.extend([tiling.parts] if tiling else [])
        return tiling

    monkeypatch.setattr(binding, "parted_tiling", noted)
    monkeypatch.setattr(threads, "requested", 3)
    return found


STEPS = {
    "rows apart": (True, lambda m, h, row, u: m.tanh(h @ u + row)),
    "columns reversed": (True, lambda m, h, row, u: m.tanh(h[:, ::-1] @ u + row)),
    "a sequence reversed": (True, lambda m, h, row, u: m.tanh(h @ u + row[::-1])),
    "rows reversed": (False, lambda m, h, row, u: m.tanh(h[::-1] @ u + row)),
    "the first row for all": (False, lambda m, h, row, u: m.tanh(h @ u + row * h[0])),
    "a sum over rows": (False, lambda m, h, row, u: m.tanh(h @ u + row * h.sum(0) / 99)),
}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("case", STEPS)
def test_only_rows_that_never_mix_go_their_own_ways(parts, case, reverse):
    (is_parted, step), random, sd = STEPS[case], np.random.default_rng(0), sg.SameDiff()
    x, u = (
        sd.placeholder("x", ("time", "batch", WIDTH), "float64"),
        sd.placeholder("u", (WIDTH, WIDTH), "float64"),
    )
    outputs = sd.scan(lambda h, row: (step(sd.math, h, row, u), h * 2), x[0], x, reverse=reverse)
    function = sd.compile(list(outputs))
    for shape in [(61, 23), (40, 50)]:  # each call has other weights to pack
        xs, weights = random.normal(size=(*shape, WIDTH)), random.normal(size=(WIDTH, WIDTH)) / 9
        last, stacked = function({x: xs, u: weights}).values()
        h = xs[0]
        for time in range(len(xs))[:: -1 if reverse else 1]:
            np.testing.assert_allclose(stacked[time], h * 2, atol=1e-10)
            h = step(np, h, xs[time], weights)
        np.testing.assert_allclose(last, h, atol=1e-10)
    assert parts == [3, 3] * is_parted


def test_a_parted_loop_within_a_loop_packs_each_new_weight(parts):
    random, sd = np.random.default_rng(1), sg.SameDiff()
    xs, us = random.normal(size=(51, 20, WIDTH)), random.normal(size=(3, WIDTH, WIDTH)) / 9
    x, u = sd.placeholder("x", ("time", "batch", WIDTH), "float64"), sd.var("u", us)

    def layer(start, weights):
        return sd.scan(lambda h, row: (sd.math.tanh(h @ weights.T + row), h), start, x)[0], start

    [result] = sd.compile([sd.scan(layer, x[0], u)[0]])({x: xs}).values()
    h = xs[0]
    for weights in us:
        for row in xs:
            h = np.tanh(h @ weights.T + row)
    np.testing.assert_allclose(result, h, atol=1e-10)
    assert parts == [3]


def test_a_long_loop_goes_on_from_stretch_to_stretch(parts):
    sd = sg.SameDiff()
    x, steps = sd.placeholder("x", ("n",), "float64"), sd.placeholder("steps", ("time",), "float64")
    function = sd.compile([sd.scan(lambda v, step: (step - v, v), x, steps)[0]])
    start, sequence = np.arange(20_000.0), np.arange(12_001.0)
    [result] = function({x: start, steps: sequence}).values()
    np.testing.assert_array_equal(result, 6000 - start)
    assert parts == [3]


def test_a_parted_loop_yields_to_ctrl_c(parts):
    sd = sg.SameDiff()
    x, steps = sd.placeholder("x", ("n",), "float64"), sd.placeholder("steps", ("time",), "bool")
    function = sd.compile([sd.scan(lambda v, _: (sd.math.sin(v), v), x, steps)[0]])
    brief = {x: np.ones(10**5), steps: np.zeros(2, bool)}
    function(brief)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            function(brief | {steps: np.zeros(10**7, bool)})
    finally:
        signal.signal(signal.SIGVTALRM, before)
    np.testing.assert_allclose(*function(brief).values(), np.sin(np.sin(1)))
    assert parts == [3, 3]


def test_a_bad_index_in_the_last_part_is_reported(parts):
    sd = sg.SameDiff()
    table, words = sd.var("table", np.arange(5.0)), sd.placeholder("words", ("time", "n"), "int64")
    start = sd.placeholder("start", ("n",), "float64")
    last, _ = sd.scan(lambda v, row: (sd.math.sin(v) + sd.gather(table, row), v), start, words)
    indices = np.zeros((30, 3000), np.int64)
    indices[20, -1] = 5
    with pytest.raises(OutOfRangeError):
        sd.compile([last])({words: indices, start: np.zeros(3000)})
    assert parts == [3]


@pytest.mark.parametrize("case", STEPS)
def test_a_small_batch_of_known_size_is_parted_too(parts, case):
    (is_parted, step), random, sd = STEPS[case], np.random.default_rng(0), sg.SameDiff()
    xs, weights = random.normal(size=(200, 9, WIDTH)), random.normal(size=(WIDTH, WIDTH)) / 9
    x, u = sd.placeholder("x", xs.shape, "float64"), sd.var("u", weights)
    last, _ = sd.scan(lambda h, row: (step(sd.math, h, row, u), h), x[0], x)
    h = xs[0]
    for row in xs:
        h = step(np, h, row, weights)
    np.testing.assert_allclose(*sd.compile([last])({x: xs}).values(), h, atol=1e-10)
    assert parts == [3] * is_parted
