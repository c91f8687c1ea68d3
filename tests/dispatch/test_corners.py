"""NumPy's spellings at the points where a careless translation goes wrong."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from scipy import special, stats

import symgraph as sg


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("square", "expected"),
    [
        (lambda x: np.sum(np.abs(np.fft.fft(x - 1)) ** 2), 4 * np.eye(2)),
        (lambda x: np.hypot(x[0] - 1, x[1] - 1) ** 2, 2 * np.eye(2)),
        (lambda x: np.std(x) ** 2, np.eye(2) - 0.5),
    ],
)
def test_a_squared_norm_is_smooth_at_zero(square, expected, dtype):
    sd = sg.SameDiff()
    x = sd.var("x", np.ones(2, dtype))
    np.testing.assert_allclose(sd.hessian(square(x), x).eval(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda u: np.diff(u, prepend=0),
        lambda u: np.polyval([1, 0, 0], u),
        lambda u: np.dot(u, 200) + np.inner(u, 200) + np.einsum("i,->i", u, 200),
        lambda u: np.hstack([u, 1]) * 2,
        lambda u: np.append(u, 300),
    ],
)
def test_python_integers_widen_narrow_ones_where_numpy_does(function):
    bytes_ = np.array([100, 50, 250], np.uint8)
    result = function(sg.SameDiff().constant("u", bytes_)).eval()
    np.testing.assert_array_equal(result, function(bytes_), strict=True)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(-1, 300, [0, 50, 255]), (5, 300, [5, 50, 255]), (-1, 9, [0, 9, 9])],
)
def test_a_limit_beyond_an_integer_dtype_limits_nothing(low, high, expected):
    bytes_ = sg.SameDiff().constant("u", np.uint8([0, 50, 255]))
    np.testing.assert_array_equal(
        np.clip(bytes_, low, high).eval(), np.uint8(expected), strict=True
    )


@pytest.mark.parametrize("position", [-1, 2])
@pytest.mark.parametrize(
    "function", [lambda i: np.choose(i, [1, 2]), lambda i: np.unravel_index(i, (1, 2))[0]]
)
def test_a_position_out_of_range_is_refused(function, position):
    result = function(sg.SameDiff().placeholder("i", [1], "int64"))
    with pytest.raises(sg.OutOfRangeError):
        result.eval({"i": [position]})


def test_membership_needs_a_value():
    x = sg.SameDiff().var("x", np.ones(2))
    with pytest.raises(sg.DataTypeError, match="any"):
        assert x[0] in x


@pytest.mark.parametrize(
    ("dtype", "pair"),
    [
        ("float32", (1e5, 1e-35)),
        ("float32", (1, 1e-40)),
        ("float32", (1e-30, 1e30)),
        ("float64", (1e-200, 1e200)),
        ("float64", (1e200, 1e-200)),
    ],
)
def test_relative_entropy_where_the_ratio_is_out_of_range(dtype, pair):
    sd, pair = sg.SameDiff(), np.array(pair, dtype)
    x, y = sd.var("x", pair[0]), sd.var("y", pair[1])
    node = special.rel_entr(x, y)
    logarithm = float(mpmath.log(mpmath.mpf(float(pair[0])) / float(pair[1])))
    outputs = [node, sd.grad(x, of=node)]
    for found in [output.eval() for output in outputs], [*sd.compile(outputs)({}).values()]:
        np.testing.assert_allclose(found, [pair[0] * logarithm, logarithm + 1], rtol=1e-6)


def test_a_normal_reads_the_lower_triangle_of_its_covariance():
    sd, cov, logpdf = sg.SameDiff(), np.array([[2, 9], [0.5, 1]]), stats.multivariate_normal.logpdf
    node = sd.call(logpdf, [1, 2], [0, 0], sd.var("cov", cov))
    np.testing.assert_allclose(node.eval(), logpdf([1, 2], [0, 0], cov))


@pytest.mark.parametrize(
    ("role", "weights", "message"),
    [
        ("fweights", [1, -1, 3], "fweights cannot be negative"),
        ("fweights", [1, 1.5, 3], "fweights must be whole"),
        ("aweights", [1, -0.5, 3], "aweights cannot be negative"),
    ],
)
def test_cov_refuses_the_weights_that_numpy_does(role, weights, message):
    sd = sg.SameDiff()
    x = sd.var("x", np.array([1.0, 2, 4]))
    for given in weights, sd.constant("weights", np.array(weights)):
        with pytest.raises(ValueError, match=message):
            np.cov(x, **{role: given}).eval()


@pytest.mark.parametrize("diagonal", [[-np.inf], [np.inf], [-np.inf, 1]])
def test_expm_of_an_infinite_diagonal(diagonal):
    x = sg.SameDiff().var("x", np.diag(diagonal))
    np.testing.assert_allclose(x.sd.call(scipy.linalg.expm, x).eval(), np.diag(np.exp(diagonal)))
