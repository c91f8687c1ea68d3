"""Linear algebra and the gamma functions, to and from SymPy, against NumPy and SciPy."""

import operator

import numpy as np
import pytest
import sympy
from scipy import linalg, special, stats

import symgraph as sg
from symgraph.ops.primitives.linear_algebra import SignedLogDeterminant
from tests.snapshots import unchanged
from tests.symbolic.test_sympy import entries, substituted

MATRIX = np.array([[3.0, 0.4, -0.7], [0.9, 2.0, 0.3], [-0.2, 0.6, 2.5]])
RIGHT = np.array([[1.0, -2.0], [0.5, 3.0], [2.0, 0.25]])
POINTS = np.array([-2.5, -1.25, -0.5, 0.3, 4.0])


def evaluated(variable, leaf, array):
    known = dict(zip(entries(leaf.to_sympy()), map(sympy.Float, array.flat), strict=True))
    values = [float(substituted(formula, known)) for formula in entries(variable.to_sympy())]
    return np.reshape(values, variable.shape)


def differences(function, x, step=1e-5):
    steps = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([function(x + h) - function(x - h) for h in steps], x.shape) / (2 * step)


FORMULAS = {
    "determinant": (lambda ops, x: ops.matrix_determinant(x), np.linalg.det),
    "logdet": (lambda ops, x: ops.logdet(x), lambda x: np.log(np.linalg.det(x))),
    "signed logdet": (
        lambda ops, x: operator.mul(*SignedLogDeterminant(-x).outputVariables()),
        lambda x: np.prod(np.linalg.slogdet(-x)),
    ),
    "inverse": (lambda ops, x: ops.matrix_inverse(x), np.linalg.inv),
    "solve": (lambda ops, x: ops.solve(x, RIGHT), lambda x: np.linalg.solve(x, RIGHT)),
    "batch": (
        lambda ops, x: ops.solve(x.sd.stack([x, x.T]), RIGHT[:, 0]),
        lambda x: np.linalg.solve([x, x.T], RIGHT[:, 0]),
    ),
    "lower": (
        lambda ops, x: ops.triangular_solve(x, RIGHT[:, 0]),
        lambda x: linalg.solve_triangular(x, RIGHT[:, 0], lower=True),
    ),
    "upper": (
        lambda ops, x: ops.triangular_solve(x, RIGHT, lower=False),
        lambda x: linalg.solve_triangular(x, RIGHT),
    ),
    "cholesky": (lambda ops, x: ops.cholesky(x), lambda x: np.linalg.cholesky((x + x.T) / 2)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_formulas_and_their_gradients(name):
    sd, (build, reference) = sg.SameDiff(), FORMULAS[name]
    x = sd.placeholder("x", (3, 3), "float64")
    y, expected = build(sd.linalg, x), reference(MATRIX)
    np.testing.assert_allclose(evaluated(y, x, MATRIX), expected, 1e-12)
    weights = np.arange(1.0, expected.size + 1).reshape(expected.shape)
    slope = differences(lambda a: (reference(a) * weights).sum(), MATRIX)
    gradient = sd.grad(x, of=(y * weights).sum())
    np.testing.assert_allclose(evaluated(gradient, x, MATRIX), slope, 1e-6, 1e-8)


def test_higher_derivatives_of_the_determinant():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (3, 3), "float64")
    y, symbols = sd.linalg.matrix_determinant(x), x.to_sympy()
    expected = symbols.tomatrix().det()
    for index in [(0, 1), (1, 0), (2, 2), (1, 1)]:
        y, expected = sd.grad(x, of=y)[index], expected.diff(symbols[index])
        assert sympy.expand(y.to_sympy() - expected) == 0


@pytest.mark.parametrize("name", ["matrix_inverse", "logdet", "cholesky"])
def test_large_and_singular_matrices_are_refused(name):
    sd = sg.SameDiff()
    function = getattr(sd.linalg, name)
    with pytest.raises(sg.UnsupportedOperationError, match="too large"):
        function(sd.placeholder("x", (12, 12))).to_sympy()
    with pytest.raises(sg.InvalidArgumentError, match=r"singular|not positive"):
        function(sd.constant("ones", np.ones((2, 2)))).to_sympy()


def test_gamma_functions_go_both_ways():
    sd = sg.SameDiff()
    x = sd.var("x", POINTS)
    y = sd.math.lgamma(x)
    for expected in [special.gammaln(POINTS), special.psi(POINTS), special.polygamma(1, POINTS)]:
        assert y.to_sympy()[0].has(sympy.loggamma, sympy.polygamma)
        np.testing.assert_allclose(evaluated(y, x, POINTS), expected, 1e-10)
        np.testing.assert_allclose(sd.from_sympy(y.to_sympy(), {x.to_sympy(): x}).eval(), expected)
        y = sd.grad(x, of=y.sum())


@pytest.mark.parametrize("point", [0.0, -2.0, -1.5, -30.5, 3.0, 1e12])
def test_gamma_functions_of_constants(point):
    sd = sg.SameDiff()
    x = sd.constant("x", np.array(point))
    np.testing.assert_allclose(float(sd.math.lgamma(x).to_sympy()), special.gammaln(point))
    np.testing.assert_allclose(float(sd.math.digamma(x).to_sympy()), special.psi(point))


def test_gamma_has_its_sign_and_loggamma_is_not_real_below_zero():
    sd, t = sg.SameDiff(), sympy.Symbol("t")
    x = sd.var("x", POINTS)
    y, expected = sd.from_sympy(sympy.gamma(t), {t: x}), special.gamma(POINTS)
    np.testing.assert_allclose(y.eval(), expected)
    np.testing.assert_allclose(sd.grad(x, of=y.sum()).eval(), expected * special.psi(POINTS))
    logarithm = sd.from_sympy(sympy.loggamma(t), {t: x})
    np.testing.assert_allclose(logarithm.eval(), special.loggamma(POINTS))


def test_matrix_expressions():
    sd, n = sg.SameDiff(), sympy.Symbol("n")
    a, b = sympy.MatrixSymbol("A", n, n), sympy.MatrixSymbol("B", n, 2)
    bindings = {a: sd.var("a", MATRIX), b: sd.var("b", RIGHT)}
    power = np.linalg.matrix_power
    for expression, expected in [
        (b.T * a.I * b / 3, RIGHT.T @ np.linalg.solve(MATRIX, RIGHT) / 3),
        (
            a**5 - a**-2 + n * sympy.Identity(n),
            power(MATRIX, 5) - power(MATRIX, -2) + 3 * np.eye(3),
        ),
        (sympy.Trace(a * a.T) + sympy.Determinant(a), (MATRIX**2).sum() + np.linalg.det(MATRIX)),
        (sympy.HadamardProduct(a, a.T) * a[0, 1], MATRIX * MATRIX.T * 0.4),
        (b.applyfunc(sympy.sin) + sympy.OneMatrix(n, 2), np.sin(RIGHT) + 1),
        (b * sympy.Matrix([[1], [2]]), RIGHT @ [[1], [2]]),
    ]:
        np.testing.assert_allclose(sd.from_sympy(expression, bindings).eval(), expected)


def test_a_gaussian_likelihood_of_any_size():
    sd, n = sg.SameDiff(), sympy.Symbol("n")
    s, r = sympy.MatrixSymbol("S", n, n), sympy.MatrixSymbol("r", n, 1)
    twice = (
        sympy.log(sympy.Determinant(s)) + sympy.Trace(r.T * s.I * r) + n * sympy.log(2 * sympy.pi)
    )
    covariance, x = (
        sd.placeholder("S", ("n", "n"), "float64"),
        sd.placeholder("x", ("n",), "float64"),
    )
    y = sd.from_sympy(-twice / 2, {s: covariance, r: x})
    feeds = {"S": 1e8 * (np.eye(50) + 0.5), "x": 1e3 * np.arange(50.0)}  # the determinant overflows
    expected = stats.multivariate_normal(cov=feeds["S"]).logpdf(feeds["x"])
    np.testing.assert_allclose(y.eval(feeds), expected)
    slope = -np.linalg.solve(feeds["S"], feeds["x"])
    np.testing.assert_allclose(sd.grad(x, of=y).eval(feeds), slope)


def test_matrices_that_do_not_fit_are_refused():
    sd, (n, t) = sg.SameDiff(), sympy.symbols("n t")
    a, b = sympy.MatrixSymbol("A", n, n), sympy.MatrixSymbol("B", n, n)
    square, wide, row = (sd.placeholder(f"x{i}", s) for i, s in enumerate([(3, 3), (2, 3), (3,)]))
    for expression, bindings, words in [
        (a.T, {a: wide}, "matrix for A"),
        (a.T, {a: row}, "does not fit"),
        (t * a, {a: square, t: row}, "t must be a scalar"),
        (a + b, {a: square}, "'B' is bound to no variable"),
        (a**sympy.S.Half, {a: square}, "integer"),
    ]:
        with unchanged(sd), pytest.raises(sg.SymgraphError, match=words):
            sd.from_sympy(expression, bindings)
