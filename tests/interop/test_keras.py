"""Imported models against what Keras and TensorFlow.js computed, and in training."""

import tarfile

import numpy as np
import pytest

import symgraph as sg
from symgraph.core.variable import VariableType
from tests.interop.keras_files import ARCHIVE, layer, unpack_recordings, write_layers_model

with tarfile.open(ARCHIVE) as archive:
    FAMILIES = [n for n in archive.getnames() if n.startswith("layers/") and n[-4:] != ".npz"]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return unpack_recordings(tmp_path_factory.mktemp("keras"))


def of_type(sd, variable_type):
    return [v for v in sd.graph.variables.values() if v.variable_type is variable_type]


def under(recorded, prefix):
    return {key[len(prefix) :]: recorded[key] for key in recorded if key.startswith(prefix)}


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_of_layers_gives_what_keras_gave(recordings, name):
    sd, recorded = (
        sg.import_keras(recordings / name),
        np.load((recordings / name).with_suffix(".npz")),
    )
    inputs, outputs = of_type(sd, VariableType.PLACEHOLDER), recorded["names"].tolist()
    results = sd.output({x: recorded[f"in{i}"] for i, x in enumerate(inputs)}, outputs)
    for i, output in enumerate(outputs):
        np.testing.assert_allclose(results[output], recorded[f"out{i}"], 1e-4, 1e-5, err_msg=output)
    assert sum(v.value.size for v in of_type(sd, VariableType.VARIABLE)) == recorded["trainable"]


@pytest.mark.parametrize("name", ["mlp_bn.keras", "cnn_bn"])
def test_a_training_call_gives_the_recorded_gradients_and_statistics(recordings, run, name):
    sd, recorded = (
        sg.import_keras(recordings / name),
        np.load((recordings / name).with_suffix(".npz")),
    )
    loss = sum((sd[key] * weight).sum() for key, weight in under(recorded, "train/w/").items())
    expected = under(recorded, "train/out/") | {
        sd.grad(sd[key], of=loss).name: value
        for key, value in under(recorded, "train/grad/").items()
    }
    results = run(sd, under(recorded, "in/"), list(expected), training=True)
    for statistic in ("moving_mean", "moving_variance"):
        for key, value in under(recorded, f"train/{statistic}/").items():
            expected[f"{key}/{statistic}"] = value
            results[f"{key}/{statistic}"] = sd[f"{key}/{statistic}"].value
    assert len(expected) >= 4
    for key, value in expected.items():
        np.testing.assert_allclose(results[key], value, 1e-4, 1e-5, err_msg=key)


@pytest.mark.parametrize("is_trainable", [True, False])
def test_keras_2_corrects_the_variance_of_images_and_a_frozen_norm_stays(tmp_path, is_trainable):
    options = {"momentum": 0, "center": False, "scale": False, "trainable": is_trainable}
    weights = {"norm/moving_mean": [0], "norm/moving_variance": [9]}
    layers = [layer("BatchNormalization", "norm", **options)]
    sd = sg.import_keras(write_layers_model(tmp_path, (2, 2, 1), layers, weights))
    x = np.arange(4.0).reshape(1, 2, 2, 1)
    sd.output({"x": x}, ["norm"], training=True)
    assert sd["norm/moving_variance"].value == pytest.approx(x.var(ddof=1) if is_trainable else 9)


@pytest.mark.parametrize(
    ("kind", "options", "variance"),
    [
        ("Dropout", {"rate": 0.2}, 1.5),
        ("SpatialDropout1D", {"rate": 0.2}, 1.5),
        ("GaussianDropout", {"rate": 0.2}, 1.5),
        ("GaussianNoise", {"stddev": 0.5}, 1.25),
        ("AlphaDropout", {"rate": 0.2}, 1),
    ],
)
def test_noise_acts_only_in_training_and_keeps_the_mean(tmp_path, kind, options, variance):
    sd = sg.import_keras(write_layers_model(tmp_path, (2, 50), [layer(kind, "y", **options)]))
    mean = 0.0 if kind == "AlphaDropout" else 1.0
    x = np.random.default_rng(0).normal(mean, 1, (2000, 2, 50)).astype("float32")
    np.testing.assert_array_equal(sd.output({"x": x}, ["y"])["y"], x)
    y = sd.output({"x": x}, ["y"], training=True)["y"]
    assert np.abs(y - x).mean() > 0.1
    assert (y.mean(), y.var()) == pytest.approx((mean, variance), abs=0.06)
    if kind == "SpatialDropout1D":
        np.testing.assert_array_equal(y[:, 0] == 0, y[:, 1] == 0)


def test_an_imported_model_trains_and_saves(recordings, tmp_path):
    sd = sg.import_keras(recordings / "layers/k2_nested.h5")
    frozen = {v: v.value.copy() for v in of_type(sd, VariableType.CONSTANT)}
    sd.set_loss_variables((sd["o0"] ** 2).mean())
    sd.set_training_config(sg.TrainingConfig(sg.Adam(0.01)))
    feeds = {"in0": np.random.default_rng(0).normal(size=(8, 4))}
    history = sd.fit(feeds, epochs=10, compiled=False)
    assert history.loss[-1] < history.loss[0]
    assert frozen and all(np.array_equal(v.value, value) for v, value in frozen.items())
    sd.save(tmp_path / "tuned")
    loaded = sg.SameDiff.load(tmp_path / "tuned")
    np.testing.assert_array_equal(loaded.output(feeds, "o0")["o0"], sd.output(feeds, "o0")["o0"])


def test_quantised_weights_give_what_tensorflow_js_gave(recordings):
    sd = sg.import_keras(recordings / "converted_uint8")
    recorded = np.load(recordings / "converted_uint8.npz")
    logits = sd.output(under(recorded, "in/"), "logits")["logits"]
    np.testing.assert_allclose(logits, recorded["out/logits"], 1e-4, 1e-5)


def test_training_refuses_masked_steps_in_a_batch_norm(recordings):
    path = recordings / "layers" / "k3_maskmerge.keras"
    sd, recorded = sg.import_keras(path), np.load(path.with_suffix(".npz"))
    feeds = {x: recorded[f"in{i}"] for i, x in enumerate(of_type(sd, VariableType.PLACEHOLDER))}
    with pytest.raises(sg.InvalidArgumentError, match="masked steps"):
        sd.output(feeds, recorded["names"].tolist(), training=True)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        *("base_false.keras", "lstm_mha.keras", "mha_att.keras", "thaw.h5", "frozen.keras"),
        *("activation_layer.keras", "remainder.keras", "each_step.keras"),
    ],
)
def test_both_modes_give_what_keras_3_gave_or_raise(recordings, name, training):
    path = recordings / "modes" / name
    sd, recorded = sg.import_keras(path), np.load(path.with_suffix(".npz"))
    assert sum(v.value.size for v in of_type(sd, VariableType.VARIABLE)) == recorded["trainable"]
    feeds, outputs = {"x": recorded["x"]}, recorded["names"].tolist()
    if training and name == "each_step.keras":
        with pytest.raises(sg.InvalidArgumentError, match="statistics for each step"):
            sd.output(feeds, outputs, training=True)
        return
    for output, value in sd.output(feeds, outputs, training=training).items():
        np.testing.assert_allclose(value, recorded[f"{training}/{output}"], 1e-4, 1e-5)
