"""Whole ONNX models: recorded ones, damaged ones, and fine-tuning."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import symgraph as sg

DATA = Path(__file__).parents[1] / "data"
FOLDER = DATA / "onnx_models"


def recorded(archive, prefix):
    return {key.removeprefix(prefix): archive[key] for key in archive if key.startswith(prefix)}


@pytest.mark.parametrize("name", json.loads((FOLDER / "index.json").read_text())["models"])
def test_outputs_and_input_gradients(name, run):
    sd, archive = sg.import_onnx(FOLDER / f"{name}.onnx"), np.load(FOLDER / f"{name}.npz")
    weights, slopes = recorded(archive, "w/"), recorded(archive, "grad/")
    gradients = sd.grad(list(slopes), of=list(weights), seed=list(weights.values()))
    expected = recorded(archive, "out/") | {
        g.name: slopes[x] for g, x in zip(gradients, slopes, strict=True)
    }
    for output, result in run(sd, recorded(archive, "in/"), list(expected)).items():
        np.testing.assert_allclose(result, expected[output], rtol=1e-4, atol=1e-5)


def model_of(*nodes, initializers=(), opset=17):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n"]) for name in "xy")
    graph = helper.make_graph(nodes, "graph", [x], [y], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def test_one_error_lists_the_unsupported_ops_that_are_needed():
    model = model_of(
        helper.make_node("Relu", ["x"], ["a"]),
        helper.make_node("Strange", ["a"], ["b"], "first"),
        helper.make_node("Stranger", ["b"], ["y"], "second", domain="vendor"),
        helper.make_node("Unused", ["x"], ["c"]),
    )
    with pytest.raises(
        sg.UnsupportedOperationError, match=r"Strange \('first'\); vendor.Stranger \('second'\)\n"
    ):
        sg.import_onnx(model)
    assert sg.import_onnx(model, "a")["a"].eval({"x": [-1, 2]}).tolist() == [0, 2]


HUGE = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[2**20, 2**20])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (model_of(helper.make_node("Relu", ["x"], ["y"], slope=2.0)), "attribute 'slope'"),
        (
            model_of(
                helper.make_node("Relu", ["y"], ["a"]), helper.make_node("Relu", ["a"], ["y"])
            ),
            "cycle",
        ),
        (model_of(helper.make_node("Relu", ["nowhere"], ["y"])), "'nowhere'"),
        (model_of(helper.make_node("Add", ["x", "w"], ["y"]), initializers=[HUGE]), "limit"),
        (model_of(helper.make_node("Relu", ["x"], ["y"]), opset=6), "opset"),
        (model_of(helper.make_node("Add", ["x"], ["y"])), "Add node"),
    ],
)
def test_a_bad_model_is_refused(model, message):
    with pytest.raises(sg.SymgraphError, match=message):
        sg.import_onnx(model)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((FOLDER / "mlp_bn_softmax.onnx").read_bytes()[:900], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"a,b\n1,2\n", "not an ONNX model"),
        (b"", "empty"),
    ],
    ids=["truncated", "pointer", "foreign", "empty"],
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, data, message):
    (tmp_path / "model.onnx").write_bytes(data)
    with pytest.raises(sg.ModelError, match=message):
        sg.import_onnx(tmp_path / "model.onnx")


def test_external_data_is_read_only_from_the_models_folder(tmp_path):
    weights = numpy_helper.from_array(np.float32([1, 2]), "w")
    path = tmp_path / "inside" / "model.onnx"
    path.parent.mkdir()
    model = model_of(helper.make_node("Add", ["x", "w"], ["y"]), initializers=[weights])
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert sg.import_onnx(path)["y"].eval({"x": [1, 1]}).tolist() == [2, 3]
    outside = (path.parent / "weights").rename(tmp_path / "weights")
    (path.parent / "link").symlink_to(outside)
    for location in ("../weights", str(outside), "link"):
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(sg.ModelError, match="outside the model's folder"):
            sg.import_onnx(path)


@pytest.mark.parametrize("file", ["onnx_models/resnet_legacy.onnx", "tf_graphs/residual_block.pb"])
def test_fine_tuning(file):
    archive = np.load((DATA / file).with_suffix(".npz"))
    feeds, [output] = recorded(archive, "in/"), recorded(archive, "w/")
    sd = (sg.import_onnx if file.endswith("onnx") else sg.import_tensorflow)(DATA / file)
    weights = sd.make_trainable()
    assert sd.enable_batch_norm_training(0.5) and not sd.enable_batch_norm_training()
    statistics = [v for v in sd.variables if v.variable_type is sg.VariableType.STATE]
    assert statistics and weights and not set(statistics) & set(weights)
    np.testing.assert_allclose(sd[output].eval(feeds), archive[f"out/{output}"], atol=1e-5)
    before = [variable.value for variable in statistics]
    sd.set_loss_variables(((sd[output] - 1) ** 2).mean())
    sd.set_training_config(sg.TrainingConfig(updater=sg.Adam(0.03)))
    losses = sd.fit(feeds, epochs=20, compiled=False).loss
    assert losses[-1] < losses[0] / 2
    assert not any(map(np.array_equal, before, [variable.value for variable in statistics]))


def test_a_constant_that_the_tensorflow_import_folded_cannot_be_fed(tmp_path):
    (tmp_path / "graph.pbtxt").write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
               attr { key: "shape" value { shape { dim { size: 2 } dim { size: 2 } } } } }
        node { name: "axis" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
               attr { key: "value" value { tensor { dtype: DT_INT32 int_val: 0 } } } }
        node { name: "y" op: "Sum" input: "x" input: "axis" }
    """)
    sd = sg.import_tensorflow(tmp_path / "graph.pbtxt")
    with pytest.raises(sg.GraphError, match="'axis' cannot be fed"):
        sd["y"].eval({"x": np.eye(2), "axis": 1})


def test_only_weights_become_trainable():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (None, 2))
    names = ["a.w", "a.b", "kept", "mean", "variance", "threshold", "unused"]
    w, b, kept, mean, variance, threshold, _ = (sd.constant(name, [1.0, 2.0]) for name in names)
    y = sd.nn.batch_norm(x * w + b + kept * 2, +mean, variance) * sd.constant("scale", 0.5)
    sd.where(x > threshold, y + sd.constant("mask", [0, -np.inf]), 0)
    with pytest.raises(sg.UnknownVariableError, match="z"):
        sd.make_trainable(exclude="z*")
    assert sd.make_trainable(exclude="a.*") == [kept]
