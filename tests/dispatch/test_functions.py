"""NumPy's functions on variables, against NumPy itself and against differences."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.core.errors import SymgraphError
from tests.dispatch.function_cases import CASES, REFUSALS

_random = np.random.default_rng(0)
ARRAYS = {
    "s": np.array(0.7),
    "u": _random.normal(size=3),
    "v": _random.normal(size=4),
    "w": _random.uniform(1, 2, 4),
    "m": _random.normal(size=(3, 4)),
    "q": _random.normal(size=(4, 4)),
    "t": _random.normal(size=(2, 3, 4)),
    "g": np.array([[1.0, np.nan, 3.5, -2.0], [np.nan, 0.5, np.nan, 4.0], [2.0, 7.0, -1.0, 0.25]]),
    "i": np.array([2, 0, 3, 2], np.int32),
}
CONSTANTS = {"np": np, "la": np.linalg, **{name.upper(): x for name, x in ARRAYS.items()}}


def call(case, values):
    return eval(f"({case}\n)", CONSTANTS | values)


def parts(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def arrays_of(case, dtype):
    names = compile(f"({case}\n)", "case", "eval").co_names
    used = {name: x for name, x in ARRAYS.items() if name in names}
    return {name: x.astype(dtype) if x.dtype.kind == "f" else x for name, x in used.items()}


def check_values(case, arrays, sd, variables, feeds, tolerance):
    expected, actual = call(case, arrays), call(case, variables)
    assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
    results = sd.output(feeds, parts(actual))
    for variable, array in zip(parts(actual), map(np.asarray, parts(expected)), strict=True):
        value = results[variable.name]
        assert (variable.dtype, value.shape) == (array.dtype, array.shape)
        np.testing.assert_allclose(value, array, rtol=tolerance, atol=tolerance)
    return parts(actual)


@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients_are_those_of_numpy(case):
    sd, arrays = sg.SameDiff(), arrays_of(case, np.float64)
    variables = {name: sd.placeholder(name, x.shape, x.dtype) for name, x in arrays.items()}
    outputs = check_values(case, arrays, sd, variables, arrays, 1e-10)
    random = np.random.default_rng(1)
    steps = {name: random.normal(size=x.shape) for name, x in arrays.items() if name != "i"}
    if not steps or case.endswith("# flat") or any(y.dtype != np.float64 for y in outputs):
        return
    weights = [random.normal(size=y.shape) for y in parts(call(case, arrays))]

    def total(values):
        return sum((y * weight).sum() for y, weight in zip(values, weights, strict=True))

    def moved(by):
        return total(parts(call(case, arrays | {k: arrays[k] + by * steps[k] for k in steps})))

    gradients = sd.grad([variables[name] for name in steps], of=total(outputs))
    results = sd.output(arrays, gradients)
    slope = sum(np.sum(results[g.name] * d) for g, d in zip(gradients, steps.values(), strict=True))
    np.testing.assert_allclose(slope, (moved(1e-6) - moved(-1e-6)) / 2e-6, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("case", [case for case in CASES if "# known" not in case])
def test_float32_with_a_named_size(case):
    sd, arrays = sg.SameDiff(), arrays_of(case, np.float32)
    variables = {
        name: sd.placeholder(name, ["n" if size == 4 else size for size in x.shape], x.dtype)
        for name, x in arrays.items()
    }
    check_values(case, arrays, sd, variables, arrays, 1e-4)


@pytest.mark.parametrize(("case", "words"), REFUSALS)
def test_a_refusal_names_the_function_and_changes_nothing(case, words):
    sd = sg.SameDiff()
    variables = {name: sd.placeholder(name, x.shape, x.dtype) for name, x in ARRAYS.items()}
    count = len(sd.graph.ops())
    with pytest.raises((SymgraphError, TypeError), match=words) as caught:
        call(case, variables)
    assert case.partition("(")[0].rpartition(".")[2] in str(caught.value)
    assert len(sd.graph.ops()) == count


def test_compiled_functions_agree_with_numpy_at_another_size():
    def function(x):
        smooth = np.convolve(np.roll(x, 2), [0.25, 0.5, 0.25], "same")
        return np.gradient(smooth) - np.median(x) + np.std(x, ddof=2)

    sd = sg.SameDiff()
    y = function(sd.placeholder("x", ["n"], "float64"))
    compiled = sd.compile([y])
    for size in (3, 8):
        x = np.cos(np.arange(size))
        np.testing.assert_allclose(compiled({"x": x})[y.name], function(x))


def test_quantiles_at_ties_infinities_and_shares_out_of_range():
    sd = sg.SameDiff()
    x, share = sd.placeholder("x", [3], "float64"), sd.placeholder("share", [], "float64")
    y = np.quantile(x, share)
    assert y.eval({"x": [0.1, 0.1, 0.1], "share": 0.15}) == 0.1
    assert y.eval({"x": [1, 2, np.inf], "share": 0.5}) == 2
    assert y.eval({"x": [-np.inf, 2, 3], "share": 0.25}) == -np.inf
    with pytest.raises(SymgraphError):
        y.eval({"x": [1, 2, 3], "share": -0.5})


def test_sinc_has_its_curvature_at_zero():
    sd = sg.SameDiff()
    x = sd.var("x", np.array(0.0))
    curvature = sd.grad(x, of=sd.grad(x, of=np.sinc(x)))
    np.testing.assert_allclose(curvature.eval(), -(np.pi**2) / 3)
