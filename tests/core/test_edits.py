"""Changing a graph that has already run."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.core import edits
from tests.snapshots import unchanged


@pytest.fixture
def y(sd):
    """3 * x + 2, by way of the variable "product"."""
    product = sd.math.mul(sd.var("w", 3.0), sd.placeholder("x", ()), name="product")
    return sd.math.add(product, sd.constant("c", 2.0), name="y")


def test_functions_see_new_values_and_edits(sd, y):
    compiled = sd.compile(y)

    def value():
        assert compiled({"x": 10})["y"] == y.eval({"x": 10})
        return y.eval({"x": 10})

    assert value() == 32
    sd["w"].value = 4
    assert value() == 42
    sd["c"].value = 5
    assert value() == 45
    edits.replace(sd.graph, {sd["product"]: -sd["x"]})
    assert value() == -5


@pytest.mark.parametrize("name", ["w", "x", "c", "product"])
def test_any_kind_of_variable_can_be_replaced(sd, y, name):
    old = sd[name]
    edits.replace(sd.graph, {old: sd.constant("new", 7.0)})
    assert sd[name] is old and old.variable_type is sg.VariableType.ARRAY
    feeds = {} if name == "x" else {"x": 10}
    assert (
        y.eval(feeds)
        == sd.dup()["y"].eval(feeds)
        == {"w": 72, "x": 23, "c": 37, "product": 9}[name]
    )


def test_replacing_one_output_keeps_the_others(sd, run):
    mean, variance = sd.math.moments(sd.constant("x", [1.0, 5.0]), name="m")
    edits.replace(sd.graph, {mean: variance * 2})
    assert run(sd, {}, [mean, variance]) == run(sd.dup(), {}, ["m", "m:1"]) == {"m": 8, "m:1": 4}


def test_replacing_a_placeholder_hands_on_its_sizes(sd, run):
    x = sd.placeholder("x", ("n",))
    mean = x.mean(name="mean")
    edits.replace(sd.graph, {x: sd.placeholder("other", ("m",))[1:]})
    assert run(sd, {"other": [9, 1, 3]}, mean) == {"mean": 2}


def test_a_replacement_must_fit_and_make_no_cycle(sd, y):
    for error, new in [
        (sg.ShapeError, sd.constant(None, [1.0])),
        (sg.DataTypeError, sd.constant(None, 1)),
        (sg.GraphError, y),
        (sg.GraphError, sg.SameDiff().constant(None, 1.0)),
    ]:
        with unchanged(sd), pytest.raises(error):
            edits.replace(sd.graph, {sd["product"]: new})
    assert y.eval({"x": 1}) == 5


def test_rename(sd, y):
    y.eval({"x": 1})
    edits.rename(sd["x"], "input")
    edits.rename(y, "result")
    assert sd.output({"input": 1}, y) == {"result": 5}
    with pytest.raises(sg.UnknownVariableError):
        y.eval({"x": 1})
    with unchanged(sd), pytest.raises(sg.GraphError, match="taken"):
        edits.rename(y, "w")


def test_retyping_recovers_the_precision_of_literals(sd, run):
    x = sd.placeholder("x", (2,))
    y = (x * 0.1 + (x > 1).cast_to("float32")).sum(name="y")
    assert run(sd, {x: [1, 0]}, y)["y"] == np.float32(0.1)
    edits.retype(sd.graph, np.dtype("float64"))
    assert y.dtype == np.float64 and run(sd, {x: [1, 0]}, y)["y"] == 0.1


def test_retyping_that_would_overflow_changes_nothing(sd, y):
    sd["c"].value = 1e6
    with unchanged(sd), pytest.raises(sg.DataTypeError, match="'c'"):
        edits.retype(sd.graph, np.dtype("float16"))


def test_converting_changes_what_is_trained(sd, y):
    sd.set_loss_variables(y)
    assert sd.calculate_gradients({"x": 10}) == {"w": 10}
    assert y.eval({"x": 10}) == 32
    sd.convert_to_variables("c")
    sd.convert_to_constants(["w"])
    assert sd.calculate_gradients({"x": 10}) == {"c": 1}
    sd["c"].value = 0
    assert y.eval({"x": 10}) == 30


def test_only_stored_floats_become_trainable(sd, y):
    sd.constant("count", 1)
    for error, name in [(sg.GraphError, "x"), (sg.GraphError, "y"), (sg.DataTypeError, "count")]:
        with unchanged(sd), pytest.raises(error, match=name):
            sd.convert_to_variables(["c", name])


def test_a_copy_is_independent(sd, y):
    sd.set_loss_variables(y)
    twin = sd.dup()
    assert twin.summary() == sd.summary()
    with unchanged(sd):
        twin["w"].value = 0
        twin.add_loss_variable(twin["w"] * twin["w"] + twin["w"])
        assert twin.calculate_gradients({"x": 10}) == {"w": 11}
    assert y.eval({"x": 10}) == 32
