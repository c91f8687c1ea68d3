"""Sequences whose length is known at import, against onnxruntime."""

import numpy as np
import pytest

import symgraph as sg
from tests.interop.onnx_building import by_onnxruntime, model, node

FEEDS = {"x": np.arange(14, dtype=np.float32).reshape(2, 7)}
STORED = {"three": 3, "parts": [2, 5], "last": -1, "one": 1, "far": 7}


def with_nodes(nodes, outputs, shape=("batch", 7)):
    return model(nodes, {"x": shape}, outputs, {k: np.int64(v) for k, v in STORED.items()})


@pytest.mark.parametrize(
    ("inputs", "keepdims"), [("x three", 1), ("x parts", 1), ("x", 1), ("x", 0)]
)
def test_splitting_editing_and_joining(inputs, keepdims):
    nodes = [
        node("SplitToSequence", inputs, "pieces", axis=-1, keepdims=keepdims),
        node("SequenceAt", "pieces last", "piece"),
        node("SequenceInsert", "pieces piece one", "longer"),
        node("SequenceErase", "longer", "shorter"),
        node("SequenceLength", "longer", "length"),
        node("ConcatFromSequence", "shorter", "joined", axis=-1),
        node("SequenceConstruct", "x x", "pair"),
        node("ConcatFromSequence", "pair", "stacked", axis=1, new_axis=1),
    ]
    proto = with_nodes(nodes, "piece length joined stacked")
    expected = by_onnxruntime(proto, FEEDS)
    for name, found in sg.import_onnx(proto).output(FEEDS, list(expected)).items():
        np.testing.assert_array_equal(found, expected[name], strict=True)


@pytest.mark.parametrize(
    ("last", "shape", "message"),
    [
        (node("SequenceAt", "pieces far", "y"), (2, 7), "no position 7"),
        (node("SequenceAt", "pieces one", "y"), (2, "width"), "axis to split must be known"),
        (node("SequenceErase", "pieces", "y"), (2, 7), "'y' is a sequence"),
        (node("Relu", "pieces", "y"), (2, 7), "only the sequence operators"),
    ],
)
def test_refusals(last, shape, message):
    proto = with_nodes([node("SplitToSequence", "x", "pieces", axis=1), last], "y", shape)
    with pytest.raises(sg.SymgraphError, match=message):
        sg.import_onnx(proto)
