"""Single ONNX operators at their edges, against onnxruntime or the specification."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy import float32, inf, int32, int64
from onnx import helper, numpy_helper

import symgraph as sg

BOXES = float32([[[0, 0, 1, 1], [0, 0, 1, 1], [2, 2, 3, 3]]])
IMAGE = float32([[[[inf, 1], [2, 3]]]])


def model(kind, inputs, opset=20, **attributes):
    """The first input is fed, with open sizes. The others are constants, or left out if None."""
    x, *others = inputs
    names = ["x", *("" if value is None else f"c{i}" for i, value in enumerate(others))]
    dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node(kind, names, ["y"], **attributes)],
        "graph",
        [helper.make_tensor_value_info("x", dtype, [None] * x.ndim)],
        [onnx.ValueInfoProto(name="y")],
        [
            numpy_helper.from_array(np.asarray(value), name)
            for name, value in zip(names[1:], others, strict=True)
            if name
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def served(proto):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return lambda x: session.run(None, {"x": x})[0]


def ramp(length):
    return np.arange(length, dtype=float32)


@pytest.mark.parametrize(("scale", "step"), [(0.2, 5), (0.1, 10), (1 / 3, 3), (0.4, 2.5)])
def test_nearest_resize_by_a_float32_scale(run, scale, step):
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    sd = sg.import_onnx(model("Resize", [ramp(30), None, float32([scale])], **options))
    assert (
        run(sd, {"x": ramp(30)}, ["y"])["y"].tolist() == np.arange(0, 30, step).astype(int).tolist()
    )


@pytest.mark.parametrize(
    "mode", ["half_pixel", "half_pixel_symmetric", "asymmetric", "tf_crop_and_resize"]
)
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_nearest_resize_picks_the_pixels_of_onnxruntime(mode, rounding):
    for scale, size in (0.1, None), (0.6, None), (2 / 3, None), (1.7, None), (None, 28):
        target = [None, int64([size])] if size else [float32([scale])]
        inputs = [ramp(1), float32([0.3, 0.8]), *target]
        proto = model("Resize", inputs, coordinate_transformation_mode=mode, nearest_mode=rounding)
        y, expected = sg.import_onnx(proto)["y"], served(proto)
        for x in map(ramp, (20, 35, 44, 48)):
            np.testing.assert_array_equal(y.eval({"x": x}), expected(x), f"{scale} {size} {len(x)}")


def test_image_resize_picks_pixels_by_exact_arithmetic(run):
    sd, pairs = sg.SameDiff(), [(30, 3), (14, 23), (46, 29)]
    feeds = {sd.placeholder(None, (1, n, 1, 1)): ramp(n).reshape(1, n, 1, 1) for n, _ in pairs}
    outputs = [
        sd.image.image_resize(x, (count, 1), method="nearest")
        for x, (_, count) in zip(feeds, pairs, strict=True)
    ]
    for y, (size, count) in zip(run(sd, feeds, outputs).values(), pairs, strict=True):
        assert y.ravel().tolist() == [(2 * i + 1) * size // (2 * count) for i in range(count)]


@pytest.mark.parametrize("is_fed", [False, True])
def test_a_float32_range_stops_short_of_its_limit(run, is_fed):
    """The specification counts in the inputs' type. onnxruntime also gives the limit itself."""
    proto = model("Range", float32([0, 0.3, 0.1]))
    if not is_fed:
        del proto.graph.input[:]
        proto.graph.initializer.append(numpy_helper.from_array(np.array(0, float32), "x"))
    result = run(sg.import_onnx(proto), {"x": 0} if is_fed else {}, ["y"])["y"]
    np.testing.assert_array_equal(result, float32([0, 0.1, 0.2]), strict=True)


def test_a_mean_of_large_integers_is_exact():
    x = int64([2**53 + 1, 2**53 + 1])
    assert sg.import_onnx(model("ReduceMean", [x]))["y"].eval({"x": x}).tolist() == [2**53 + 1]


VALUES = [
    ("Clip", [float32([-inf, 1, inf])], {"opset": 7, "min": 0.0}),
    ("Clip", [float32([-inf, 1, inf]), None, float32(0)], {}),
    ("ReduceMax", [float32([])], {}),
    ("ReduceMin", [int32([])], {}),
    ("ReduceMean", [int32([])], {}),
    ("ReduceMean", [int32([-7, 2, 1])], {}),
    ("Trilu", [float32([[1, 2], [3, 4]]), int64(-(2**63))], {}),
    ("Pad", [float32([1]), int64([]), None, int64([])], {}),
    ("Resize", [ramp(4)[None], None, float32([1, 1.1])], {"mode": "linear"}),
    ("GridSample", [IMAGE, float32([[[[-3, -1]]]])], {}),
    ("RoiAlign", [IMAGE, np.zeros((0, 4), float32), int64([])], {}),
    ("NonMaxSuppression", [BOXES, float32([[[-inf, 1, -inf]]]), int64([9])], {}),
    ("NonMaxSuppression", [BOXES[:, :0], float32([[[]]]), int64([9])], {}),
]
ERRORS = [
    ("Div", [int32([1, 2]), int32([1, 0])], {}),
    ("Mod", [int32([1, 2]), int32([1, 0])], {}),
    ("Range", float32([0, 1, 0]), {}),
    ("Resize", [ramp(4), None, float32([0])], {}),
    ("RoiAlign", [IMAGE, BOXES[0, :1], int64([-1])], {}),
    ("NonMaxSuppression", [BOXES, float32([[[1, 2, 3]]]), int64([9]), float32([2])], {}),
    ("Gemm", [float32([[1]]), float32([[1]]), float32([[1], [2]])], {}),
    ("ScatterND", [ramp(3), int64([[0], [1]]), float32([1])], {}),
    ("GatherND", [float32([[1], [2]]), int64([[0]])], {"batch_dims": 1}),
    ("Tile", [float32([[1]]), int64([2])], {}),
]


@pytest.mark.parametrize(("kind", "inputs", "options"), VALUES)
def test_values_as_in_onnxruntime(run, kind, inputs, options):
    proto = model(kind, inputs, **options)
    result = run(sg.import_onnx(proto), {"x": inputs[0]}, ["y"])["y"]
    np.testing.assert_array_equal(result, served(proto)(inputs[0]), strict=True)


@pytest.mark.parametrize(("kind", "inputs", "options"), ERRORS)
def test_errors_as_in_onnxruntime(run, kind, inputs, options):
    proto = model(kind, inputs, **options)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        served(proto)(np.asarray(inputs[0]))
    with pytest.raises(sg.InvalidArgumentError):
        run(sg.import_onnx(proto), {"x": inputs[0]}, ["y"])
