"""Eigenvalues, exponentials, pseudo-inverses and tables, at the points where they are hard."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

import symgraph as sg

ROTATION = scipy.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
WEIGHTS = np.random.default_rng(1).normal(size=(3, 3))
TIED = [np.diag([1.0, 1.0, 3.0]), ROTATION * [1.0, 1.0, 3.0] @ ROTATION.T]


def differences(function, x, step=1e-6):
    steps = np.eye(x.size).reshape(-1, *x.shape) * step
    return np.reshape([function(x + h) - function(x - h) for h in steps], x.shape) / (2 * step)


@pytest.mark.parametrize(
    "loss",
    [
        lambda w, v: (w**3).sum(),
        lambda w, v: (v[:, :2] @ v[:, :2].T * WEIGHTS).sum(),
        lambda w, v: w.sum() * (v[:, 2] @ WEIGHTS @ v[:, 2]),
    ],
    ids=["values", "space", "other vector"],
)
def test_a_smooth_loss_has_its_gradient_at_equal_eigenvalues(loss):
    sd = sg.SameDiff()
    x = sd.placeholder("x", shape=(3, 3), dtype="float64")
    slope = sd.grad(x, of=loss(*sd.linalg.eigh(x)))
    for matrix in TIED:
        expected = differences(lambda a: loss(*scipy.linalg.eigh(a)), matrix)
        assert_allclose(slope.eval({"x": matrix}), expected, atol=1e-7)


@pytest.mark.parametrize("matrix", TIED)
def test_a_gradient_that_a_tie_hides_is_not_made_up(matrix):
    sd = sg.SameDiff()
    x = sd.var("x", matrix)
    w, v = sd.linalg.eigh(x)
    slope = sd.grad(x, of=(v * (w * [1, 2, 3]) @ v.T * WEIGHTS).sum())
    assert not np.isfinite(slope.eval()).all()


def test_eigh_never_reads_the_other_triangle():
    w, _ = sg.SameDiff().linalg.eigh(np.array([[2.0, np.nan], [1.0, 2.0]]))
    assert_allclose(w.eval(), [1, 3])


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_the_gradient_of_expm_is_exact_for_any_size_of_cotangent(scale):
    batch = np.array([np.zeros((3, 3)), np.eye(3, k=1), TIED[1], WEIGHTS * 20])
    sd = sg.SameDiff()
    x = sd.var("x", batch)
    slope = sd.grad(x, of=(sd.linalg.expm(x) * (WEIGHTS * scale)).sum()).eval()
    expected = [scipy.linalg.expm_frechet(a.T, WEIGHTS)[1] for a in batch]
    assert_allclose(slope / scale, expected, rtol=1e-10)


def test_expm_of_large_norms_beside_a_nan():
    rates, turn = np.array([[-1.0, 1.0], [3.0, -3.0]]), np.array([[0.0, -1.0], [1.0, 0.0]])
    batch = np.array([rates * 1e6, turn * 1e3, turn - np.eye(2) * 1e100, rates * np.nan])
    turned = np.cos(1e3) * np.eye(2) + np.sin(1e3) * turn
    expected = [[[0.75, 0.25]] * 2, turned, np.zeros((2, 2)), rates * np.nan]
    assert_allclose(sg.SameDiff().linalg.expm(batch).eval(), expected, atol=1e-9)


FAST = 2.0**40
EQUILIBRIUM = np.array([[-FAST, FAST, 0], [3 * FAST, -3 * FAST - 1, 1], [0, 0, 0]])
STIFF = {
    "slow mode": [[-1e30, 1, 0], [1, -1, 0], [0, 0, 0]],
    "decaying mode": [[-1e10, 1, 0], [1, -300, 1], [0, 1, -200]],
    "oscillation": [[-1e20, 1, 0], [1, 0, 3], [0, -3, 0]],
    "rates": EQUILIBRIUM,
    "kinetics": EQUILIBRIUM.T,
    "losses": EQUILIBRIUM - np.diag([0, 5, 1]),
    "chain": [[-1e20, 0, 0], [1e20, -1e-3, 0], [0, 1e-3, -50]],
    "mild": WEIGHTS,
}


def test_expm_and_its_gradient_keep_every_entry_of_stiff_matrices():
    sd = sg.SameDiff()
    x = sd.var("x", np.array([*STIFF.values()]))
    y = sd.linalg.expm(x)
    values, slopes = y.eval(), sd.grad(x, of=(y * WEIGHTS).sum()).eval()
    for name, matrix, value, slope in zip(STIFF, x.eval(), values, slopes, strict=True):
        with mpmath.workdps(60):
            blocks = mpmath.matrix(np.block([[matrix.T, WEIGHTS], [0 * matrix, matrix.T]]))
            exact = np.array(mpmath.expm(blocks).tolist(), float)
        assert_allclose(value, exact[:3, :3].T, 1e-12, err_msg=name)
        assert_allclose(slope, exact[:3, 3:], 1e-11, err_msg=name)


@pytest.mark.parametrize("time", [1e12, 1e300])
def test_expm_of_rounded_rates_ends_in_their_stationary_distribution(time):
    rates = abs(WEIGHTS) - np.diag(abs(WEIGHTS).sum(1))
    [stationary] = scipy.linalg.null_space(rates.T).T
    result = sg.SameDiff().linalg.expm(rates * time).eval()
    assert_allclose(result, [stationary / stationary.sum()] * 3, 1e-13)


@pytest.mark.parametrize("rank", [39, 40])
def test_the_gradient_of_a_large_determinant(rank):
    left, right = (scipy.linalg.qr(x)[0] for x in np.random.default_rng(2).normal(size=(2, 40, 40)))
    values = np.linspace(0.5, 2, 40) * (np.arange(40) < rank)
    others = np.where(np.eye(40), 1, values).prod(1) * np.linalg.det(left @ right)
    sd = sg.SameDiff()
    x = sd.var("x", left * values @ right)
    slope = sd.grad(x, of=sd.linalg.matrix_determinant(x))
    assert_allclose(slope.eval(), left * others @ right, atol=1e-12 * abs(others).max())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_pinv_finds_the_rank_under_rounding_errors(dtype):
    a, b = WEIGHTS[:2]
    sd = sg.SameDiff()
    left = sd.var("left", a.astype(dtype))
    inverse = sd.linalg.pinv(sd.linalg.outer(left, b.astype(dtype)))

    def exact(a):
        return np.outer(b, a) / (a @ a * (b @ b))

    assert_allclose(inverse.eval(), exact(a), rtol=1e-5)
    slope = sd.grad(left, of=(inverse * WEIGHTS).sum())
    assert_allclose(slope.eval(), differences(lambda a: (exact(a) * WEIGHTS).sum(), a), rtol=1e-4)


def test_slogdet_of_a_singular_matrix_can_be_left_out(run):
    sd = sg.SameDiff()
    x = sd.var("x", np.array([np.ones((2, 2)), np.diag([-2.0, 4.0])]))
    sign, logarithm = sd.linalg.slogdet(x)
    slope = sd.grad(x, of=sd.where(sign.neq(0), logarithm, 0).sum())
    results = run(sd, {}, [sign, logarithm, slope])
    assert results[sign.name].tolist() == [0, -1]
    assert_allclose(results[logarithm.name], [-np.inf, np.log(8)])
    assert_allclose(results[slope.name], [np.zeros((2, 2)), np.diag([-0.5, 0.25])])


def test_the_slopes_of_interp_at_its_points_and_in_its_tails():
    sd = sg.SameDiff()
    x = sd.var("x", np.array([-np.inf, 0, 1, 3, 4, np.inf]))
    xp, fp = sd.var("xp", np.array([0.0, 1, 1, 3])), sd.var("fp", np.array([0.0, 2, 5, 6]))
    slopes = sd.grad([x, xp, fp], of=sd.math.interp(x, xp, fp).sum())
    expected = [[0, 2, 0.5, 0.5, 0, 0], [-2, 0, -0.5, -0.5], [2, 0, 1, 3]]
    assert [slope.eval().tolist() for slope in slopes] == expected


@pytest.mark.parametrize("count", [1, 3])
def test_interp_has_no_slope_at_nan(count):
    sd = sg.SameDiff()
    x, points = sd.var("x", np.array([np.nan, 5])), np.arange(count, dtype=float)
    slope = sd.grad(x, of=sd.math.interp(x, points, points).sum())
    for derivative in slope, sd.grad(x, of=slope.sum()):
        assert_allclose(derivative.eval(), [np.nan, 0])


@pytest.mark.parametrize(
    ("diagonal", "expected"),
    [
        ([1e200, 1e200, 0, 0], [0, 0, 0, 0]),
        ([1e200, 1e200, 0], [0, 0, np.inf]),
        ([1e160, 1e160, 1e-100, 0], [0, 0, 0, 1e220]),
    ],
)
def test_cofactors_where_a_partial_product_overflows_beside_a_zero(diagonal, expected):
    sd = sg.SameDiff()
    x = sd.var("x", np.diag(diagonal))
    assert_allclose(sd.grad(x, of=np.linalg.det(x)).eval(), np.diag(expected))
