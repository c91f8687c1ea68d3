"""Quantised products stay exact in the cheaper forms that the compiler gives them."""

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import symgraph as sg
from symgraph.compiler.llvm import machine
from symgraph.compiler.rewrite.integers import with_integer_products
from symgraph.ops.primitives.products import Contract, MatMul
from tests.compiler.test_tails import runnable_targets
from tests.interop.onnx_building import by_onnxruntime, model, node

# Sums of the largest bytes soon pass 2 ** 24, from where float32 lacks the odd numbers.
SPANS = {"any": (0, 256), "largest": (250, 256)}
PAIRS = "int32" if machine.host().is_x86 else "float32"


@pytest.fixture(params=runnable_targets(), ids=lambda target: target.cpu)
def target(request, monkeypatch):
    monkeypatch.setattr(machine, "host", lambda: request.param)


def drawn(shape, span="any", dtype="uint8"):
    numbers = np.random.default_rng(shape).integers(*SPANS[span], shape)
    return (numbers + np.iinfo(dtype).min).astype(dtype)


def compiled(proto, feeds):
    """The result `y`, and the program that the compiler makes of the plan."""
    function = sg.import_onnx(proto).compile("y")
    assert "not fused" not in function.explain(feeds)
    return function(feeds)["y"], with_integer_products(function.checked(feeds)[0].plan.program)


def product_dtypes(program):
    products = (i for i in program.instructions if isinstance(i.op, MatMul | Contract))
    return [program.dtypes[product.inputs[0]].name for product in products]


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("is_stored", [True, False], ids=["stored", "fed"])
@pytest.mark.parametrize(
    ("left", "right"),
    [((13, 64), (64, 70)), ((2, 7, 1030), (1030, 33)), ((1, 600), (600, 150)), ((9, 600), (600, 1)),
     ((5, 301), (301, 9)), ((3, 5, 300), (3, 300, 9)), ((300,), (300, 4))],
)  # fmt: skip
def test_a_matrix_product_is_exact(left, right, is_stored, span):
    a, b = drawn(left, span), drawn(right, span, "int8")
    zeros = np.arange(right[-1]) % 3 - 128
    feeds, stored = {"a": a, "az": np.array(2, np.uint8)}, {"bz": zeros.astype(np.int8)}
    (stored if is_stored else feeds)["b"] = b
    result, _ = compiled(
        model([node("MatMulInteger", "a b az bz", "y")], feeds, "y", stored), feeds
    )
    np.testing.assert_array_equal(result, (a.astype(int) - 2) @ (b.astype(int) - zeros))


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize(
    ("channels", "kernel", "groups", "stride"),
    [(3, 3, 1, 2), (26, 3, 1, 1), (48, 3, 1, 1), (300, 1, 1, 1), (64, 3, 2, 1), (16, 5, 16, 2)],
)
def test_a_convolution_is_exact(channels, kernel, groups, stride, span):
    x = drawn((2, channels, 12, 12), span)
    weights = drawn((32, channels // groups, kernel, kernel), span)
    stored, border = {"w": weights, "xz": np.uint8(3), "wz": np.uint8(1)}, kernel // 2
    settings = {"pads": [border] * 4, "strides": [stride] * 2, "group": groups}
    proto = model([node("ConvInteger", "x w xz wz", "y", **settings)], {"x": x}, "y", stored)
    padded = np.pad(x.astype(int) - 3, [(0, 0), (0, 0), (border, border), (border, border)])
    windows = sliding_window_view(padded, (kernel, kernel), (2, 3))[:, :, ::stride, ::stride]
    parts = zip(
        np.split(windows, groups, 1), np.split(weights.astype(int) - 1, groups), strict=True
    )
    expected = np.concatenate([np.einsum("ncyxij,ocij->noyx", *part) for part in parts], 1)
    np.testing.assert_array_equal(compiled(proto, {"x": x})[0], expected)


@pytest.mark.parametrize("depth", [400, 401])
def test_dynamic_quantisation_agrees_with_onnxruntime_and_needs_no_float64(target, depth):
    nodes = [node("DynamicQuantizeLinear", "x", "q s z"), node("MatMulInteger", "q w z", "y")]
    feeds = {"x": np.random.default_rng(0).normal(size=(21, depth)).astype(np.float32)}
    # Only the values of these weights show that float32 is exact, not their number.
    proto = model(nodes, feeds, "y", {"w": drawn((depth, 50), dtype="int8") // 2})
    result, program = compiled(proto, feeds)
    np.testing.assert_array_equal(result, by_onnxruntime(proto, feeds)["y"])
    assert product_dtypes(program) == [PAIRS if depth == 400 else "float32"]


@pytest.mark.parametrize(
    ("kind", "inputs", "weights", "axis", "is_paired"),
    [("MatMul", (2, 9, 40), (40, 40), 1, True), ("MatMul", (9, 40), (40, 40), 0, False),
     ("Conv", (2, 32, 7, 7), (40, 16, 3, 3), 0, True)],
    ids=["scales by column", "scales along the sum", "convolution"],
)  # fmt: skip
def test_dequantised_factors_are_multiplied_as_integers(kind, inputs, weights, axis, is_paired):
    settings = {"pads": [1] * 4, "group": 2} if kind == "Conv" else {}
    nodes = [
        node("DequantizeLinear", "x xs xz", "a"),
        node("DequantizeLinear", "w ws wz", "b", axis=axis),
        node(kind, "a b", "y", **settings),
    ]
    stored = {"xs": 0.03, "xz": np.uint8(100), "w": drawn(weights, dtype="int8")}
    stored |= {"ws": np.linspace(0.001, 0.002, 40, dtype="float32"), "wz": drawn(40, dtype="int8")}
    feeds = {"x": drawn(inputs)}
    result, program = compiled(proto := model(nodes, feeds, "y", stored), feeds)
    np.testing.assert_allclose(result, by_onnxruntime(proto, feeds)["y"], rtol=1e-5, atol=1e-5)
    assert product_dtypes(program) == [PAIRS if is_paired else "float32"]


def test_a_product_is_right_where_an_empty_array_hands_its_region_to_numpy():
    sd, a, b = sg.SameDiff(), drawn((3, 40), dtype="int8"), drawn((40, 30), dtype="int8")
    x, other = sd.placeholder("x", a.shape, "int8"), sd.placeholder("other", ("n",))
    y = x.cast_to("int32") @ sd.constant("b", b).cast_to("int32")
    results = sd.compile([y, other * 2])({x: a, other: np.zeros(0)})
    np.testing.assert_array_equal(results[y.name], a.astype(int) @ b)


def test_weights_in_blocks_are_unpacked_once():
    weights, x = drawn((600, 8), dtype="int8"), np.random.default_rng(0).normal(size=(3, 600))
    scales = np.linspace(0.01, 0.02, 160, dtype=np.float32).reshape(20, 8)
    nodes = [
        node("DequantizeLinear", "w s", "v", axis=0, block_size=30),
        node("MatMul", "x v", "y"),
    ]
    feeds = {"x": x.astype(np.float32)}
    proto = model(nodes, feeds, "y", {"w": weights, "s": scales}, opset=21)
    result, program = compiled(proto, feeds)
    np.testing.assert_allclose(result, x @ (weights * scales.repeat(30, 0)), atol=1e-4)
    assert len(program.instructions) == 1
    interpreter = sg.import_onnx(proto)
    np.testing.assert_allclose(interpreter.output(feeds, ["y"])["y"], result, atol=1e-4)


def test_new_weights_are_judged_again():
    sd, x = sg.SameDiff(), drawn((4, 601), "largest")
    weights = sd.constant("weights", np.ones((601, 5), np.uint8))
    y = sd.placeholder("x", x.shape, "uint8").cast_to("float64") @ weights.cast_to("float64")
    function = sd.compile([y])
    for array in np.ones((601, 5), np.uint8), drawn((601, 5), "largest"):
        weights.value = array
        np.testing.assert_array_equal(function({"x": x})[y.name], x.astype(int) @ array)


def test_a_sum_past_32_bits_wraps_around():
    depth, helper = 70_000, onnx.helper
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["y"])],
        "wide",
        [helper.make_tensor_value_info("a", onnx.TensorProto.UINT8, [1, depth])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.INT32, [1, 2])],
        [onnx.numpy_helper.from_array(np.full((depth, 2), 127, np.uint8), "b")],
    )
    sd, feeds = sg.import_onnx(helper.make_model(graph)), {"a": np.full((1, depth), 255, np.uint8)}
    for results in (sd.output(feeds, ["y"]), sd.compile(["y"])(feeds)):
        np.testing.assert_array_equal(results["y"], depth * 255 * 127 - 2**32)
