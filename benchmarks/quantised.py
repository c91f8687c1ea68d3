"""Compiled inference of quantised and float16 models, beside their float32 form.

pip install onnxruntime && python benchmarks/quantised.py [network] [form ...]

Each form is made from the float32 model by onnxruntime's tools. Times are the least of several.
"""

import logging
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

import symgraph as sg

GENERATOR = np.random.default_rng(0)


def network(input_shape, layers):
    """Each layer is an operator, the shape of its weights and its attributes. ReLUs follow."""
    nodes, stored, x = [], [], "x"
    for index, (kind, shape, attributes) in enumerate(layers):
        inputs, outputs = (np.prod(shape[1:]), shape[0]) if kind == "Conv" else shape
        weights, bias, y = (f"{name}{index}" for name in ("weights", "bias", "y"))
        for name, size in (weights, shape), (bias, outputs):
            array = GENERATOR.normal(0, (2 / inputs) ** 0.5, size).astype(np.float32)
            stored.append(numpy_helper.from_array(array, name))
        if kind == "Conv":
            nodes.append(helper.make_node(kind, [x, weights, bias], [y], **attributes))
        else:
            nodes.append(helper.make_node(kind, [x, weights], [f"product{index}"]))
            nodes.append(helper.make_node("Add", [f"product{index}", bias], [y]))
        nodes.append(helper.make_node("Relu", [y], [x := f"x{index}"]))
    described = partial(helper.make_tensor_value_info, elem_type=onnx.TensorProto.FLOAT)
    ends = [described("x", shape=input_shape)], [described(x, shape=None)]
    graph = helper.make_graph(nodes, "network", *ends, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)
    return model, {"x": GENERATOR.normal(size=input_shape).astype(np.float32)}


def dense(rows):
    shapes = [(768, 3072), (3072, 768)] * 2
    return network((rows, 768), [("MatMul", shape, {}) for shape in shapes])


def layer(outputs, inputs, kernel, stride=1, groups=1):
    attributes = {"pads": [kernel // 2] * 4, "strides": [stride] * 2, "group": groups}
    return "Conv", (outputs, inputs // groups, kernel, kernel), attributes


def separable():
    layers = [layer(32, 3, 3, 2)]
    for channels in 32, 64, 128, 256:
        layers += [layer(channels, channels, 3, 2 - (channels == 32), channels)]
        layers += [layer(2 * channels, channels, 1)]
    return network((1, 3, 224, 224), layers)


def convolutional():
    first = [layer(32, 3, 3, 2), layer(64, 32, 3), layer(128, 64, 3, 2), layer(128, 128, 1)]
    return network((2, 3, 112, 112), [*first, layer(256, 128, 3, 2), layer(256, 256, 3)])


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.batches = iter([feeds])

    def get_next(self):
        return next(self.batches, None)


def static(source, target, feeds, layout):
    options = {"quant_format": quantization.QuantFormat[layout], "per_channel": True}
    quantization.quantize_static(
        source, target, Calibration(feeds), op_types_to_quantize=["Conv", "MatMul"], **options
    )


def dynamic(source, target, feeds):
    quantization.quantize_dynamic(source, target)


def float16(source, target, feeds):
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


NETWORKS = {
    "dense": partial(dense, 128),
    "row": partial(dense, 1),
    "convolutional": convolutional,
    "separable": separable,
}
FORMS = {
    "dynamic": dynamic,
    "qdq": partial(static, layout="QDQ"),
    "qlinear": partial(static, layout="QOperator"),
    "float16": float16,
}


def compare(paths, feeds):
    """`paths` has a file for each form, and that of float32 first."""
    output = onnx.load(paths["float32"]).graph.output[0].name
    functions = {form: sg.import_onnx(path).compile(output) for form, path in paths.items()}
    results = {form: function(feeds)[output] for form, function in functions.items()}
    seconds = dict.fromkeys(functions, np.inf)
    for _ in range(4):
        for form, function in functions.items():
            for _ in range(5):
                began = time.perf_counter()
                function(feeds)
                seconds[form] = min(seconds[form], time.perf_counter() - began)
    for form, taken in seconds.items():
        error = np.linalg.norm(results[form] - results["float32"]) / np.linalg.norm(results[form])
        ratio = taken / seconds["float32"]
        print(f"  {form:8} {taken * 1e3:7.2f} ms, {ratio:.2f} of float32's, {error:.1%} from it")


def main(name=None, *forms):
    logging.disable(logging.WARNING)  # the quantiser's advice
    for title in [name] if name else NETWORKS:
        model, feeds = NETWORKS[title]()
        with tempfile.TemporaryDirectory() as folder:
            paths = {form: Path(folder, f"{form}.onnx") for form in ["float32", *(forms or FORMS)]}
            onnx.save(model, paths["float32"])
            for form in forms or FORMS:
                FORMS[form](paths["float32"], paths[form], feeds)
            print(title)
            compare(paths, feeds)


if __name__ == "__main__":
    main(*sys.argv[1:])
