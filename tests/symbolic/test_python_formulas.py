"""`to_python` against the interpreter. `str` and `to_latex` write the same terms."""

import inspect

import numpy as np
import pytest

import symgraph as sg
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.tracing import topological_order
from tests.ops.case import Case
from tests.ops.test_records import RECORDS
from tests.properties.graphs import RandomGraph
from tests.symbolic.generated import assert_same, assumptions_hold, function_of, run
from tests.symbolic.tensor_algebra import RandomAlgebra

TOLERANCES = {2: 1e-2, 4: 1e-4}
# Their gradients are long formulas of primitives that other records cover.
SLOW_GRADIENTS = ("sd.image", "sd.rnn", "truncated_normal", "sd.math.rational_tanh")
DRAWS = {"random_bits", "binomial", "dropout"}


def check(sd, variables, feeds, sizes=None, **options):
    """`feeds` are by name. With `sizes`, a formula that assumes others is passed over."""
    results = sd.output(feeds, variables)
    for variable in variables:
        function, expected = function_of(variable), results[variable.name]
        if sizes is None or assumptions_hold(function, sizes):
            tolerance = TOLERANCES.get(expected.dtype.itemsize, 1e-8)
            assert_same(run(function, sd, feeds), expected, tolerance, **options)
    assert str(variables[-1])
    assert variables[0].to_latex()


def ops_of(variables):
    return {op.opName for op in topological_order(variables)}


@pytest.mark.parametrize("position", range(len(RECORDS)), ids=[record.name for record in RECORDS])
def test_each_op_and_its_gradients(position):
    """Records take turns between fixed and named sizes, and between their dtypes."""
    record = RECORDS[position]
    is_masked = "attention" in record.name  # A row that is masked throughout has no softmax.
    settings = [(record.dtypes[0], bool(position % 2))]
    settings += [(dtype, False) for dtype in record.dtypes[1:][-1:] if "float" not in dtype]
    for dtype, named in settings:
        for sample in [sample for sample in record.samples if sample.fits(dtype)][:1]:
            case = Case(sg.SameDiff(), record, sample, dtype, named=named).define()
            if ops_of(case.outputs) & DRAWS:
                continue
            is_quick = not record.name.startswith(SLOW_GRADIENTS)
            if case.has_gradient and record.differentiable and is_quick:
                case.differentiate()
            feeds = {variable.name: array for variable, array in case.feeds.items()}
            check(
                case.sd,
                case.outputs + case.first[:1],
                feeds,
                case.sizes,
                may_be_undefined=is_masked,
            )


@pytest.mark.parametrize("seed", range(16))
def test_random_tensor_algebra_and_its_derivatives(seed):
    graph = RandomAlgebra(seed, 1 + seed % 2)
    check(graph.sd, graph.derivatives(), graph.feeds)


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_and_their_gradients(seed):
    graph = RandomGraph(seed, 2, smooth=True)
    variables = [*graph.outputs, graph.sd.grad(graph.float_inputs[0], of=graph.loss())]
    if not ops_of(variables) & DRAWS and graph.least(graph.extents):
        check(graph.sd, variables, graph.feeds[0], graph.runs[0], may_be_undefined=True)


def test_second_derivatives_of_a_determinant():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (3, 3), "float64")
    hessian = sd.hessian(sd.linalg.matrix_determinant(x), x)
    check(sd, [hessian], {"x": np.random.default_rng(0).normal(size=(3, 3))})


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64", "uint64"])
def test_integers_wrap_around_only_where_the_graph_does(dtype):
    sd = sg.SameDiff()
    x, y = (sd.placeholder(name, (3,), dtype) for name in "xy")
    a, b = x.cast_to("float64"), y.cast_to("float64")
    variables = [a - b, 1e18 * a, a**12, x * 2.0, (x * y).sum(), (x + y).sum(), x.mean(), x @ y]
    variables += [(x - y) / 2, (x + y).cast_to("int64") * 3, x + y - 100 > y]
    check(sd, variables, {"x": np.array([1, 100, 127], dtype), "y": np.array([2, 120, 9], dtype)})


def test_conditions_count_as_numbers_once_they_are_cast():
    sd = sg.SameDiff()
    mask = sd.placeholder("mask", (2, 2), "bool")
    a = mask.cast_to("float64")
    h = sd.identity(a, name="h")
    diagonal = sd.linalg.diag_part(a)
    variables = [h + h.T, 200 * a**2, abs(a) + abs(a.T), sd.nn.softmax(a), mask @ mask, a @ a]
    variables += [diagonal + sd.linalg.diag_part(h), -diagonal, -sd.math.floor(a), -a.max(0)]
    check(sd, variables, {"mask": np.array([[True, True], [True, False]])})


def test_a_cast_between_floats_rounds_and_widens():
    sd = sg.SameDiff()
    x, small = sd.placeholder("x", (2,), "float64"), sd.placeholder("small", (2,), "float16")
    variables = [x.cast_to("float16").cast_to("float64") - x, small.cast_to("float64") * 1e6]
    check(sd, variables, {"x": np.array([0.1, 1001.3]), "small": np.ones(2, "float16")})


def test_a_batch_of_products_states_that_its_sizes_are_equal():
    sd = sg.SameDiff()
    a, b = sd.placeholder("a", ("n", 2, 2), "float64"), sd.placeholder("b", (3, 2, 2), "float64")
    function = function_of((a @ b).sum())
    assert assumptions_hold(function, {"n": 3})
    assert not assumptions_hold(function, {"n": 1})


NAMES = ["a b", "a_b", "1st", "class", "None", "np", "special", "range", "linalg", "zip", "tuple"]
NAMES += [
    "max",
    "bool",
    "pad",
    "cumsum",
    "t1",
    "\uff541",
    "n",
    "é",
    "ﬁ",
    "fi",
    "formula",
    "__debug__",
]
NAMES += ['"""', "it's", "a\nb", "a\\", "x); raise SystemExit #", "%s", "{0}"]


def awkward_result(sd, x, other, name=None):
    shared = sd.math.erf(x * other)
    tail = sd.cumsum(shared * sd.math.sin(shared), axis=0, name="sums")[1:]
    return sd.identity(sd.grad(x, (tail * tail).mean()) + (x > 0).cast_to(x.dtype), name=name)


@pytest.mark.parametrize("name", NAMES)
def test_any_name_of_a_leaf_a_size_or_a_result(name):
    value = np.array([0.3, -0.7, 1.1])
    for leaf, size, result in [(name, name, None), ("x", "n", name)]:
        sd = sg.SameDiff()
        x, other = sd.placeholder(leaf, (size,), "float64"), sd.placeholder("y", (), "float64")
        y = awkward_result(sd, x, other, result)
        function = function_of(y)
        [own] = set(inspect.signature(function).parameters) - {"y"}
        assert_same(function(**{own: value, "y": 0.5}), y.eval({x: value, other: 0.5}))
        is_usable = leaf in NAMES[8:16] or leaf in ("x", "a_b", "n", "é", "fi", "formula")
        assert (own == leaf) == is_usable


def test_names_that_become_alike_stay_apart():
    sd = sg.SameDiff()
    leaves = [sd.placeholder(name, (), "float64") for name in NAMES]
    total = sum(sd.math.sin(leaf) * (1 + sd.math.sin(leaf)) for leaf in leaves)
    values = np.linspace(0.1, 1, len(NAMES))
    assert_same(function_of(total)(*values), np.sum(np.sin(values) * (1 + np.sin(values))))


@pytest.mark.parametrize("every", [1, 10_000])
def test_a_long_chain(every):
    sd, expected = sg.SameDiff(), np.array([0.3, -0.7])
    y = sd.placeholder("x", (2,), "float64")
    for step in range(1, 301):
        y = sd.math.sin(y * 1.5 + 0.25, name=None if step % every else f"h{step}")
        expected = np.sin(expected * 1.5 + 0.25)
    assert_same(function_of(y)(np.array([0.3, -0.7])), expected)


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        (lambda x: x * 1e-200 * 1e-200, 1e300),
        (lambda x: x * 1e200 * 1e200, 1e-300),
        (lambda x: x / 1e200 / 1e200, 1e300),
        (lambda x: (x * 1e-200) ** 2, 1e199),
        (lambda x: x * 1e308 + x * 1e308, 1e-300),
        (lambda x: (2 * x) ** 1e300, 0.5),
        (lambda x: (x**1e300) ** 1e300, -1.0),
        (lambda x: (x**2.0**40) ** 2.0**40 * x, -1.0),
        (lambda x: x ** (2.0**53) * x, -1.0),
        (lambda x: (x**2) ** 0.5, -3.0),
        (lambda x: x * 5e-324, 1e300),
    ],
)
def test_huge_exponents_and_coefficients(formula, value):
    y = formula(sg.SameDiff().placeholder("x", (), "float64"))
    np.testing.assert_allclose(function_of(y)(np.float64(value)), formula(np.float64(value)))
    assert str(y)
    assert y.to_latex()


def test_a_random_draw_is_refused_unless_it_is_only_for_training():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (3,), "float64")
    with pytest.raises(UnsupportedOperationError, match="random draw"):
        sd.nn.dropout(x, 0.5, training=True).to_python()
    function = function_of(-sd.nn.dropout(x, 0.5))
    assert function.__doc__ == "As in inference."
    assert_same(function(np.ones(3)), -np.ones(3))
