"""What NumPy's functions print as, and that the text is true when NumPy reads it."""

from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from scipy import special

import symgraph as sg

SCOPE = vars(special) | vars(np)
READER = SCOPE | {
    "sigmoid": special.expit,
    "tri": partial(np.tri, dtype=bool),
    "concat": lambda *parts, axis=0: np.concatenate(parts, axis),
    "stack": lambda *parts, axis=0: np.stack(parts, axis),
}
SHAPES = {"x": (6,), "y": (6,), "A": (4, 4)}
ARRAYS = {
    name: np.random.default_rng(seed).uniform(0.1, 0.9, shape)
    for seed, (name, shape) in enumerate(SHAPES.items())
}


def read(text):
    """The value of a printed formula. A definition is tried until those that it needs are known."""
    main, *rest = (line.removeprefix("where ").strip() for line in text.split("\n"))
    scope = READER | ARRAYS
    for _ in rest:
        for line in rest:
            with suppress(NameError):
                exec(line, scope)
    return eval(main.split(" = ")[-1], scope)


def value_and_slope(source):
    sd = sg.SameDiff()
    variables = {name: sd.var(name, array) for name, array in ARRAYS.items()}
    result = eval(source, SCOPE | variables)
    return result, sd.grad("A" if "A" in source else "x", of=result.sum())


def assert_true_as_printed(variable):
    expected, module = variable.eval(), {}
    printed = read(str(variable))
    assert np.shape(printed) == expected.shape
    np.testing.assert_allclose(printed, expected, rtol=1e-10, atol=1e-12)
    exec(variable.to_python(), module)
    function = [*module.values()][-1]
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    np.testing.assert_allclose(function(*map(ARRAYS.get, names)), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    ("source", "value", "slope"),
    [
        ("hypot(x, y)", None, "x / hypot(x, y)"),
        ("log2(x)", None, "1 / (log(2) * x)"),
        ("log10(x)", None, "1 / (log(10) * x)"),
        ("logaddexp(x, y)", None, "sigmoid(x - y)"),
        ("cbrt(x)", None, "1 / (3 * cbrt(x)**2)"),
        ("gamma(x)", None, "gamma(x) * digamma(x)"),
        ("beta(x, y)", None, "beta(x, y) * (digamma(x) - digamma(x + y))"),
        ("ndtr(x)", None, "exp(-x**2 / 2) / sqrt(2 * pi)"),
        ("erf(x)", None, "2 * exp(-x**2) / sqrt(pi)"),
        ("erfinv(x)", None, "sqrt(pi) * exp(erfinv(x)**2) / 2"),
        ("entr(x)", "-xlogy(x, x)", "-log(x) - 1"),
        ("exprel(x)", "expm1(x) / x", "(exp(x) - expm1(x) / x) / x"),
        ("arctan2(x, y)", "atan2(x, y)", "y / (y**2 + x**2)"),
        ("arcsinh(x)", "asinh(x)", "1 / sqrt(x**2 + 1)"),
        ("sin(2 * pi * x)", None, "2 * pi * cos(2 * pi * x)"),
        ("(sqrt(5) * x)**2", "5 * x**2", "10 * x"),
        ("clip(x, 0.3, 0.6)", None, "(x <= 0.6) * (x >= 0.3)"),
        ("(roll(x, 1) - x)**2", None, "2 * (2 * x - roll(x, 1) - roll(x, -1))"),
        ("x[1:]**2", None, "2 * pad(x[1:], (1, 0))"),
        ("flip(x) * y", "x[::-1] * y", "y[::-1]"),
        ("stack([x, y])**2", "stack(x, y)**2", "2 * x"),
        ("tril(A)", "A * tri(4)", "tri(4)"),
    ],
)
def test_the_textbook_form(source, value, slope):
    variables = value_and_slope(source)
    assert [*map(str, variables)] == [value or source, f"grad({'xA'['A' in source]}) = {slope}"]
    for variable in variables:
        assert_true_as_printed(variable)


@pytest.mark.parametrize(
    "source",
    [
        "diff(x, 2)**2",
        "diff(A, axis=1)**3",
        "x[0] * x[-1] * y[1:-1]",
        "log(A[:, 1]) * A[2]",
        "exp(concatenate([y[:2], x, 2 * y]))[2:8] * y",
        "sin(stack([A, A.T], 1))",
        "pad(A, ((1, 0), (0, 2)))**2",
        "roll(roll(A, 1, 0) * A, -1, 1)**2",
        "triu(A, 1) * tril(A.T, 2)",
        "triu(A[:3], -1)**2",
        "boxcox(x, y) + sinc(x) + rel_entr(x, y)",
        "deg2rad(x) * sqrt(2 / pi) + log(2 * pi) * x / 2",
    ],
)
def test_the_text_is_true(source):
    for variable in value_and_slope(source):
        assert_true_as_printed(variable)


def test_code_keeps_the_limits_that_the_text_leaves_out():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (), "float64")
    for variable, expected in ((np.sinc(x), 1), (sd.grad(x, of=special.exprel(x)), 0.5)):
        module = {}
        exec(variable.to_python(), module)
        with np.errstate(all="ignore"):
            assert [*module.values()][-1](np.float64(0)) == expected


def test_a_variable_named_pi_is_not_mistaken_for_the_constant():
    weights = sg.SameDiff().placeholder("pi", (3,), "float64")
    assert str(weights * np.pi) == "3.141592653589793 * pi"


def test_the_gradient_of_eigenvectors_shows_no_test_for_ties():
    sd = sg.SameDiff()
    matrix, weights = (sd.var(name, ARRAYS["A"] + ARRAYS["A"].T) for name in "AW")
    text = str(sd.grad(matrix, of=(sd.linalg.eigh(matrix)[1] * weights).sum()))
    assert "eigh(" in text and "abs" not in text and "inf" not in text
