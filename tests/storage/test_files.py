"""Files that are not as `save` left them, and saves that fail."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import load_file, save

import symgraph as sg
from symgraph.core.dtypes import SUPPORTED
from symgraph.storage import file, model, tensors


@pytest.fixture
def sd():
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("n", 2))
    sd.jacobian(sd.math.tanh(x[::2] @ sd.var("w", np.eye(2, dtype="f")), name="y"), x)
    return sd


@pytest.fixture
def path(sd, tmp_path):
    sd.save(tmp_path / "model")
    return tmp_path / "model"


def assert_refused(path, content, words):
    path.write_bytes(content)
    with pytest.raises(sg.StorageError, match=words):
        sg.SameDiff.load(path)


def test_it_is_one_safetensors_file_without_folder_names(path):
    assert os.listdir(path.parent) == ["model"]
    document = json.loads(load_file(path)["document"].tobytes())
    assert {name for name, _ in document["graph"]["lines"]} == {"test_files.py"}


def test_truncated_altered_and_foreign(path):
    content = path.read_bytes()
    for length in [0, 9, 40, 100, 200, len(content) // 2, len(content) - 1]:
        assert_refused(path, content[:length], ": the file is truncated")
    for at in [*range(8), *range(37, 200), *range(200, len(content), 97)]:
        flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
        assert_refused(path, flipped, ": the file was altered")
    assert_refused(path, content + b"\n", ": the file was altered")
    for foreign in [b"hello", b"PK\3\4" * 100, save({"w": np.ones(2)})]:
        assert_refused(path, foreign, "not a symgraph model")


def test_a_later_version(sd, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "VERSION", file.VERSION + 1)
        sd.save(path)
    assert_refused(path, path.read_bytes(), "newer")


@pytest.mark.parametrize("error", [OSError(28, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(sd, path, monkeypatch, error):
    def fail(descriptor):
        raise error

    before = path.read_bytes()
    sd["w"].value = np.zeros((2, 2))
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        sd.save(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == ["model"]


def test_the_layout_is_that_of_the_safetensors_library():
    shapes = [(), (0, 3), (3,), (2, 5)]
    arrays = {
        f"{dtype}{shape}": np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
        for dtype in SUPPORTED
        for shape in shapes
    }
    expected = save(arrays, {"key": "value"})
    arrays["float32(2, 5)"] = np.asfortranarray(arrays["float32(2, 5)"])
    header, views = tensors.laid_out(arrays, {"key": "value"})
    assert b"".join([header, *views]) == expected


@pytest.mark.parametrize(
    "change", [{"shape": [2**40]}, {"shape": [2**40], "data_offsets": [0, 2**42]}, {"dtype": "F8"}]
)
def test_a_wrong_header_with_a_right_checksum(sd, path, monkeypatch, change):
    def laid_out(*arguments):
        header, views = tensors.laid_out(*arguments)
        entries = json.loads(header[8:])
        entries["0"] |= change
        text = json.dumps(entries, separators=(",", ":")).encode()
        return len(text).to_bytes(8, "little") + text, views

    monkeypatch.setattr(file, "laid_out", laid_out)
    sd.save(path)
    assert_refused(path, path.read_bytes(), "malformed")


def test_saving_and_loading_copy_no_array(path):
    sd = sg.SameDiff()
    sd.set_loss_variables(sd.var("w", np.ones(2**20, "f")).sum())
    sd.set_training_config(sg.TrainingConfig(sg.Adam()))
    sd.fit({}, compiled=False)
    tracemalloc.start()
    try:
        sd.save(path)
        saving = tracemalloc.get_traced_memory()[1]
        loaded = sg.SameDiff.load(path)
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.1 * path.stat().st_size and loading < 1.2 * path.stat().st_size
    np.testing.assert_array_equal(loaded["w"].value, sd["w"].value)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_save_clears_up_after_a_killed_one(sd, path):
    program = (
        "import os, sys, symgraph; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "symgraph.SameDiff().save(sys.argv[1])"
    )
    root = os.path.dirname(os.path.dirname(sg.__file__))
    killed = subprocess.run([sys.executable, "-c", program, path], cwd=root)
    assert killed.returncode == -signal.SIGKILL and len(os.listdir(path.parent)) == 2
    sd.save(path.with_name("other"))
    assert sorted(os.listdir(path.parent)) == ["model", "other"]
    assert "y" in sg.SameDiff.load(path)


def test_a_save_leaves_a_running_one_alone(sd, path, monkeypatch):
    def save_meanwhile(descriptor):
        monkeypatch.undo()
        sg.SameDiff().save(path)

    monkeypatch.setattr(os, "fsync", save_meanwhile)
    sd.save(path)
    assert "y" in sg.SameDiff.load(path) and os.listdir(path.parent) == ["model"]


def test_saving_again_keeps_a_link_and_the_permissions(sd, path):
    link = path.with_name("latest")
    link.symlink_to(path)
    path.chmod(0o600)
    sd.constant("new", 1)
    sd.save(str(link))
    assert "new" in sg.SameDiff.load(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda graph: graph["variables"][-1].update(dtype="float64"), "saved with the output"),
        (lambda graph: graph["variables"][0].update(shape=[2**40, 2**40]), "above the limit"),
        (lambda graph: graph["ops"][0]["inputs"].append(0), "too many inputs"),
        (lambda graph: graph["ops"][0]["inputs"].pop(), "too few inputs"),
        (lambda graph: graph["ops"][0].update(iArgs=[]), "malformed"),
        (lambda graph: graph["ops"].reverse(), "before its inputs"),
        (lambda graph: graph["ops"][0].update(op="unheard_of"), "'unheard_of'"),
        (lambda graph: graph["sizes"].update(unified=[[0, [0]]]), "malformed"),
    ],
)
def test_wrong_content_with_a_right_checksum(sd, path, change, words):
    document, arrays = model.snapshot(sd)
    change(document["graph"])
    file.write(path, document, arrays)
    assert_refused(path, path.read_bytes(), words)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_random_changes_load_or_are_refused(sd):
    document, arrays = model.snapshot(sd)
    choices, refused = random.Random(0), 0
    for owner, key in choices.choices(list(places(document)), k=300):
        kept, owner[key] = owner[key], choices.choice([None, -1, 0, 2**70, "x", [], [0], {}, 0.5])
        refused += 1
        with contextlib.suppress(sg.StorageError):
            model.restore(sg.SameDiff(), document, arrays)
            refused -= 1
        owner[key] = kept
    assert refused > 200
