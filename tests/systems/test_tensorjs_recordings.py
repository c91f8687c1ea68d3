"""Softmax's two axis rules against onnxruntime and tensor-js."""

import pytest

import symgraph as sg
from tests.systems.recordings import assert_matches, each, load, placeholders


@each(load("tensorjs_softmax")["cases"])
def test_softmax(case, run):
    sd = sg.SameDiff()
    [x], feeds = placeholders(sd, x=case["x"])
    is_old = case["opset"] < 13
    axis = (1 if is_old else -1) if case["axis"] is None else case["axis"]
    if case["onnxruntime"] is None:
        with pytest.raises(sg.AxisError, match="axis 2 is out of range for rank 2"):
            sd.nn.softmax(x, axis, flatten=is_old)
        return
    expected = {sd.nn.softmax(x, axis, flatten=is_old): case["onnxruntime"]}
    # tensor-js flattens at every opset.
    expected[sd.nn.softmax(x, axis, flatten=True)] = case["tensorjs_source"]
    assert_matches(run(sd, feeds, list(expected)), expected, 1e-6)
