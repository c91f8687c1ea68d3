"""Functions that are smooth at points where the steps of their usual formulas are not."""

import itertools

import numpy as np
import pytest
from scipy import special

import symgraph as sg


def single(run, variable, feeds=None):
    return run(variable.sd, feeds or {}, [variable])[variable.name]


def determinant_derivative(matrix, order):
    """The determinant is linear in each element, so unit steps give its derivatives exactly."""
    result = np.zeros(matrix.shape * order)
    for places in itertools.product(np.ndindex(matrix.shape), repeat=order):
        for taken in itertools.product([0, 1], repeat=order):
            moved = matrix.astype(np.float64)
            for place, step in zip(places, taken, strict=True):
                moved[place] += step
            result[sum(places, ())] += (-1) ** (order - sum(taken)) * np.linalg.det(moved)
    return result


@pytest.mark.parametrize(
    "matrix",
    [
        np.float32([[0.1, 0.3], [0.7, 2.1]]),
        np.zeros((2, 2)),
        np.outer([1.0, 2, 3], [1, -1, 2]),
        np.arange(9.0).reshape(3, 3),
        np.array([[2.0, 1, 0], [0, -1, 3], [1, 1, 1]]),
    ],
)
def test_higher_derivatives_of_a_determinant_at_any_rank(run, matrix):
    sd = sg.SameDiff()
    x = sd.var("x", matrix)
    second = sd.hessian(sd.linalg.matrix_determinant(x), x)
    np.testing.assert_allclose(single(run, second), determinant_derivative(matrix, 2), atol=1e-6)
    third = sd.jacobian(second[0], x)
    np.testing.assert_allclose(third.eval(), determinant_derivative(matrix, 3)[0], atol=1e-6)


SQUARES = {
    "kernel": (
        lambda sd, x: sd.math.exp(-((sd.math.euclidean_distance(x, x.value) / 2) ** 2) / 2),
        -1 / 4,
    ),
    "scaled": (lambda sd, x: (sd.norm2(x) / 2) ** 2, 1 / 2),
    "product": (lambda sd, x: -0.5 * sd.norm2(x) * sd.norm2(x), -1),
    "each scaled": (lambda sd, x: (3 * sd.norm2(x)) * (sd.norm2(x) / 2), 3),
    "moved": (lambda sd, x: sd.math.square(sd.norm2(x[None], 1)[0] * 2), 8),
    "by hand": (lambda sd, x: (sd.math.sqrt((x * x).mean()) / 2) ** 2, 1 / 4),
    "absolute": (lambda sd, x: (abs(x) ** 2).sum(), 2),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", SQUARES)
def test_the_hessian_of_a_squared_norm_at_zero(run, name, dtype):
    sd = sg.SameDiff()
    x, (define, curvature) = sd.var("x", np.zeros(2, dtype)), SQUARES[name]
    hessian = single(run, sd.hessian(define(sd, x), x))
    np.testing.assert_allclose(hessian, curvature * np.eye(2), 1e-6)


def test_a_scaled_norm_is_squared_without_overflow(run):
    sd = sg.SameDiff()
    y = (sd.norm2(sd.var("x", [3e30, 4e30])) / 1e30) ** 2
    np.testing.assert_allclose(single(run, y), 25, 1e-6)


def test_a_cosine_stays_within_one(run):
    sd = sg.SameDiff()
    x = sd.var("x", np.random.default_rng(0).normal(size=(200, 7)).astype("float32"))
    angles = [sd.math.acos(sd.math.cosine_similarity(x, y, 1)) for y in (x, -x)]
    losses = sd.loss.cosine_distance(x, x, reduction=sg.LossReduce.NONE)
    same, opposite, loss, distance = run(
        sd, {}, [*angles, losses, sd.math.cosine_distance(x, x, 1)]
    ).values()
    np.testing.assert_allclose([same, np.pi - opposite], 0, atol=1e-3)
    assert loss.min() == distance.min() == 0


WEIGHTS = np.arange(9.0).reshape(3, 3)


def test_a_tie_of_singular_values_that_the_loss_leaves_out(run):
    sd = sg.SameDiff()
    x = sd.var("x", np.diag([3.0, 1, 1]))
    u, s, vh = sd.linalg.svd(x)
    for best in (
        s[0] * u[:, :1] @ vh[:1],
        sd.where(s > 2, u * s, 0) @ sd.where(s[:, None] > 2, vh, 0),
    ):
        slope = single(run, sd.grad(x, of=(best * WEIGHTS).sum()))
        np.testing.assert_allclose(slope.ravel(), [0, 2.25, 4.5, 3.75, 0, 0, 7.5, 0, 0], atol=1e-12)


@pytest.mark.parametrize("values", [[3, 2, 1], [1, 1, 1]])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_the_polar_factor_at_any_scale(run, scale, values):
    sd = sg.SameDiff()
    x = sd.var("x", np.diag(values).astype("float32") * np.float32(scale))
    u, _, vh = sd.linalg.svd(x)
    slope = single(run, sd.grad(x, of=(u @ vh * WEIGHTS).sum()))
    expected = (WEIGHTS - WEIGHTS.T) / np.add.outer(values, values)
    np.testing.assert_allclose(slope.astype("float64") * scale, expected, atol=1e-5)


DIVERGENCES = [
    "(p * (lt - lx)).sum()",
    "((lt - lx) * exp(lt)).sum()",
    "(p * log(p / q)).sum()",
    "-(p * log(q / p)).sum()",
    "(p * (log(p) - log(q))).sum()",
    "(p * log(p) - p * log(q)).sum()",
    "(p * lt).sum() - (p * lx).sum()",
    "p @ (lt - lx)",
    "(4 * p * (lt - lx)).sum() / 4",
    "(p * ((lt - lx) / 2)).sum() * 2",
]


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("spelling", DIVERGENCES)
def test_a_divergence_with_a_masked_class(run, spelling, is_fed):
    sd = sg.SameDiff()
    t, x = sd.var("t", np.array([2, 2, -np.inf])), sd.var("x", np.array([0, 1, -np.inf]))
    p = sd.constant("p", np.array([0.5, 0.5, 0])) if is_fed else sd.nn.softmax(t)
    names = {"p": p, "q": sd.nn.softmax(x), "log": sd.math.log, "exp": sd.math.exp}
    loss = eval(spelling, names | {"lt": sd.nn.log_softmax(t), "lx": sd.nn.log_softmax(x)})
    value, by_x, by_t = run(sd, {}, [loss, *sd.grad([x, t], of=loss)]).values()
    np.testing.assert_allclose(value, 0.1201145, 1e-6)
    np.testing.assert_allclose(by_x, special.softmax(x.value) - [0.5, 0.5, 0])
    assert np.isfinite(by_t).all()
    if not is_fed:
        np.testing.assert_allclose(by_t, [0.25, -0.25, 0])


def test_a_weighted_logarithm_keeps_nans_and_infinite_slopes(run):
    sd = sg.SameDiff()
    p = sd.var("p", np.array([0, 0, 0, 0.5, 0.5]))
    q = sd.var("q", np.array([0, np.nan, -1, 0, 0.25]))
    terms, entropy = p * sd.math.log(p / q), p * sd.math.log(p)
    values, slope = run(sd, {}, [terms, sd.grad(p, of=entropy.sum())]).values()
    np.testing.assert_allclose(values, [0, np.nan, np.nan, np.inf, 0.5 * np.log(2)])
    np.testing.assert_allclose(slope, [-np.inf] * 3 + [1 - np.log(2)] * 2)


PROBABILITIES = {
    "sigmoid": lambda sd, z: sd.nn.sigmoid(z[0] - z[1]),
    "by hand": lambda sd, z: 1 / (1 + sd.math.exp(z[1] - z[0])),
    "softmax": lambda sd, z: sd.nn.softmax(z)[0],
    "one-hot": lambda sd, z: (sd.nn.softmax(z) * np.float32([1, 0])).sum(),
    "log-softmax": lambda sd, z: sd.math.exp(sd.nn.log_softmax(z)[0]),
    "cross-entropy": lambda sd, z: sd.math.exp(-sd.loss.sparse_softmax_cross_entropy(0, z)),
    "by label": lambda sd, z: sd.where(True, p := sd.nn.sigmoid(z[0] - z[1]), 1 - p),
}


@pytest.mark.parametrize("name", PROBABILITIES)
def test_the_focal_loss_where_it_saturates(run, name):
    sd = sg.SameDiff()
    z = sd.placeholder("z", (2,))
    p = PROBABILITIES[name](sd, z)
    slopes = [
        sd.grad(z, of=-root * sd.math.log(p)) for root in ((1 - p) ** 0.5, sd.math.sqrt(1 - p))
    ]
    for logit in (1, 20, 100, 200):
        right, wrong = special.expit([logit, -logit])
        expected = np.sqrt(wrong) * (0.5 * right * np.log(right) - wrong)
        for slope in run(sd, {z: [logit, 0]}, slopes).values():
            np.testing.assert_allclose(slope, [expected, -expected], atol=1e-6)


def test_a_root_that_is_really_steep_stays_so():
    sd = sg.SameDiff()
    x = sd.var("x", 0.0)
    for base in (1 - sd.math.exp(-x), sd.nn.sigmoid(x) - 0.5, x * sd.nn.sigmoid(x)):
        assert not np.isfinite(sd.grad(x, of=base**0.5).eval())


LOG_DETERMINANTS = [
    "log(det(x))",
    "log(abs(det(x)))",
    "2 * log(sqrt(det(x)))",
    "log(det(x) * 8) - np.log(8)",
    "-log(1 / det(x))",
    "log(sd.linalg.diag_part(x).prod())",
]


@pytest.mark.parametrize("spelling", LOG_DETERMINANTS)
def test_the_logarithm_of_a_determinant_that_underflows(run, spelling):
    sd = sg.SameDiff()
    x = sd.var("x", 0.01 * np.eye(30, dtype="float32"))
    names = {"det": sd.linalg.matrix_determinant, "log": sd.math.log, "sqrt": sd.math.sqrt}
    y = eval(spelling, names | {"x": x, "sd": sd, "np": np})
    value, slope = run(sd, {}, [y, sd.grad(x, of=y)]).values()
    np.testing.assert_allclose(value, 30 * np.log(0.01), 1e-6)
    np.testing.assert_allclose(slope, 100 * np.eye(30), 1e-6)


@pytest.mark.parametrize(
    ("matrix", "cofactors"),
    [
        ([[1e200, 1], [1, 1e200]], [[1e200, -1], [-1, 1e200]]),
        ([[1e200, 1e-200], [3e200, 2e-200]], [[2e-200, -3e200], [-1e-200, 1e200]]),
        ([[1e-200, 3e-250], [0, 2e-200]], [[2e-200, 0], [-3e-250, 1e-200]]),
        (np.diag([1e-310, 1e10]), np.diag([1e10, 1e-310])),
        (np.eye(6) * -1e60, np.eye(6) * -1e300),
    ],
)
def test_the_gradient_of_a_determinant_or_an_inverse_out_of_range(run, matrix, cofactors):
    sd = sg.SameDiff()
    identity = np.eye(len(matrix))
    x = sd.var("x", np.stack([matrix, identity, identity * 0]))
    gradient = sd.grad(x, of=sd.linalg.matrix_determinant(x).sum())
    expected = [cofactors, identity, identity * 0]
    np.testing.assert_allclose(single(run, gradient), expected, rtol=1e-12)


def test_the_logarithm_of_a_determinant_that_is_not_positive(run):
    sd = sg.SameDiff()
    x = sd.var("x", np.array([2.0, 0, -1]).reshape(3, 1, 1))
    y = sd.math.log(sd.linalg.matrix_determinant(x))
    value, slope = run(sd, {}, [y, sd.grad(x, of=y[0])]).values()
    np.testing.assert_allclose(value, [np.log(2), -np.inf, np.nan])
    assert slope.ravel().tolist() == [0.5, 0, 0]


@pytest.mark.parametrize("size", [0, "n"])
def test_exponentials_over_an_empty_axis(run, size):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2, size))
    powers = sd.math.exp(x)
    y = sd.math.log(powers.sum(1))
    outputs = [y, powers / powers.sum(1, True), sd.nn.log_softmax(x), sd.grad(x, of=y.sum())]
    value, *empty = run(sd, {x: np.empty((2, 0))}, outputs).values()
    assert value.tolist() == [-np.inf] * 2 and {array.shape for array in empty} == {(2, 0)}
