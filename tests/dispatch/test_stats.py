"""The distributions of vectors in `scipy.stats`, and its statistics, against SciPy itself."""

import numpy as np
import pytest
from scipy import special, stats

import symgraph as sg
from symgraph.core.errors import ShapeError, UnsupportedOperationError

RANDOM = np.random.default_rng(0)
X, MEAN, ROOT = (RANDOM.normal(size=shape) for shape in [(4, 3), 3, (3, 3)])
COV, SHARES = ROOT @ ROOT.T + np.eye(3), special.softmax(X, axis=1)
ALPHA, COUNTS = np.array([0.5, 1, 3]), np.array([[1, 0, 3], [2, 2, 0]])
normal = stats.multivariate_normal
FROZEN = normal(MEAN, COV), stats.dirichlet(ALPHA), stats.multinomial(4, SHARES[0])


def shares(x):
    return np.exp(x) / np.sum(np.exp(x), axis=-1, keepdims=True)


CASES = [
    (lambda x, m, r: normal.logpdf(x, m, r @ r.T + np.eye(3)), X, MEAN, ROOT),
    (lambda r: normal(cov=r @ r.T + np.eye(3)).pdf(MEAN), ROOT),
    (lambda x, r: normal.logpdf(x, MEAN, r @ r.T + np.eye(3)), X.reshape(2, 1, 2, 3), ROOT),
    (lambda m: normal(mean=m, cov=COV, seed=1).logpdf(X[:1]), MEAN),
    (lambda m, v: normal.logpdf(X, m, v), MEAN, ALPHA),
    (lambda v: normal.logpdf(X, MEAN, v), 2.0),
    (lambda x, m, v: normal.logpdf(x, m, v), MEAN, 0.5, 2.0),
    (lambda x: normal.logpdf(x), 0.5),
    (lambda x: normal.logpdf(x, MEAN, ALPHA), X),
    (lambda x: normal.logpdf(x, cov=stats.Covariance.from_precision(COV)), X),
    (lambda a, b: normal.logpdf(X[:, :2], [a, 0], [[b, a], [a, 2]]), 0.5, 1.5),
    (lambda x: FROZEN[0].logpdf(x) + FROZEN[1].pdf(shares(x).T), X),
    (lambda x, a: stats.dirichlet.logpdf(x, a), SHARES.T[:2], ALPHA),
    (lambda a: stats.dirichlet(a).pdf(SHARES[0]), ALPHA),
    (lambda x: stats.multinomial.logpmf(COUNTS, 4, shares(x)[:, None]), X),
    (lambda x: stats.multinomial(4, shares(x)).pmf([[1, 0, 3], [1, 1, 1], [5, -1, 0]]), MEAN),
    (lambda x: stats.zscore(x), X),
    (lambda x: stats.zscore(x, axis=None, ddof=1), X),
    (lambda x: stats.skew(x) + stats.skew(x, None, bias=False), X),
    (lambda x: stats.skew(x[:2], bias=False, keepdims=True), X),
    (lambda x: stats.kurtosis(x, fisher=False) + stats.kurtosis(x, bias=False), X),
    (lambda x: stats.kurtosis(x, 1, bias=False), X),
    (lambda p: stats.entropy(p, base=2), SHARES),
    (lambda p, q: stats.entropy(p, q, axis=1), SHARES, ALPHA),
    (lambda p: stats.entropy([0, 1, 2], p), ALPHA),
    (lambda x: stats.gmean(x), SHARES),
    (lambda x, w: stats.gmean(x, axis=1, weights=w), SHARES, ALPHA),
]


def built(function, *values, dtype=float):
    sd = sg.SameDiff()
    variables = [sd.var(f"v{i}", np.array(value, dtype)) for i, value in enumerate(values)]
    return sd.call(function, *variables), variables


@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients(case):
    function, *values = case
    node, variables = built(*case)
    np.testing.assert_allclose(node.eval(), function(*values), rtol=1e-11, atol=1e-14, strict=True)
    random = np.random.default_rng(1)
    weights, steps = (
        random.normal(size=node.shape),
        [random.normal(size=v.shape) for v in variables],
    )
    ends = [
        function(*(x + h * step for x, step in zip(values, steps, strict=True)))
        for h in (1e-6, -1e-6)
    ]
    slopes = node.sd.grad(variables, of=(node * weights).sum())
    found = sum(np.sum(slope.eval() * step) for slope, step in zip(slopes, steps, strict=True))
    assert np.isclose(found, np.sum(weights * (ends[0] - ends[1])) / 2e-6, rtol=1e-6, atol=1e-7)


def test_outside_the_support_and_invalid_parameters():
    points = np.array([[0.25, 0.75], [-0.5, 1.5], [0.5, 0.75], [0, 1]]).T
    node, [x, alpha] = built(stats.dirichlet.logpdf, points, [1, 2])
    np.testing.assert_allclose(node.eval(), [np.log(1.5), -np.inf, -np.inf, np.log(2)])
    for slope in node.sd.grad([x, alpha], of=node[0]):
        assert np.isfinite(slope.eval()).all()
    assert np.isnan(built(stats.dirichlet.logpdf, points, [-0.5, 2])[0].eval()).all()
    counts = [[1, 0, 3], [1, 1, 1], [0.5, 0.5, 3], [5, -1, 0]]
    node, _ = built(lambda x: FROZEN[2].logpmf(x), counts)
    np.testing.assert_allclose(node.eval(), FROZEN[2].logpmf(counts))
    node, _ = built(stats.multinomial.logpmf, [1, 1], 2, [[-0.5, 1.5], [0.5, 0.25]])
    assert np.isnan(node.eval()).all()
    assert np.isnan(built(stats.skew, np.full(7, 0.1))[0].eval())


def test_a_class_with_a_share_of_zero_keeps_its_slope():
    node, [p] = built(lambda p: stats.multinomial.pmf([1, 2, 0], 3, p), [0, 1, 0])
    assert node.eval() == 0
    np.testing.assert_allclose(node.sd.grad(p, of=node).eval(), [3, 0, 0])


def test_float32_stays_float32():
    def total(x):
        return (
            normal.logpdf(x, x / 2, 2)
            + stats.dirichlet.logpdf(shares(x), x**2)
            + stats.skew(x, bias=False)
        )

    node, _ = built(total, MEAN, dtype="float32")
    assert node.dtype == "float32"
    assert np.isclose(node.eval(), total(MEAN), rtol=1e-4)


def test_unknown_sizes_compile():
    def total(x, cov):
        return normal.logpdf(x, cov=cov).sum() + stats.kurtosis(x, bias=False).sum()

    sd = sg.SameDiff()
    x, cov = (sd.placeholder(name, (None, None), dtype="float64") for name in ("x", "cov"))
    [found] = sd.compile(sd.call(total, x, cov))({x: X, cov: COV}).values()
    assert np.isclose(found, total(X, COV))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: normal.cdf(x), UnsupportedOperationError, r"multivariate_normal\.cdf"),
        (lambda x: FROZEN[0].cdf(x), UnsupportedOperationError, r"multivariate_normal\.cdf"),
        (lambda x: normal(x).rvs(), UnsupportedOperationError, r"multivariate_normal\.rvs"),
        (lambda x: normal.pdf(x, x, np.ones((3, 3)), True), UnsupportedOperationError, "singular"),
        (lambda x: normal.pdf(x, x, x, True), UnsupportedOperationError, "allow_singular"),
        (lambda x: normal.pdf(x, x, np.eye(2)), ShapeError, "cov"),
        (lambda x: normal.pdf(x, x, x[:2]), ShapeError, "cov"),
        (lambda x: stats.dirichlet.pdf(x, [1, 2]), ShapeError, "dirichlet.pdf"),
        (lambda x: stats.skew(x, nan_policy="omit"), UnsupportedOperationError, "nan_policy"),
    ],
)
def test_refusals(function, error, message):
    with pytest.raises(error, match=message):
        built(function, ALPHA)
