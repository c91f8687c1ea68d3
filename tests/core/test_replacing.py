"""`replace_variable` with a value that is made from the old one."""

import pickle

import numpy as np
import pytest

import symgraph as sg

X, W, A, B = (
    np.random.default_rng(0).normal(size=shape) for shape in [(5, 3), (3, 4), (3, 2), (2, 4)]
)


def layer():
    sd = sg.SameDiff()
    h = sd.math.add(sd.placeholder("x", ("batch", 3), "float64") @ sd.var("w", W), 0, name="h")
    sd.set_loss_variables(sd.math.mul(h, h, name="y").sum())
    return sd, sd.var("a", A), sd.var("b", B)


@pytest.mark.parametrize("name", ["h", "w"])
def test_a_low_rank_adapter_joins_a_result_or_a_weight(name):
    sd, a, b = layer()
    compiled = sd.compile("y")
    compiled({"x": X})
    sd.replace_variable(name, sd[name] + (sd["x"] @ a @ b if name == "h" else a @ b))
    h = X @ (W + A @ B)
    np.testing.assert_allclose(compiled({"x": X})["y"], h * h)
    for model in (sd, sd.dup(), pickle.loads(pickle.dumps(sd))):
        np.testing.assert_allclose(model["h"].eval({"x": X}), h)
        np.testing.assert_array_equal(model["w"].value, W)
        gradients = model.calculate_gradients({"x": X})
        np.testing.assert_allclose(gradients["w"], 2 * X.T @ h)
        np.testing.assert_allclose(gradients["b"], 2 * (X @ A).T @ h)


def test_a_placeholder_is_still_fed_and_replacements_stack():
    sd, _, _ = layer()
    for _ in range(2):
        sd.replace_variable("x", sd["x"] * 2)
        sd.replace_variable("h", sd["h"] + 1)
    np.testing.assert_allclose(sd["h"].eval({"x": X}), 4 * X @ W + 2)
    np.testing.assert_allclose(sd["h/original"].eval({"x": X}), 4 * X @ W)


@pytest.mark.parametrize("name", ["h", "w"])
def test_a_refused_replacement_changes_nothing(name):
    sd, _, _ = layer()
    wrong, doubled = sd[name].sum(), sd[name] * 2
    before = sd.summary()
    with pytest.raises(sg.ShapeError, match="cannot replace"):
        sd.replace_variable(name, wrong)
    assert sd.summary() == before
    sd.grad("w")
    with pytest.raises(sg.GraphError, match="replace first"):
        sd.replace_variable(name, doubled)
    np.testing.assert_allclose(sd["h"].eval({"x": X}), X @ W)
