"""Folded constants, loops and the ways in which real files store tensors."""

import numpy as np
import onnx
import pytest
from onnx import helper

import symgraph as sg
from tests.interop.onnx_building import by_onnxruntime, graph, model, node, tensor

X = np.float32([2, 3])


def assert_agrees(proto, feeds, run):
    expected = by_onnxruntime(proto, feeds)
    for name, result in run(sg.import_onnx(proto), feeds, list(expected)).items():
        np.testing.assert_allclose(result, expected[name], rtol=1e-4, atol=1e-4, strict=True)


BRANCHES = {
    "then_branch": graph([node("Neg", "x", "a")], {}, "a"),
    "else_branch": graph([node("Abs", "x", "b")], {}, "b"),
}
FOLDED = {
    "condition": ([node("If", "c", "y", **BRANCHES)], True, False),
    "count": ([node("TopK", "x c", "y i")], [1], [2]),
    "behind arithmetic": ([node("Neg", "c", "n"), node("Tile", "x n", "y")], [-1], [-2]),
    "scale": ([node("Resize", "x - c", "y")], [2.0], [3.0]),
}


@pytest.mark.parametrize("case", FOLDED)
def test_a_change_to_a_folded_constant_is_refused(case, run, tmp_path):
    nodes, value, other = FOLDED[case]
    sg.import_onnx(model(nodes, {"x": X, "c": value}, "y", {"c": value})).save(tmp_path / "model")
    sd = sg.SameDiff.load(tmp_path / "model").dup()
    changes = [
        lambda: run(sd, {"x": X, "c": other}, "y"),
        lambda: setattr(sd["c"], "value", other),
        lambda: sd.replace_variable("c", sd.constant(None, other, sd["c"].dtype)),
        lambda: sd.extract(["x", "c"], "y"),
    ]
    if sd["c"].dtype.kind == "f":
        changes += [lambda: sd.grad("c", of=sd["y"].sum()), lambda: sd.convert_to_variables("c")]
    for change in changes:
        with pytest.raises(sg.GraphError, match=r"'c' cannot be .* the import built its value"):
            change()
    sd["c"].value = value


def test_the_gradient_by_an_exponent_is_right_or_refused():
    sd = sg.import_onnx(model([node("Pow", "x c", "y")], {"x": X, "c": 2.0}, "y", {"c": 2.0}))
    try:
        slope = sd.grad("c", of=sd["y"].sum())
    except sg.GraphError as error:
        assert "the import built its value" in str(error)
    else:
        assert slope.eval({"x": X}) == pytest.approx(4 * np.log(2) + 9 * np.log(3))


def test_an_initialiser_that_is_not_folded_can_be_fed(run):
    sd = sg.import_onnx(model([node("Mul", "x c", "y")], {"x": X, "c": 2.0}, "y", {"c": 2.0}))
    assert run(sd, {"x": X, "c": 5.0}, "y")["y"].tolist() == [10, 15]


def test_outputs_with_empty_names_do_not_select_training(run):
    stored = {"gamma": [1.0], "beta": [0.0], "mean": [1.0], "var": [4.0]}
    nodes = [node("BatchNormalization", "x gamma beta mean var", "y - - - -", epsilon=0.0)]
    sd = sg.import_onnx(model(nodes, {"x": (2, 1)}, "y", stored, opset=9))
    assert run(sd, {"x": [[3], [5]]}, "y", training=True)["y"].tolist() == [[1], [2]]


def test_a_signal_without_an_axis_of_parts(run):
    feeds = {"x": np.sin(np.arange(40, dtype="f")).reshape(2, 20)}
    stored = {"hop": 3, "window": np.hanning(8).astype("f")}
    assert_agrees(model([node("STFT", "x hop window", "y")], feeds, "y", stored), feeds, run)


def test_an_empty_auto_pad_is_not_set(run):
    feeds = {"x": np.arange(5, dtype="f").reshape(1, 1, 5)}
    nodes = [
        node("Conv", "x w", "a", auto_pad="", pads=[1, 2]),
        node("ConvTranspose", "a w", "b", auto_pad=""),
        node("MaxPool", "b", "y", auto_pad="", kernel_shape=[2], strides=[2], ceil_mode=1),
    ]
    assert_agrees(model(nodes, feeds, "y", {"w": [[[1.0, -2.0]]]}), feeds, run)


def loop_over_slices(stop, outputs):
    steps = [
        node("Unsqueeze", "i axis", "start"),
        node("Add", "start one", "next"),
        node("Slice", f"x {stop}", "row"),
        node("Add", "total row", "sum"),
        node("Identity", "go", "again"),
    ]
    body = graph(steps, {"i": 0, "go": True, "total": (1, 2)}, f"again {outputs}")
    results = " ".join(f"all_{name}" for name in outputs.split())
    stored = {"axis": [0], "one": [1], "zeros": [[0.0, 0.0]], "yes": True}
    nodes = [node("Loop", "n yes zeros", results, body=body)]
    return model(nodes, {"x": ("rows", 2), "n": 0}, results, stored)


ROWS = np.float32([[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize("outputs", ["sum", "sum row"])
def test_a_loop_over_slices(outputs, run):
    proto = loop_over_slices("start next", outputs)
    assert_agrees(proto, {"x": ROWS, "n": np.array(3)}, run)
    sd = sg.import_onnx(proto)
    slope = sd.grad("x", of=(sd["all_sum"] ** 2).sum())
    assert run(sd, {"x": ROWS, "n": 2}, slope)[slope.name].tolist() == [[8, 12], [8, 12], [0, 0]]
    assert run(sd, {"x": ROWS, "n": 0}, "all_sum")["all_sum"].tolist() == [[0, 0]]


def test_a_carry_that_does_change_shape_is_refused(run):
    sd = sg.import_onnx(loop_over_slices("axis next", "sum"))
    with pytest.raises(sg.ShapeError, match="changes shape from step to step"):
        run(sd, {"x": ROWS, "n": 2}, "all_sum")


def test_a_scan_over_slices(run):
    steps = [node("Add", "start two", "stop"), node("Slice", "x start stop", "pair")]
    nodes = [
        node("Scan", "starts", "y", body=graph(steps, {"start": [0]}, "pair"), num_scan_inputs=1)
    ]
    feeds = {"x": ROWS, "starts": np.int64([[1], [0]])}
    assert_agrees(model(nodes, feeds, "y", {"two": [2]}), feeds, run)


def with_sparse_weights(indices):
    sparse = helper.make_sparse_tensor(tensor([5.0, 7.0], "w"), tensor(indices), [3, 2])
    return model([node("Add", "x w", "y")], {"x": ROWS}, "y", sparse_initializer=[sparse])


@pytest.mark.parametrize("indices", [[1, 4], [[0, 1], [2, 0]]])
def test_a_sparse_initialiser(indices, run):
    assert_agrees(with_sparse_weights(indices), {"x": ROWS}, run)


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 2], [1, 0]], [1]])
def test_bad_sparse_indices_are_refused(indices):
    with pytest.raises(sg.ModelError, match="indices of the sparse tensor 'w'"):
        sg.import_onnx(with_sparse_weights(indices))


def test_external_data_in_a_cache_of_links(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    proto = model([node("Add", "x w", "y")], {"x": X}, "y", {"w": [1.0, 2.0]})
    onnx.save(proto, blobs / "1", save_as_external_data=True, location="data", size_threshold=0)
    (snapshot / "model.onnx").symlink_to("../../blobs/1")
    assert sg.import_onnx(snapshot / "model.onnx")["y"].eval({"x": X}).tolist() == [3, 5]
    (blobs / "data").rename(blobs / "2")
    (snapshot / "data").symlink_to("../../blobs/2")
    assert sg.import_onnx(snapshot / "model.onnx")["y"].eval({"x": X}).tolist() == [3, 5]
    (blobs / "2").rename(tmp_path / "elsewhere")
    (blobs / "2").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(sg.ModelError, match="outside the model's folder"):
        sg.import_onnx(snapshot / "model.onnx")
