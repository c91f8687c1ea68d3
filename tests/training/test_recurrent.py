import numpy as np
import pytest

import symgraph as sg
from symgraph.ops.primitives.functions import Sigmoid


def test_an_lstm_learns_to_recall_the_first_of_a_sequence():
    sd, random = sg.SameDiff(seed=0), np.random.default_rng(0)
    x = sd.placeholder("x", ("batch", 6, 3), "float32")
    labels = sd.placeholder("labels", ("batch",), "int64")
    shapes = {"input": (3, 64), "recurrent": (16, 64), "readout": (16, 3)}
    *weights, readout = (sd.var(name, shape=shape, init="xavier") for name, shape in shapes.items())
    _, hidden, _ = sd.rnn.lstm_layer(x.permute((1, 0, 2)), *weights)
    logits = hidden @ readout
    sd.nn.softmax(logits, name="probabilities")
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(labels, logits))

    symbols = random.integers(3, size=(600, 6))
    train, held_out = (
        {"x": np.eye(3, dtype="float32")[part], "labels": part[:, 0]}
        for part in (symbols[:500], symbols[500:])
    )
    sd.set_training_config(sg.TrainingConfig(updater=sg.Adam(0.02)))
    sd.fit(train, epochs=15)
    assert sd.evaluate(held_out, output="probabilities", labels="labels").accuracy > 0.95


def frozen_layer(method, gates):
    sd, random = sg.SameDiff(), np.random.default_rng(0)
    shapes = {"input": (3, 2 * gates), "recurrent": (2, 2 * gates), "bias": (2 * gates,)}
    weights = [sd.constant(name, random.normal(size=shape)) for name, shape in shapes.items()]
    x, start = (
        sd.placeholder("x", ("time", 4, 3), "float64"),
        sd.constant("start", np.zeros((4, 2))),
    )
    y = getattr(sd.rnn, method)(x, *weights, hidden=start)[0]
    sd.sum(y, name="loss")
    return sd


@pytest.mark.parametrize(("method", "gates"), [("lstm_layer", 4), ("gru", 3), ("simple_rnn", 1)])
def test_make_trainable_finds_the_weights_but_not_a_start_of_zeros(method, gates):
    assert [v.name for v in frozen_layer(method, gates).make_trainable()] == [
        "input",
        "recurrent",
        "bias",
    ]


def test_a_loss_and_its_gradient_share_the_forward_loop(monkeypatch, tmp_path):
    calls, sigmoid = [], Sigmoid.function
    monkeypatch.setattr(Sigmoid, "function", lambda op, x: calls.append(x) or sigmoid(op, x))
    sd = frozen_layer("lstm_layer", 4)
    gradient = sd.grad(sd["x"], of=sd["loss"])
    sd.save(tmp_path / "model")
    for model in (sd, sg.SameDiff.load(tmp_path / "model")):
        counts = []
        for outputs in [gradient.name], ["loss", gradient.name]:
            calls.clear()
            model.output({"x": np.ones((5, 4, 3))}, outputs)
            counts.append(len(calls))
        assert counts[0] == counts[1] > 0
