"""Derivatives against their forms as derived by hand. The text is also run, as a check on both."""

import numpy as np
import pytest
from scipy import special

import symgraph as sg

SHAPES = {"t": "", "x": "d", "a": "d", "w": "d", "y": "n", "A": "dd", "X": "nd", "G": "nd"}
SIZES = {"n": 5, "d": 3}
NUMPY = {name: getattr(np, name) for name in ("exp", "log", "tanh", "outer", "diag", "eye", "mean")}
NUMPY |= {name: getattr(np.linalg, name) for name in ("inv", "det", "norm")}
NUMPY |= {"sigmoid": special.expit, "softmax": special.softmax, "sum": np.sum}

FORMS = [
    ("(t**3 + 1) / t", "grad t", "2 * t - 1 / t**2"),
    ("1 / (1 + exp(-t))", "grad t", "s * (1 - s)\nwhere s = sigmoid(t)"),
    ("(exp(x) * log(exp(x) / exp(a))).sum()", "grad a", "-exp(x)"),
    ("x @ A @ x", "grad x", "(A + A.T) @ x"),
    ("x @ A @ x", "hessian x", "A + A.T"),
    ("x @ A @ a", "grad A", "outer(x, a)"),
    ("sqrt(x @ x)", "grad x", "x / norm(x)"),
    ("sqrt(x @ x)", "hessian x", "(eye(d) - outer(x, x) / (x @ x)) / norm(x)"),
    ("((X @ w - y) ** 2).mean()", "grad w", "2 * X.T @ (X @ w - y) / n"),
    ("((X @ w - y) ** 2).sum()", "grad X", "2 * outer(X @ w - y, w)"),
    ("exp(X @ w).sum()", "hessian w", "X.T @ (exp(X @ w)[:, None] * X)"),
    ("tanh(X @ w)", "jacobian w", "(1 - tanh(X @ w)**2)[:, None] * X"),
    ("((x - x.mean()) ** 2).mean()", "grad x", "2 * (x - mean(x)) / d"),
    ("((X - X.mean(0)) * G).sum()", "grad X", "G - mean(G, axis=0)"),
    ("exp(x) / exp(x).sum()", "jacobian x", "diag(p) - outer(p, p)\nwhere p = softmax(x)"),
    ("det(A)", "grad A", "det(A) * inv(A).T"),
    ("trace(A @ A)", "grad A", "2 * A.T"),
    ("solve(A, x)", "jacobian x", "inv(A)"),
    ("A @ solve(A, x)", "value", "x"),
    ("x[:, None] * A - x[None, :] * A", "value", "A * (x[:, None] - x)"),
]


@pytest.mark.parametrize(("forward", "derivative", "expected"), FORMS)
def test_form(forward, derivative, expected):
    sd = sg.SameDiff()
    scope = {name: sd.placeholder(name, tuple(shape), "float64") for name, shape in SHAPES.items()}
    scope |= {name: getattr(sd.math, name) for name in ("exp", "log", "sqrt", "tanh")}
    scope |= {"det": sd.linalg.matrix_determinant, "trace": sd.linalg.trace}
    result, (kind, *wrt) = eval(forward, scope | {"solve": sd.linalg.solve}), derivative.split()
    if wrt:
        result = sd.grad(*wrt, of=result) if kind == "grad" else getattr(sd, kind)(result, *wrt)
    assert (str(result).partition(" = ")[2] if wrt else str(result)) == expected

    rng = np.random.default_rng(0)
    feeds = {name: rng.normal(size=[*map(SIZES.get, shape)]) for name, shape in SHAPES.items()}
    line, _, definitions = expected.partition("\nwhere ")
    values = NUMPY | SIZES | feeds
    exec(definitions, values)
    np.testing.assert_allclose(result.eval(feeds), eval(line, values), atol=1e-12)
