"""The quirks of TensorFlow's format, its assertions, and bad files."""

import json
from pathlib import Path

import numpy as np
import pytest

import symgraph as sg
from symgraph.core.errors import GraphError, ModelError, UnsupportedOperationError

DATA = Path(__file__).parents[1] / "data"


def node(name, op, *inputs, **attributes):
    fields = [f'input: "{text}"' for text in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {value} }} }}' for key, value in attributes.items()]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}\n'


def dimensions(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def constant(name, dtype, shape, values=""):
    tensor = f"tensor {{ dtype: DT_{dtype} tensor_shape {{ {dimensions(shape)} }} {values} }}"
    return node(name, "Const", value=tensor)


def placeholder(name, shape, dtype="FLOAT"):
    return node(
        name, "Placeholder", dtype=f"type: DT_{dtype}", shape=f"shape {{ {dimensions(shape)} }}"
    )


@pytest.fixture
def load(tmp_path):
    def load(*nodes, outputs=None):
        (tmp_path / "graph.pbtxt").write_text("".join(nodes))
        return sg.import_tensorflow(tmp_path / "graph.pbtxt", outputs)

    return load


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("INT32", "int_val: [1, 2]", np.int32([1, 2, 2, 2])),
        ("FLOAT", "", np.float32([0, 0, 0, 0])),
        ("HALF", "half_val: [15360, 49152]", np.float16([1, -2, -2, -2])),
        ("UINT8", "int_val: 255", np.uint8([255] * 4)),
        ("UINT64", f"uint64_val: {2**64 - 1}", np.uint64([2**64 - 1] * 4)),
    ],
)
def test_short_constants(load, dtype, values, expected):
    np.testing.assert_array_equal(
        load(constant("c", dtype, [4], values))["c"].value, expected, strict=True
    )


@pytest.mark.parametrize(("op", "expected"), [("FloorDiv", -4), ("Div", -3), ("Mod", -1)])
def test_integer_division(load, op, expected):
    numbers = constant("a", "INT32", [], "int_val: -7"), constant("b", "INT32", [], "int_val: 2")
    assert load(*numbers, node("y", op, "a", "b:0", "^a"))["y"].eval() == expected


def test_average_pooling_does_not_count_padding(load):
    pool = node(
        "y",
        "AvgPool",
        "x",
        ksize="list { i: [1, 2, 2, 1] }",
        strides="list { i: [1, 1, 1, 1] }",
        padding='s: "SAME"',
    )
    y = load(constant("x", "FLOAT", [1, 2, 2, 1], "float_val: [1, 2, 3, 4]"), pool)["y"]
    assert y.eval().ravel().tolist() == [2.5, 3, 3.5, 4]


def test_slice_bounds_that_are_fed(load):
    sd = load(
        constant("x", "FLOAT", [4], "float_val: [1, 2, 3, 4]"),
        constant("one", "INT64", [1], "int64_val: 1"),
        constant("end", "INT64", [1], f"int64_val: {2**63 - 1}"),
        node("begin", "PlaceholderWithDefault", "one"),
        node("y", "StridedSlice", "x", "begin", "end", "one"),
    )
    assert sd["y"].eval().tolist() == [2, 3, 4]
    assert sd["y"].eval({"begin": [-2]}).tolist() == [3, 4]


def test_gather_with_batch_axes(load):
    sd = load(
        constant("x", "FLOAT", [2, 3], "float_val: [1, 2, 3, 4, 5, 6]"),
        constant("indices", "INT32", [2, 2], "int_val: [2, 0, 1, 1]"),
        constant("axis", "INT32", [], "int_val: 1"),
        node("y", "GatherV2", "x", "indices", "axis", batch_dims="i: 1"),
    )
    assert sd["y"].eval().tolist() == [[3, 1], [5, 5]]


POSITIVE = (
    placeholder("x", [-1, 2]),
    constant("zero", "FLOAT", []),
    constant("axes", "INT32", [2], "int_val: [0, 1]"),
    constant("text", "STRING", [], 'string_val: "x is not positive"'),
    node("above", "Greater", "x", "zero"),
    node("all", "All", "above", "axes"),
    node("check", "Assert", "all", "text"),
)
GOOD, BAD = {"x": [[1, 2]]}, {"x": [[1, -2]]}


@pytest.mark.parametrize("outputs", [None, "y"])
@pytest.mark.parametrize("form", ["switch", "function", "lowered"])
def test_each_form_of_guard_that_tensorflow_writes(run, form, outputs):
    sd = sg.import_tensorflow(DATA / "tf_assertions" / f"{form}.pb", outputs)
    assert run(sd, {"x": [1, 2]}, ["y"])["y"] == 3
    with pytest.raises(sg.InvalidArgumentError, match=r"AssertGuard.*x must be positive"):
        run(sd, {"x": [1, -2]}, ["y"])


def test_an_assertion_stops_only_what_waits_for_it(load, run):
    waiting = node("group", "NoOp", "^check"), node("y", "Square", "x", "^group")
    sd = load(*POSITIVE, *waiting, node("free", "Neg", "x"))
    slope = sd.grad("x", of=sd["y"].sum()).name
    results = run(sd, GOOD, ["y", slope])
    assert (results["y"].tolist(), results[slope].tolist()) == ([[1, 4]], [[2, 4]])
    assert run(sd, BAD, ["free"])["free"].tolist() == [[-1, 2]]
    for name in ("y", slope):
        with pytest.raises(sg.InvalidArgumentError, match="x is not positive"):
            run(sd, BAD, [name])


def test_a_shape_that_waits_stays_known_and_passes_the_assertion_on(load):
    sd = load(*POSITIVE, node("shape", "Shape", "x", "^check"), node("y", "Fill", "shape", "zero"))
    assert sd["y"].shape == sd["x"].shape
    assert sd["y"].eval(GOOD).tolist() == [[0, 0]]
    with pytest.raises(sg.InvalidArgumentError, match="x is not positive"):
        sd["y"].eval(BAD)


def test_waiting_for_check_numerics(load):
    finite = node("finite", "CheckNumerics", "x", message='s: "in x"')
    y = load(placeholder("x", [1]), finite, node("y", "Neg", "x", "^finite"), outputs="y")["y"]
    assert y.eval({"x": [2]}) == -2
    with pytest.raises(sg.InvalidArgumentError, match="NaN or infinite: 'in x'"):
        y.eval({"x": [float("inf")]})


def test_an_assertion_in_a_branch_counts_only_there(load):
    nodes = (
        placeholder("choice", [], "BOOL"),
        node("switch", "Switch", "choice", "choice"),
        node("pivot", "Identity", "switch:1"),
        node("false", "Const", "^pivot", value="tensor { dtype: DT_BOOL bool_val: false }"),
        node("check", "Assert", "false"),
        node("passed", "Identity", "pivot", "^check"),
        node("merge", "Merge", "switch", "passed"),
        node("y", "LogicalNot", "choice", "^merge"),
    )
    y = load(*nodes, outputs="y")["y"]
    assert y.eval({"choice": False})
    with pytest.raises(sg.InvalidArgumentError, match="assertion failed"):
        y.eval({"choice": True})


@pytest.mark.parametrize("shape", [dimensions([-1, 2]), "unknown_rank: true"])
def test_a_default_gives_way_to_a_feed_of_another_batch(load, run, shape):
    sd = load(
        constant("default", "FLOAT", [1, 2], "float_val: [1, 2]"),
        node("x", "PlaceholderWithDefault", "default", shape=f"shape {{ {shape} }}"),
        constant("flat", "INT32", [1], "int_val: -1"),
        node("y", "Reshape", "x", "flat"),
        node("size", "Shape", "x"),
    )
    for feeds, y, size in ({}, [1, 2], [1, 2]), ({"x": [[3, 4], [5, 6]]}, [3, 4, 5, 6], [2, 2]):
        results = run(sd, feeds, ["y", "size"])
        assert (results["y"].tolist(), results["size"].tolist()) == (y, size)


def test_a_default_that_does_not_fit_a_later_node(load, run):
    sd = load(
        constant("default", "FLOAT", [1, 1], "float_val: 1"),
        node("x", "PlaceholderWithDefault", "default", shape=f"shape {{ {dimensions([-1, 1])} }}"),
        constant("other", "FLOAT", [2, 1], "float_val: [3, 4]"),
        constant("axis", "INT32", [], "int_val: 1"),
        node("y", "ConcatV2", "x", "other", "axis"),
    )
    assert run(sd, {"x": [[5], [6]]}, ["y"])["y"].tolist() == [[5, 3], [6, 4]]
    with pytest.raises(sg.InvalidArgumentError, match=r"'x.*feed the placeholder"):
        run(sd, {}, ["y"])


def test_the_maximum_of_a_batch_that_may_be_empty(load, run):
    axis = constant("axis", "INT32", [])
    sd = load(placeholder("x", [-1]), axis, node("y", "Max", "x", "axis"))
    assert [run(sd, {"x": x}, ["y"])["y"] for x in ([], [-3, -2])] == [-np.inf, -2]


def array(tensor):
    return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


def attribute(value):
    kind = {bool: "b", float: "f", int: "f", str: "s"}[type(value)]
    return f"{kind}: {json.dumps(value)}"


BATCH_NORMS = json.loads((DATA / "tf_fused_batch_norm.json").read_text())["cases"]


@pytest.mark.parametrize("case", [case for case in BATCH_NORMS if case["outputs"]])
def test_fused_batch_norm(load, case):
    feeds = {
        name: array(case["inputs"][name]) for name in ("x", "scale", "offset", "mean", "variance")
    }
    types = {"float16": "HALF", "float32": "FLOAT", "float64": "DOUBLE"}
    sd = load(
        *(placeholder(name, value.shape, types[value.dtype.name]) for name, value in feeds.items()),
        node(
            "y",
            case["op"],
            *feeds,
            **{key: attribute(value) for key, value in case["attrs"].items()},
        ),
    )
    assert sd["y"].op.opName == "fused_batch_norm"
    for name, key in {"y": "y", "y:1": "batch_mean", "y:2": "batch_variance"}.items():
        tolerance = 5e-3 if feeds["x"].dtype == np.float16 else 5e-5
        np.testing.assert_allclose(
            sd[name].eval(feeds), array(case["outputs"][key]), tolerance, tolerance, strict=True
        )


def test_unsupported_ops_are_listed_together_and_block_only_their_users(load):
    nodes = (
        placeholder("x", [2]),
        node("a", "Zeta", "x"),
        node("b", "FFT", "a"),
        node("y", "Neg", "x"),
    )
    with pytest.raises(UnsupportedOperationError, match=r"FFT \('b'\); Zeta \('a'\)"):
        load(*nodes)
    assert load(*nodes, outputs="y")["y"].eval({"x": [1, 2]}).tolist() == [-1, -2]
    with pytest.raises(GraphError, match="no node named 'z'"):
        load(*nodes, outputs="z")


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (node("y", "Relu", "x", slope="f: 2"), UnsupportedOperationError, "slope"),
        (node("a", "Neg", "b") + node("b", "Neg", "a"), ModelError, "cycle"),
        (node("y", "Neg", "gone"), ModelError, "'gone', which is missing"),
        (node("y", "Add", "x"), ModelError, "Add node 'y' is malformed"),
        (node("x", "Neg", "x"), ModelError, "two nodes"),
        (constant("c", "FLOAT", [10**6, 10**6], "float_val: 1"), ModelError, "past the limit"),
        (constant("c", "FLOAT", [2], 'tensor_content: "abc"'), ModelError, "3 bytes"),
        (constant("c", "COMPLEX64", [2]), UnsupportedOperationError, "DT_COMPLEX64"),
        ('node { name: "y', ModelError, "truncated"),
    ],
)
def test_bad_graphs(load, text, error, message):
    with pytest.raises(error, match=message):
        load(placeholder("x", [2]), text)


@pytest.mark.parametrize(
    "data",
    [
        (DATA / "tf_graphs" / "cnn.pb").read_bytes()[:3000],
        (DATA / "tf_graphs" / "cnn.npz").read_bytes(),
        b"\x08\x07",
    ],
    ids=["truncated", "zip", "other message"],
)
def test_bad_files(tmp_path, data):
    (tmp_path / "graph.pb").write_bytes(data)
    with pytest.raises(ModelError, match="not a TensorFlow graph"):
        sg.import_tensorflow(tmp_path / "graph.pb")


def test_text_saved_on_windows(tmp_path):
    text = constant("c", "FLOAT", [], "float_val: 3") + node("y", "Neg", "c")
    (tmp_path / "graph.pbtxt").write_text(text, "utf-8-sig", newline="\r\n")
    assert sg.import_tensorflow(tmp_path / "graph.pbtxt")["y"].eval() == -3
