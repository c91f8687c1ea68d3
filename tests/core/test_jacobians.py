import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import symgraph as sg
from symgraph.transforms.autodiff import control_flow


def one(run, sd, feeds, output):
    return run(sd, feeds, [output])[output.name]


def differences(function, x, step=1e-6):
    """The Jacobian of a NumPy function."""
    moves = step * np.eye(x.size).reshape(-1, *x.shape)
    columns = [(function(x + move) - function(x - move)) / (2 * step) for move in moves]
    return np.stack(columns, -1).reshape(columns[0].shape + x.shape)


def test_softmax_jacobian_at_any_length(run):
    sd = sg.SameDiff()
    z = sd.placeholder("z", ("n",), "float64")
    jacobian = sd.jacobian(sd.nn.softmax(z), z)
    assert jacobian.shape == ("n", "n")
    for values in ([0.5], [0.3, -1.0, 2.0]):
        p = special.softmax(values)
        assert_allclose(
            one(run, sd, {z: values}, jacobian), np.diag(p) - np.outer(p, p), atol=1e-15
        )


def test_cross_entropy_hessian(run):
    sd = sg.SameDiff()
    z = sd.var("z", np.zeros(2))
    hessian = sd.hessian(sd.loss.softmax_cross_entropy(np.array([1.0, 0]), z), z)
    assert_allclose(one(run, sd, {}, hessian), [[0.25, -0.25], [-0.25, 0.25]])


def test_hessian_of_a_product_with_zeros(run):
    sd = sg.SameDiff()
    x = sd.var("x", np.array([0.0, 0, 5]))
    assert_allclose(one(run, sd, {}, sd.hessian(x.prod(), x)), [[0, 5, 0], [5, 0, 0], [0, 0, 0]])


def test_an_infinite_slope_stays_in_its_own_row(run):
    sd = sg.SameDiff()
    x = sd.var("x", np.array([0.0, 4]))
    assert one(run, sd, {}, sd.jacobian(sd.math.sqrt(x), x)).tolist() == [[np.inf, 0], [0, 0.25]]


def test_batch_norm_to_third_order(run):
    rng = np.random.default_rng(0)
    data, weights, direction = rng.normal(size=(3, 4, 2))
    sd = sg.SameDiff()
    x = sd.placeholder("x", (4, 2), "float64")
    y = sd.nn.batch_norm(x, *sd.math.moments(x, 0), np.array([2.0, -0.5]), epsilon=1e-3)
    loss = (sd.math.tanh(y) * weights).sum()
    hessian = sd.hessian(loss, x)

    def normalised(x):
        return (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-3) * [2, -0.5]

    def at(variable):
        return lambda point: variable.eval({x: point})

    expected = differences(normalised, data)
    checks = [
        (sd.jacobian(y, x), expected),
        (sd.jvp(y, x, direction), np.tensordot(expected, direction)),
        (hessian, differences(at(sd.grad(x, of=loss)), data)),
        (sd.jvp(sd.grad(x, of=loss), x, direction), np.tensordot(at(hessian)(data), direction)),
        (sd.jacobian(hessian, x), differences(at(hessian), data)),
    ]
    for variable, reference in checks:
        assert_allclose(one(run, sd, {x: data}, variable), reference, atol=1e-6, rtol=1e-6)


def test_the_gradient_of_a_jacobian_passes_the_checker():
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("batch", 3))
    w = sd.var("w", shape=(3, 2), init="xavier")
    jacobian = sd.jacobian(sd.math.tanh(x @ w), x)
    sd.set_loss_variables((jacobian * jacobian).sum())
    assert sg.check_gradients(sd, {x: [[1, 2, 3], [0, -1, 0.5]]}) < 1e-7


def test_a_users_op_has_a_jacobian(run):
    class Cube(sg.DynamicCustomOp):
        def calculateOutputDataTypes(self, dtypes):
            return dtypes

        def calculateOutputShape(self, shapes):
            return shapes

        def exec(self, x):
            return [x**3]

        def doDiff(self, grads):
            return [grads[0] * 3 * self.arg(0) ** 2]

    sd = sg.SameDiff()
    x = sd.var("x", [1.0, 2.0])
    assert_allclose(one(run, sd, {}, sd.jacobian(Cube([x]).outputVariable(), x)), [[3, 0], [0, 12]])


def test_the_graph_does_not_grow_with_the_rows():
    counts = []
    for length in (3, 3000):
        sd = sg.SameDiff()
        x = sd.placeholder("x", (length,))
        sd.jacobian(sd.nn.softmax(x), x)
        counts.append(len(sd.variables))
    assert counts[0] == counts[1]


PICKS = {
    "subscript": lambda sd, s, rows, labels: s[rows, labels],
    "int32": lambda sd, s, rows, labels: s[sd.cast_to(rows, "int32"), labels],
    "column": lambda sd, s, rows, labels: s[rows[:, None], labels[:, None]][:, 0],
    "three axes": lambda sd, s, rows, labels: s.reshape((-1, 2, 2))[rows, labels // 2, labels % 2],
    "gather_nd": lambda sd, s, rows, labels: sd.gather_nd(s, sd.stack([rows, labels], 1)),
}


def picked_scores(pick, batch="batch"):
    sd = sg.SameDiff()
    x, labels = sd.placeholder("x", (batch, 3), "float64"), sd.placeholder("labels", (batch,), int)
    w = sd.var("w", np.linspace(-1, 1, 12).reshape(3, 4))
    rows = sd.range(x.shape[0], name="rows")
    return sd, sd.math.log(pick(sd, sd.nn.softmax(x @ w), rows, labels)), w


@pytest.mark.parametrize("batch", ["batch", 2000])
@pytest.mark.parametrize("spelling", PICKS)
def test_picking_each_rows_label_keeps_the_rows_apart(spelling, batch):
    sd, losses, w = picked_scores(PICKS[spelling], batch)
    random, jacobian = np.random.default_rng(0), sd.jacobian(losses, w)
    x, labels = random.normal(size=(2000, 3)), random.integers(-4, 4, 2000)
    x[1], x[2] = np.nan, 1e4  # the probabilities of the second underflow
    jacobian.eval(feeds := {"x": x, "labels": labels})
    tracemalloc.start()
    result = jacobian.eval(feeds)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    slopes = np.eye(4)[labels] - special.softmax(x @ w.eval(), 1)
    assert_allclose(result, x[:, :, None] * slopes[:, None], atol=1e-9)
    assert peak < 10 * result.nbytes
    with pytest.raises(IndexError, match="out of range"):
        jacobian.eval({"x": x, "labels": labels + 1})


@pytest.mark.parametrize("order", [lambda r: r[::-1], lambda r: r * 0, lambda r: r + -1])
def test_other_row_numbers_are_not_taken_for_a_range(run, order):
    sd, losses, w = picked_scores(lambda sd, s, rows, labels: s[order(rows), labels])
    x, labels = np.random.default_rng(0).normal(size=(3, 3)), [3, 0, 1]
    expected = differences(
        lambda w: special.log_softmax(x @ w, 1)[order(np.arange(3)), labels], w.eval()
    )
    feeds = {"x": x, "labels": labels}
    assert_allclose(one(run, sd, feeds, sd.jacobian(losses, w)), expected, atol=1e-8)


def test_a_range_that_is_fed_or_replaced_is_not_ignored(run):
    sd, losses, w = picked_scores(PICKS["subscript"])
    feeds = {"x": np.eye(3), "labels": [3, 0, 1], "rows": [2, 2, 0]}
    expected = special.log_softmax(w.eval(), 1)[feeds["rows"], feeds["labels"]]
    assert_allclose(one(run, sd, feeds, losses), expected)
    jacobian = sd.jacobian(losses, w)
    with pytest.raises(sg.GraphError, match="'rows' cannot be fed"):
        one(run, sd, feeds, jacobian)
    with pytest.raises(sg.GraphError, match="'rows' cannot be"):
        sd.replace_variable("rows", sd.placeholder("others", ("batch",), int))


def test_nested_branches_are_not_derived_exponentially_often(run, monkeypatch):
    sd, depth = sg.SameDiff(), 8
    x = sd.placeholder("x", (), "float64")

    def power(k):
        return sd.if_cond(x > k, lambda: power(k + 1) * x, lambda: x) if k < depth else x

    monkeypatch.setattr(control_flow, "pull_back", counted := Mock(wraps=control_flow.pull_back))
    hessian = sd.hessian(power(0), x)
    assert counted.call_count <= 2 * depth**2
    for value, exponent in (2.5, 4), (9.0, 9):
        expected = exponent * (exponent - 1) * value ** (exponent - 2)
        assert_allclose(one(run, sd, {x: value}, hessian), expected)


def test_no_dependence_and_no_rows(run):
    sd = sg.SameDiff()
    x, other = sd.placeholder("x", (None,)), sd.var("other", [1.0, 2.0])
    assert one(run, sd, {x: [1]}, sd.jacobian(sd.stop_gradient(x) + other, x)).tolist() == [
        [0],
        [0],
    ]
    assert one(run, sd, {x: []}, sd.jacobian(x * x, x)).shape == (0, 0)
    assert one(run, sd, {x: [3]}, sd.jvp(other * 2, x, x)).tolist() == [0, 0]


def test_rows_may_have_sizes_that_depend_on_the_data(run):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (3,), "float64")
    assert one(run, sd, {x: [2, -1, 3]}, sd.jacobian(x[x > 0] ** 2, x)).tolist() == [
        [4, 0, 0],
        [0, 0, 6],
    ]


def test_jvp_ignores_the_branch_not_taken(run):
    sd = sg.SameDiff()
    x = sd.var("x", [4.0, -4.0])
    y = sd.where(x >= 0, x, sd.math.sqrt(-x))
    assert one(run, sd, {}, sd.jvp(y, x, [1.0, 2.0])).tolist() == [1, -0.5]


def test_bad_requests_change_nothing():
    sd = sg.SameDiff()
    x, labels = sd.var("x", [1.0, 2.0]), sd.constant("labels", [1, 2])
    y, before = x * x, sd.summary()
    with pytest.raises(sg.ShapeError, match="scalar"):
        sd.hessian(y, x)
    with pytest.raises(sg.DataTypeError, match="labels"):
        sd.jacobian(y, labels)
    with pytest.raises(sg.ShapeError, match="shape"):
        sd.jvp(y, x, [1.0, 2.0, 3.0])
    assert sd.summary() == before
