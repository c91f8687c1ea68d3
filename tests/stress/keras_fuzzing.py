"""As `fuzzing.py`, with its arguments and caps, for Keras and TensorFlow.js models."""

import io
import json
import sys
import tarfile
import warnings
import zipfile
from pathlib import Path

import fuzzing
from mutating import mutated_bytes, mutated_document

import symgraph as sg

FOLDER = Path(sys.argv[1])


def archives(random, path):
    """Damage within the members, since the zip's checksums would catch any other."""
    names = ["k3_nested", "k3_ops", "k3_att3", "k3_masking", "k3_conv13", "k3_norm", "k3_rnn"]
    while True:
        with zipfile.ZipFile(FOLDER / "layers" / f"{random.choice(names)}.keras") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        if random.random() < 0.8:
            config = mutated_document(json.loads(members["config.json"]), random)
            members["config.json"] = json.dumps(config)
        else:
            members["model.weights.h5"] = mutated_bytes(members["model.weights.h5"], random)
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        yield packed.getvalue()


def legacy_files(random, path):
    data = (FOLDER / "layers" / "k2_nested.h5").read_bytes()
    while True:
        yield mutated_bytes(data, random)


def manifests(random, path):
    for shard in (FOLDER / "converted_uint8").glob("*.bin"):
        (FOLDER / shard.name).write_bytes(shard.read_bytes())
    document = json.loads((FOLDER / "converted_uint8" / "model.json").read_text())
    while True:
        yield json.dumps(mutated_document(document, random)).encode()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tarfile.open(Path(__file__).parents[1] / "data" / "keras_models.tar.xz") as recordings:
        recordings.extractall(FOLDER, filter="data")
    makers = {"keras": archives, "h5": legacy_files, "json": manifests}
    fuzzing.FORMATS = {suffix: (files, sg.import_keras) for suffix, files in makers.items()}
    fuzzing.main(FOLDER, int(sys.argv[2]))
