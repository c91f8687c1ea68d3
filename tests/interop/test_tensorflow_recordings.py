"""Frozen graphs against what TensorFlow computed for them."""

import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import VariableType

GRAPHS = Path(__file__).parents[1] / "data" / "tf_graphs"
SUITE = Path(__file__).parents[3] / "shared" / "reference" / "samediff_tf_suite.zip"
REFUSED = Path(__file__).with_name("refused_tensorflow_graphs.txt")


def section(recording, prefix):
    keys = [key for key in recording if key.startswith(prefix)]
    return {key.removeprefix(prefix).removesuffix(":0"): recording[key] for key in keys}


def assert_close(results, expected, label, rtol=1e-3, atol=1e-4):
    for name, value in expected.items():
        np.testing.assert_allclose(
            results[name], value, rtol, atol, err_msg=f"{label}: {name}", strict=True
        )


@pytest.mark.parametrize("path", sorted(GRAPHS.glob("*.pb*")), ids=lambda path: path.name)
def test_outputs_and_gradients(path):
    recording = np.load(path.with_suffix(".npz"))
    feeds, expected = section(recording, "in/"), section(recording, "out/")
    sd = sg.import_tensorflow(path)
    assert_close(sd.output(feeds, list(expected)), expected, "fused", 1e-4, 1e-5)
    assert_close(sd.compile(list(expected))(feeds), expected, "fused, compiled", 1e-4, 1e-5)
    sd.unfuse_batch_norm()
    loss = sum((sd[name] * w).sum() for name, w in section(recording, "w/").items())
    for name, gradient in section(recording, "grad/").items():
        expected[sd.grad(name, loss).name] = gradient
    assert_close(sd.output(feeds, list(expected)), expected, "interpreted", 1e-4, 2e-5)
    assert_close(sd.compile(list(expected))(feeds), expected, "compiled", 1e-4, 2e-5)


def test_shape_arithmetic_keeps_the_batch():
    recording = np.load(GRAPHS / "attention_keras.npz")
    sd = sg.import_tensorflow(GRAPHS / "attention_keras.pb")
    [source], [result] = section(recording, "in/"), section(recording, "out/")
    assert not isinstance(sd[source].shape[0], int)
    assert sd[result].shape[0] == sd[source].shape[0]


@pytest.mark.skipif(not SUITE.exists(), reason="SameDiff's graphs are not beside the checkout")
def test_samediff_suite(tmp_path):
    """Each graph gives the right values, or is a listed refusal. SYMGRAPH_EXAMPLES compiles all."""
    stride = 1 if "SYMGRAPH_EXAMPLES" in os.environ else 10
    path, refused = tmp_path / "graph.pb", []
    with zipfile.ZipFile(SUITE) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".pb"))
        for position, name in enumerate(names):
            path.write_bytes(archive.read(name))
            recording = np.load(io.BytesIO(archive.read(name.removesuffix("pb") + "npz")))
            expected = section(recording, "out/")
            try:
                sd = sg.import_tensorflow(path, list(expected))
            except UnsupportedOperationError:
                refused.append(name)
                continue
            feeds = {key: value for key, value in section(recording, "in/").items() if key in sd}
            assert_close(sd.output(feeds, list(expected)), expected, name)
            if position % stride == 0:
                # Feeding the constants keeps them from being folded before the compiler runs.
                constants = {
                    variable.name: variable.value
                    for variable in sd.variables
                    if variable.variable_type is VariableType.CONSTANT
                    and variable.dtype.kind == "f"
                }
                assert_close(sd.compile(list(expected))(constants | feeds), expected, name)
    assert refused == REFUSED.read_text().splitlines()
