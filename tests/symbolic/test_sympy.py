"""SymPy in both directions. Exported formulas are evaluated by SymPy, not by symgraph."""

import numpy as np
import pytest
import sympy
from sympy.core.function import AppliedUndef

import symgraph as sg
from tests.ops.case import Case
from tests.ops.test_records import RECORDS
from tests.snapshots import unchanged

# Ops of these families must have formulas. Any other may be a named function.
EXACT = "activations arithmetic elementwise functions fused_batch_norm indexing losses moments"
EXACT += " normalization paired_losses products reductions scans softmax views"
EXACT += " gathering linear_algebra"
NAMED_FUNCTIONS = {"sd.sort", "sd.top_k", "sd.linalg.lu", "sd.linalg.qr", "sd.linalg.svd"}
NAMED_FUNCTIONS.add("pseudo_inverse")  # Like the SVD that it needs, it has no closed form.
NAMED_FUNCTIONS |= {"sd.linalg.eigh", "sd.linalg.expm", "sd.linalg.pinv"}
# These take SymPy seconds each, and are made of primitives that other records check.
SLOW = {"sd.image.crop_and_resize", "sd.image.adjust_hue"}
QUICK_RECORDS = [record for record in RECORDS if record.name not in SLOW]


def entries(exported):
    if not isinstance(exported, sympy.NDimArray):
        return [exported]
    return [exported[index] for index in np.ndindex(*exported.shape)]


def substituted(formula, known):
    """Like `xreplace`, but each shared term is worked out once, and kept in `known`."""
    if formula not in known:
        arguments = [substituted(argument, known) for argument in formula.args]
        known[formula] = formula.func(*arguments) if arguments else formula
    return known[formula]


def size(sample):
    return sum(np.prod(item.shape) for item in sample.inputs)


def small_sample(record, dtype):
    samples = [s for s in record.samples if s.has_gradient and s.fits(dtype)]
    samples = [s for s in samples if all(0 not in item.shape for item in s.inputs)]
    return min(samples, key=lambda sample: (size(sample) < 3, size(sample)), default=None)


@pytest.mark.parametrize("record", QUICK_RECORDS, ids=lambda record: record.name)
def test_formulas_evaluate_to_the_graphs_numbers(record):
    dtype = (
        "bool" if record.dtypes[0] != "float64" and "bool" in record.dtypes else record.dtypes[0]
    )
    sample, sd = small_sample(record, dtype), sg.SameDiff(seed=0)
    if sample is None or size(sample) > 60:
        pytest.skip("no small sample")
    case = Case(sd, record, sample, dtype, named=False).define()
    if any(not isinstance(n, int) for v in sd.variables for n in v.shape):
        pytest.skip("a size depends on the data")
    is_exact = all(type(v.op).__module__.split(".")[-1] in EXACT.split() for v in case.outputs)
    is_exact &= record.name not in NAMED_FUNCTIONS
    targets = list(case.outputs)
    if is_exact and case.has_gradient and record.differentiable:
        targets += case.differentiate().first
    values = {
        symbol: sympy.Float(value, 20) if isinstance(value, float) else sympy.Integer(int(value))
        for leaf, array in case.feeds.items()
        for symbol, value in zip(entries(leaf.to_sympy()), array.ravel().tolist(), strict=True)
    }
    known = dict(values)
    for target in targets:
        formulas = entries(target.to_sympy())
        results = [substituted(formula, known) for formula in formulas]
        if not is_exact and any(r.atoms(AppliedUndef) or r.free_symbols for r in results):
            continue
        convert = bool if target.dtype == bool else float
        actual = [convert(result) for result in results]
        expected = target.eval(case.feeds)
        tolerance = 1e-5 if target.dtype == "float32" else 1e-9
        np.testing.assert_allclose(actual, expected.ravel(), tolerance, tolerance)


def test_symbols_are_stable_and_distinct():
    sd = sg.SameDiff()
    assert sd.placeholder("s", ()).to_sympy() == sympy.Symbol("s", real=True)
    leaves = [
        sd.placeholder("x", (2,)),
        *(sd.placeholder(n, ()) for n in ("x[0]", "'x[0]'", "x_0")),
    ]
    symbols = [symbol for leaf in leaves for symbol in entries(leaf.to_sympy())]
    assert len(set(map(str, symbols))) == 5
    assert symbols[:2] == entries((+leaves[0]).to_sympy())
    assert sympy.latex(sd.placeholder("a_b%", ()).to_sympy()) == r"\mathtt{a\_b\%}"
    assert (sd["s"] * 0.1 + 1 / 3).to_sympy() == sd["s"].to_sympy() / 10 + sympy.Rational(1, 3)


def test_batch_norm_has_its_textbook_form():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2, 1))
    fused, _, _ = sd.nn.fused_batch_norm(x.reshape((2, 1, 1, 1)), np.ones(1), np.zeros(1))
    layer = sg.BatchNormalization(center=False, scale=False)(x)
    a, b = entries(x.to_sympy())
    expected = (a - b) / 2 / sympy.sqrt((a - b) ** 2 / 4 + sympy.Rational(1, 1000))
    for y in (layer, fused):
        with unchanged(sd):
            first = entries(y.to_sympy(training=True))[0]
        assert not first.has(sympy.Max, sympy.Piecewise)
        assert sympy.simplify(first - expected) == 0


def test_hessian_unrolls():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2,))
    y = sd.math.log_sum_exp(x * x)
    difference = sd.hessian(y, x).to_sympy().tomatrix() - sympy.hessian(
        y.to_sympy(), list(x.to_sympy())
    )
    assert sympy.simplify(difference).is_zero_matrix


def test_random_draws_are_distinct_functions():
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", (2,))
    first, second = (sd.nn.dropout(x, 0.5) for _ in range(2))
    assert first.to_sympy() == x.to_sympy()
    draws = [v.to_sympy(training=True)[0].atoms(AppliedUndef) for v in (first, second, first)]
    assert draws[0] == draws[2] != draws[1]


def test_samplers_are_named_functions():
    random = sg.SameDiff(seed=0).random
    assert random.normal().to_sympy().func.__name__ == "standard_normal"
    assert random.normal_truncated().to_sympy().func.__name__ == "truncated_normal"


def test_large_and_unknown_sizes_are_refused():
    sd = sg.SameDiff()
    with pytest.raises(sg.ShapeError, match="batch"):
        sd.placeholder("x", ("batch",)).sum().to_sympy()
    with pytest.raises(sg.UnsupportedOperationError, match="1024 elements"):
        sd.placeholder("y", (10**6,)).sum().to_sympy()
    z = sd.placeholder("z", ())
    for _ in range(50):
        z = sd.math.sin(z) * z + z
    with pytest.raises(sg.UnsupportedOperationError, match="terms"):
        z.to_sympy()


def test_imported_expressions_differentiate_and_compile():
    sd, t = sg.SameDiff(), sympy.Symbol("t", real=True)
    points = [-1.5, 0.5, 2.0]
    x = sd.var("x", points)
    branch = sympy.Piecewise((sympy.sqrt(t) / 3, (t > 0) & (t < 1)), (sympy.pi / t**2, True))
    matrix = sympy.Matrix([[branch, 1], [sympy.Max(t, 1) * sympy.sech(t), 2**t - sympy.erf(t)]])
    y = sd.from_sympy(matrix, {t: x}, name="y")
    assert (y.dtype, y.shape) == ("float32", (2, 2, 3))
    value, slope = sd.compile([y, sd.grad(x, of=y.sum())])({}).values()
    for place, point in enumerate(points):
        np.testing.assert_allclose(value[..., place], np.array(matrix.subs(t, point), float), 1e-5)
        np.testing.assert_allclose(slope[place], float(sum(matrix).diff(t).subs(t, point)), 1e-5)


def test_round_trip():
    sd = sg.SameDiff()
    x = sd.var("x", np.array([1.0, 2.0]))
    y = sd.from_sympy(sd.nn.softmax(x).to_sympy(), {x.to_sympy(): x})
    np.testing.assert_allclose(y.eval(), np.array([1, np.e]) / (1 + np.e))


def test_what_cannot_be_imported_is_named():
    sd, (t, u) = sg.SameDiff(), sympy.symbols("t u")
    x = sd.placeholder("x", ())
    for expression, word in [(sympy.zeta(t), "zeta"), (u, "'u'"), (sympy.I, "real")]:
        with unchanged(sd), pytest.raises(sg.SymgraphError, match=word):
            sd.from_sympy(sympy.sin(t) + sympy.exp(t + expression), {t: x})


def test_poles_are_real_infinities():
    sd = sg.SameDiff()
    zero = sd.constant("zero", 0.0)
    assert sd.math.log(zero).to_sympy() == sd.math.log1p(zero - 1).to_sympy() == -sympy.oo
    assert (2 / zero).to_sympy() == (zero**-1).to_sympy() == sympy.oo
    assert (-2 / zero).to_sympy() == -sympy.oo
    assert (zero / zero).to_sympy() is sympy.nan
