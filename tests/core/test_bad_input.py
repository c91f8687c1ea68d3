"""Each error names the op, the variables and the user's line, and leaves the graph as it was."""

import pickle

import numpy as np
import pytest

import symgraph as sg
from tests.snapshots import unchanged

STRANGER = sg.SameDiff().placeholder("stranger", (2, 3))
FEEDS = {"x": np.ones((2, 3)), "labels": [0, 1]}

# Each call stays on one line, which its error must point at.
CALLS = [
    (lambda sd: sd["x"] @ sd["w"], sg.ShapeError, "matmul 'x' 'w' inner"),
    (lambda sd: sd["x"] + np.ones(2), sg.ShapeError, "add 'x' broadcast"),
    (lambda sd: sd["x"] & 1.5, sg.DataTypeError, "and 'x' float32"),
    (lambda sd: sd["x"] + None, sg.DataTypeError, "add 'x'"),
    (lambda sd: sd.math.add(sd["x"], 1j), sg.DataTypeError, "add 'x' complex"),
    (lambda sd: sd["x"] * [[1], [2, 3]], sg.ShapeError, "multiply 'x' rectangular"),
    (lambda sd: sd["x"].sum(2), sg.AxisError, "reduce_sum 'x' axis"),
    (lambda sd: sd["x"].sum(0.5), sg.InvalidArgumentError, "reduce_sum 'x' integer"),
    (lambda sd: sd.nn.softmax("x", axis=-3), sg.AxisError, "softmax 'x' -3"),
    (lambda sd: sd["x"][:, 3], sg.OutOfRangeError, "index 'x' 3"),
    (lambda sd: sd.concat(sd["x"]), sg.SymgraphError, "concat"),
    (lambda sd: sd.concat(sd["x"], sd["x"]), sg.SymgraphError, "concat"),
    (lambda sd: sd.stack(sd["x"]), sg.SymgraphError, "stack"),
    (lambda sd: sd["x"] + STRANGER, sg.GraphError, "add 'stranger' another"),
    (lambda sd: sd.math.exp(STRANGER), sg.GraphError, "exp 'stranger' another"),
    (lambda sd: sd.output(FEEDS, STRANGER), sg.GraphError, "'stranger' another"),
    (lambda sd: sd.output({STRANGER: 1}, "w"), sg.GraphError, "'stranger' another"),
    (lambda sd: sd.grad(STRANGER, "loss"), sg.GraphError, "'stranger' another"),
    (lambda sd: sd.placeholder("x", ("new",)), sg.GraphError, "'x' taken"),
    (lambda sd: sd.var("x", shape=(2, 2), init="xavier"), sg.GraphError, "'x' taken"),
    (lambda sd: sd.math.add("x", [1, 2, 3], name="w"), sg.GraphError, "add 'w' taken"),
    (lambda sd: sd.math.rsqrt("x", name="w"), sg.GraphError, "'w' taken"),
    (lambda sd: sd.math.exp("x", name=3), sg.GraphError, "exp text"),
    (lambda sd: sd.placeholder("y", (-2,)), sg.ShapeError, "'y' -2"),
    (lambda sd: sd.placeholder("y", (2.5,)), sg.InvalidArgumentError, "'y' 2.5"),
    (lambda sd: sd.placeholder("y", "float32"), sg.ShapeError, "'y' 'float32'"),
    (lambda sd: sd.placeholder("y", None), sg.ShapeError, "'y' None"),
    (lambda sd: sd.placeholder("y", (2,), "str"), sg.DataTypeError, "'y' 'str'"),
    (lambda sd: sd.var("y"), sg.InvalidArgumentError, "'y' value"),
    (lambda sd: sd.var("y", np.arange(2)), sg.DataTypeError, "'y' floating"),
    (lambda sd: sd.var("y", shape=("batch",)), sg.SymgraphError, "'y'"),
    (lambda sd: sd.constant("y", 1e39), sg.DataTypeError, "'y' fit"),
    (lambda sd: sd["label"], sg.UnknownVariableError, "'label' 'labels'"),
    (lambda sd: sd.output({}, "loss"), sg.FeedError, "'x' 'labels'"),
    (lambda sd: sd.compile("loss")({"x": FEEDS["x"]}), sg.FeedError, "'labels'"),
    (lambda sd: sd.output({**FEEDS, "lables": 1}, "loss"), KeyError, "'lables' 'labels'"),
    (lambda sd: sd.output({**FEEDS, sd["x"]: 1}, "loss"), sg.FeedError, "'x' twice"),
    (lambda sd: sd.output({**FEEDS, "x": [1, 2]}, "loss"), sg.ShapeError, "'x' (2,)"),
    (lambda sd: sd.output(FEEDS, "loss", training="yes"), sg.InvalidArgumentError, "'yes'"),
    (lambda sd: sd.output(FEEDS, "loss", training=[]), sg.InvalidArgumentError, "[]"),
    (lambda sd: sd.compile("los"), sg.UnknownVariableError, "'los' 'loss'"),
    (lambda sd: sd.grad("x"), sg.GraphError, "set_loss_variables"),
    (lambda sd: sd.grad("labels", "loss"), sg.DataTypeError, "'labels' floating"),
    (lambda sd: sd.set_loss_variables("loss", "labels"), sg.DataTypeError, "'labels' floating"),
]


@pytest.fixture
def model(sd):
    x, labels = sd.placeholder("x", ("batch", 3)), sd.placeholder("labels", ("batch",), "int64")
    sd.var("w", np.ones((4, 2)))
    sd.loss.sparse_softmax_cross_entropy(labels, x, name="loss")
    return sd


@pytest.mark.parametrize(("call", "error", "words"), CALLS, ids=[words for *_, words in CALLS])
def test_bad_call(model, call, error, words):
    with unchanged(model), pytest.raises(error) as caught:
        call(model)
    assert isinstance(caught.value, sg.SymgraphError)
    cause, _, place = str(caught.value).partition("\n  at ")
    assert all(word in cause for word in words.split()), cause
    assert place.startswith(f"{__file__}:{call.__code__.co_firstlineno}\n")


@pytest.mark.parametrize("label", [3, -1])
@pytest.mark.parametrize("backward", [False, True])
def test_an_error_in_a_run_points_at_the_definition(model, run, label, backward):
    output = model.grad("x", "loss") if backward else "loss"
    with unchanged(model), pytest.raises(sg.OutOfRangeError) as caught:
        run(model, {**FEEDS, "labels": [0, label]}, output)
    message = str(caught.value)
    assert "sparse_softmax_cross_entropy('labels'" in message and f"label {label} " in message
    assert message.endswith('sd.loss.sparse_softmax_cross_entropy(labels, x, name="loss")')


def test_an_error_can_cross_between_processes(model):
    with pytest.raises(sg.ShapeError) as caught:
        model["x"] @ model["w"]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
