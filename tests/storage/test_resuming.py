"""Training that goes on from a file: in a new process, and from the first format version."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from tests.storage.models import classifier, data, stored, train

HERE = Path(__file__).parent
RESUME = """
import sys
import symgraph as sg
from tests.storage.models import train
sd = sg.SameDiff.load(sys.argv[1])
train(sd, 2, sys.argv[2] == "True")
sd.save(sys.argv[1])
"""


@pytest.mark.parametrize("compiled", [False, True])
def test_two_epochs_and_two_more_in_a_new_process_are_four(compiled, tmp_path):
    whole, half, path = classifier(), classifier(), tmp_path / "model"
    train(whole, 4, compiled)
    train(half, 2, compiled)
    half.save(path)
    command = [sys.executable, "-c", RESUME, path, str(compiled)]
    subprocess.run(command, check=True, cwd=HERE.parents[1])
    resumed = stored(sg.SameDiff.load(path))
    assert resumed.keys() == stored(whole).keys()
    for name, value in stored(whole).items():
        assert resumed[name].tobytes() == value.tobytes() != half[name].value.tobytes(), name


def test_version_1_opens_whole(run):
    """The file is never written again. The recording is of the model that was saved, unloaded."""
    sd = sg.SameDiff.load(HERE / "version_1.safetensors")
    recorded = np.load(HERE / "version_1_results.npz")
    for name, value in run(sd, data(), ["probs", "loss", "w1-grad", "x-jacobian"]).items():
        np.testing.assert_allclose(value, recorded[name], rtol=1e-4, atol=1e-6)
    train(sd, 1)  # needs Adam's moments, the counters and the generator
    for name, value in stored(sd).items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(value, recorded[f"next {name}"], rtol=1e-4, atol=1e-6)
        else:
            assert value == recorded[f"next {name}"]
