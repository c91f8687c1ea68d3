"""No edit, feed or later definition makes a gradient or a plan silently wrong."""

import numpy as np
import pytest

import symgraph as sg


def reloaded(sd, folder):
    sd.save(folder / "model")
    return sg.SameDiff.load(folder / "model")


DERIVATIVES = {
    "gradient": lambda sd, w, y: sd.grad(w, of=y),
    "jacobian": lambda sd, w, y: sd.jacobian(y, w),
    "jvp": lambda sd, w, y: sd.jvp(y, w, 1.0),
    "in a branch": lambda sd, w, y: sd.if_cond(w > 0, lambda: sd.grad(w, of=y * 1), lambda: w),
    "in a loop": lambda sd, w, y: sd.scan(
        lambda c, _: (sd.grad(w, of=y + c), None), w * 0, length=1
    )[0],
}


@pytest.mark.parametrize("name", DERIVATIVES)
@pytest.mark.parametrize("depends", [True, False])
def test_replacing_what_a_gradient_only_passed_through(sd, tmp_path, name, depends):
    w = sd.var("w", 1.0)
    h = sd.identity(w + 1 if depends else sd.constant("c", 2.0), name="h")
    DERIVATIVES[name](sd, w, h + 2)
    for graph in (sd, sd.dup(), reloaded(sd, tmp_path)):
        with pytest.raises(sg.GraphError, match="derived through 'h'"):
            graph.replace_variable("h", 5 * graph["w"])


def test_a_gradient_follows_a_replacement_that_leaves_its_formula_true(sd):
    w, c = sd.var("w", 1.0), sd.constant("c", 2.0)
    scale = c + 1
    slope = sd.grad(w, of=w * scale)
    sd.replace_variable(scale, c * 5)
    assert slope.eval() == 10


def test_an_exponent_that_is_fed(sd):
    x, exponent = sd.var("x", 2.0), sd.scalar(2.0)
    sd.set_loss_variables(x**exponent)
    assert sd.calculate_gradients({exponent: 3})["x"] == 12
    np.testing.assert_allclose(sd.grad(exponent).eval(), 4 * np.log(2), 1e-6)
    with pytest.raises(sg.GraphError, match="cannot be fed"):
        sd.grad(x).eval({exponent: 3})


@pytest.mark.parametrize(
    "narrow",
    [
        lambda sd, x: sd.segment_sum(x, [0, 0, 1], 2),
        lambda sd, x: sd.einsum("ii", x[:, None] * np.ones(3)),
    ],
)
def test_an_old_plan_learns_a_size_that_was_fixed_since(sd, narrow):
    x = sd.placeholder("x", ("n",))
    y = x * 2
    runs = [y.eval, sd.compile([y])]
    for function in runs:
        function({x: np.ones(5)})
    narrow(sd, x)
    for function in runs:
        with pytest.raises(sg.ShapeError):
            function({x: np.ones(5)})


def test_two_branches_on_one_condition_stay_apart(sd, run):
    x = sd.var("x", [1.0, 3.0])
    condition = x.sum() > 0
    a, b = (sd.if_cond(condition, f, lambda: +x) for f in (lambda: 2 * x, lambda: x**3))
    [value] = run(sd, {}, [sd.math.sqrt((a * b).sum())]).values()
    np.testing.assert_allclose(value, np.sqrt(164), 1e-6)


def test_a_branch_that_is_not_taken_fixes_no_size(sd, run, tmp_path):
    x, w = sd.placeholder("x", ("rows", "columns")), sd.var("w", 2 * np.eye(5, dtype="float32"))
    y = sd.if_cond(sd.shape(x)[1].eq(5), lambda: x @ w, lambda: x, name="y")
    names = [v.name for v in (y, *sd.grad([x, w], of=(y * y).sum()))]
    for graph in (sd, reloaded(sd, tmp_path)):
        for columns, factor, by_w in ((3, 1, 0), (5, 2, 8)):
            value, slope, other = run(graph, {"x": np.ones((2, columns))}, names).values()
            assert value.shape == slope.shape == (2, columns)
            assert (
                (value == factor).all() and (slope == 2 * factor**2).all() and (other == by_w).all()
            )


def test_a_branch_that_is_taken_checks_its_sizes(sd, run):
    x, w = sd.placeholder("x", ("rows", "columns")), sd.var("w", shape=(5, 5))
    y = sd.if_cond(x.sum() > 0, lambda: (x @ w).sum(), lambda: x.sum())
    for output in (y, sd.grad(x, of=y)):
        with pytest.raises(sg.ShapeError, match="inner sizes"):
            run(sd, {x: np.ones((2, 1))}, [output])
