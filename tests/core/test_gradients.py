"""`sd.grad`, `calculate_gradients` and `check_gradients`. Expected values are derived by hand."""

import numpy as np
import pytest

import symgraph as sg
from tests.core.test_custom_ops import variant
from tests.snapshots import unchanged

SLOPES = {
    "unchosen root": (lambda sd, x: sd.where(x >= 0, x, sd.math.sqrt(-x)), [4, -4], [1, -0.25]),
    "unchosen overflow": (lambda sd, x: sd.where(x < 2000, x, sd.math.exp(x)), [1000], [1]),
    "chosen NaN": (lambda sd, x: sd.where(x < 0, sd.math.sqrt(x), x), [-1, 1], [np.nan, 1]),
    "unchosen row": (
        lambda sd, x: sd.where([False, True], sd.math.log(x).reshape((2, 2)).sum(1), 0),
        [0, 1, 2, 4],
        [0, 0, 0.5, 0.25],
    ),
    "sliced away": (lambda sd, x: sd.math.log(x)[1:], [0, 2], [0, 0.5]),
    "powers of zero": (lambda sd, x: x ** np.array([0, 1, 2]), [0], [1]),
    "zero to a power": (lambda sd, x: 0**x, [2], [0]),
    "norm at the origin": (lambda sd, x: sd.norm2(x) + sd.norm2(x) ** 2, [0, 0], [0, 0]),
    "tied maximum": (lambda sd, x: x.max(), [3, 3, 1], [0.5, 0.5, 0]),
    "maximum with itself": (lambda sd, x: sd.math.max(x, x), [3], [1]),
    "softplus at zero": (lambda sd, x: sd.nn.softplus(x), [0], [0.5]),
    "log of sigmoid": (lambda sd, x: sd.math.log(sd.nn.sigmoid(x)), [-200], [1]),
    "spelled softplus": (lambda sd, x: sd.math.log(1 + sd.math.exp(x)), [200], [1]),
    "repeated indices": (
        lambda sd, x: sd.gather(x, [0, 0, 2, -1]) * [1, 2, 3, 4],
        [0, 0, 0],
        [3, 0, 7],
    ),
    "product with a zero": (lambda sd, x: x.prod(), [2, 0, 5], [0, 10, 0]),
    "running product": (lambda sd, x: sd.cumprod(x), [2, 0, 5], [1, 12, 0]),
    "stopped": (lambda sd, x: x * sd.stop_gradient(x), [3], [3]),
    "through integers": (lambda sd, x: x.cast_to("int32") * x, [3.5], [3]),
}


@pytest.mark.parametrize(("formula", "point", "expected"), SLOPES.values(), ids=SLOPES)
def test_slopes_where_the_plain_chain_rule_fails(sd, run, formula, point, expected):
    x = sd.placeholder("x", ("n",))
    result = run(sd, {x: point}, sd.grad(x, formula(sd, x).sum()))["x-grad"]
    np.testing.assert_allclose(result, np.array(expected, np.float32), rtol=1e-6, strict=True)


def test_any_order(sd, run):
    x = sd.var("x", 2.0)
    orders = [x**4]
    for _ in range(5):
        orders.append(sd.grad(x, orders[-1]))
    assert list(run(sd, {}, orders).values()) == [16, 32, 48, 48, 24, 0]


def test_mixed_derivatives_agree(sd):
    x, y = sd.var("x", 4.0), sd.var("y", 0.0)
    by_x, by_y = sd.grad([x, y], x**y)
    assert sd.grad(y, by_x).eval() == sd.grad(x, by_y).eval() == 0.25


def test_seeds_weigh_the_outputs(sd):
    x = sd.var("x", [1.0, 2.0])
    assert sd.grad(x, x * x, seed=[1, 10]).eval().tolist() == [2, 40]
    assert sd.grad(x, [x * x, x.sum()], seed=[x, 3]).eval().tolist() == [5, 11]
    with unchanged(sd), pytest.raises(sg.ShapeError, match="not a scalar"):
        sd.grad(x, x)
    with unchanged(sd), pytest.raises(sg.ShapeError, match="must have the shape"):
        sd.grad(x, x, seed=[1, 2, 3])


def test_what_the_loss_ignores_gets_zeros(sd):
    x, unused = sd.var("x", 1.0), sd.var("unused", np.ones((2, 1)))
    np.testing.assert_array_equal(sd.grad(unused, x).eval(), np.zeros((2, 1)), strict=True)


def test_a_gradient_has_the_dtype_of_its_variable(sd):
    x = sd.var("x", np.float16(2))
    result = sd.grad(x, (x * np.array([1.0, 2.0])).sum()).eval()
    np.testing.assert_array_equal(result, np.float16(3), strict=True)


def test_calculate_gradients_is_never_stale_and_adds_no_nodes(sd):
    w = sd.var("w", 3.0)
    sd.set_loss_variables(w * w)
    with unchanged(sd):
        assert sd.calculate_gradients() == {"w": 6}
    sd.add_loss_variable(5 * w)
    assert sd.calculate_gradients() == {"w": 11}
    w.value = 4
    sd.var("late", 1.0)
    assert sd.calculate_gradients() == {"w": 13, "late": 0}


def test_no_gradient_passes_a_fed_intermediate(sd):
    w = sd.var("w", 3.0)
    hidden = w * w
    sd.set_loss_variables(hidden * w)
    assert sd.calculate_gradients({}, [w, hidden]) == {"w": 27, hidden.name: 3}
    assert sd.calculate_gradients({hidden: 5}, [w, hidden]) == {"w": 5, hidden.name: 3}


def test_a_variable_inside_a_stabilised_formula_keeps_its_gradient(sd, run):
    z = sd.var("z", [0.0, 0.0])
    p = sd.nn.softmax(z, name="p")
    sd.set_loss_variables(-sd.math.log(p)[0])
    by_p, by_z = sd.grad([p, z])
    assert [r.tolist() for r in run(sd, {}, [by_p, by_z]).values()] == [[-2, 0], [-0.5, 0.5]]
    assert run(sd, {p: [0.25, 0.75]}, by_p)["p-grad"].tolist() == [-4, 0]
    with pytest.raises(sg.GraphError, match="'p' cannot be fed"):
        run(sd, {p: [0.25, 0.75]}, by_z)


def test_deep_and_much_shared_graphs(sd):
    x = deep = shared = sd.var("x", np.float64(1))
    for _ in range(3000):
        deep = deep + 1
    for _ in range(60):
        shared = shared + shared
    outputs = [deep, sd.grad(x, deep), sd.grad(x, shared)]
    assert list(sd.output({}, outputs).values()) == [3001, 1, 2**60]


def test_check_gradients_works_on_a_float64_copy(sd):
    x, w = sd.placeholder("x", ("n", 2)), sd.var("w", shape=(2, 3), init="xavier")
    sd.set_loss_variables(sd.math.tanh(x @ w * 0.1).mean())
    with unchanged(sd):
        assert sg.check_gradients(sd, {x: [[1, 2], [3, 4]]}) < 1e-9


@pytest.mark.parametrize("scale", [1, 1e-9])
@pytest.mark.parametrize(
    "define, point",
    [
        (lambda sd, x: sd.math.log(x), [1e-4, 1]),
        (lambda sd, x: sd.math.log(x), [1e-7]),
        (lambda sd, x: sd.math.sin(x * 1e5), [0.3]),
        (lambda sd, x: (x - 1) ** 2, [1.0]),
        (lambda sd, x: x**3, [0.0]),
        (lambda sd, x: (x - x.mean()) / 3, [0.3, 1.7, -2.9, 0.1]),
    ],
)
def test_check_gradients_passes_exact_slopes(sd, define, point, scale):
    x = sd.var("x", np.array(point))
    sd.set_loss_variables(define(sd, x).sum() * scale)
    assert sg.check_gradients(sd) <= 1e-5 * abs(sd.grad(x).eval()).max() + 1e-8 * scale


@pytest.mark.parametrize("scale", [1e9, 1, 1e-9, 1e-30])
@pytest.mark.parametrize("factor", [-1, 0, 1.001])
@pytest.mark.parametrize("point", [1e-4, 2.0])
def test_check_gradients_follows_the_scale_of_the_loss(sd, point, factor, scale):
    wrong = variant(exec=lambda self, x: [x], doDiff=lambda self, grads: [grads[0] * factor])
    sd.set_loss_variables(sd.math.log(wrong.of(sd.var("w", np.array([point])), 1)) * scale)
    with pytest.raises(sg.GradientCheckError):
        sg.check_gradients(sd)


def test_check_gradients_of_an_intermediate(sd):
    hidden = sd.math.exp(sd.var("w", [0.5, 1.0]))
    sd.set_loss_variables(sd.math.log(hidden))
    assert sg.check_gradients(sd, {}, hidden) < 1e-8


@pytest.mark.parametrize("factors", [[1, 1.01, 1.5], [1, 1, np.nan]])
def test_check_gradients_names_the_worst_element(sd, factors):
    wrong = variant(exec=lambda self, x: [x], doDiff=lambda self, grads: [grads[0] * factors])
    sd.set_loss_variables(wrong.of(sd.var("w", [1.0, 2.0, 3.0]), 1))
    with pytest.raises(sg.GradientCheckError, match=r"'w' at \[2\]"):
        sg.check_gradients(sd, {})


def test_a_condition_may_be_a_composite_of_numbers():
    sd = sg.SameDiff()
    x = sd.var("x", [1.0, 4.0])
    is_root = sd.gather(sd.range(4), 3 - sd.range(4)) > 1
    y = sd.where(is_root, sd.concat([np.sqrt(x), np.log(x)], 0), 0.0).sum()
    np.testing.assert_allclose(sd.grad(x, of=y).eval(), [0.5, 0.25])
