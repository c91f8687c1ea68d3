"""Ufuncs on variables, against NumPy and SciPy themselves and against differences."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from scipy import special

import symgraph as sg
from symgraph.dispatch.calls import supported_names

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMPY = {item for item in vars(np).values() if isinstance(item, np.ufunc)} - {np.isnat}
SCIPY = [getattr(special, name.split(".")[-1]) for name in supported_names() if "scipy" in name]
ELEMENTWISE = sorted((u for u in NUMPY if not u.signature), key=lambda u: u.__name__) + SCIPY
POINTS = np.array([-2.5, -1.0, -0.3, -0.0, 0.0, 1e-9, 0.02, 0.4, 1.0, 2.0, 7.5, np.nan])


def named(item):
    return getattr(item, "__name__", None)


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def assert_same(function, *arrays):
    sd = sg.SameDiff()
    variables = [sd.constant(f"x{i}", array) for i, array in enumerate(arrays)]
    try:
        expected = as_list(function(*arrays))
    except TypeError:
        with pytest.raises(sg.SymgraphError):
            function(*variables)
        return
    for node, wanted in zip(as_list(function(*variables)), expected, strict=True):
        assert (node.shape, node.dtype) == (wanted.shape, wanted.dtype)
        tolerance = 30 * np.finfo(wanted.dtype).eps if wanted.dtype.kind == "f" else 0
        # Near its zeros betaln is a difference of larger terms, in SciPy too.
        absolute = tolerance if function is special.betaln else 0
        np.testing.assert_allclose(node.eval(), wanted, rtol=tolerance, atol=absolute)


def assert_slopes(function, *arrays):
    sd = sg.SameDiff()
    variables = [sd.var(f"x{i}", array) for i, array in enumerate(arrays)]
    loss = as_list(function(*variables))[0].sum()
    for position, variable in enumerate(variables):
        direction = np.random.default_rng(0).uniform(1, 2, variable.shape)
        ends = []
        for step in (1e-6, -1e-6):
            moved = [a + step * direction * (i == position) for i, a in enumerate(arrays)]
            ends.append(as_list(function(*moved))[0].sum())
        slope = (sd.grad(variable, of=loss).eval() * direction).sum()
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("ufunc", ELEMENTWISE, ids=named)
def test_values_shapes_and_dtypes(ufunc):
    # At the poles of the gamma function, SciPy's beta functions follow conventions of their own.
    points = POINTS[POINTS % 1 != 0] if ufunc in (special.beta, special.betaln) else POINTS
    assert_same(ufunc, *[points[:, None], points][: ufunc.nin])
    for dtype in ("float32", "int16"):
        first, second = np.array([[1.25], [6.5]], dtype), np.array([2, 3, 4], dtype)
        assert_same(ufunc, *[first, second][: ufunc.nin])


@pytest.mark.parametrize(
    "ufunc", [u for u in ELEMENTWISE if {"d->d", "dd->d", "d->dd", "d->di"} & {*u.types}], ids=named
)
def test_slopes(ufunc):
    first = np.array([[0.3], [0.8]]) + (ufunc is np.arccosh)
    assert_slopes(ufunc, *[first, np.array([0.45, 0.7, 1.3])][: ufunc.nin])


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (special.boxcox, (2.5, 0.0)),
        (special.inv_boxcox, (2.5, 0.0)),
        (special.xlog1py, (0.0, 0.5)),
        (special.exprel, (0.0,)),
        (special.erfinv, (0.0,)),
        (special.gamma, (-1.5,)),
        (special.pseudo_huber, (1.0, 0.0)),
        (np.logaddexp, (900.0, 900.0)),
        (lambda x: np.logaddexp(0, x), (0.0,)),
        (lambda x: np.ldexp(x, 3), (0.7,)),
    ],
    ids=named,
)
def test_slopes_where_a_formula_changes(function, point):
    assert_slopes(function, *map(np.array, point))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_the_ends_of_the_range(dtype):
    limits = np.finfo(dtype)
    x = np.array(
        [-np.inf, -limits.max / 2, -2, 0, limits.smallest_subnormal, 8, np.inf, np.nan], dtype
    )
    for ufunc in (np.frexp, np.modf, np.spacing, np.signbit, np.trunc):
        assert_same(ufunc, x)
    for ufunc in (np.hypot, np.nextafter, np.copysign, np.fmax, np.logaddexp):
        assert_same(ufunc, x[:, None], x)
    assert_same(np.ldexp, x[:, None], np.array([-5000, -140, 0, 140, 1080, 5000]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_whole_logarithms_and_roots_are_exact(run, dtype):
    sd = sg.SameDiff()
    x, n = sd.placeholder("x", (None,), dtype), np.arange(-30.0, 31.0)
    for inverse, powers in ((np.log10, 10**n), (np.log2, 2**n), (np.cbrt, n**3)):
        y = inverse(x)
        assert np.array_equal(run(sd, {"x": powers.astype(dtype)}, [y])[y.name], n)


def test_a_logarithm_just_below_a_whole_number_stays_below(run):
    sd = sg.SameDiff()
    y = np.floor(np.log2(sd.placeholder("x", (), "float32")))
    assert run(sd, {"x": 2.0**20 - 2}, [y])[y.name] == 19


def test_logarithms_to_other_bases_are_stabilised():
    sd = sg.SameDiff()
    x = sd.var("x", np.array(-2000.0))
    for logarithm in (np.log2, np.log10):
        y = logarithm(special.expit(x))
        assert y.eval() == pytest.approx(-2000 * logarithm(np.e))
        assert sd.grad(x, of=y).eval() == pytest.approx(logarithm(np.e))


def test_what_stands_left_of_an_operator():
    x = sg.SameDiff().var("x", [0.1, 0.2])
    assert (np.float64(0.1) < x).eval().tolist() == [False, True]
    assert (np.float64(2) * x).dtype == np.float32
    np.testing.assert_allclose((pd.Series([1.0, 2.0]) * x).eval(), [0.1, 0.4], rtol=1e-6)


def test_negative_integers():
    x = np.array([-127, -12, 0, 18, 35], "int8")
    for ufunc in (np.gcd, np.lcm, np.divmod):
        assert_same(ufunc, x[:, None], x[x != 0])
    assert_same(np.bitwise_count, x)


CALLS = [
    "np.add.reduce(x)",
    "np.add.reduce(x, None, 'float32', keepdims=True, initial=2, where=x > 1)",
    "np.add.reduce(x.astype('int8'), 1)",
    "np.multiply.reduce(x, (0, 1))",
    "np.maximum.reduce(x, 1, initial=1.5, where=x < 1.8)",
    "np.maximum.reduce(x[:0], initial=1.5)",
    "np.logaddexp.reduce(x, -1)",
    "np.logical_and.reduce(x > 1)",
    "np.logical_xor.reduce(x > 1, None)",
    "np.subtract.reduce(x, 1, keepdims=True)",
    "np.hypot.reduce(x, None, initial=3)",
    "np.add.accumulate(x, 1)",
    "np.multiply.accumulate(x)",
    "np.maximum.accumulate(x, -1)",
    "np.logaddexp.accumulate(x, 1)",
    "np.subtract.outer(x, x[0])",
    "np.multiply.outer([1, 2], x)",
    "special.huber.outer(x[0], x[1])",
    "np.add(x, 1, dtype='float32')",
    "np.matmul(x, x.T)",
    "np.vecdot(x, x[0])",
    "np.vecdot(x, x, axis=0, keepdims=True)",
    *["np.matvec(x, x)", "np.vecmat(x[:, 0], x)"] * hasattr(np, "matvec"),
    "np.ones(4) * x - np.float64(2) / x",
    "special.softplus(x)" if hasattr(special, "softplus") else "np.logaddexp(0, x)",
]


@pytest.mark.parametrize("code", CALLS)
def test_methods_and_options(code):
    def function(x):
        return eval(code, {"np": np, "special": special, "x": x})

    x = np.random.default_rng(1).uniform(0.5, 2, (3, 4))
    assert_same(function, x)
    if function(x).dtype == np.float64:
        assert_slopes(function, x)


def test_unknown_sizes_compile():
    def function(x):
        return np.maximum.accumulate(np.logaddexp(x, x[0])) + np.hypot(x, 2) * np.copysign(1, x)

    sd, x = sg.SameDiff(), np.random.default_rng(2).normal(size=(5, 2))
    y = function(sd.placeholder("x", ("rows", 2), "float64"))
    np.testing.assert_allclose(sd.compile([y])({"x": x})[y.name], function(x))


def test_the_nodes_are_those_of_the_sd_spelling():
    sd = sg.SameDiff()
    x = sd.var("x", [-800.0, 1.0])
    ours, theirs = (
        np.log(special.expit(np.sin(x) * x)),
        sd.math.log(sd.nn.sigmoid(sd.math.sin(x) * x)),
    )
    assert str(ours) == str(theirs) and "sin(x)" in str(ours)
    assert np.log(special.expit(x)).eval()[0] == -800


def test_a_call_that_fails_names_itself_and_adds_nothing():
    sd = sg.SameDiff()
    x = sd.var("x", [1.0, 2.0])
    before = sd.summary()
    with pytest.raises(sg.ShapeError, match=r"np.hypot\('x': float32\[2\]\)"):
        np.hypot(x, np.ones(3))
    with pytest.raises(sg.UnsupportedOperationError, match=r"scipy.special.i0\('x'.*i0e"):
        special.i0(x)
    assert sd.summary() == before


@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (special.logsumexp, "sd.math.log_sum_exp"),
        (special.softmax, "sd.nn.softmax"),
        (special.log_softmax, "sd.nn.log_softmax"),
        (scipy.linalg.cholesky, "sd.linalg.cholesky"),
        (scipy.linalg.expm, "sd.linalg.expm"),
        (scipy.linalg.sqrtm, "docs/numpy.md"),
    ],
    ids=named,
)
def test_scipy_functions_name_the_op_and_the_line(function, cure):
    with pytest.raises(sg.DataTypeError, match=cure) as caught:
        function(sg.SameDiff().var("x", np.eye(2)))
    assert caught.value.line.file == __file__


def test_writing_into_an_array_names_scatter():
    # NumPy raises an error of its own, and shows this library's as the cause.
    with pytest.raises(ValueError) as caught:
        np.ones(2)[0] = sg.SameDiff().var("x", 1.0)
    assert "sd.scatter_update" in str(caught.value.__cause__)


def test_the_tables_load_at_the_first_call_and_without_scipy():
    code = (
        "import sys, numpy, symgraph; assert 'symgraph.dispatch' not in sys.modules;"
        "numpy.exp(symgraph.SameDiff().var('x', 1.0)); assert 'scipy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
