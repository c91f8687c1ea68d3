import numpy as np
import pytest

import symgraph as sg


@pytest.fixture
def sd():
    return sg.SameDiff(seed=0)


def test_the_op_line_and_inputs_are_named(sd):
    x = sd.placeholder("x", ("batch", 2))
    logs = sd.math.log(x, name="logs")
    origin = sd.find_nan({x: [[1, 2], [-3, 4]]}, sd.nn.softmax(logs @ np.eye(2)).sum())
    assert origin.op is logs.op and not origin.in_gradient
    assert "log(x = -3.0) at [1, 0]" in str(origin) and 'sd.math.log(x, name="logs")' in str(origin)
    assert sd.find_nan({x: [[1, 2]]}, logs) is None


@pytest.mark.parametrize(
    "hide",
    [
        lambda sd, x, y: sd.where(x > 0, y, 0),
        lambda sd, x, y: y[1:],
        lambda sd, x, y: sd.gather(y, [1, 1]),
    ],
)
def test_masked_values_are_ignored(sd, hide):
    x = sd.placeholder("x", (2,))
    visible = hide(sd, x, sd.math.sqrt(x))
    assert sd.find_nan({x: [-1, 100]}, visible) is None
    large = sd.math.exp(visible * 100)
    assert sd.find_nan({x: [-1, 100]}, (large + visible).sum()).variable is large


def test_a_fault_in_a_gradient_names_the_forward_op(sd):
    w = sd.var("w", [0.0, 1.0])
    root = sd.math.sqrt(w)
    origin = sd.find_nan({}, sd.grad(w, of=(root * 2).sum()))
    assert (origin.op, origin.in_gradient, origin.line) == (root.op, True, root.line)


def test_feeds_stored_values_and_constant_expressions(sd):
    x, c = sd.placeholder("x", (2,)), sd.constant("c", [1.0, -1.0])
    assert sd.find_nan({x: [0, np.nan]}, x * c).variable is x
    assert sd.find_nan({x: [0, 1]}, x + (logs := sd.math.log(c))).variable is logs
    c.value = [np.inf, 0]
    assert sd.find_nan({x: [1, 1]}, x * c).variable is c


def test_what_a_stable_formula_avoids_is_no_fault_and_no_state_changes(sd):
    x = sd.placeholder("x", (2, 2))
    layer = sg.BatchNormalization()
    y = sd.math.log(sd.nn.softmax(sd.nn.dropout(layer(x), 0.5) * 1000))
    feeds, state = {x: [[1, 5], [3, 2]]}, sd["random_state"].value
    assert sd.find_nan(feeds, y, training=True) is None
    assert sd.profile(feeds, y, training=True).rows
    assert not layer.moving_mean.value.any() and sd["random_state"].value == state


def test_profile_charges_each_op_and_its_gradient(sd):
    x = sd.placeholder("x", ("batch", 8))
    w = sd.var("w", shape=(8, 3), init="xavier")
    p = sd.nn.softmax(sd.matmul(x, w, name="z"), name="p")
    report = sd.profile({x: np.ones((50, 8))}, [p, sd.grad(w, of=p[:, 0].sum())])
    made = {(row.name, row.is_gradient): row.bytes for row in report.rows}
    assert (made["z", False], made["z", True]) == (50 * 3 * 4, 8 * 3 * 4)
    assert "gradient of softmax -> 'p'" in str(report)


def model(sd, width):
    x = sd.placeholder("x", ("batch", "width"))
    w = sd.var("w", shape=(width, 2), init="xavier")
    y = sd.identity(sg.BatchNormalization(name="bn")(x @ w), name="y")
    sd.add_loss_variable((y * y).sum())
    sd.set_training_config(sg.TrainingConfig(updater=sg.Adam(0.1)))
    sd.fit({"x": np.eye(width)}, compiled=False)
    return y


def test_a_cell_can_run_again(sd, tmp_path):
    old = model(sd, 3)
    count = len(sd.variables)
    with pytest.raises(sg.GraphError, match=r"sd\.redefining\(\)"):
        model(sd, 3)
    with sd.redefining():
        new = model(sd, 5)
    assert len(sd.variables) == count and sd["y"] is new and sd["x"].shape == ("batch", 5)
    with pytest.raises(sg.GraphError, match="no longer in the graph"):
        old.eval({"x": np.eye(5)})
    sd.save(tmp_path / "model")
    loaded = sg.SameDiff.load(tmp_path / "model")
    assert np.array_equal(loaded["y"].eval({"x": np.eye(5)}), new.eval({"x": np.eye(5)}))


def test_a_failed_or_interrupted_redefinition_changes_nothing(sd):
    y = model(sd, 3)
    before = sd.summary(), y.eval({"x": np.eye(3)}).tolist()
    with pytest.raises(KeyboardInterrupt), sd.redefining():
        sd.placeholder("x", (7,))
        raise KeyboardInterrupt
    with pytest.raises(sg.GraphError, match="the one it replaces"), sd.redefining():
        sd.nn.relu(y, name="y")
    assert (sd.summary(), y.eval({"x": np.eye(3)}).tolist()) == before


def test_names_complete(sd):
    sd.var("layer/w", 1.0)
    assert sd._ipython_key_completions_() == ["layer/w"]
