"""Training an imported model with its regularisers, and refusing what cannot be honoured."""

import pickle
import tarfile

import numpy as np
import pytest

import symgraph as sg
from tests.interop.keras_files import ARCHIVE, layer, write_layers_model

X = np.array([[1.0, 0.0], [0.0, 2.0]])
SGD = sg.TrainingConfig(sg.Sgd(0.1))
L2 = {"class_name": "L2", "config": {"l2": 0.5}}


@pytest.mark.parametrize("name", ["k2.h5", "k3.keras"])
def test_fit_follows_keras(tmp_path, name):
    with tarfile.open(ARCHIVE.with_name("keras_regularizers.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    sd, recorded = sg.import_keras(tmp_path / name), np.load((tmp_path / name).with_suffix(".npz"))
    sd.set_loss_variables(((sd["y"] - sd.placeholder("labels", ("batch", 1))) ** 2).mean())
    sd.set_training_config(SGD)
    data = {key: recorded[key] for key in ("x", "t", "labels")}
    history = sd.fit(data, epochs=3, batch_size=4, validation=data, compiled=False)
    np.testing.assert_allclose(history.loss, recorded["loss"], 1e-5)
    np.testing.assert_allclose(history.validation_loss, recorded["validation"], 1e-5)
    np.testing.assert_allclose(sd["y"].eval(data), recorded["y"], atol=1e-5)


def two_layers(folder, options, **switches):
    """On `X`, "h" is [2, 6], and so is "y". The loss is its mean, 4, whose slope is [0.5, 1]."""
    layers = [layer("Dense", "h", units=1, use_bias=False, **options)]
    layers.append(layer("Dense", "y", units=1, use_bias=False))
    weights = {"h/kernel": [[2], [3]], "y/kernel": [[1]]}
    sd = sg.import_keras(write_layers_model(folder, [2], layers, weights), **switches)
    sd.set_loss_variables(sd.mean(sd["y"], name="loss"))
    sd.set_training_config(SGD)
    return sd


def fitted(sd, batch_size=2):
    return sd.fit({"x": X}, batch_size=batch_size, compiled=False).loss[0]


def accumulated(sd):
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.1), accumulate=2))
    return fitted(sd, 1)


def stepped(sd):
    return sd.training_step("loss", ["*kernel"], SGD, compiled=False)({"x": X})


def added_by_hand(sd):
    sd.set_loss_variables(sd["loss"] + sd["h/penalty"], "h/kernel/penalty")
    return fitted(sd)


@pytest.mark.parametrize("train", [fitted, accumulated, stepped, added_by_hand])
@pytest.mark.parametrize(
    "copied",
    [
        lambda sd: sd.dup(),
        lambda sd: pickle.loads(pickle.dumps(sd)),
        lambda sd: sd.extract(["x"], ["loss"]),
    ],
)
def test_each_way_of_training_adds_each_penalty_once(tmp_path, train, copied):
    sd = copied(two_layers(tmp_path, {"kernel_regularizer": L2, "activity_regularizer": L2}))
    sd.set_training_config(SGD)
    assert train(sd) == pytest.approx(4 + 6.5 + 10)
    slope = np.sum([[0.5, 1], [2, 3], [1, 6]], 0)  # of the loss and the two penalties
    np.testing.assert_allclose(sd["h/kernel"].value[:, 0], [2, 3] - 0.1 * slope, 1e-6)


def test_only_a_trainable_weight_that_the_loss_uses_is_penalised(tmp_path):
    options = {"kernel_regularizer": L2, "trainable": False}
    assert fitted(two_layers(tmp_path, options)) == 4
    sd = two_layers(tmp_path, options)
    assert sd["h/kernel"] in sd.make_trainable()
    assert fitted(sd) == 10.5
    assert sd.fit({"h": [[0.0]]}, compiled=False).loss[0] == 0
    assert fitted(two_layers(tmp_path, {"kernel_regularizer": L2}, regularizers=False)) == 4


@pytest.mark.parametrize("train", [fitted, accumulated, stepped])
@pytest.mark.parametrize(
    ("option", "entry", "switch"),
    [
        ("kernel_constraint", {"class_name": "MaxNorm", "config": {}}, "constraints"),
        ("kernel_regularizer", L2 | {"module": "mine"}, "regularizers"),
        ("activity_regularizer", {"class_name": "OrthogonalRegularizer"}, "regularizers"),
    ],
)
def test_what_cannot_be_honoured_stops_training_alone(tmp_path, train, option, entry, switch):
    sd = pickle.loads(pickle.dumps(two_layers(tmp_path, {option: entry})))
    with pytest.raises(sg.UnsupportedOperationError, match=f"'h/kernel'.*{option}.*{switch}=False"):
        train(sd)
    assert sd["y"].eval({"x": X}).tolist() == [[2], [6]]
    sd.convert_to_constants(["h/kernel"])
    assert train(sd) == train(two_layers(tmp_path, {option: entry}, **{switch: False})) == 4
