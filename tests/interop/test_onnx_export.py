"""Exported files pass ONNX's checker, and onnxruntime reproduces their values and gradients."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import symgraph as sg
from symgraph.interop.onnx.export import exporter
from tests.ops.case import Case, all_feeds
from tests.ops.test_records import RECORDS, assert_close, for_each

DATA = Path(__file__).parents[1] / "data"
MODELS = sorted([*DATA.glob("onnx_models/*.onnx"), *DATA.glob("tf_graphs/*.pb")])

ESSENTIAL = {"sd.scan", "sd.while_loop", "sd.if_cond", "sd.gather", "sd.rnn.lstm_layer"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def served(sd, path, outputs):
    sg.export_onnx(sd, path, outputs)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)

    def run(feeds):
        needed = {item.name: np.array(feeds[item.name], order="C") for item in session.get_inputs()}
        names = [item.name for item in session.get_outputs()]
        return dict(zip(names, session.run(None, needed), strict=True))

    return run


def assert_reproduced(sd, run, outputs, feeds, context=""):
    actual = run(feeds)
    for name, expected in sd.output(feeds, outputs).items():
        assert_close(actual[name], np.asarray(expected), 1e-4, f"{name} {context}")


@for_each(RECORDS)
def test_each_op_matches_or_is_refused(record, path):
    sd, dtype = sg.SameDiff(), "float32" if "float32" in record.dtypes else record.dtypes[0]
    samples = [sample for sample in record.samples if sample.fits(dtype)]
    cases = [Case(sd, record, sample, dtype, named=True).define() for sample in samples]
    if record.differentiable and cases[0].has_gradient:
        cases[0].differentiate()
    outputs = [variable for case in cases for variable in (*case.outputs, *case.first)]
    try:
        run = served(sd, path, outputs)
    except sg.UnsupportedOperationError as error:
        assert not path.exists()
        assert record.name not in ESSENTIAL
        assert "no ONNX form" in str(error) or "random numbers" in str(error)
        return
    feeds = {variable.name: array for variable, array in all_feeds(cases).items()}
    assert_reproduced(sd, run, outputs, feeds)


def test_a_convolutional_network_keeps_its_names_and_gradient(path):
    sd, random = sg.SameDiff(seed=0), np.random.default_rng(0)
    x = sd.placeholder("x", ("batch", 8, 8, 1))
    sd.placeholder("unused", ("batch",))
    kernel = sd.var("kernel", shape=(3, 3, 1, 4), init="he")
    hidden = sd.cnn.conv2d(x, kernel, padding="same", data_format="NHWC")
    hidden = sd.nn.relu(sg.BatchNormalization()(hidden))
    hidden = sd.cnn.max_pooling2d(hidden, 2, data_format="NHWC").reshape((-1, 64))
    logits = sd.nn.dropout(hidden, 0.25) @ sd.var("w", shape=(64, 10), init="xavier")
    y = sd.nn.softmax(logits, name="probabilities")
    outputs = [y, sd.grad(x, of=y[:, 3].sum())]
    run = served(sd, path, outputs)
    for batch in (1, 5):
        assert_reproduced(sd, run, outputs, {"x": random.random((batch, 8, 8, 1), np.float32)})
    graph = onnx.load(path).graph
    assert [item.name for item in graph.input] == ["x"]
    assert graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert {"Conv", "MaxPool", "Softmax"} <= {node.op_type for node in graph.node}
    assert {"kernel", "w"} <= {tensor.name for tensor in graph.initializer}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_reference_models(model, path):
    sd = (sg.import_onnx if model.suffix == ".onnx" else sg.import_tensorflow)(model)
    sd.unfuse_batch_norm()
    variables, random = list(sd.graph.variables.values()), np.random.default_rng(0)
    inputs = [v for v in variables if v.variable_type is sg.VariableType.PLACEHOLDER]
    used = {v for op in sd.graph.ops() for v in op.inputs}
    outputs = [v for v in variables if v.op and v not in used and v.dtype.kind == "f"]
    loss = sum(sd.math.sin(y).sum() for y in outputs)
    floats = [v for v in inputs if v.dtype.kind == "f"]
    outputs += sd.grad(floats, of=loss) if floats else []
    run = served(sd, path, outputs)
    for batch in (2, 5):
        shapes = {v: [n if isinstance(n, int) else batch for n in v.shape] for v in inputs}
        feeds = {v.name: random.uniform(0, 2, shapes[v]).astype(v.dtype) for v in inputs}
        assert_reproduced(sd, run, outputs, feeds)


def test_a_bad_label_fails_in_the_served_model(path):
    sd = sg.SameDiff()
    run = served(sd, path, sd.one_hot(sd.placeholder("labels", (None,), "int64"), 3))
    with pytest.raises(Exception, match="label is out of range"):
        run({"labels": np.array([0, -1])})


def test_one_error_lists_everything_and_keeps_the_old_file(path):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2, 2), "float64")
    path.write_text("old")
    with pytest.raises(sg.UnsupportedOperationError, match=r"(?s)cholesky.*test_onnx_export.*atan"):
        sg.export_onnx(sd, path, sd.math.atan(sd.linalg.cholesky(x)))
    assert path.read_text() == "old"


def test_a_model_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(exporter, "MAXIMUM_BYTES", 1000)
    sd = sg.SameDiff()
    with pytest.raises(sg.UnsupportedOperationError, match="2 GB"):
        sg.export_onnx(sd, path, sd.var("w", np.ones(1000)) * 2)
