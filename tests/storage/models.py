"""The model that is resumed, and that `version_1.safetensors` holds."""

import numpy as np

import symgraph as sg


def data():
    steps = np.arange(22 * 4).reshape(22, 4)
    return {"x": (steps * 37 % 23 / 8 - 1).astype(np.float32), "labels": np.arange(22) % 3}


def classifier():
    sd = sg.SameDiff(seed=7)
    x, labels = sd.placeholder("x", ("batch", 4)), sd.placeholder("labels", ("batch",), "int64")
    hidden = sg.BatchNormalization(momentum=0.5, name="bn")(
        x @ sd.var("w1", shape=(4, 6), init="xavier")
    )
    logits = sd.nn.dropout(sd.math.tanh(hidden), 0.25) @ sd.var("w2", shape=(6, 3), init="xavier")
    sd.nn.softmax(logits, name="probs")
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(labels, logits, name="loss"))
    sd.set_training_config(sg.TrainingConfig(updater=sg.Adam(0.01)))
    return sd


def train(sd, epochs, compiled=False):
    return sd.fit(data(), epochs=epochs, batch_size=8, shuffle=True, compiled=compiled)


def stored(sd):
    return {v.name: v.value for v in sd.variables if v.array is not None}
