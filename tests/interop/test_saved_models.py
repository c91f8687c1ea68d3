"""SavedModels and TensorFlow's control flow, against recordings, and their bad files."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef

import symgraph as sg
from symgraph.core.errors import GraphError, ModelError, UnsupportedOperationError
from tests.interop.test_tensorflow import DATA, constant, node, placeholder
from tests.interop.test_tensorflow_recordings import assert_close, section

MODELS = DATA / "tf_saved_models"
INDEX = json.loads((MODELS / "index.json").read_text())
COMPILED = ("while_loop", "v1_scan_reverse")
VALUES = "variables/variables.data-00000-of-00001"


@pytest.mark.parametrize(
    ("model", "signature"), [(model, signature) for model in INDEX for signature in INDEX[model]]
)
def test_outputs_and_gradients(model, signature):
    sd = sg.import_tensorflow(MODELS / model, signature=signature)
    sd.unfuse_batch_norm()
    cases = [np.load(MODELS / file) for file in INDEX[model][signature]]
    loss = sum(
        (sd[name] * sd.placeholder(f"w/{name}", [None] * w.ndim)).sum()
        for name, w in section(cases[0], "w/").items()
    )
    gradients = {name: sd.grad(name, loss).name for name in section(cases[0], "grad/")}
    names = [*section(cases[0], "out/"), *gradients.values()]
    runs = [lambda feeds: sd.output(feeds, names)]
    runs += [sd.compile(names)] if model in COMPILED else []
    for case in cases:
        feeds = section(case, "in/") | {key: case[key] for key in case if key.startswith("w/")}
        expected = section(case, "out/") | {gradients[x]: case[f"grad/{x}"] for x in gradients}
        for run in runs:
            assert_close(run(feeds), expected, model, 1e-4, 2e-5)


def test_the_gradient_of_a_loop_over_lists_takes_linear_memory():
    sd = sg.import_tensorflow(MODELS / "v1_scan_reverse")
    slope, steps = sd.grad("x", of=sd["y"].sum()), 500
    slope.eval({"x": np.ones((2, 3))})
    tracemalloc.start()
    slope.eval({"x": np.ones((steps, 3))})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < steps * steps * 3 * 4 / 4  # a quarter of one list for each step


def test_variables_keep_their_names_and_can_be_trained():
    weights = sg.import_tensorflow(MODELS / "lstm").make_trainable()
    assert {"kernel", "recurrent_kernel", "bias"} == {w.name.split("/")[-1] for w in weights}


@pytest.mark.parametrize("signature", ["reverse", "rounding"])
def test_a_custom_gradient_is_refused_but_its_value_imports(signature):
    sd = sg.import_tensorflow(MODELS / "custom", signature=signature)
    case = np.load(MODELS / f"custom-{signature}.npz")
    head = sd.var("head", np.ones(2, np.float32))
    loss = (sd["output_0"] * head).sum()
    slope = sd.grad(head, of=loss).eval({"x": case["in/x"]})
    np.testing.assert_allclose(slope, case["out/output_0"].sum(0), 1e-5)
    with pytest.raises(UnsupportedOperationError, match="custom gradient"):
        sd.grad("x", of=loss)


def test_an_overridden_gradient_is_refused(tmp_path):
    rounding = node("y", "Round", "x", _gradient_op_type='s: "Identity"')
    (tmp_path / "graph.pbtxt").write_text(placeholder("x", [2]) + rounding)
    sd = sg.import_tensorflow(tmp_path / "graph.pbtxt")
    assert sd["y"].eval({"x": [0.75, 2.25]}).tolist() == [1, 2]
    with pytest.raises(UnsupportedOperationError, match="custom gradient"):
        sd.grad("x", of=sd["y"].sum())


def test_a_write_that_the_outputs_read_is_refused():
    with pytest.raises(UnsupportedOperationError, match="on the variable 'calls'"):
        sg.import_tensorflow(MODELS / "custom", signature="count")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"w", "centre"}),
        ({"exclude": "w"}, {"centre"}),
        ({"include": ["w", "frozen"]}, {"w", "frozen"}),
    ],
)
def test_the_file_says_what_is_trainable(tmp_path, options, expected):
    """The model is ((x * constant) @ w - centre) * frozen."""
    sd = sg.import_tensorflow(MODELS / "custom", signature="roles")
    sd.save(tmp_path / "model.sg")
    for model in (sg.SameDiff.load(tmp_path / "model.sg"), sd):
        assert {weight.name for weight in model.make_trainable(**options)} == expected


def test_a_frozen_keras_layer_stays_frozen():
    weights = sg.import_tensorflow(MODELS / "gru_dropout").make_trainable()
    assert [weight.name.split("/")[-2] for weight in weights] == ["gru_cell"] * 3


def test_shapes_and_constants():
    case = np.load(MODELS / "mlp_bn.npz")
    sd = sg.import_tensorflow(MODELS / "mlp_bn", shapes={"x": ("rows", 10)})
    assert sd["output_0"].shape == ("rows", 4)
    sd = sg.import_tensorflow(MODELS / "mlp_bn" / "saved_model.pb", constants={"x": case["in/x"]})
    np.testing.assert_allclose(sd["output_0"].eval(), case["out/output_0"], 1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signature": "other"}, r"its signatures are \['serve', 'serving_default'\]"),
        ({"outputs": "other"}, r"its outputs are \['output_0'\]"),
        ({"shapes": {"other": ()}}, "no input of the model"),
    ],
)
def test_wrong_names(options, message):
    with pytest.raises(sg.SymgraphError, match=message):
        sg.import_tensorflow(MODELS / "mlp_bn", **options)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MODELS / "mlp_bn", tmp_path / "model")


def halved(data):
    return data[: len(data) // 2]


def flipped(data):
    return data[:20] + bytes([data[20] ^ 1]) + data[21:]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("saved_model.pb", halved, "truncated"),
        ("variables/variables.index", halved, "truncated"),
        ("variables/variables.index", flipped, "checksum"),
        (VALUES, halved, "truncated"),
        (VALUES, flipped, "checksum"),
    ],
)
def test_damaged_files(folder, name, damage, message):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(ModelError, match=message):
        sg.import_tensorflow(folder)


def test_values_that_are_missing_or_outside_the_folder(folder, tmp_path):
    outside = (folder / VALUES).rename(tmp_path / "values")
    with pytest.raises(ModelError, match="has no file variables/"):
        sg.import_tensorflow(folder)
    (folder / VALUES).symlink_to(outside)
    with pytest.raises(ModelError, match="outside the model's folder"):
        sg.import_tensorflow(folder)


def calling(tmp_path, bodies, *others):
    """A graph whose `y` is f0(x). Each function has nodes of the given ops, one after another."""
    graph = text_format.Parse(
        placeholder("x", [2]) + node("y", "f0", "x") + "".join(others), GraphDef()
    )
    for number, kinds in enumerate(bodies):
        function, last = graph.library.function.add(), "x"
        function.signature.name = f"f{number}"
        function.signature.input_arg.add(name="x")
        function.signature.output_arg.add(name="y")
        for position, kind in enumerate(kinds):
            function.node_def.add(name=f"n{position}", op=kind, input=[last])
            last = last if kind.startswith("Assign") else f"n{position}:y:0"
        function.ret["y"] = last
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    return tmp_path / "graph.pb"


def test_functions_in_a_frozen_graph(tmp_path):
    sd = sg.import_tensorflow(calling(tmp_path, [["f1", "f1", "Neg"], ["Square"]]))
    assert sd["y"].eval({"x": [2, 3]}).tolist() == [-16, -81]
    with pytest.raises(GraphError, match="no node named"):
        sg.import_tensorflow(tmp_path / "graph.pb", "n0")


@pytest.mark.parametrize(
    ("bodies", "error", "message"),
    [
        ([["f0"]], ModelError, "calls itself"),
        ([[f"f{n + 1}"] * 4 for n in range(20)] + [["Neg"]], ModelError, "a copy of each function"),
        (
            [["FFT", "f1"], ["AssignVariableOp", "Neg"]],
            UnsupportedOperationError,
            r"AssignVariableOp \('y/n1/n0'\); FFT \('y/n0'\)",
        ),
    ],
)
def test_functions_that_are_refused(tmp_path, bodies, error, message):
    with pytest.raises(error, match=message):
        sg.import_tensorflow(calling(tmp_path, bodies))


def test_a_value_within_a_loop_is_no_output():
    with pytest.raises(UnsupportedOperationError, match="lies in a loop"):
        sg.import_tensorflow(MODELS / "v1_nested.pb", "map/while/Identity")


def test_a_constant_picks_the_branch_at_import(tmp_path):
    nodes = (
        placeholder("flag", [], "BOOL"),
        constant("x", "FLOAT", [2], "float_val: [1, 2]"),
        node("switch", "Switch", "x", "flag"),
        node("total", "L2Loss", "switch:1"),
        node("y", "Merge", "switch", "total"),
    )
    (tmp_path / "graph.pbtxt").write_text("".join(nodes))
    for flag, expected in ((True, 2.5), (False, [1, 2])):
        sd = sg.import_tensorflow(tmp_path / "graph.pbtxt", constants={"flag": flag})
        assert sd["y"].eval().tolist() == expected


@pytest.mark.parametrize("values", ["half_val: [16320, 49152]", r'tensor_content: "\300?\000\300"'])
def test_bfloat16_weights_widen(tmp_path, values):
    cast = node("y", "Cast", "w", SrcT="type: DT_BFLOAT16", DstT="type: DT_FLOAT")
    (tmp_path / "graph.pbtxt").write_text(constant("w", "BFLOAT16", [2], values) + cast)
    result = sg.import_tensorflow(tmp_path / "graph.pbtxt")["y"].eval()
    np.testing.assert_array_equal(result, np.float32([1.5, -2]), strict=True)
