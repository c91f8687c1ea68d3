"""The distributions of `scipy.stats` of one number, against SciPy itself."""

import warnings

import numpy as np
import pytest
from scipy import special, stats

import symgraph as sg
from symgraph.core.errors import UnsupportedOperationError
from symgraph.dispatch.scipy_functions.stats.methods import METHODS

INF, NAN = np.inf, np.nan
# The first shapes are ordinary. The others are at a limit, or invalid.
SHAPES = {
    "lognorm": [(0.7,), (0,), (-1,)],
    "truncnorm": [(-0.5, 2), (0, INF), (-INF, 1), (30, 45), (-45, -30), (-INF, INF), (1, 1)],
    "gamma": [(2.5,), (1,), (0.5,), (2,), (0,), (-1.5,)],
    "invgamma": [(2.5,), (0.5,), (-1.5,)],
    "chi2": [(3,), (2,), (1,), (-1,)],
    "beta": [(2.5, 1.5), (1, 1), (0.5, 2), (2, 0.5), (-0.5, 1), (1, 0)],
    "t": [(3.5,), (1e9,), (INF,), (0,), (-3,)],
    "weibull_min": [(1.5,), (1,), (0.5,), (30,), (-1,)],
    "pareto": [(2.5,), (0,)],
    "vonmises": [(1.5,), (0,), (1000,), (-1,)],
    "bernoulli": [(0.3,), (0,), (1,), (1e-20,), (1.5,), (-0.5,)],
    "binom": [(5, 0.3), (2, 0), (2, 1), (0, 0.5), (1000, 0.01), (2.5, 0.5), (-1, 0.5), (3, 2)],
    "poisson": [(2.5,), (0,), (1000,), (-1,)],
    "nbinom": [(2.5, 0.3), (3, 1), (3, 0), (0, 0.5)],
    "geom": [(0.3,), (1,), (1e-9,), (0,), (2,)],
    "betabinom": [(5, 1.5, 2.5), (0, 1, 1), (2.5, 1, 1), (3, -0.5, 1)],
}
UNIVARIATE = [name for name in METHODS if hasattr(getattr(stats, name), "shapes")]
POINTS = [-INF, -800, -40, -1, -1e-5, 0, 1e-5, 0.25, 0.5, 1, 1.5, 2, 3, 5, 40, 800, INF, NAN]
LEVELS = [-0.5, 0, 1e-100, 1e-5, 0.25, 0.5, 0.6, 1 - 1e-5, 1, 1.5, NAN]


def is_discrete(name):
    return isinstance(getattr(stats, name), stats.rv_discrete)


def by_scipy(function, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def edge_cases(name, method):
    """Arguments that broadcast to every point with every set of parameters."""
    shapes = SHAPES.get(name, [()])
    if is_discrete(name):
        rows = [(*row, 0) for row in shapes] + [(*shapes[0], -1)]
    else:
        rows = [(*row, 0, 1) for row in shapes]
        rows += [(*shapes[0], *place) for place in [(-1, 2), (0, 0), (0, -1), (NAN, 1)]]
    points = LEVELS if method == "ppf" else POINTS
    return [np.array(points, float)[:, None], *np.array(rows, float).T]


def built(function, arguments, chosen):
    """The node, with variables for the chosen arguments, and those variables."""
    sd = sg.SameDiff()
    variables = {i: sd.var(f"v{i}", np.array(arguments[i], float)) for i in chosen}
    node = sd.call(function, *(variables.get(i, x) for i, x in enumerate(arguments)))
    return node, list(variables.values())


def slopes(function, arguments, position, step=1e-6):
    ends = [
        function(*(x + sign * step * (i == position) for i, x in enumerate(arguments)))
        for sign in (1, -1)
    ]
    return (ends[0] - ends[1]) / (2 * step)


@pytest.mark.parametrize("name", UNIVARIATE)
def test_values_are_scipys_at_ends_in_tails_and_for_invalid_parameters(name):
    distribution = getattr(stats, name)
    for method in METHODS[name]:
        function, arguments = getattr(distribution, method), edge_cases(name, method)
        x, *parameters = arguments
        is_valid = ~np.isnan(by_scipy(distribution.support, *parameters)[0])
        # Above the support, SciPy's discrete `logcdf` forgets to check the parameters.
        expected = np.where(is_valid, by_scipy(function, *arguments), NAN)
        for chosen in ([0], range(1, len(arguments))):
            found = built(function, arguments, chosen)[0].eval()
            # Densities at infinity are NaN or 0, and SciPy takes some logarithms of an underflow.
            is_free = np.isinf(x) & is_valid if method in ("pdf", "logpdf", "pmf") else False
            is_free |= (expected == -INF) & (found < -700) & method.startswith("log")
            is_near_zero = method in ("logpdf", "logpmf", "logcdf", "ppf")
            np.testing.assert_allclose(
                found,
                np.where(is_free, found, expected),
                rtol=1e-9,
                atol=1e-14 * is_near_zero,
                err_msg=method,
                strict=True,
            )


@pytest.mark.parametrize("name", UNIVARIATE)
def test_gradients_are_differences_and_ignore_what_is_masked(name):
    distribution, shapes = getattr(stats, name), SHAPES.get(name, [()])[0]
    if is_discrete(name):
        points = [-INF, -3, 0, 1, 1.5, 2, 4, 900]
        parameters, first = list(shapes), 2 if name in ("binom", "betabinom") else 1
    else:
        points, parameters, first = [-900, -1, 0.4, 1.1, 1.7, 3, 900], [*shapes, 0.2, 1.3], 0
    methods = list(METHODS[name])
    weights = np.linspace(1, 2, len(methods))

    def total(x, *parameters):
        result = 0
        for weight, method in zip(weights, methods, strict=True):
            point = special.expit(np.clip(x, -3, 2)) if method == "ppf" else x
            value = getattr(distribution, method)(point, *parameters)
            result = result + weight * np.where(abs(value) < 500, value, 0)
        return result

    arguments = np.broadcast_arrays(np.array(points, float), *parameters)
    chosen = range(first, len(arguments))
    node, variables = built(total, arguments, chosen)
    for position, slope in zip(chosen, node.sd.grad(variables, of=node.sum()), strict=True):
        expected = by_scipy(slopes, total, arguments, position)
        np.testing.assert_allclose(slope.eval(), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (stats.poisson.pmf, ([0, 1, 2], 0), [-1, 1, 0]),
        (stats.binom.pmf, ([0, 1, 2], 3, 0), [-3, 3, 0]),
        (stats.binom.pmf, ([1, 2, 3], 3, 1), [0, -3, 3]),
        (stats.geom.pmf, ([1, 2, 3], 1), [1, -1, 0]),
        (stats.bernoulli.logpmf, ([0, 1], [0, 1]), [-1, 1]),
        (stats.vonmises.logpdf, ([0, np.pi], 0), [1, -1]),
        (stats.norm.cdf, ([-INF, INF], 0, 2), [0, 0]),
        (stats.gumbel_r.cdf, ([-5000, 5000], 0, 2), [0, 0]),
    ],
)
def test_slope_by_the_last_parameter_at_a_limit(function, arguments, expected):
    node, [last] = built(function, np.broadcast_arrays(*arguments), [len(arguments) - 1])
    np.testing.assert_allclose(node.sd.grad(last, of=node.sum()).eval(), expected, atol=1e-12)


def test_an_infinite_end_of_a_truncation_has_no_slope():
    def density(mu, sigma):
        return stats.truncnorm.logpdf(1.0, (0 - mu) / sigma, (INF - mu) / sigma, mu, sigma)

    node, [_, sigma] = built(density, [0.5, 2.0], [0, 1])
    assert np.isclose(node.sd.grad(sigma, of=node).eval(), slopes(density, [0.5, 2.0], 1))


def test_links_are_stabilised():
    def likelihood(eta):
        y = np.array([0, 1])
        return stats.bernoulli.logpmf(y, special.expit(eta)) + stats.poisson(np.exp(-eta)).logpmf(y)

    node, [eta] = built(likelihood, [[800, 900]], [0])
    assert node.eval().tolist() == [-800, -900]
    assert node.sd.grad(eta, of=node.sum()).eval().tolist() == [-1, -1]


@pytest.mark.parametrize("name", ["lognorm", "gamma", "invgamma", "chi2", "weibull_min", "pareto"])
def test_positive_data_with_a_variable_scale(name):
    function, arguments = (
        getattr(stats, name).logpdf,
        [[0.5, 3], 1.5, 0, np.array([[2], [0], [-1]])],
    )
    node, _ = built(function, arguments, [3])
    np.testing.assert_allclose(node.eval(), by_scipy(function, *arguments), rtol=1e-13)


def test_a_distribution_that_was_frozen_on_variables_before_the_call():
    sd = sg.SameDiff()
    frozen = stats.norm(1, scale=sd.var("sigma", np.array(2.0)))
    assert np.isclose(sd.call(frozen.logpdf, 0.5).eval(), stats.norm.logpdf(0.5, 1, 2))


def test_cauchy_far_out():
    node, _ = built(stats.cauchy.logpdf, [1e200], [0])
    assert np.isclose(node.eval(), -400 * np.log(10) - np.log(np.pi))


PRIOR, COUNTS = stats.norm(0, scale=2), np.array([0, 3, 1, 7])


def model(w):
    rate = np.exp(w[0])
    noise = stats.t(df=4, loc=w[1], scale=rate)
    return (
        PRIOR.logpdf(w).sum()
        + stats.gamma.logpdf(x=rate, a=2, scale=3)
        + noise.logpdf(x=[0.5, -1.0]).sum()
        + stats.nbinom.freeze(rate, p=special.expit(w[1])).logpmf(COUNTS).sum()
        + stats.weibull_min(1.5, scale=rate).logsf(COUNTS).sum()
        + stats.uniform(-5, 10).logpdf(w[1])
        + stats.poisson(2.0).logpmf(3)
    )


def test_a_model_with_frozen_forms_and_keywords_compiles():
    sd, value = sg.SameDiff(), np.array([0.3, -0.4])
    w = sd.placeholder("w", (2,), dtype="float64")
    node = sd.call(model, w)
    found, slope = sd.compile([node, sd.grad(w, of=node)])({w: value}).values()
    assert np.isclose(found, model(value), rtol=1e-12)
    assert np.allclose(slope, [slopes(lambda *w: model(np.array(w)), value, i) for i in (0, 1)])


@pytest.mark.parametrize("name", UNIVARIATE)
def test_float32_stays_float32(name):
    sd, shapes = sg.SameDiff(), SHAPES.get(name, [()])[0]
    function = getattr(getattr(stats, name), next(iter(METHODS[name])))
    node = sd.call(function, sd.var("x", np.float32([0.5, 1])), *shapes)
    assert node.dtype == "float32"
    np.testing.assert_allclose(node.eval(), function([0.5, 1], *shapes), rtol=1e-5)


def test_integers_and_unknown_sizes():
    sd = sg.SameDiff()
    k = sd.placeholder("k", (None,), dtype="int64")
    node = sd.call(stats.binom.logpmf, k, k.shape[0], 0.1)
    np.testing.assert_allclose(
        node.eval({"k": COUNTS}), stats.binom.logpmf(COUNTS, 4, 0.1), rtol=1e-13, strict=True
    )


def test_checks_that_fixed_values_decide_are_left_out():
    sd = sg.SameDiff()
    mu, sigma = sd.var("mu", 0.5), sd.var("sigma", 2.0)
    for node in (
        sd.call(stats.norm.logpdf, COUNTS, mu, sigma),
        sd.call(stats.gamma.logpdf, COUNTS + 1, 2, scale=sigma),
        sd.call(stats.norm.cdf, mu),
    ):
        assert "where(" not in str(node)
    assert "lgamma" not in str(sd.call(stats.poisson.logpmf, COUNTS, mu))


class Doubled(type(stats.norm)):
    def _logpdf(self, x):
        return 2 * super()._logpdf(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: stats.norm.rvs(x), r"scipy\.stats\.norm\.rvs\(.*sd\.random"),
        (lambda x: stats.norm(x).rvs(size=3), r"scipy\.stats\.norm\.rvs\(.*sd\.random"),
        (lambda x: stats.gamma.fit(x), r"scipy\.stats\.gamma\.fit\(.*-logpdf"),
        (lambda x: stats.gamma.cdf(x, 2), r"scipy\.stats\.gamma\.cdf\(.*only logpdf, pdf"),
        (lambda x: stats.t(3).sf(x), r"scipy\.stats\.t\.sf\("),
        (lambda x: PRIOR.isf(x), r"scipy\.stats\.norm\.isf\("),
        (lambda x: stats.cosine(x), r"scipy\.stats\.cosine\("),
        (lambda x: stats.erlang.logpdf(x, 2), r"scipy\.stats\.erlang\.logpdf\("),
        (lambda x: stats.vonmises_line(2).pdf(x), r"scipy\.stats\.vonmises_line\.pdf\("),
        (lambda x: stats.wishart.logpdf(x, 3, 1), r"scipy\.stats\.wishart\.logpdf\("),
        (lambda x: Doubled(name="norm").logpdf(x), r"Doubled\.logpdf\("),
        (lambda x: Doubled(name="norm")(0, 1).logpdf(x), r"Doubled\.logpdf\("),
        (lambda x: type(stats.norm)(a=0, name="norm").logpdf(x), r"norm_gen\.logpdf\("),
    ],
)
def test_the_rest_is_refused_by_name(function, message):
    sd = sg.SameDiff()
    with pytest.raises(UnsupportedOperationError, match=message):
        sd.call(function, sd.var("x", [0.5, 1.0]))


def test_a_missing_shape_shows_the_call():
    sd = sg.SameDiff()
    with pytest.raises(TypeError, match=r"gamma\.logpdf\(x, a, loc=0, scale=1\)"):
        sd.call(stats.gamma.logpdf, sd.var("x", 0.5))


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (stats.poisson.logpmf, (1e6, 1e6)),
        (stats.binom.logpmf, (3e5, 1e6, 0.3)),
        (stats.nbinom.logpmf, (1e6, 1e6, 0.5)),
        (stats.betabinom.logpmf, (5e5, 1e6, 1e5, 1e5)),
        (stats.beta.logpdf, (0.25, 1e6, 3e6)),
        (stats.gamma.logpdf, (1e6, 1e6)),
        (stats.invgamma.logpdf, (1e-6, 1e6)),
        (stats.chi2.logpdf, (1e6, 1e6)),
        (stats.truncnorm.logpdf, (1000.001, 1000, 1001)),
        (stats.truncnorm.logsf, (30.001, 30, 31)),
        (stats.dirichlet.logpdf, ([0.25, 0.75], [1e6, 3e6])),
        (stats.multinomial.logpmf, ([1e6, 3e6], 4e6, [0.25, 0.75])),
    ],
)
def test_large_terms_do_not_cancel_in_float32(function, arguments):
    sd, arguments = sg.SameDiff(), [np.float32(x) for x in arguments]
    node = sd.call(function, *(sd.var(f"x{i}", x) for i, x in enumerate(arguments)))
    assert node.dtype == "float32"
    for found in node.eval(), *sd.compile([node])({}).values():
        np.testing.assert_allclose(found, function(*map(np.float64, arguments)), rtol=1e-6)


def test_a_saturated_float32_probability_keeps_its_logarithms():
    sd = sg.SameDiff()
    z = sd.var("z", np.float32([-200, 200]))
    node = sd.call(stats.binom.logpmf, 2, 5, special.expit(z))
    np.testing.assert_allclose(node.eval(), np.log(10) - np.array([400, 600]), rtol=1e-6)
    np.testing.assert_allclose(sd.grad(z, of=node.sum()).eval(), [2, -3])


def test_a_list_of_float32_shares_is_on_the_simplex():
    sd, shares = sg.SameDiff(), np.float32([0.1, 0.2, 0.7])
    found = sd.call(stats.dirichlet.logpdf, [*sd.var("shares", shares)], [2, 3, 4]).eval()
    np.testing.assert_allclose(found, stats.dirichlet.logpdf([0.1, 0.2, 0.7], [2, 3, 4]), rtol=1e-5)
