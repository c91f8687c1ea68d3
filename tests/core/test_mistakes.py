"""Habits from NumPy and PyTorch get a message that leads to the cure."""

import operator

import numpy as np
import pytest

import symgraph as sg

MISTAKES = {
    "w.permute(1, 0)": "the call is permute(axes,",
    "x.sum(dim=1)": "the call is sum(axis=None,",
    "sd.nn.softmax(x, dim=1)": "the call is softmax(x, axis=-1,",
    "sd.math.relu(x)": "Did you mean sd.nn.relu?",
    "sd.nn.sofmax(x)": "Did you mean sd.nn.softmax",
    "sd.setLossVariables(x)": "Did you mean sd.set_loss_variables?",
    "sd.cat([x, x])": "sd.concat",
    "sd.quux": "docs/ops.md",
    "x.sum().backward()": "sd.calculate_gradients",
    "w.numpy()": ".value",
    "np.packbits(x)": "docs/numpy.md",
    "x.relu()": "Did you mean sd.nn.relu?",
    "x.exp()": "Did you mean sd.math.exp?",
    "x.resahpe(-1)": "reshape",
    "x.sort()": "np.sort",
    "x.strides": "docs/ops.md",
    "sd.math.hypot": "Did you mean np.hypot?",
    "np.array([w, w])": "np.stack",
    "np.array([w, w], dtype=object)": "np.stack",
    "np.exp([w, w])": "np.stack",
    "a = np.ones((6, 3)); a += w": "total = total + variable",
    "np.exp(w, out=np.ones((6, 3)))": "`out=`",
    "np.add(w, 1, where=w > 0)": "np.where",
    "np.add(w, 1, casting='unsafe')": "'casting': the call is np.add(",
    "np.add.at(w, [0], 1)": "sd.scatter_add",
    "np.add.reduceat(w, [0, 2])": "sd.segment_sum",
    "len(w.sum())": "no axes",
    "len(x)": ".shape[0]",
    "float(x.sum())": ".eval(feeds)",
    "f'{x.sum():.3f}'": ".eval(feeds)",
    "w[0] = 1": "sd.scatter_update",
    "sd.var('v', (3, 4))": "shape=(3, 4)",
    "sd.loss.sparse_softmax_cross_entropy(x, labels)": "come before the logits",
    "sd.loss.softmax_cross_entropy(labels, x)": "sparse_softmax_cross_entropy takes class numbers",
    "sd.output([x], {'x': np.ones((1, 6))})": "feeds come first",
    "labels.eval({'labels': [0.0, 1.0]})": "cast it",
    "sd.calculate_gradients({})": "sd.set_loss_variables",
    "sd.fit({})": "sd.set_training_config",
    "sg.TrainingConfig(sg.Adam)": "sg.Adam(1e-3)",
}


@pytest.mark.parametrize("code", MISTAKES)
def test_the_message_names_the_cure(code):
    sd = sg.SameDiff()
    names = {
        "x": sd.placeholder("x", ("batch", 6)),
        "labels": sd.placeholder("labels", ("batch",), "int64"),
        "w": sd.var("w", np.ones((6, 3), "float32")),
    }
    with pytest.raises((sg.SymgraphError, TypeError, AttributeError)) as caught:
        exec(code, {"np": np, "sg": sg, "sd": sd, **names})
    assert MISTAKES[code] in caught.value.args[0]


def test_variables_still_work_in_lists_and_dicts():
    sd = sg.SameDiff()
    x, y = sd.var("x", [1.0]), sd.var("y", [1.0])
    assert x != y and [x, y].index(y) == 1 and y not in [x, None, "y"]
    assert {x: 1, y: 2}[y] == 2


@pytest.mark.parametrize("apply", [operator.sub, operator.matmul, operator.lt, operator.pow])
def test_an_array_on_the_left_builds_a_node(apply):
    left, right = np.array([[1.0, 5.0], [3.0, 2.0]]), np.array([[2.0, 1.0], [4.0, 3.0]])
    variable = sg.SameDiff().var("right", right)
    assert np.allclose(apply(left, variable).eval(), apply(left, right))
    assert np.allclose((np.float64(2) - variable).eval(), 2 - right)
