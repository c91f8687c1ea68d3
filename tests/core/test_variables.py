"""Names, scopes, variable types and the summary."""

import numpy as np
import pytest

import symgraph as sg
from tests.snapshots import unchanged


def test_default_names_count_up_and_skip_taken_ones(sd):
    x = sd.placeholder("softmax_1", (2,))
    assert [sd.nn.softmax(x).name for _ in range(3)] == ["softmax", "softmax_2", "softmax_3"]


def test_several_outputs_share_a_name(sd):
    mean, variance = sd.math.moments(sd.placeholder("x", (2,)), name="m")
    assert (mean.name, variance.name) == ("m", "m:1")
    assert sd["m:0"] is mean and sd["m:1"] is variance


def test_scopes_nest_and_end_even_after_an_error(sd):
    with sd.name_scope("outer"):
        with pytest.raises(sg.ShapeError), sd.name_scope("inner"):
            x = sd.placeholder("x", (2,))
            x.reshape((3,))
        y = -x
    assert [x.name, y.name, (-y).name] == ["outer/inner/x", "outer/negative", "negative"]


@pytest.mark.parametrize("name", ["", "a b", "größe/π", "x:0", "'\"\n%{}", "gradients/", "?1"])
def test_any_text_names_a_variable_or_a_size(sd, run, name):
    x = sd.placeholder(name, (name,))
    gradient = sd.grad(x, (x * x).sum())
    assert sd[name] is x and x.shape == (name,)
    assert run(sd, {name: [1, 2]}, [gradient])[gradient.name].tolist() == [2, 4]


def test_a_name_stands_for_its_variable(sd):
    x = sd.placeholder("x", (2,))
    y = sd.math.add("x", x, name="y")
    assert sd.output({x: [1, 2]}, "y")["y"].tolist() == [2, 4]
    assert "y" in sd and y in sd and "z" not in sd
    assert sd.variables == [x, y]


def test_variable_types(sd):
    x, w, c = sd.placeholder("x", (2, 2)), sd.var("w", [1.0, 2.0]), sd.constant("c", 1.0)
    layer = sg.BatchNormalization()
    variables = [x, w, c, layer(x), layer.moving_mean]
    kinds = ["PLACEHOLDER", "VARIABLE", "CONSTANT", "ARRAY", "STATE"]
    assert [v.variable_type for v in variables] == [sg.VariableType[kind] for kind in kinds]
    assert [v.op is not None for v in variables] == [False, False, False, True, False]


@pytest.mark.parametrize("make", [sg.SameDiff.var, sg.SameDiff.constant])
def test_values_are_copied_in_and_out(sd, make):
    given = np.ones(2)
    stored = make(sd, "stored", given)
    given[0] = stored.value[1] = stored.eval()[1] = 7
    assert stored.value.tolist() == [1, 1]
    stored.value = given
    given[0] = 8
    assert stored.eval().tolist() == [7, 1]


def test_a_new_value_must_fit(sd):
    count = sd.constant("count", [1, 2])
    with unchanged(sd), pytest.raises(sg.ShapeError, match="'count'"):
        count.value = [1, 2, 3]
    with unchanged(sd), pytest.raises(sg.DataTypeError, match="'count'"):
        count.value = [0.5, 1]


def test_the_seed_fixes_initial_values():
    def values(seed):
        sd = sg.SameDiff(seed)
        return [sd.var(None, shape=(3, 2), init="xavier").value.tolist() for _ in range(2)]

    assert values(1) == values(1) != values(2)
    assert values(1)[0] != values(1)[1]


def test_a_variable_is_neither_a_truth_value_nor_an_array(sd):
    x = sd.placeholder("x", (2,))
    for convert in (bool, np.asarray):
        with pytest.raises(sg.DataTypeError, match="'x'"):
            convert(x)
    with pytest.raises(sg.GraphError, match="stores no value"):
        _ = x.value


def test_summary(sd):
    x = sd.placeholder("x", ("batch", 3))
    y = sd.matmul(x, sd.var("w", shape=(3, 2)), name="y")
    sd.set_loss_variables(y)
    lines = [" ".join(line.split()) for line in sd.summary().splitlines()]
    assert lines[1:] == [
        "x PLACEHOLDER float32 (batch, 3)",
        "w VARIABLE float32 (3, 2)",
        "y ARRAY float32 (batch, 2) matmul(x, w)",
        "",
        "3 variables, 1 ops, 6 trainable parameters",
        "Losses: y",
    ]


def test_assigning_a_name_renames_and_other_attributes_are_fixed(sd):
    x = sd.var("x", 1.0)
    z = x + 1
    z.name = "z"
    assert sd.output({}, [z]) == {"z": 2} and sd["z"] is z
    with pytest.raises(sg.GraphError, match="taken"):
        z.name = "x"
    for attribute in ("dtype", "shape", "op", "variable_type"):
        with pytest.raises(AttributeError):
            setattr(z, attribute, None)
