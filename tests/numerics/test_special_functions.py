"""The special functions and their derivatives in the tails, against mpmath."""

from functools import cache

import mpmath
import numpy as np
import pytest
from scipy import special

from tests.symbolic.generated import function_of

INF = np.inf
each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def log_ndtr(x):
    value = mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x))
    ratio = mpmath.npdf(x) / mpmath.ncdf(x)
    return value, ratio, -ratio * (x + ratio)


def ndtri(p):
    y = mpmath.mpf(special.ndtri(float(p)))
    for _ in range(2):
        y -= (mpmath.ncdf(y) - p) / mpmath.npdf(y)
    return y, 1 / mpmath.npdf(y), y / mpmath.npdf(y) ** 2


def bessel(order):
    def reference(x):
        i = {n: mpmath.besseli(abs(n), x) * mpmath.exp(-abs(x)) for n in range(-2, 4)}
        value, slope = i[order], (i[order - 1] + i[order + 1]) / 2
        bend, sign = (i[order - 2] + 2 * value + i[order + 2]) / 4, mpmath.sign(x)
        return value, slope - sign * value, bend - 2 * sign * slope + value

    return reference


def betaln(a, b):
    value = (mpmath.loggamma(a) + mpmath.loggamma(b) - mpmath.loggamma(a + b)).real
    return value, *(mpmath.psi(n, a) - mpmath.psi(n, a + b) for n in (0, 1))


BESSEL = [-1e30, -300, -3, -1e-20, 0, 1e-5, 0.7, 9, 11, 14, 19, 22, 26, 29, 1e4, 1e10]
CASES = {
    "log_ndtr": (log_ndtr, [-1e8, -1e3, -41, -21, -19, -14, -5, -1, 0, 0.5, 5, 12, 30, 40]),
    "ndtri": (ndtri, [1e-150, 1e-37, 1e-15, 1e-6, 6e-4, 7e-4, 0.1, 0.5, 0.5001, 0.99, 1 - 1e-7]),
    "i0e": (bessel(0), BESSEL),
    "i1e": (bessel(1), BESSEL),
    "betaln": (
        betaln,
        [1e30, 1e30, 0.5, 1e5, 1e12, 3, 1e-10, 11, 9, 2, -2.5, 1e6],
        [1e30, 2, 1e20, 1, 1e7, 1e-12, 4, 10, 12, 3, 1e9, -0.5],
    ),
}


@cache
def exact(name, *point):
    with mpmath.workdps(100):
        return [float(y) for y in CASES[name][0](*map(mpmath.mpf, point))]


@each_dtype
@pytest.mark.parametrize("name", CASES)
def test_values_and_two_derivatives(sd, run, name, dtype):
    arrays = [np.array(points, dtype) for points in CASES[name][1:]]
    if name == "ndtri":
        arrays = [arrays[0][arrays[0] > 0]]
    feeds = {sd.placeholder(f"x{n}", x.shape, dtype): x for n, x in enumerate(arrays)}
    outputs = [getattr(sd.math, name)(*feeds)]
    for _ in range(2):
        outputs.append(sd.grad("x0", of=outputs[-1].sum()))
    results = run(sd, feeds, outputs)
    points = np.transpose(arrays).tolist()
    with np.errstate(over="ignore"):
        expected = np.array([exact(name, *point) for point in points]).T.astype(dtype)
    # The normal density magnifies the rounding of its argument by the argument's square.
    tolerance = 1e-6 if dtype == "float32" else 5e-13 if "ndtr" in name else 1e-14
    for output, row in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(results[output.name], row, tolerance, np.finfo(dtype).tiny)


@pytest.mark.parametrize(
    ("formula", "data", "value", "slope"),
    [
        (lambda sd, y: sd.math.xlogy(0, y), [0, 2, INF, -1], [0] * 4, [0] * 4),
        (lambda sd, y: sd.math.xlogy(0, sd.math.sqrt(y)), [0], [0], [0]),
        (lambda sd, x: sd.math.xlogy(x, x), [0, 1], [0, 0], [-INF, 1]),
        (lambda sd, x: sd.math.log_ndtr(x), [-INF, INF], [-INF, 0], [INF, 0]),
        (lambda sd, p: sd.math.ndtri(p), [0, 1, 2], [-INF, INF, np.nan], [INF, INF, np.nan]),
        (lambda sd, x: sd.math.i1e(x), [-INF, INF], [0, 0], [0, 0]),
        (lambda sd, a: sd.math.betaln(a, 1), [INF, 0], [-INF, INF], [0, -INF]),
        (lambda sd, a: sd.math.betaln(a, 1), [-2], [-np.log(2)], None),
        (lambda sd, a: sd.math.betaln(a, a), [1e308], [-np.log(4) * 1e308], [-np.log(4)]),
    ],
)
def test_limits(check, formula, data, value, slope):
    check(formula, data, value, slope)


def test_xlogy_keeps_its_mixed_derivative_at_a_weight_of_zero(sd):
    x, y = sd.var("x", 0.0), sd.var("y", 4.0)
    assert sd.grad(x, of=sd.grad(y, of=sd.math.xlogy(x, y))).eval() == 0.25


@each_dtype
def test_logcumsumexp_of_extreme_terms(check, dtype):
    terms = [[-INF, -INF, 0, 0], [-1e30, 1e30, 1e30, 0], [0, INF, INF, 5], [1e6, 1e6, -INF, 0]]
    two = np.log(2)
    sums = [[-INF, -INF, 0, two], [-1e30, *[1e30] * 3], [0, *[INF] * 3], [1e6, *[1e6 + two] * 3]]
    slopes = [[0, 0, 1.5, 0.5], [1, 2, 1, 0], [1, 2, 1, 0], [2.5, 1.5, 0, 0]]
    check(lambda sd, x: sd.math.logcumsumexp(x, 1), terms, sums, slopes, dtype)


@pytest.mark.parametrize("step", [1, -1])
def test_logcumsumexp_leaves_out_what_no_chosen_result_reads(check, step):
    terms, sums, slopes = [0, 0, np.nan][::step], [-INF, 0, np.log(2)], [1.5, 0.5, 0][::step]

    def scan(sd, x, exclusive=True):
        return sd.math.logcumsumexp(x, exclusive=exclusive, reverse=step < 0)[::step]

    check(scan, terms, sums, slopes)
    check(lambda sd, x: scan(sd, x, exclusive=False)[:2], terms, sums[1:], slopes)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("log_ndtr", [-1e8, 40]),
        ("i0e", [0, 1e10]),
        ("i1e", [0, -1e10]),
        ("logcumsumexp", [-INF, 0, INF, INF]),
    ],
)
def test_python_source_keeps_the_tails_of_a_gradient(sd, name, points):
    x = sd.var("x", np.array(points))
    slope = sd.grad(x, of=getattr(sd.math, name)(x).sum())
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(function_of(slope)(np.array(points)), slope.eval(), 1e-12)


@pytest.mark.parametrize("ratio", [1, 2])
def test_the_curvature_of_betaln_where_both_arguments_grow(sd, run, ratio):
    x = sd.var("x", np.float32(1e5))
    curvature = sd.grad(x, of=sd.grad(x, of=sd.math.betaln(x, ratio * x)))
    # By Stirling's formula, all that is not linear is -log(x) / 2 + O(1 / x).
    np.testing.assert_allclose(run(sd, {}, [curvature])[curvature.name], 0.5e-10, 1e-4)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_gradient_of_logcumsumexp_over_a_few_long_sequences(sd, reverse):
    terms = np.random.default_rng(0).normal(size=(2, 50, 3)) * 30
    x = sd.var("x", terms)
    slope = sd.grad(x, of=sd.math.logcumsumexp(x, 1, reverse=reverse).sum())
    is_read = (np.tri(50).T if reverse else np.tri(50))[..., None]
    powers = is_read * np.exp(terms)[:, None]
    np.testing.assert_allclose(slope.eval(), (powers / powers.sum(2, keepdims=True)).sum(1), 1e-12)


def test_polygamma_far_to_the_left(sd, run):
    x = sd.var("x", np.array([-150.25, -1e13 - 0.25]))
    first, second = sd.math.polygamma(1, x), sd.math.polygamma(2, x)
    results = run(sd, {}, [first, second])
    # The reflection formula, where the cotangent of pi * x is -1.
    for y, order, periodic in ((first, 1, 2 * np.pi**2), (second, 2, 4 * np.pi**3)):
        expected = periodic + (-1) ** order * special.polygamma(order, 1 - x.value)
        np.testing.assert_allclose(results[y.name], expected, 1e-12)
