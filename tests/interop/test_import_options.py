"""`shapes=` and `constants=`, and conditionals whose branches differ in rank."""

import numpy as np
import onnx
import pytest

import symgraph as sg
from symgraph.core.errors import SymgraphError
from tests.interop.onnx_building import graph, model, node

X = np.arange(6, dtype="float32").reshape(2, 3)


def scaling(shape=(1, 3)):
    return model([node("Mul", "x gain", "y")], {"x": shape, "gain": (3,)}, "y")


@pytest.mark.parametrize("declared", [(1, 3), ("n", "m"), None])
def test_shapes_set_or_relax_an_input(declared):
    proto = scaling(declared or ())
    if declared is None:
        proto.graph.input[0].type.tensor_type.ClearField("shape")
        with pytest.raises(SymgraphError, match=r"rank is unknown.*shapes=\{'x'"):
            sg.import_onnx(proto)
    sd = sg.import_onnx(proto, shapes={"x": ("batch", 3)})
    assert [*map(str, sd["y"].shape)] == ["batch", "3"]
    np.testing.assert_array_equal(sd["y"].eval({"x": X, "gain": [1, 2, 3]}), X * [1, 2, 3])


def test_a_constant_is_copied_and_is_neither_fed_nor_trained():
    gain = np.float32([1, 2, 3])
    sd = sg.import_onnx(scaling((2, 3)), constants={"gain": gain})
    gain[:] = 0
    np.testing.assert_array_equal(sd["y"].eval({"x": X}), X * [1, 2, 3])
    assert not list(sd.make_trainable())
    with pytest.raises(SymgraphError, match="gain"):
        sd["y"].eval({"x": X, "gain": gain})


def test_a_constant_replaces_a_stored_default():
    inputs = {"x": (2, 3), "shape": np.int64([3, 2])}
    proto = model([node("Reshape", "x shape", "y")], inputs, "y", {"shape": [3, 2]})
    assert sg.import_onnx(proto, constants={"shape": [6, 1]})["y"].shape == (6, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"gian": (3,)}}, "no input of the model. Did you mean 'gain'"),
        ({"constants": {"y": 1}}, "Its inputs: 'x', 'gain'"),
        ({"shapes": {"x": (3,)}}, "has 2 axes"),
        ({"shapes": {"x": 3}}, "must be a tuple"),
        ({"shapes": {"x": (1.5, 3)}}, "'x'"),
        ({"shapes": [(1, 3)]}, "must be a dict"),
        ({"constants": {"gain": [1, 2]}}, r"shape \(2,\), not \(3,\)"),
        ({"constants": {"gain": "loud"}}, "real numbers"),
        ({"constants": {"gain": [1, 2, 3]}, "shapes": {"gain": (3,)}}, "in both"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(SymgraphError, match=message):
        sg.import_onnx(scaling(), **options)


def squeezing(*following):
    """What PyTorch writes for `x.squeeze(1)`, if that axis is dynamic."""
    branches = {
        "then_branch": graph([node("Squeeze", "x one", "a")], {}, "a"),
        "else_branch": graph([node("Identity", "x", "b")], {}, "b"),
    }
    nodes = [
        node("Shape", "x", "size", start=1, end=2),
        node("Equal", "size one", "is_one"),
        node("If", "is_one", "squeezed", **branches),
    ]
    return model([*nodes, *following], {"x": (2, "n", 3)}, "y", {"one": [1]})


@pytest.mark.parametrize(("order", "good", "bad"), [([1, 0], 1, 2), ([2, 1, 0], 2, 1)])
def test_the_branch_whose_rank_fits_is_imported(run, order, good, bad):
    sd = sg.import_onnx(squeezing(node("Transpose", "squeezed", "y", perm=order)))
    x = np.stack([X] * good, 1)
    np.testing.assert_array_equal(run(sd, {"x": x}, ["y"])["y"], x.squeeze().T)
    with pytest.raises(SymgraphError, match=r"ranks \[2\] and \[3\].*not imported.*shapes="):
        run(sd, {"x": np.stack([X] * bad, 1)}, ["y"])


def test_if_both_ranks_fit_the_error_suggests_shapes():
    proto = squeezing(node("Relu", "squeezed", "y"))
    with pytest.raises(SymgraphError, match=r"ranks \[2\] and \[3\].*shapes= for 'x'"):
        sg.import_onnx(proto)
    assert sg.import_onnx(proto, shapes={"x": (2, 1, 3)})["y"].shape == (2, 3)


@pytest.mark.parametrize("is_external", [False, True])
def test_bfloat16_weights_widen(is_external, tmp_path):
    proto = model([node("Cast", "w", "y", to=onnx.TensorProto.FLOAT)], {}, "y")
    bits = np.uint16([0x3F80, 0xC020, 0x7F80]).tobytes()
    weights = onnx.helper.make_tensor("w", onnx.TensorProto.BFLOAT16, [3], bits, raw=True)
    proto.graph.initializer.append(weights)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=is_external, size_threshold=0)
    value = sg.import_onnx(tmp_path / "m.onnx")["w"].value
    np.testing.assert_array_equal(value, np.float32([1, -2.5, np.inf]), strict=True)


def test_a_cast_to_bfloat16_rounds_to_even_and_passes_gradients(run):
    nodes = [node("Cast", "x", "y", to=onnx.TensorProto.BFLOAT16)]
    sd = sg.import_onnx(model(nodes, {"x": (5,)}, "y"))
    slope = sd.grad("x", of=sd["y"].sum())
    results = run(sd, {"x": [257, 259, -257.5, 3.4e38, np.nan]}, ["y", slope])
    np.testing.assert_array_equal(results["y"], [256, 260, -258, np.inf, np.nan])
    np.testing.assert_array_equal(results[slope.name], np.ones(5))
