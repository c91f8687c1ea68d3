"""Loops and branches run inside one native call. Plain NumPy loops give the expected values."""

import signal

import numpy as np
import pytest

import symgraph as sg
from symgraph.compiler.execute import region
from symgraph.core.errors import OutOfRangeError, ShapeError
from symgraph.runtime import threads

RANDOM = np.random.default_rng(0)


def graph(**shapes):
    """Sizes have names, so that no loop is small enough to be unrolled."""
    sd = sg.SameDiff()
    return sd, *(sd.placeholder(name, shape, "float64") for name, shape in shapes.items())


def natively(function, **feeds):
    """The results, which neither Python's stepping nor NumPy's kernels may have computed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(region, "Interpreter", None)
        results = [*function(feeds).values()]
    assert "not fused: scan" not in function.explain(feeds)
    return results


def assert_close(actual, expected, tolerance=1e-10):
    for result, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(result, wanted, tolerance, tolerance)


def slope_along(loss, x, direction):
    return (loss(x + 1e-6 * direction) - loss(x - 1e-6 * direction)) / 2e-6


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_swaps_keeps_and_stacks_its_carries(reverse):
    sd, x, start = graph(x=("steps", "n"), start=("n",))

    def step(carry, row):
        a, b, c = carry
        following = a * 0.5 + b * row
        return (b, following, c), (following, a, row * c, row.sum() > 0)

    last, stacked = sd.scan(step, (start, -start, start + 1), x, reverse=reverse)
    function = sd.compile([*last, *stacked])
    for steps, n in (1, 3), (4, 1), (5, 19):
        rows, first = RANDOM.normal(size=(steps, n)), RANDOM.normal(size=n)
        carry, results, order = (first, -first, first + 1), [], -1 if reverse else 1
        for row in rows[::order]:
            carry, result = step(carry, row)
            results.append(result)
        expected = [*carry, *zip(*results[::order], strict=True)]
        assert_close(natively(function, x=rows, start=first), expected)
    assert "repeat steps times: scan\n    kernel" in function.explain({x: rows, start: first})
    empty = [*function({x: rows[:0], start: first}).values()]
    assert_close(empty[:3], [first, -first, first + 1])
    assert empty[3].shape == (0, n)


@pytest.mark.parametrize(("batch", "width"), [(3, 5), (40, 130)])
def test_a_recurrent_cell_and_its_gradient(batch, width, monkeypatch):
    monkeypatch.setattr(threads, "requested", 3)
    sd, x, w = graph(x=("steps", "batch", width), w=(width, width))
    states = sd.scan(lambda h, row: (sd.math.tanh(row + h @ w),) * 2, x[0], x)[1]
    loss = (states * states).sum()
    rows = RANDOM.normal(size=(6, batch, width))
    weights, direction = RANDOM.normal(size=(2, width, width)) / width

    def expected(weights):
        h = rows[0]
        return sum(((h := np.tanh(row + h @ weights)) ** 2).sum() for row in rows)

    value, slope = natively(sd.compile([loss, sd.grad(w, of=loss)]), x=rows, w=weights)
    wanted = [expected(weights), slope_along(expected, weights, direction)]
    assert_close([value, (slope * direction).sum()], wanted, 1e-5)


@pytest.mark.parametrize("shape", [(2, 70, 9), (1, 530, 150), (3, 33, 1100)])
def test_a_factor_is_packed_anew_whenever_its_loop_starts(shape, monkeypatch):
    monkeypatch.setattr(threads, "requested", 3)
    heads, depth, columns = shape
    sd, x, w = graph(x=("steps", heads, "rows", depth), w=("layers", *shape))

    def layer(_, weights):
        def step(h, row):
            return h * 0.5 + (row + h @ weights.permute((0, 2, 1))) @ weights, None

        return None, sd.scan(step, x[0] @ weights, x)[0]

    function = sd.compile([sd.scan(layer, None, w)[1]])
    for count in 7, 7, 1:
        rows = RANDOM.normal(size=(3, heads, count, depth))
        layers, expected = RANDOM.normal(size=(2, *shape)) / columns, []
        for weights in layers:
            h = rows[0] @ weights
            for row in rows:
                h = h * 0.5 + (row + h @ weights.swapaxes(1, 2)) @ weights
            expected.append(h)
        assert_close(natively(function, x=rows, w=layers), [expected])


def test_branches_and_loops_nest():
    sd, x = graph(x=("steps", "n"))

    def step(total, row):
        def shrunk():
            return sd.while_loop(row, lambda v: abs(v).sum() > 1, lambda v: v * 0.7)

        total = total + sd.if_cond(row.sum() > 0, shrunk, lambda: sd.cumsum(row, axis=0) * total)
        return total, total.max()

    rows = RANDOM.normal(size=(12, 7))
    total, peaks = rows[0], []
    for row in rows:
        if row.sum() > 0:
            while abs(row).sum() > 1:
                row = row * 0.7
        else:
            row = row.cumsum() * total
        peaks.append((total := total + row).max())
    assert_close(natively(sd.compile([*sd.scan(step, x[0], x)]), x=rows), [total, peaks])


def test_the_gradient_of_a_while_loop_counts_its_steps_first():
    sd, x, limit = graph(x=("n",), limit=())
    _, last = sd.while_loop(
        (limit * 0, x), lambda t, v: t < limit, lambda t, v: (t + 1, sd.math.sin(v) + x)
    )
    function, start = sd.compile([last, sd.grad(x, of=last.sum())]), RANDOM.normal(size=5)
    for steps in 3, 8, 1:
        v, slope = start, 1
        for _ in range(steps):
            v, slope = np.sin(v) + start, np.cos(v) * slope + 1
        assert_close(natively(function, x=start, limit=float(steps)), [v, slope])
    assert_close(function({x: start, limit: 0.0}).values(), [start, np.ones(5)])


def test_the_conditions_of_a_branch_matter_only_if_it_runs():
    sd, x, y, sign = graph(x=("n",), y=("m",), sign=())
    function = sd.compile([sd.if_cond(sign > 0, lambda: (x * y).sum() + x[2], lambda: x.sum())])
    assert natively(function, x=np.ones(2), y=np.ones(5), sign=-1.0) == [2]
    assert natively(function, x=np.ones(3), y=np.ones(3), sign=1.0) == [4]
    assert natively(function, x=np.ones(3), y=np.ones(1), sign=1.0) == [4]
    assert [*function({x: np.ones(2), y: np.ones(0), sign: -1.0}).values()] == [2]
    with pytest.raises(ShapeError):
        function({x: np.ones(3), y: np.ones(5), sign: 1.0})
    with pytest.raises(OutOfRangeError):
        function({x: np.ones(2), y: np.ones(2), sign: 1.0})


def test_a_bad_index_ends_a_loop_with_the_usual_error():
    sd, x = graph(x=("n",))
    first = sd.constant("first", np.int64(0))
    function = sd.compile([sd.while_loop(first, lambda i: sd.gather(x, i) > 0, lambda i: i + 1)])
    with pytest.raises(OutOfRangeError, match="index 3"):
        function({x: np.ones(3)})
    assert natively(function, x=np.array([1.0, 1, -1])) == [2]


@pytest.mark.parametrize("size", ["n", 3])
@pytest.mark.parametrize("cause", ["index 3", "singular", "branch"])
def test_an_error_in_another_carry_ends_the_count_of_steps(size, cause):
    sd, x, limit = graph(x=(size,), limit=())

    def term(i):
        if cause == "singular":
            return sd.linalg.solve((3.0 - i)[None, None], x[:1, None]).sum()
        return sd.if_cond(i > 0, lambda: x[i], x.sum) if cause == "branch" else x[i]

    start = sd.constant("first", np.int64(0)), limit * 0 + 1
    _, last = sd.while_loop(start, lambda i, _: i < limit, lambda i, v: (i + 1, v * term(i)))
    function = sd.compile([sd.grad(x, of=last)])
    expected = {"index 3": [3, 2, 0], "singular": [2 / 3, 0, 0], "branch": [3, 13, 3]}[cause]
    assert_close(natively(function, x=np.array([2.0, 3, 5]), limit=2.0), [np.array(expected)])
    with pytest.raises(sg.SymgraphError, match="singular" if cause == "singular" else "index 3"):
        function({x: np.ones(3), limit: np.inf})


def test_a_singular_matrix_in_a_loop_gives_the_usual_error():
    sd, a, b = graph(a=("steps", "n", "n"), b=("n", 1))
    function = sd.compile([sd.scan(lambda v, m: (sd.linalg.solve(m, v), None), b, a)[0]])
    matrices, v = RANDOM.normal(size=(2, 9, 9)), np.ones((9, 1))
    expected = np.linalg.solve(matrices[1], np.linalg.solve(matrices[0], v))
    assert_close(natively(function, a=matrices, b=v), [expected])
    matrices[1] = 0
    with pytest.raises(ValueError, match="ingular"):
        function({a: matrices, b: v})


def test_python_steps_through_a_body_that_is_not_native():
    sd, x = graph(x=("steps", "n"))
    function = sd.compile([sd.scan(lambda c, row: (sd.sort(c + row), None), x[0], x)[0]])
    rows = RANDOM.normal(size=(2, 4))
    assert_close(function({x: rows}).values(), [np.sort(np.sort(2 * rows[0]) + rows[1])])
    assert "not fused: scan" in function.explain({x: rows})


def test_an_endless_loop_yields_to_ctrl_c():
    sd, x = graph(x=("n",))
    function = sd.compile([sd.while_loop(x, lambda v: v.sum() > 0, lambda v: v - 1)])
    assert natively(function, x=np.array([2.0])) == [0]
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            function({x: np.array([np.inf])})
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert natively(function, x=np.array([3.0])) == [0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("kind", "steps", "has_panels"),
    [("constant", "time", True), ("var", 50, True), ("var", "time", False)],
)
def test_a_large_matrix_that_multiplies_one_row_is_read_in_panels(kind, steps, has_panels, dtype):
    random, sd, width = np.random.default_rng(0), sg.SameDiff(), 256
    xs = random.normal(size=(50, 1, width)).astype(dtype)
    us = (random.normal(size=(2, width, width + 3)) / 20).astype(dtype)
    x, u = sd.placeholder("x", (steps, 1, width), dtype), getattr(sd, kind)("u", us)
    last, _ = sd.scan(lambda h, row: (sd.math.tanh(h @ u[1, :, 3:] + row), h), x[0], x)
    function = sd.compile([last])
    for _ in range(2):
        h = xs[0].astype(float)
        for row in xs:
            h = np.tanh(h @ us[1, :, 3:] + row)
        np.testing.assert_allclose(*natively(function, x=xs), h, atol=1e-5)
        assert (f"x {128 // xs.itemsize}: multiply" in function.explain({x: xs})) == has_panels
        u.value = us = -us
