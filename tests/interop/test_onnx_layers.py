"""Old opsets and mixes of attributes that ONNX's own tests leave out, against onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import symgraph as sg
from tests.interop.onnx_building import model, node

random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=shape).astype(np.float32)


def case(kind, opset, *inputs, outputs=1, **attributes):
    label = "-".join(map(str, [kind, opset, *attributes.values()]))
    return pytest.param(kind, opset, inputs, outputs, attributes, id=label)


def recurrent(kind, gates, *more, lengths=(5, 3), **attributes):
    weights = floats(2, 4 * gates, 3), floats(2, 4 * gates, 4), floats(2, 8 * gates)
    inputs = floats(5, 2, 3), *weights, np.int32(lengths), floats(2, 2, 4), *more
    attributes |= {"direction": "bidirectional", "hidden_size": 4}
    return case(kind, 14, *inputs, outputs=3 if kind == "LSTM" else 2, **attributes)


IMAGES, SCALES = floats(2, 4, 7, 10), np.float32([1, 1, 1.5, 0.7])
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 0, 1], "ceil_mode": 1}
CASES = [
    *(case(kind, 11, IMAGES, axis=2) for kind in ("Softmax", "LogSoftmax", "Hardmax")),
    case("LRN", 13, IMAGES, size=3, alpha=0.5),
    case("MaxPool", 12, IMAGES, outputs=2, **WINDOW),
    case("MaxPool", 12, IMAGES, outputs=2, storage_order=1, **WINDOW),
    case("AveragePool", 19, IMAGES, **WINDOW),
    case("AveragePool", 19, IMAGES, count_include_pad=1, **WINDOW),
    case("MaxPool", 12, IMAGES, kernel_shape=[2, 3], strides=[2, 3], ceil_mode=1, auto_pad="VALID"),
    case("BatchNormalization", 15, floats(5), *np.float32([[2], [3], [4], [5]])),
    case("DynamicQuantizeLinear", 11, floats(0, 3), outputs=3),
    case("LpPool", 18, IMAGES, p=3, **WINDOW),
    case("Conv", 11, IMAGES, floats(6, 2, 2, 3), group=2, auto_pad="SAME_LOWER", strides=[2, 2]),
    *(
        case(
            "ConvTranspose",
            11,
            IMAGES,
            floats(4, 3, 3, 3),
            floats(6),
            group=2,
            strides=[2, 2],
            **more,
        )
        for more in (
            {"pads": [1, 0, 1, 2], "output_padding": [1, 1]},
            {"auto_pad": "SAME_LOWER"},
            {"auto_pad": "SAME_UPPER"},
            {"output_shape": [14, 18]},
        )
    ),
    recurrent("RNN", 1, activations=["LeakyRelu", "Tanh"], activation_alpha=[0.3]),
    recurrent("GRU", 3),
    recurrent("LSTM", 4, floats(2, 2, 4), lengths=(0, 2)),
    recurrent("GRU", 3, linear_before_reset=1, clip=0.8),
    recurrent("LSTM", 4, floats(2, 2, 4), floats(2, 12)),
    recurrent("LSTM", 4, floats(2, 2, 4), input_forget=1, clip=0.8),
    *(case("Resize", 10, IMAGES, SCALES, mode=mode) for mode in ("nearest", "linear")),
    case("Upsample", 7, IMAGES, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"),
    *(
        case(
            "Resize", 13, IMAGES, floats(0), SCALES, mode=mode, coordinate_transformation_mode=rule
        )
        for mode in ("linear", "cubic")
        for rule in ("align_corners", "pytorch_half_pixel")
    ),
    *(
        case("GridSample", 16, IMAGES, floats(2, 3, 5, 2), mode=mode, padding_mode=padding)
        for mode in ("nearest", "bilinear", "bicubic")
        for padding in ("zeros", "border", "reflection")
    ),
    case(
        "RoiAlign",
        10,
        IMAGES,
        np.float32([[0, 1, 9, 6], [2, 2, 3, 9]]),
        np.int64([1, 0]),
        output_height=2,
    ),
    case(
        "NonMaxSuppression", 11, floats(2, 9, 4), floats(2, 3, 9), np.int64([4]), np.float32([0.1])
    ),
]


@pytest.mark.parametrize(("kind", "opset", "inputs", "count", "attributes"), CASES)
def test_agrees_with_onnxruntime_at_unknown_sizes(kind, opset, inputs, count, attributes):
    x, *others = inputs
    stored = [numpy_helper.from_array(array, f"input{i}") for i, array in enumerate(others)]
    names = [f"output{i}" for i in range(count)]
    only = helper.make_node(kind, ["x", *(tensor.name for tensor in stored)], names, **attributes)
    graph = helper.make_graph(
        [only],
        "graph",
        [helper.make_tensor_value_info("x", 1, [None] * x.ndim)],
        [helper.make_empty_tensor_value_info(name) for name in names],
        stored,
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    expected = onnxruntime.InferenceSession(proto.SerializeToString()).run(names, {"x": x})
    actual = sg.import_onnx(proto).output({"x": x}, names)
    for name, value in zip(names, expected, strict=True):
        np.testing.assert_allclose(actual[name], value, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("length", [-1, 4])
def test_a_sequence_length_out_of_range_is_refused(length, run):
    nodes = [node("RNN", "x w w - lengths", "y")]
    sd = sg.import_onnx(model(nodes, {"x": (3, 1, 2), "lengths": [3]}, "y", {"w": floats(1, 2, 2)}))
    with pytest.raises(sg.SymgraphError, match="length"):
        run(sd, {"x": floats(3, 1, 2), "lengths": [length]}, "y")


def test_an_even_window_of_local_response_normalization_reaches_further_up(run):
    """onnxruntime refuses an even size, so this follows the specification's formula."""
    sd = sg.import_onnx(model([node("LRN", "x", "y", size=2, alpha=3.0)], {"x": IMAGES}, "y"))
    squares = np.pad(IMAGES**2, [(0, 0), (0, 1), (0, 0), (0, 0)])
    expected = IMAGES / (1 + 1.5 * (squares[:, :-1] + squares[:, 1:])) ** 0.75
    np.testing.assert_allclose(run(sd, {"x": IMAGES}, ["y"])["y"], expected, 1e-5)


@pytest.mark.parametrize(("ratio", "is_training"), [(0.25, True), (1.0, True), (0.25, False)])
def test_dropout_at_a_fed_ratio_scales_what_its_mask_keeps(run, ratio, is_training):
    feeds = {"x": np.ones(10_000, "float32"), "ratio": ratio, "training": is_training}
    sd = sg.import_onnx(model([node("Dropout", "x ratio training", "y mask")], feeds, "y mask"))
    y, mask = run(sd, feeds, ["y", "mask"]).values()
    kept = 1 - ratio * is_training
    assert mask.mean() == pytest.approx(kept, abs=0.03)
    np.testing.assert_allclose(y, mask / (kept or 1), 1e-6)
