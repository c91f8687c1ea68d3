"""Formulas that a reader could misread, or that would show how the graph is built."""

import numpy as np
import pytest

import symgraph as sg


@pytest.fixture
def sd():
    return sg.SameDiff(seed=0)


def declare(sd, name, *shape):
    return sd.placeholder(name, shape, "float64")


def run(variable, **feeds):
    module = {}
    exec(variable.to_python(), module)
    return [*module.values()][-1](**feeds)


def test_latex_defines_a_shared_comparison_by_its_operands(sd):
    x, y = declare(sd, "x", 3), declare(sd, "y", 3)
    latex = (sd.where(x > y, x, y) / sd.where(x > y, 2.0, y)).to_latex()
    assert r"t_{1} &= \left\lbrack x \gt y\right\rbrack" in latex


@pytest.mark.parametrize("source", ["a + b", "a - b", "-a", "a @ b"])
def test_text_counts_with_comparisons_as_numpy_would(sd, source):
    feeds = {"x": np.array([1.0, 1, -1, 1]), "y": np.array([1.0, -1, 1, 1])}
    a, b = ((declare(sd, name, 4) > 0).cast_to("float64") for name in feeds)
    expected = eval(source, {"a": np.array([1, 1, 0, 1]), "b": np.array([1, 0, 1, 1])})
    np.testing.assert_array_equal(eval(str(eval(source, {"a": a, "b": b})), feeds), expected)


@pytest.mark.parametrize("factor", [2**63 + 1, 10**19, 2**64 - 1])
def test_integers_past_int64_stay_exact(sd, factor):
    product = sd.placeholder("k", (2,), "uint64") * factor
    assert str(factor) in str(product)
    assert run(product, k=np.array([1, 3], "uint64")).tolist() == [factor, 3 * factor % 2**64]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x[0]", "x[0, :]"),
        ("x[:, 1]", "x[:, 1]"),
        ("x[-1]", "x[n - 1, :]"),
        ("x[2, ::-2]", "x[2, ::-2]"),
        ("x[1, 2]", "x[1, 2]"),
    ],
)
def test_an_integer_index_prints_as_one(sd, source, expected):
    picked, x = eval(source, {"x": declare(sd, "x", "n", 3)}), np.arange(12.0).reshape(4, 3)
    assert str(picked) == expected
    np.testing.assert_array_equal(run(picked, x=x), eval(source, {"x": x}))


def test_a_weight_gradient_sums_over_batch_axes(sd):
    x, g = declare(sd, "x", "n", "T", "d"), declare(sd, "g", "n", "T", "k")
    w = declare(sd, "w", "d", "k")
    slope, rng = sd.grad(w, of=x @ w, seed=g), np.random.default_rng(0)
    assert "reshape" not in str(slope) + slope.to_latex()
    feeds = {"x": rng.normal(size=(2, 5, 3)), "g": rng.normal(size=(2, 5, 4))}
    np.testing.assert_allclose(run(slope, **feeds), np.einsum("ntd,ntk->dk", *feeds.values()))


def test_factors_that_were_flattened_differently_keep_their_reshapes(sd):
    x, y = declare(sd, "x", 2, 3, 4), declare(sd, "y", 3, 2, 4)
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=x.shape), rng.normal(size=y.shape)
    product = x.reshape((6, 4)).T @ y.reshape((6, 4))
    np.testing.assert_allclose(run(product, x=a, y=b), a.reshape(6, 4).T @ b.reshape(6, 4))


def test_the_power_rule_has_no_guard(sd):
    x, p = declare(sd, "x", "d"), declare(sd, "p")
    assert str(sd.grad(x, of=(x**p).sum())) == "grad(x) = p * x**(p - 1)"


def test_inner_products_are_bracketed_and_equal_products_are_squared(sd):
    x, y, a = declare(sd, "x", "d"), declare(sd, "y", "d"), declare(sd, "A", "d", "d")
    assert str(2 * (x @ y) * x) == "2 * (x @ y) * x"
    assert "t1**2" in str(sd.grad(x, of=sd.math.erf(y * (a @ x)).sum())).replace("(A @ x)", "t1")


def test_an_assumption_is_given_once(sd):
    w = declare(sd, "W", "d", "k")
    slope = sd.grad(w, of=((w.T @ w - sd.linalg.eye(4, dtype="float64")) ** 2).sum())
    assert str(slope).splitlines()[1:] == ["given k = 4"]
