"""Small ONNX models, written by hand."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper


def node(kind, inputs, outputs, **attributes):
    """The names are separated by spaces, and a dash is one that is left out."""
    names = ([name.strip("-") for name in text.split()] for text in (inputs, outputs))
    return helper.make_node(kind, *names, **attributes)


def tensor(value, name=""):
    is_python_floats = not hasattr(value, "dtype") and np.asarray(value).dtype.kind == "f"
    return numpy_helper.from_array(np.asarray(value, "float32" if is_python_floats else None), name)


def graph(nodes, inputs, outputs, stored=None, **more):
    """`inputs` has an example of each input, or a tuple as the shape of a float32 one."""

    def described(name, example):
        if isinstance(example, tuple):
            return helper.make_tensor_value_info(name, 1, example)
        example = tensor(example)
        return helper.make_tensor_value_info(name, example.data_type, example.dims)

    return helper.make_graph(
        nodes,
        "graph",
        [described(*item) for item in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs.split()],
        [tensor(value, name) for name, value in (stored or {}).items()],
        **more,
    )


def model(*arguments, opset=17, **more):
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph(*arguments, **more), opset_imports=opsets, ir_version=10)


def by_onnxruntime(proto, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    results = onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feeds)
    return dict(zip((output.name for output in proto.graph.output), results, strict=True))
