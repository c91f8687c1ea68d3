"""Functions of a symmetric matrix that are written with `eigh`, at and near equal eigenvalues."""

import itertools
import math

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from numpy.testing import assert_allclose

import symgraph as sg

RANDOM = np.random.default_rng(0)
ROTATION = scipy.linalg.qr(RANDOM.normal(size=(3, 3)))[0]
WEIGHTS, Y, IDENTITY = RANDOM.normal(size=(3, 3)), RANDOM.normal(size=3), np.eye(3)
OUTER, TIED = np.outer(Y, Y), np.diag([1.0, 1.0, 3.0])


def symmetric(x):
    return (x + x.mT) / 2


DIRECTIONS = symmetric(RANDOM.normal(size=(3, 3, 3)))
SPECTRA = [1, 1, 3], [1, 1 + 1e-9, 3], [1, 1 + 1e-5, 1 + 1e-3]
MATRICES = [IDENTITY, *(symmetric(ROTATION * w @ ROTATION.T) for w in SPECTRA)]


def exact_derivative(function, weights, matrix, order):
    """Of `sum(weights * f(matrix))` along the directions, by central differences in 80 digits."""
    with mpmath.workdps(80):
        step, total = mpmath.mpf(10) ** -16, 0
        for signs in itertools.product([1, -1], repeat=order):
            moves = (step * s * mpmath.matrix(e) for s, e in zip(signs, DIRECTIONS, strict=False))
            w, v = mpmath.eigsy(sum(moves, mpmath.matrix(matrix)))
            result = v * mpmath.diag([function(value, w) for value in w]) * v.T
            total += math.prod(signs) * (np.array(result.tolist()) * weights).sum()
        return float(total / (2 * step) ** order)


def root(value, _):
    return mpmath.sqrt(value)


def inverse(value, _):
    return 1 / value


def logarithm(value, _):
    return mpmath.log(value)


def divergence(value, _):
    return value * mpmath.log(value) - value + 1


def third(value, _):
    return value / 3


def share(value, w):
    return mpmath.exp(value) / sum(map(mpmath.exp, w))


FORMS = {
    "scaled": (lambda w, v: v * np.sqrt(w) @ v.T * WEIGHTS, root, WEIGHTS),
    "logarithm": (lambda w, v: v * np.log(w) @ v.T * WEIGHTS, logarithm, WEIGHTS),
    "diagonal": (lambda w, v: v @ np.diag(1 / w) @ v.T * WEIGHTS, inverse, WEIGHTS),
    "halves": (lambda w, v: v / w**0.5 @ (v.T / w[:, None] ** 0.5) * WEIGHTS, inverse, WEIGHTS),
    "einsum": (lambda w, v: np.einsum("ik,k,jk,ij", v, 1 / w, v, WEIGHTS), inverse, WEIGHTS),
    "applied": (lambda w, v: v @ (v.T @ Y * np.sqrt(w)) * Y, root, OUTER),
    "quadratic": (lambda w, v: (Y @ v) ** 2 / w, inverse, OUTER),
    "values": (lambda w, v: np.log(w), logarithm, IDENTITY),
    "squares": (lambda w, v: w @ w / 3 - w.var() + w.mean() * (1 - w.mean()), third, IDENTITY),
    "guarded": (lambda w, v: np.where(w > 0, np.log(w), 0), logarithm, IDENTITY),
    "cancelling": (lambda w, v: v * (w * np.log(w) - w + 1) @ v.T * WEIGHTS, divergence, WEIGHTS),
    "normalised": (lambda w, v: v * (np.exp(w) / np.exp(w).sum()) @ v.T * OUTER, share, OUTER),
}


@pytest.mark.parametrize("form", FORMS)
def test_three_derivatives_at_and_near_ties(form):
    terms, function, weights = FORMS[form]
    sd = sg.SameDiff()
    x = sd.placeholder("x", shape=(3, 3), dtype="float64")
    result = terms(*sd.linalg.eigh(x)).sum()
    for order, direction in enumerate(DIRECTIONS, 1):
        result = (sd.grad(x, of=result) * direction).sum()
        for matrix in MATRICES:
            expected = exact_derivative(function, weights, matrix, order)
            tolerance = 1e-11 if order == 1 else 1e-8
            assert_allclose(result.eval({"x": matrix}), expected, tolerance, tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)])
def test_batches_parameters_and_hessians_agree_with_expm(dtype, tolerance):
    def by_eigenvalues(x, t):
        w, v = x.sd.linalg.eigh(x)
        return v * np.exp(-t * w)[..., None, :] @ v.mT

    def derivatives(function):
        sd = sg.SameDiff()
        x = sd.placeholder("x", shape=(None, 3, 3), dtype=dtype)
        t = sd.var("t", np.array([[0.5], [2.0]], dtype))
        loss = ((function(symmetric(x), t) - WEIGHTS.astype(dtype)) ** 2).sum()
        by_time = sd.grad(t, of=loss)
        results = [by_time, sd.grad(x, of=by_time.sum()), sd.hessian(loss, x)]
        return [y.eval({"x": np.array([IDENTITY, TIED], dtype)}) for y in results]

    expected = derivatives(lambda x, t: x.sd.linalg.expm(-t[..., None] * x))
    for pair in zip(derivatives(by_eigenvalues), expected, strict=True):
        assert_allclose(*pair, atol=tolerance)


def test_a_matrix_that_is_left_out_reaches_no_derivative():
    sd = sg.SameDiff()
    x = sd.var("x", np.array([IDENTITY, IDENTITY * np.nan, -IDENTITY]))
    w, v = sd.linalg.eigh(x)
    for losses in np.log(w).sum(-1), (v * np.sqrt(w)[:, None] @ v.mT).sum((1, 2)):
        slope = sd.grad(x, of=losses[0])
        for derivative in slope.eval(), sd.grad(x, of=slope.sum()).eval():
            assert np.isfinite(derivative[0]).all()
            assert not derivative[1:].any()


def test_gradients_by_the_factors_and_past_a_stopped_one_are_as_written():
    sd = sg.SameDiff()
    x = sd.var("x", np.diag([1.0, 4.0]))
    w, v = sd.linalg.eigh(x)
    assert_allclose(sd.grad(w, of=(v * np.sqrt(w) @ v.T).sum()).eval(), [1 / 2, 1 / 4])
    turned = (v * sd.stop_gradient(w) @ v.T).sum()
    assert_allclose(sd.grad(x, of=turned).eval(), [[0, 0], [2, 0]])


def test_the_python_formula_of_a_second_derivative_holds_at_a_tie():
    sd = sg.SameDiff()
    x = sd.var("x", TIED)
    w, v = sd.linalg.eigh(x)
    slope = sd.grad(x, of=(v * np.sqrt(w) @ v.T).sum())
    second = sd.identity(sd.grad(x, of=slope.sum()), name="second")
    exec(second.to_python(), module := {})
    assert_allclose(module["second"](MATRICES[2]), second.eval({"x": MATRICES[2]}), atol=1e-8)


FLAT_AT_ZERO = {
    "log2": (lambda w: np.log2(1 + w), lambda w, _: mpmath.log(1 + w, 2)),
    "gammaln": (lambda w: scipy.special.gammaln(1 + w), lambda w, _: mpmath.loggamma(1 + w)),
    "log_cosh": (lambda w: np.log(np.cosh(w)), lambda w, _: mpmath.log(mpmath.cosh(w))),
    "square": (lambda w: w**2, lambda w, _: w**2),
    "cube": (lambda w: w**3, lambda w, _: w**3),
}


@pytest.mark.parametrize("name", FLAT_AT_ZERO)
def test_a_function_that_vanishes_at_the_zero_eigenvalues(name):
    function, exact = FLAT_AT_ZERO[name]
    sd = sg.SameDiff()
    x = sd.placeholder("x", shape=(3, 3), dtype="float64")
    w, v = sd.linalg.eigh(x)
    result = (v * function(w) @ v.T * WEIGHTS).sum()
    for order, direction in enumerate(DIRECTIONS, 1):
        result = (sd.grad(x, of=result) * direction).sum()
        for matrix in OUTER, np.diag([1e-17, 3e-17, 1]), np.diag([1e-8, 2e-8, 1]):
            expected = exact_derivative(exact, WEIGHTS, matrix, order)
            assert_allclose(result.eval({"x": matrix}), expected, 1e-11, 1e-11)


def entropy_of_shares(value, w):
    return value / sum(w) * mpmath.log(value / sum(w))


SPECTRAL_SUMS = {
    "entropy": (lambda w: w * np.log(w), lambda value, _: value * mpmath.log(value)),
    "divergence": (lambda w: w * np.log(w) - w + 1, divergence),
    "shares": (lambda w: (p := w / w.sum(-1, keepdims=True)) * np.log(p), entropy_of_shares),
    "softmax": (lambda w: w.sd.nn.softmax(w) * w, lambda value, w: share(value, w) * value),
    "branches": (lambda w: np.where(w > 2, w**2, 1 / w), lambda w, _: w**2 if w > 2 else 1 / w),
}


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("name", SPECTRAL_SUMS)
def test_derivatives_of_the_tangent_of_a_spectral_sum(name, batch):
    terms, function = SPECTRAL_SUMS[name]
    sd, shape = sg.SameDiff(), (*batch, 3, 3)
    x = sd.placeholder("x", shape=shape, dtype="float64")
    first, second = (np.broadcast_to(direction, shape) for direction in DIRECTIONS[:2])
    tangent = sd.jvp(terms(sd.linalg.eigh(x)[0]).sum(-1), x, first)
    backward = (sd.grad(x, of=tangent.sum()) * second).sum((-2, -1))
    for result in backward, sd.jvp(tangent, x, second):
        for matrix in MATRICES:
            expected = exact_derivative(function, IDENTITY, matrix, 2)
            assert_allclose(result.eval({"x": np.broadcast_to(matrix, shape)}), expected, 1e-10)
