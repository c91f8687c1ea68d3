import numpy as np

import symgraph as sg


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
