"""Single ops at their edges, against what TensorFlow gave: values, or an error."""

import json

import numpy as np
import pytest

import symgraph as sg
from tests.conftest import compiled, interpreted
from tests.interop.test_tensorflow import DATA, constant, node, placeholder

CASES = json.loads((DATA / "tf_edge_cases.json").read_text())
TYPES = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}

DIFFERENT = {
    # A limit or a more exact value, where TensorFlow has NaN or overflows.
    *("Softsign-1", "Mean-16", "SoftmaxCrossEntropyWithLogits-1", "Softmax-1", "LogSoftmax-1"),
    # A NaN in the data shows, where TensorFlow's kernel skips it.
    *("ArgMax-1", "ArgMax-2", "ArgMin-1", "ArgMin-2", "MaxPool-7"),
    # SciPy's sign of an infinity.
    "Digamma-1",
    # A sound result, where TensorFlow has no kernel for a scalar or for an empty source.
    *("Where-2", "GatherNd-13"),
    # Refused: shapes that do not fit, an ambiguous size, a matrix with no factor.
    *("Equal-2", "NotEqual-2", "MaxPool-5", "AvgPool-5", "Conv2D-6", "Reshape-3", "Cholesky-2"),
}
# Compiling takes long, so it is kept for the ops whose result turns on a rounding or a check.
COMPILED = [
    *("Range-1", "Max-1", "Min-3", "FloorDiv-2", "Div-3", "GatherV2-1", "GatherNd-2"),
    *("ScatterNd-1", "SparseSoftmaxCrossEntropyWithLogits-1", "SegmentSum-4"),
    *("ResizeNearestNeighbor-6", "ResizeNearestNeighbor-17", "ResizeNearestNeighbor-29"),
    *("CropAndResize-36", "FakeQuantWithMinMaxArgs-3", "ResizeBicubic-3", "MatrixSetDiagV3-1"),
]


def array(tensor):
    return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


def graph_and_feeds(case):
    """Floats are fed. Integers and thresholds are constants, as such settings have to be."""
    text, feeds = "", {}
    for position, x in enumerate(map(array, case["inputs"])):
        name, dtype = f"x{position}", TYPES.get(x.dtype.name, x.dtype.name.upper())
        if x.dtype.kind == "f" and (x.ndim or not case["op"].startswith("NonMax")):
            text, feeds[name] = text + placeholder(name, x.shape, dtype), x
        else:
            content = "".join(f"\\{byte:03o}" for byte in x.tobytes())
            text += constant(name, dtype, x.shape, f'tensor_content: "{content}"')
    inputs = (f"x{position}" for position in range(len(case["inputs"])))
    return text + node("y", case["op"], *inputs, **case["attrs"]), feeds


def agrees(case, run, path):
    text, feeds = graph_and_feeds(case)
    path.write_text(text)
    names = ["y", *(f"y:{position}" for position in range(1, len(case["outputs"] or ())))]
    try:
        results = run(sg.import_tensorflow(path), feeds, names)
    except sg.SymgraphError:
        return case["outputs"] is None
    return case["outputs"] is not None and all(
        (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        and (
            np.allclose(actual, expected, 1e-5, 1e-6, equal_nan=True)
            if expected.dtype.kind == "f"
            else np.array_equal(actual, expected)
        )
        for actual, expected in zip(results.values(), map(array, case["outputs"]), strict=True)
    )


def test_only_the_listed_cases_differ(tmp_path):
    path = tmp_path / "graph.pbtxt"
    assert {name for name in CASES if not agrees(CASES[name], interpreted, path)} == DIFFERENT


@pytest.mark.parametrize("name", COMPILED)
def test_compiled(name, tmp_path):
    assert agrees(CASES[name], compiled, tmp_path / "graph.pbtxt")


def test_fake_quantisation_sends_a_gradient_to_the_bound_that_clips(tmp_path):
    text = placeholder("x", [5]) + placeholder("low", []) + placeholder("high", [])
    (tmp_path / "g.pbtxt").write_text(
        text + node("y", "FakeQuantWithMinMaxVars", "x", "low", "high")
    )
    sd = sg.import_tensorflow(tmp_path / "g.pbtxt")
    slopes = sd.grad(["x", "low", "high"], of=(sd["y"] * np.float32([1, 2, 4, 8, 16])).sum())
    results = sd.output({"x": [-3, -2, 0.3, 0.9, 5], "low": -1, "high": 1}, slopes)
    assert [slope.tolist() for slope in results.values()] == [[0, 0, 4, 8, 0], 3, 16]


@pytest.mark.parametrize("name", ["MatrixDiagPartV3-1", "MatrixSetDiagV3-4", "MatrixDiagV3-6"])
def test_diagonals_of_open_sizes(name, tmp_path):
    text, feeds = graph_and_feeds(CASES[name])
    shape = feeds["x0"].shape
    text = text.replace(placeholder("x0", shape), placeholder("x0", [-1] * len(shape)))
    (tmp_path / "g.pbtxt").write_text(text)
    result = sg.import_tensorflow(tmp_path / "g.pbtxt")["y"].eval(feeds)
    np.testing.assert_array_equal(result, array(CASES[name]["outputs"][0]), strict=True)


@pytest.mark.parametrize(
    ("is_binary", "expected"), [("false", [[1, 0, 2], [0, 1, 0]]), ("true", [[1, 0, 1], [0, 1, 0]])]
)
def test_dense_bincount_counts_each_row(is_binary, expected, tmp_path):
    text = placeholder("ids", [-1, 3], "INT32") + constant("bins", "INT32", [], "int_val: 3")
    text += constant("weights", "FLOAT", [0])
    text += node("y", "DenseBincount", "ids", "bins", "weights", binary_output=f"b: {is_binary}")
    (tmp_path / "g.pbtxt").write_text(text)
    y = sg.import_tensorflow(tmp_path / "g.pbtxt")["y"]
    assert y.eval({"ids": [[2, 0, 2], [3, 1, 9]]}).tolist() == expected
    with pytest.raises(sg.SymgraphError, match="negative"):
        y.eval({"ids": [[2, 0, 2], [-1, 1, 9]]})


def test_a_bitcast_sees_only_the_bits_of_a_bfloat16(tmp_path):
    text = constant("c", "BFLOAT16", [2], "half_val: [16256, 49184]")
    text += node("y", "Bitcast", "c", T="type: DT_BFLOAT16", type="type: DT_UINT16")
    (tmp_path / "g.pbtxt").write_text(text)
    assert sg.import_tensorflow(tmp_path / "g.pbtxt")["y"].eval().tolist() == [16256, 49184]


def test_our_own_nearest_crop_picks_the_same_pixels(run):
    """The box from 0.05 to 0.35 puts every sample on a half, but for float32's rounding."""
    case, sd = CASES["CropAndResize-35"], sg.SameDiff()
    images, boxes, indices, size = map(array, case["inputs"])
    given = sd.placeholder("boxes", boxes.shape)
    y = sd.image.crop_and_resize(images, given, indices, size.tolist(), method="nearest")
    assert run(sd, {given: boxes}, [y])[y.name].tolist() == array(case["outputs"][0]).tolist()
