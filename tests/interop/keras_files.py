"""Small Keras and TensorFlow.js models, written by hand, and the recorded ones."""

import json
import tarfile
from pathlib import Path

import numpy as np

ARCHIVE = Path(__file__).parents[1] / "data" / "keras_models.tar.xz"


def unpack_recordings(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


def layer(kind, name, **options):
    return {"class_name": kind, "config": {"name": name, **options}}


def write_layers_model(folder, shape, layers, weights=None):
    """A Sequential model whose input is `x`."""
    weights = {name: np.asarray(value, "<f4") for name, value in (weights or {}).items()}
    first = layer("InputLayer", "x", batch_input_shape=[None, *shape])
    listed = [{"name": k, "shape": v.shape, "dtype": "float32"} for k, v in weights.items()]
    document = {
        "modelTopology": layer("Sequential", "model", layers=[first, *layers]),
        "weightsManifest": [{"paths": ["weights.bin"], "weights": listed}],
    }
    (folder / "weights.bin").write_bytes(b"".join(value.tobytes() for value in weights.values()))
    (folder / "model.json").write_text(json.dumps(document, indent=1))
    return folder / "model.json"
