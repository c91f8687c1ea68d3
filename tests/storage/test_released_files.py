"""What the first release saved still loads, computes and resumes the same, to rounding.

Only the public API is used here, so that these tests hold whatever becomes of the ops inside.
"""

import json

import numpy as np
import pytest
import safetensors.numpy

import symgraph as sg
import tests.storage.released.user_ops  # noqa: F401 (loading finds these classes by name)
from tests.storage.released.archive import MEMBERS
from tests.storage.released.steps import perform

NAMES = [name.removesuffix(".model") for name in MEMBERS if name.endswith(".model")]
COMPILED = [
    "models/dense",
    "graphs/random_draws_in_loops",
    "graphs/loop_in_a_branch",
    "graphs/bypassed_softmax",
    "graphs/gradient_checks_forward_sizes",
    "graphs/gradient_updates_statistics",
    "graphs/user_ops",
    "ops/sd.cnn.conv1d",
    "ops/sd.gather",
    "ops/sd.nn.softmax",
]
TOLERANCES = {"float64": 1e-10, "float32": 2e-5, "float16": 4e-3}


def load(name, folder):
    (folder / "released").write_bytes(MEMBERS[f"{name}.model"])
    return sg.SameDiff.load(folder / "released")


def under(prefix, arrays):
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def assert_same(actual, expected, label):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind == "f":
        tolerance = TOLERANCES[expected.dtype.name]
        same = np.isclose(actual, expected, tolerance, tolerance, equal_nan=True)
    else:
        same = actual == expected
    assert same.all(), f"{label}: got {actual[~same]} instead of {expected[~same]}"


def assert_as_recorded(sd, name, compiled=False):
    recording = json.loads(MEMBERS[f"{name}.json"])
    arrays = safetensors.numpy.load(MEMBERS[f"{name}.arrays"])
    for key, declared in recording["variables"].items():
        assert [sd[key].variable_type.name, sd[key].dtype.name, sd[key].ndim] == declared, key
    for position, step in enumerate(recording["steps"]):
        feeds = under(f"{position}/feeds/", arrays)
        if step["raises"]:
            with pytest.raises(getattr(sg, step["raises"])):
                perform(sd, step, feeds, compiled)
            continue
        results, expected = (
            perform(sd, step, feeds, compiled),
            under(f"{position}/results/", arrays),
        )
        assert results.keys() == expected.keys()
        for key, value in expected.items():
            assert_same(results[key], value, f"step {position}, {key}")


@pytest.mark.parametrize("name", NAMES)
def test_as_loaded_and_as_saved_again(name, tmp_path):
    sd = load(name, tmp_path)
    sd.save(tmp_path / "again")
    assert_as_recorded(sd, name)
    assert_as_recorded(sg.SameDiff.load(tmp_path / "again"), name)


@pytest.mark.parametrize("name", COMPILED)
def test_compiled(name, tmp_path):
    assert_as_recorded(load(name, tmp_path), name, compiled=True)
