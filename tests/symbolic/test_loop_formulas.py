"""Loops and branches as formulas: the text against hand-written, the code against a run."""

import inspect

import numpy as np
import pytest

import symgraph as sg


class Inputs:
    def __init__(self):
        self.sd = sd = sg.SameDiff()
        shapes = {"x": ("T", 3), "W": (3, 3), "h0": (3,), "a": ()}
        self.x, self.W, self.h0, self.a = (
            sd.placeholder(name, shape, "float64") for name, shape in shapes.items()
        )


@pytest.fixture
def v():
    return Inputs()


def recurrent(v, reverse=False):
    def step(h, x):
        return v.sd.math.tanh(v.W @ h + x), h @ x

    return v.sd.scan(step, v.h0, v.x, reverse=reverse)


def growth(v):
    return v.sd.while_loop([v.a], lambda h: h < 10, lambda h: [h * h + 2])[0]


def branch(v):
    return v.sd.if_cond(v.a > 0, lambda: v.sd.math.log(v.a), lambda: v.a * v.a)


def swapped(v):
    (p, q), _ = v.sd.scan(lambda c, x: ((c[1] * x, c[0] + c[1]), None), (v.h0, v.h0 * v.a), v.x)
    return p - q


def repeated_outputs(v):
    def step(h, x):
        return h * x + v.a, (h * x + v.a, h, x, v.h0)

    outputs = [v.sd.scan(step, v.h0, v.x, reverse=reverse)[1] for reverse in (False, True)]
    return sum(weight * y for weight, y in enumerate([*outputs[0], *outputs[1]], 1))


def scan_in_scan(v):
    def step(h, x):
        total, parts = v.sd.scan(lambda s, e: (v.sd.math.sin(s * e + v.a), s), h.sum(), x)
        return parts * total, total

    last, totals = v.sd.scan(step, v.h0, v.x)
    return last * totals.sum()


def while_in_scan(v):
    def step(h, x):
        limit = (x * x).sum() + 2
        return h + v.sd.while_loop([v.a], lambda s: s < limit, lambda s: [s * s + 1])[0] * x, None

    return v.sd.scan(step, v.h0, v.x)[0]


def branch_in_scan(v):
    def step(h, x):
        return v.sd.if_cond(x.sum() > 0, lambda: v.W @ h * v.a, lambda: h + x), None

    return v.sd.scan(step, v.h0, v.x)[0]


def loops_in_branch(v):
    return v.sd.if_cond(v.a > 0, lambda: recurrent(v)[0] * v.a, lambda: growth(v) * v.h0)


def long_condition(v):
    def is_small(h):
        grown = v.sd.math.exp(h)
        return grown * v.sd.math.tanh(grown) < 50

    return v.sd.while_loop([v.a], is_small, lambda h: [v.sd.math.exp(h) + h])[0]


def only_counted(v):
    return v.sd.while_loop([v.a], lambda h: h < 10, lambda h: [2 * h + 9])[0]


def named_parts(v):
    start = v.sd.identity(v.h0 * v.a, name="range")
    last, rows = v.sd.scan(lambda h, x: (h * x + start, h * h), start, v.x)
    return v.sd.identity(last, name="t") * v.sd.identity(rows, name="h").sum()


def counted_booleans(v):
    def step(c, x):
        return (v.sd.cast_to(x > 0, "float64"), c[0] + c[0] + c[1]), None

    return v.sd.scan(step, (v.h0, v.h0), v.x)[0][1] * v.a


def branches_of_two_sizes(v):
    y = v.sd.if_cond(v.a > 0, lambda: v.h0[:2] * v.a, lambda: v.h0 * v.h0)
    return y - y.mean() / 2


def fibonacci(v):
    (count, _), _ = v.sd.scan(lambda c, _: ((c[1], c[0] + c[1]), None), (0, 1), v.x)
    return v.sd.cast_to(count, "float64") * v.a


def short_axes(v):
    def step(h, x):
        return v.sd.math.sin(h * x[:1] + v.a), h.sum()

    last, sums = v.sd.scan(step, v.h0[None, :1], v.x)
    return last + sums.sum()


def test_scan(v):
    last, outputs = recurrent(v)
    assert str(last).splitlines() == [
        "h[T]",
        "where h[0] = h0",
        "      for t = 0, ..., T - 1:",
        "          h[t + 1] = tanh(W @ h[t] + x[t])",
    ]
    assert "          y[t] = h[t] @ x[t]" in str(outputs).splitlines()
    assert r"\text{for } t = 0, \ldots, T - 1\text{:}" in last.to_latex()
    assert r"\quad h\lbrack t + 1\rbrack = \tanh" in last.to_latex()


def test_reverse_scan_counts_down(v):
    assert str(recurrent(v, reverse=True)[0]).splitlines() == [
        "g[0]",
        "where g[T] = h0",
        "      for t = T - 1, ..., 0:",
        "          g[t] = tanh(W @ g[t + 1] + x[t])",
    ]


def test_while_loop(v):
    assert str(growth(v)).splitlines() == [
        "h[n]",
        "where h[0] = a",
        "      for t = 0, 1, ... while h[t] < 10 (n steps):",
        "          h[t + 1] = h[t]**2 + 2",
    ]


def test_branch(v):
    assert str(branch(v)).splitlines() == ["log(a)  if a > 0", "a**2  otherwise"]
    assert r"\begin{cases} \log\left(a\right) & \text{if } a \gt 0" in branch(v).to_latex()


def test_definitions_stay_on_their_side_of_the_loop(v):
    outside = v.sd.math.exp(v.a)

    def step(carries, x):
        inside = v.sd.math.cos(carries[0] + x)
        return (outside * inside + v.sd.math.sin(inside), carries[1] * x), None

    (used, _), _ = v.sd.scan(step, (v.h0, v.h0), v.x)
    assert str(used).splitlines() == [
        "h[T]",
        "where h[0] = h0",
        "      for t = 0, ..., T - 1:",
        "          t2 = cos(h[t] + x[t])",
        "          h[t + 1] = t1 * t2 + sin(t2)",
        "      t1 = exp(a)",
    ]


def test_code_keeps_only_the_latest_value_of_a_carry(v):
    assert recurrent(v)[0].to_python().splitlines()[-4:] == [
        "    h = h0",
        "    for t in range(T):",
        "        h = np.tanh(W @ h + x[t])",
        "    return h",
    ]


def check_code(v, y):
    module = {}
    exec(y.to_python(), module)
    function = list(module.values())[-1]
    random = np.random.default_rng(0)
    for steps, a in [(4, 0.7), (1, -0.4), (0, 11.0)]:
        shapes = {"x": (steps, 3), "W": (3, 3), "h0": (3,)}
        feed = {name: random.normal(size=shape) for name, shape in shapes.items()}
        feed["a"] = np.array(a)
        names = inspect.signature(function).parameters
        with np.errstate(invalid="raise"):  # The logarithm of the branch not taken would raise.
            found = function(*(feed[name] for name in names))
        expected = y.eval(feed)
        assert np.shape(found) == expected.shape
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "build",
    [
        *(growth, branch, swapped, repeated_outputs, scan_in_scan, while_in_scan, branch_in_scan),
        *(loops_in_branch, long_condition, only_counted, named_parts, counted_booleans),
        *(branches_of_two_sizes, fibonacci, short_axes),
    ],
)
def test_code_of_values_and_gradients(v, build):
    y = build(v)
    for variable in (y, v.sd.grad(v.a, of=y.sum())):
        check_code(v, variable)
        assert "scan" not in str(variable) + variable.to_latex()


@pytest.mark.parametrize("reverse", [False, True])
def test_code_of_a_recurrent_network(v, reverse):
    last, outputs = recurrent(v, reverse)
    gradient = v.sd.grad(v.W, of=last.sum() + outputs.sum())
    second = v.sd.grad(v.x, of=(gradient * gradient).sum())
    for variable in (outputs, gradient, second, v.sd.jacobian(last, v.h0)):
        check_code(v, variable)


def test_derivation_through_a_loop(v):
    last, _ = v.sd.scan(lambda h, x: (h * x, None), v.h0, v.x)
    loss = v.sd.math.sin(v.sd.identity(last, name="z")).sum()
    assert str(v.sd.derivation(v.h0, of=loss)).splitlines() == [
        "grad(z) = cos(z)",
        "grad(h0) = g[0]",
        "where g[T] = grad(z)",
        "      for t = T - 1, ..., 0:",
        "          g[t] = g[t + 1] * x[t]",
    ]
