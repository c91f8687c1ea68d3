"""SciPy's functions under `sd.call`, against SciPy itself and against differences."""

import tracemalloc
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy
from scipy import fft, integrate, interpolate, linalg, ndimage, signal, special
from scipy.spatial import distance

import symgraph as sg
from symgraph.core.errors import SymgraphError
from tests.dispatch.scipy_cases import CASES, RECENT_CASES, REFUSALS

_random = np.random.default_rng(0)
SHAPES = {"u": 3, "v": 4, "m": (3, 4), "q": (4, 4), "t": (2, 3, 4), "x": 9, "h": (6, 4)}
ARRAYS = {
    **{name: _random.normal(size=shape) for name, shape in SHAPES.items()},
    "c": np.ones((4, 1)),
    "s": np.array(0.7),
    "w": _random.uniform(1, 2, 4),
    # Each triangle is that of a positive definite matrix, but not of the same one.
    "p": _random.uniform(-1, 1, (4, 4)) + 4 * np.eye(4),
    "i": np.array([2, 0, 3, 2], np.int32),
}
MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (distance, fft, integrate, interpolate, linalg, ndimage, signal, special)
}
IS_RECENT = np.lib.NumpyVersion(scipy.__version__) >= "1.17.0"
ALL_CASES = CASES + RECENT_CASES * IS_RECENT


def call(case, values, sd=None):
    """The results of a case. With `sd`, each function of SciPy is called through it."""
    code = compile(f"({case}\n)", "case", "eval")
    modules = dict(MODULES)
    for title in modules.keys() & code.co_names if sd else ():
        used = {name: getattr(MODULES[title], name, None) for name in code.co_names}
        modules[title] = SimpleNamespace(**{k: partial(sd.call, f) for k, f in used.items() if f})
    result = eval(code, {"np": np, **modules, **{k.upper(): x for k, x in ARRAYS.items()}} | values)
    return list(result) if isinstance(result, tuple) else [result]


def arrays_of(case, dtype):
    names = compile(f"({case}\n)", "case", "eval").co_names
    used = {name: x for name, x in ARRAYS.items() if name in names}
    return {name: x.astype(dtype) if x.dtype.kind == "f" else x for name, x in used.items()}


def check_values(sd, outputs, case, arrays, tolerance):
    results = sd.output(arrays, outputs)
    for variable, expected in zip(outputs, call(case, arrays), strict=True):
        value = results[variable.name]
        assert value.shape == np.shape(expected)
        # A Python number has no dtype to follow, and older versions widen float32 differently.
        if type(expected) not in (int, float) and IS_RECENT:
            assert variable.dtype == expected.dtype
        np.testing.assert_allclose(value, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("case", ALL_CASES)
def test_values_and_gradients_are_those_of_scipy(case):
    sd, arrays = sg.SameDiff(), arrays_of(case, np.float64)
    variables = {name: sd.placeholder(name, x.shape, x.dtype) for name, x in arrays.items()}
    outputs = call(case, variables, sd)
    check_values(sd, outputs, case, arrays, 1e-10)
    random = np.random.default_rng(1)
    steps = {name: random.normal(size=x.shape) for name, x in arrays.items() if name != "i"}
    if not steps or case.endswith("# flat"):
        return
    weights = [random.normal(size=np.shape(y)) for y in call(case, arrays)]

    def total(values):
        return sum((y * weight).sum() for y, weight in zip(values, weights, strict=True))

    def moved(by):
        return total(call(case, arrays | {k: arrays[k] + by * steps[k] for k in steps}))

    gradients = sd.grad([variables[name] for name in steps], of=total(outputs))
    results = sd.output(arrays, gradients)
    slope = sum(np.sum(results[g.name] * d) for g, d in zip(gradients, steps.values(), strict=True))
    np.testing.assert_allclose(slope, (moved(1e-6) - moved(-1e-6)) / 2e-6, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("case", [case for case in ALL_CASES if "# known" not in case])
def test_float32_with_named_sizes(case):
    sd, arrays = sg.SameDiff(), arrays_of(case, np.float32)
    names = {4: "n", 9: "samples"}
    variables = {
        name: sd.placeholder(name, [names.get(size, size) for size in x.shape], x.dtype)
        for name, x in arrays.items()
    }
    check_values(sd, call(case, variables, sd), case, arrays, 1e-4)


@pytest.mark.parametrize(("case", "words"), REFUSALS)
def test_a_refusal_names_the_function_and_changes_nothing(case, words):
    sd = sg.SameDiff()
    variables = {name: sd.placeholder(name, x.shape, x.dtype) for name, x in ARRAYS.items()}
    count = len(sd.graph.ops())
    with pytest.raises(SymgraphError, match=words) as caught:
        call(case, variables, sd)
    assert case.partition("(")[0] in str(caught.value)
    assert len(sd.graph.ops()) == count


def test_entries_add_only_the_ops_of_the_sd_spelling():
    sd = sg.SameDiff()
    x, v = sd.placeholder("x", ["n", "n"], "float64"), sd.placeholder("v", ["n"], "float64")
    sd.call(special.logsumexp, x, axis=1)
    sd.call(special.softmax, x, axis=1)
    sd.call(linalg.cho_solve, (x, True), v)
    names = [op.opName for op in sd.graph.ops()]
    assert names == ["log_sum_exp", "softmax", "triangular_solve", "permute", "triangular_solve"]


def test_logsumexp_with_weights_of_zero():
    sd = sg.SameDiff()
    a = sd.var("a", np.array([[1000.0, 1001.0], [0.0, np.inf], [-np.inf, -np.inf]]))
    b = sd.var("b", np.array([[2.0, 0.0], [3.0, 0.0], [1.0, 1.0]]))
    y = sd.call(special.logsumexp, a, 1, b)
    np.testing.assert_allclose(y.eval(), [1000 + np.log(2), np.log(3), -np.inf])
    by_a, by_b = sd.grad([a, b], of=y.sum())
    np.testing.assert_allclose(by_a.eval(), [[1, 0], [1, 0], [0, 0]])
    np.testing.assert_allclose(by_b.eval()[0], [1 / 2, np.e / 2])


def test_counts_of_integers_are_whole():
    sd = sg.SameDiff()
    n = sd.constant("c", np.array([5, 10]))
    assert sd.call(special.factorial, n).eval().tolist() == [120, 3628800]
    assert sd.call(special.comb, n, 3).eval().tolist() == [10, 120]


def test_nan_stands_where_scipy_has_no_number():
    sd = sg.SameDiff()
    assert np.isnan(sd.call(special.multigammaln, sd.scalar(0.75), 3).eval())
    residue = sd.call(linalg.lstsq, sd.constant("c", np.zeros((3, 2))), np.arange(3.0))[1]
    assert np.isnan(residue.eval())


def test_a_run_refuses_a_valid_convolution_of_arrays_that_cross():
    sd = sg.SameDiff()
    x = sd.placeholder("x", ["rows", "columns"], "float64")
    y = sd.call(signal.convolve2d, x, np.ones((3, 3)), "valid")
    assert y.eval({"x": np.ones((2, 3))}).tolist() == [[6], [6]]
    with pytest.raises(SymgraphError, match="at least as large"):
        y.eval({"x": np.ones((2, 4))})


def _kernel_sum(x, distances):
    return np.sum(np.exp(-distances(x)))


@pytest.mark.parametrize(
    "squares",
    [
        lambda x: distance.cdist(x, x) ** 2,
        lambda x: distance.cdist(x, x, "sqeuclidean"),
        lambda x: distance.squareform(distance.pdist(x) ** 2),
    ],
)
@pytest.mark.parametrize("features", [2, 20])
def test_a_gaussian_kernel_is_smooth_where_points_meet(squares, features):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ["n", features], "float64")
    gradient = sd.grad(x, of=sd.call(_kernel_sum, x, squares))
    # For two points it is 2 + 2 * exp(-|a - b|**2), whose second derivative at a == b is -4.
    curvature = sd.grad(x, of=gradient[0, 0])
    results = sd.output({"x": np.ones((2, features))}, [gradient, curvature])
    np.testing.assert_array_equal(results[gradient.name], 0)
    np.testing.assert_allclose(results[curvature.name][:, 0], [-4, 4])


def test_distances_in_many_dimensions_hold_no_array_of_all_differences():
    sd, points = sg.SameDiff(), np.random.default_rng(2).normal(size=(60, 100))
    x = sd.placeholder("x", ["n", 100], "float64")
    gradient = sd.grad(x, of=np.sum(sd.call(distance.cdist, x, x, "sqeuclidean") ** 2))
    tracemalloc.start()
    actual = gradient.eval({"x": points})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    squares = distance.cdist(points, points, "sqeuclidean")
    np.testing.assert_allclose(actual, 8 * (squares.sum(1)[:, None] * points - squares @ points))
    assert peak < len(points) * points.nbytes / 2


def _likelihood(parameters, x, y):
    kernel = parameters[0] * np.exp(-distance.squareform(distance.pdist(x / parameters[1])))
    factor = linalg.cho_factor(kernel + np.eye(len(x)))
    residuals = signal.lfilter([1, -0.5], [1, parameters[2]], y)
    fit = integrate.simpson(residuals * linalg.cho_solve(factor, residuals))
    return special.logsumexp([fit, np.sum(np.log(np.diag(factor[0])))])


def test_a_users_function_compiles_for_every_size():
    sd, parameters = sg.SameDiff(), np.array([1.5, 0.8, 0.3])
    x, y = sd.placeholder("x", ["n", 2], "float64"), sd.placeholder("y", ["n"], "float64")
    value = sd.call(_likelihood, sd.var("parameters", parameters), x, y)
    compiled = sd.compile([value])
    for size in (1, 2, 5, 6):
        feeds = {"x": ARRAYS["h"][:size, :2], "y": ARRAYS["x"][:size]}
        np.testing.assert_allclose(compiled(feeds)[value.name], _likelihood(parameters, **feeds))
