"""Which constants of an import are weights, and how its batch norms learn."""

import numpy as np
import pytest

import symgraph as sg
from tests.interop.onnx_building import by_onnxruntime, model, node, tensor

random = np.random.default_rng(0)
X = np.float32([[10], [30]])
FRESH = {"gamma": [1.0], "beta": [0.0], "mean": [0.0], "var": [1.0]}


def floats(*shape):
    return random.normal(size=shape).astype(np.float32)


def names(variables):
    return {variable.name for variable in variables}


def states(sd):
    return [v.value.item() for v in sd.variables if v.variable_type is sg.VariableType.STATE]


def reloaded(sd, folder):
    sd.save(folder / "model")
    return sg.SameDiff.load(folder / "model").dup()


@pytest.mark.parametrize(
    ("attributes", "given", "momentum"),
    [({"momentum": 0.7}, None, 0.7), ({}, None, 0.9), ({"momentum": 0.7}, 0.0, 0.0)],
)
def test_the_momentum_is_the_files(attributes, given, momentum, run, tmp_path):
    nodes = [node("BatchNormalization", "x gamma beta mean var", "y", **attributes)]
    sd = reloaded(sg.import_onnx(model(nodes, {"x": X}, "y", FRESH)), tmp_path)
    sd.enable_batch_norm_training(given)
    run(sd, {"x": X}, "y", training=True)
    assert states(sd) == pytest.approx([20 * (1 - momentum), momentum + 100 * (1 - momentum)], 1e-5)


COPIES = [node("Identity", "gamma", "var"), node("Identity", "beta", "mean")]


@pytest.mark.parametrize("training_mode", [0, 1])
@pytest.mark.parametrize("weights_first", [False, True])
@pytest.mark.parametrize(
    ("copies", "statistics", "may_be_fed"),
    [(COPIES, "mean var", False), (COPIES, "mean var", True), ([], "beta gamma", False)],
    ids=["by identity", "by identity of an input", "under one name"],
)
def test_statistics_that_are_stored_as_the_gain_and_bias(
    copies, statistics, may_be_fed, weights_first, training_mode, run
):
    stored = {"gamma": [1.0], "beta": [0.0]}
    inputs = f"x gamma beta {statistics}"
    nodes = [*copies, node("BatchNormalization", inputs, "y", training_mode=training_mode)]
    sd = sg.import_onnx(model(nodes, {"x": X} | (stored if may_be_fed else {}), "y", stored))
    steps = [sd.enable_batch_norm_training, sd.make_trainable]
    results = {step.__name__: step() for step in steps[:: -1 if weights_first else 1]}
    assert names(results["make_trainable"]) == {"gamma", "beta"}
    for _ in range(2):
        np.testing.assert_allclose(run(sd, {"x": X}, "y", training=True)["y"], [[-1], [1]], 1e-5)
    assert sorted(states(sd)) == pytest.approx([3.8, 19.81], 1e-5)
    np.testing.assert_allclose(run(sd, {"x": X}, "y")["y"], (X - 3.8) / 19.81**0.5, 1e-5)


def test_each_name_is_a_tensor_of_its_own_and_one_name_is_tied():
    nodes = [
        node("Identity", "first", "second"),
        node("Mul", "x first", "a"),
        node("Mul", "a second", "b"),
        node("Mul", "b first", "y"),
    ]
    sd = sg.import_onnx(model(nodes, {"x": (2,)}, "y", {"first": [2.0, 2.0]}))
    assert names(sd.make_trainable()) == {"first", "second"}
    sd.set_loss_variables("y")
    slopes = sd.calculate_gradients({"x": [1, 1]})
    assert (slopes["first"].tolist(), slopes["second"].tolist()) == ([8, 8], [4, 4])


def test_an_identity_that_is_the_only_reader_passes_a_feed_on():
    nodes = [node("Identity", "w", "read"), node("Mul", "x read", "y")]
    sd = sg.import_onnx(model(nodes, {"x": (2,)}, "y", {"w": [2.0, 2.0]}))
    assert sd["y"].eval({"x": [1, 1], "w": [3, 4]}).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("opset", "outputs", "attributes"), [(15, "y m v", {"training_mode": 1}), (9, "y m v s t", {})]
)
def test_a_batch_norm_in_training_mode_follows_the_flag(opset, outputs, attributes, run):
    nodes = [node("BatchNormalization", "x gamma beta mean var", outputs, **attributes)]
    proto = model(nodes, {"x": X}, "y m v", FRESH, opset=opset)
    sd = sg.import_onnx(proto)
    assert names(sd.make_trainable()) == {"gamma", "beta"}
    np.testing.assert_allclose(run(sd, {"x": X}, "y")["y"], X, 1e-5)
    assert states(sd) == [0, 1]
    results = run(sd, {"x": X}, ["y", "m", "v"], training=True)
    for name, expected in by_onnxruntime(proto, {"x": X}).items():
        np.testing.assert_allclose(results[name], expected, 1e-5)
    assert states(sd) == pytest.approx([2, 10.9], 1e-5)


ANGLES = np.arange(3)[:, None] * np.float32([1, 0.3, 0.1, 0.03])
STORED = {
    "w": floats(4, 4), "gamma": floats(4), "beta": floats(4), "table": floats(3, 4),
    "mean": floats(4), "var": floats(4) ** 2, "other": floats(3, 4), "token": floats(1, 1, 4),
    "cos": np.cos(ANGLES, dtype="f"), "sin": np.sin(ANGLES, dtype="f"), "rates": floats(1, 4),
    "causal": np.triu(np.full((3, 3), np.finfo("f").min), 1), "zeros": np.zeros((1, 1, 3), "f"),
    "zero": [0.0], "tiny": 1e-5, "scales": [1.0, 1.0, 2.0], "column": floats(4, 1), "one": [0.5],
    "bytes": np.int8(floats(4, 4) * 9), "steps": floats(4) ** 2, "gains": [1.0] * 3,
    "biases": [0.0] * 3, "recurrent": floats(1, 4, 4), "state": np.zeros((1, 3, 4), "f"),
}  # fmt: skip
# Each model is a list of nodes as "Kind inputs > outputs", then its weights and its doubtful ones.
ROLES = {
    "resize": ("MatMul x w > h; Resize h - scales > y", "w", ""),
    "masks": (
        "MatMul x w > h; Transpose x > t; MatMul h t > s; Add s causal > a; Add a zeros > b; "
        "Softmax b > p; IsNaN p > bad; Where bad zero p > y",
        "w",
        "causal zeros zero",
    ),
    "rotary tables": (
        "Mul x cos > a; Neg x > n; Mul n sin > b; Add a b > c; Mul c gamma > y",
        "gamma",
        "cos sin",
    ),
    "rotary lookups": (
        "Gather table ids > h; MatMul h w > q; Gather sin ids > s; Mul q s > y",
        "table w",
        "sin",
    ),
    "frequencies": (
        "MatMul x column > t; MatMul t rates > a; Sin a > s; Cos a > c; Add s c > y",
        "column",
        "rates",
    ),
    "two tables": ("Gather table ids > a; Gather other ids > b; Mul a b > y", "table other", ""),
    "positions": ("Add x table > h; Add h cos > g; Concat token g > y", "table token", "cos"),
    "batch norm by the book": (
        "Sub x mean > c; Add var tiny > v; Sqrt v > s; Div c s > n; "
        "Mul n gamma > g; Add g beta > y",
        "gamma beta",
        "mean var",
    ),
    "batch norm with a folded root": (
        "Sub x mean > c; Mul c var > n; Mul n gamma > g; Add g beta > y",
        "gamma beta",
        "mean var",
    ),
    "batch norm as in TensorFlow": (
        "Add var tiny > v; Sqrt v > s; Reciprocal s > r; Mul r gamma > k; Mul x k > a; "
        "Mul mean k > m; Sub beta m > b; Add a b > y",
        "gamma beta",
        "mean var",
    ),
    "weight norm": (
        "ReduceL2 w > n; Div w n > d; Mul d gamma > v; MatMul x v > y",
        "w gamma",
        "",
    ),
    "one unit": ("MatMul x column > h; Add h one > g; Mul g zero > y", "column one", "zero"),
    "one slope": ("PRelu x one > y", "one", ""),
    "quantised": ("DequantizeLinear bytes steps > v; MatMul x v > y", "", "steps"),
    "group norm": (
        "InstanceNormalization x gains biases > n; Mul n gamma > g; Add g beta > y",
        "gamma beta",
        "gains biases",
    ),
    "fresh norm before an interpolation": (
        "InstanceNormalization x gains biases > n; Resize n - scales > y", "gains biases", "",
    ),
    "fresh norm before a rotary table": (
        "InstanceNormalization x gains biases > n; Mul n cos > y", "gains biases", "cos",
    ),
    "recurrent": ("RNN x recurrent recurrent - - state > y", "recurrent", "state"),
}  # fmt: skip


def spelled(text):
    attributes = {"Transpose": {"perm": [0, 2, 1]}, "Concat": {"axis": 1}}
    attributes["Resize"] = {"mode": "linear"}
    nodes = []
    for part in text.split("; "):
        kind, rest = part.split(" ", 1)
        nodes.append(node(kind, *rest.split(">"), **attributes.get(kind, {})))
    return sg.import_onnx(model(nodes, {"x": (1, 3, 4), "ids": [[0, 1, 2]]}, "y", STORED))


@pytest.mark.parametrize("case", ROLES)
def test_weights_are_chosen_by_role(case):
    text, weights, doubtful = ROLES[case]
    chosen = spelled(text).make_trainable()
    assert (names(chosen), set(chosen.doubtful)) == (set(weights.split()), set(doubtful.split()))
    assert all(f"left frozen: {name!r}" in repr(chosen) for name in doubtful.split())


def test_the_ones_and_zeros_of_a_norm_without_weights_are_not_trained():
    nodes = [
        node("Constant", "", "ones", value=tensor([1.0] * 4)),
        node("Constant", "", "zeros", value=tensor([0.0] * 4)),
        node("LayerNormalization", "x ones zeros", "h"),
        node("MatMul", "h w", "y"),
    ]
    proto, feeds = model(nodes, {"x": (2, 4)}, "y", {"w": STORED["w"]}), {"x": floats(2, 4)}
    sd = sg.import_onnx(proto)
    assert names(sd.make_trainable()) == {"w"}
    np.testing.assert_allclose(sd["y"].eval(feeds), by_onnxruntime(proto, feeds)["y"], atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "w gamma beta"),
        ({"exclude": "body/*"}, "gamma beta"),
        ({"exclude": "head/scaled"}, "w beta"),
        ({"include": "head/*"}, "gamma beta"),
        ({"include": "head/*", "exclude": "beta"}, "gamma"),
        ({"include": ["w", "me*"]}, "w mean"),
        ({"include": ["*", "mean"]}, "w gamma beta mean"),
        ({"include": []}, ""),
    ],
)
def test_patterns_name_weights_or_the_ops_that_use_them(arguments, expected):
    sd = spelled(
        "Neg x > n; Identity w > v; MatMul n v > body/out; Sub body/out mean > head/centred; "
        "Mul head/centred gamma > head/scaled; Add head/scaled beta > head/out; Relu head/out > y"
    )
    assert names(sd.make_trainable(**arguments)) == set(expected.split())
    trained = [v for v in sd.variables if v.variable_type is sg.VariableType.VARIABLE]
    assert names(trained) == set(expected.split())


def test_weights_within_loops_and_branches_beside_a_gradient():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (None, 4))
    w, gamma, mean = (sd.constant(name, STORED[name]) for name in ("w", "gamma", "mean"))
    h = sd.if_cond(x.sum() > 0, lambda: x * gamma, lambda: x - mean)
    _, y = sd.while_loop([0, h], lambda i, h: i < 2, lambda i, h: (i + 1, h @ w.T))
    sd.grad(x, of=y.sum())
    before = names(sd.variables)
    chosen = sd.make_trainable()
    assert (names(chosen), set(chosen.doubtful)) == ({"w", "gamma"}, {"mean"})
    assert names(sd.variables) == before


def test_weights_after_a_users_composite():
    class Twice(sg.Composite):
        def decompose(self, x):
            return [x + x]

    sd = sg.SameDiff()
    Twice([sd.placeholder("x", (None, 4))]).outputVariable() @ sd.constant("w", STORED["w"])
    assert names(sd.make_trainable()) == {"w"}
