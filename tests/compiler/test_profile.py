"""The profile of compiled code: what it counts, and that it changes nothing."""

import inspect

import numpy as np

import symgraph as sg


def test_a_product_has_its_operations_bytes_and_line():
    sd = sg.SameDiff()
    x, w = sd.placeholder("x", ("batch", 48)), sd.var("w", np.ones((48, 32), np.float32))
    y, line = x @ w, inspect.currentframe().f_lineno
    profile = sd.compile([y]).profile({x: np.ones((20, 48))})
    [row] = profile.rows
    assert (row.name, row.ops, row.runs) == ("kernel 1", y.op.opName, 1)
    assert row.flops == 2 * 20 * 48 * 32
    assert row.bytes == 4 * (20 * 48 + 48 * 32 + 20 * 32)
    assert row.lines == [(__file__, line)]
    assert row.gflops == row.flops / profile.seconds / 1e9
    assert f"test_profile.py:{line}" in repr(profile)


def test_loops_count_their_steps_and_unfused_ops_have_rows():
    sd = sg.SameDiff()
    x, w = sd.placeholder("x", ("steps", 8, 96)), sd.var("w", np.eye(96, dtype=np.float32))
    last, _ = sd.scan(lambda h, row: (sd.math.tanh(h @ w + row), h), x[0], x)
    function, feeds = sd.compile([sd.sort(last)]), {x: np.ones((7, 8, 96))}
    rows = function.profile(feeds).rows
    assert [row.ops for row in rows if row.name == "not fused"] != []
    repeated = [row for row in rows if row.runs == 7]
    assert sum(row.flops for row in repeated) == 7 * 8 * 96 * (2 * 96 + 2)
    assert all(row.name in function.explain(feeds) for row in rows)


def test_it_changes_no_state():
    sd, layer = sg.SameDiff(), sg.BatchNormalization()
    x = sd.placeholder("x", ("batch", 3))
    function = sd.compile([layer(x)], training=True)
    assert function.profile({x: np.arange(12.0).reshape(4, 3)}).rows
    np.testing.assert_array_equal(layer.moving_mean.value, 0)


def test_a_region_that_numpy_takes_over_has_a_row():
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("batch", 3))
    [row] = sd.compile([sd.math.exp(x)]).profile({x: np.ones((0, 3))}).rows
    assert (row.name, row.ops) == ("in NumPy", "exp")
