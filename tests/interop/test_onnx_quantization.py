"""Gradients go straight through quantisation, and are 0 where it saturates."""

import numpy as np
import pytest

import symgraph as sg
from tests.interop.onnx_building import by_onnxruntime, model, node

X = np.float32([[-20, -12.83, 0.26], [3.33, 12.74, 12.76]])
IS_WITHIN = np.float32([[0, 1, 1], [1, 1, 0]])
BYTES = np.int8([[1, -2], [3, 4], [-5, 6]])
BY_INPUT = np.float32([-0.5, 3.5, 0.5])  # the sums of the rows of the weights, 0.5 * BYTES
STORED = {
    "s": 0.1, "z": np.int8(0), "w": BYTES, "ws": 0.5, "wide": 2.0, "both": 0.05, "flat": [1, 1, 6],
    "kernel": BYTES.T.reshape(2, 3, 1), "rows": [2, 3, 1], "picked": [1, 1],
}  # fmt: skip
QUANTIZE = node("QuantizeLinear", "x s z", "q")
CASES = {
    "pair": ([QUANTIZE, node("DequantizeLinear", "q s z", "y")], IS_WITHIN),
    "pooled between": (
        [
            QUANTIZE,
            node("Reshape", "q flat", "r"),
            node("MaxPool", "r", "p", kernel_shape=[2], strides=[2], pads=[1, 1]),
            node("DequantizeLinear", "p s z", "y"),
        ],
        [[0, 0, 1], [0, 1, 0]],
    ),
    "gathered between": (
        [QUANTIZE, node("Gather", "q picked", "g"), node("DequantizeLinear", "g s z", "y")],
        IS_WITHIN * [[0], [2]],
    ),
    "product": (
        [
            QUANTIZE,
            node("QLinearMatMul", "q s z w ws z wide z", "p"),
            node("DequantizeLinear", "p wide z", "y"),
        ],
        IS_WITHIN * BY_INPUT,
    ),
    "convolution": (
        [
            QUANTIZE,
            node("Reshape", "q rows", "r"),
            node("QLinearConv", "r s z kernel ws z wide z", "p"),
            node("DequantizeLinear", "p wide z", "y"),
        ],
        IS_WITHIN * BY_INPUT,
    ),
    "dynamic": (
        [
            node("DynamicQuantizeLinear", "x", "q step zero"),
            node("MatMulInteger", "q w zero", "p"),
            node("Cast", "p", "f", to=1),
            node("Mul", "step ws", "factor"),
            node("Mul", "f factor", "y"),
        ],
        [BY_INPUT] * 2,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_is_that_of_the_float_model(case, run):
    nodes, expected = CASES[case]
    proto = model(nodes, {"x": X}, "y", STORED)
    sd = sg.import_onnx(proto)
    slope = sd.grad("x", of=sd["y"].sum())
    results = run(sd, {"x": X}, ["y", slope])
    np.testing.assert_allclose(results["y"], by_onnxruntime(proto, {"x": X})["y"], 1e-6)
    np.testing.assert_allclose(results[slope.name], expected, 1e-5)


def test_the_integers_can_still_be_fed(run):
    sd = sg.import_onnx(model(CASES["pair"][0], {"x": X}, "y", STORED))
    np.testing.assert_allclose(run(sd, {"q": BYTES.T}, "y")["y"], BYTES.T * 0.1, 1e-6)


def test_weights_train_behind_a_quantisation_and_its_steps_do_not():
    nodes = [
        node("QuantizeLinear", "w s", "q"),
        node("DequantizeLinear", "q s", "v"),
        node("MatMul", "x v", "y"),
    ]
    sd = sg.import_onnx(
        model(nodes, {"x": X}, "y", {"w": abs(BYTES) / np.float32(3), "s": [0.1, 0.2]})
    )
    assert sd.make_trainable() == [sd["w"]]
    sd.set_loss_variables("y")
    np.testing.assert_allclose(sd.calculate_gradients({"x": X})["w"].T, [X.sum(0)] * 2, 1e-5)
