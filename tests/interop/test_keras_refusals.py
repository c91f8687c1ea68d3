"""Files that are damaged, unsafe or unsupported, and ones that only look odd."""

import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest

import symgraph as sg
from symgraph.core.errors import ModelError, UnsupportedOperationError
from tests.interop.keras_files import layer, unpack_recordings, write_layers_model


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return unpack_recordings(tmp_path_factory.mktemp("keras"))


def dense_model(folder, weights=None, **options):
    layers = [layer("Dense", "y", units=1, use_bias=False, **options)]
    return write_layers_model(folder, [2], layers, weights or {"y/kernel": [[2], [3]]})


def test_one_error_lists_all_that_is_unsupported(tmp_path):
    layers = [
        layer("Lambda", "code", function="print(1)"),
        layer("Dense", "mine", units=1) | {"module": "my_layers"},
        layer("LSTM", "kept", units=1, stateful=True),
        layer("TimeDistributed", "each", layer=layer("Dense", "odd", units=1, activation="mine")),
        layer("UpSampling2D", "large", interpolation="lanczos3"),
    ]
    with pytest.raises(UnsupportedOperationError) as caught:
        sg.import_keras(write_layers_model(tmp_path, [2], layers))
    for part in ("Lambda", "'code'", "custom class Dense", "stateful", "'each/odd'", "lanczos3"):
        assert part in str(caught.value)


def test_a_narrow_dtype_is_widened_with_a_warning(tmp_path):
    path = dense_model(tmp_path, dtype="mixed_float16")
    with pytest.warns(UserWarning, match="mixed_float16") as caught:
        sg.import_keras(path)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_load(tmp_path, encoding):
    path = dense_model(tmp_path)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert sg.import_keras(path).output({"x": [[1, 10]]}, "y")["y"] == 32


def test_float16_weights_widen(tmp_path):
    path = dense_model(tmp_path)
    document = json.loads(path.read_text())
    document["weightsManifest"][0]["weights"][0]["quantization"] = {"dtype": "float16"}
    path.write_text(json.dumps(document))
    (tmp_path / "weights.bin").write_bytes(np.array([0.5, 4], "<f2").tobytes())
    assert sg.import_keras(path).output({"x": [[1, 10]]}, "y")["y"] == 40.5


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"y/kernel": [[1, 2]]}, "must have the shape"),
        ({"z/kernel": [[1], [2]]}, "lacks 1 of the weights"),
        ({"y/kernel": [[1], [2]], "y/bias": [1]}, "no layer uses"),
    ],
)
def test_the_weights_must_fit_the_layers(tmp_path, weights, message):
    with pytest.raises(ModelError, match=message):
        sg.import_keras(dense_model(tmp_path, weights))


@pytest.mark.parametrize("name", ["mlp_bn.keras", "layers/k2_nested.h5"])
def test_a_truncated_file_says_so(recordings, tmp_path, name):
    (tmp_path / "cut").write_bytes((recordings / name).read_bytes()[:5000])
    with pytest.raises(ModelError, match="truncated"):
        sg.import_keras(tmp_path / "cut")


@pytest.mark.parametrize(
    ("content", "message"), [(b"hello", r"not a \.keras file"), (b"{}", "no modelTopology")]
)
def test_a_wrong_file_says_so(tmp_path, content, message):
    (tmp_path / "model.keras").write_bytes(content)
    with pytest.raises(ModelError, match=message):
        sg.import_keras(tmp_path / "model.keras")


def test_a_manifest_stays_in_its_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path = dense_model(folder)
    (folder / "weights.bin").rename(tmp_path / "weights.bin")
    (folder / "weights.bin").symlink_to(tmp_path / "weights.bin")
    for name in ("weights.bin", "../weights.bin"):
        path.write_text(path.read_text().replace("weights.bin", name))
        with pytest.raises(ModelError, match="outside the model's folder"):
            sg.import_keras(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda file: file.update(a=h5py.ExternalLink("other.h5", "/")), "HDF5 link"),
        (lambda file: file.create_dataset("a", (1,), "f", external=[("b", 0, 4)]), "outside"),
        (lambda file: file.create_dataset("a", (1 << 29,), "f"), "past the limit"),
    ],
)
def test_hdf5_neither_leaves_its_file_nor_outgrows_it(recordings, tmp_path, edit, message):
    path = shutil.copy(recordings / "layers/k2_nested.h5", tmp_path)
    with h5py.File(path, "a") as file:
        edit(file)
    with pytest.raises(ModelError, match=message):
        sg.import_keras(path)


def test_a_zip_bomb_is_refused_by_its_stated_size(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.keras", "w") as archive:
        for name in ("config.json", "metadata.json", "model.weights.h5"):
            archive.writestr(name, "{}")
        archive.getinfo("model.weights.h5").file_size = 1 << 31
    with pytest.raises(ModelError, match="unpack to 2,147,483,648"):
        sg.import_keras(tmp_path / "bomb.keras")


def test_nesting_is_bounded(tmp_path):
    inner = layer("Activation", "y")
    for _ in range(30):
        inner = layer("Sequential", "inner", layers=[inner])
    with pytest.raises(ModelError, match="24 deep"):
        sg.import_keras(write_layers_model(tmp_path, [2], [inner]))


def test_a_heap_that_would_hang_hdf5_is_refused(recordings, tmp_path):
    data = bytearray((recordings / "layers/k2_nested.h5").read_bytes())
    first_entry = data.index(b"GCOL") + 16
    data[first_entry : first_entry + 16] = bytes(16)
    (tmp_path / "model.h5").write_bytes(data)
    with pytest.raises(ModelError, match="entry of 0 bytes"):
        sg.import_keras(tmp_path / "model.h5")
