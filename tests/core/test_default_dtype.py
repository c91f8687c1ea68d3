"""The graph's default dtype, and NumPy scalars beside variables."""

import copy
import operator
import pickle

import numpy as np
import pytest

import symgraph as sg

MAKERS = {
    "var": lambda sd: sd.var(None, [0.1]),
    "var of integers": lambda sd: sd.var(None, [1, 2]),
    "var of a shape": lambda sd: sd.var(None, shape=(2, 2), init="xavier"),
    "constant": lambda sd: sd.constant(None, 0.1),
    "placeholder": lambda sd: sd.placeholder(None, (2,)),
    "scalar": lambda sd: sd.scalar(0.1),
    "fill": lambda sd: sd.fill((2,), 0.1),
    "range": lambda sd: sd.range(0.0, 1.0, 0.1),
    "linspace": lambda sd: sd.linspace(0, 1, 3),
    "one_hot": lambda sd: sd.one_hot([0, 1], 2),
    "eye": lambda sd: sd.linalg.eye(2),
    "tri": lambda sd: sd.linalg.tri(2),
    "normal": lambda sd: sd.random.normal(shape=(2,)),
    "where": lambda sd: sd.where(np.array([True]), 0, -1e4),
    "layer": lambda sd: sg.BatchNormalization()(sd.placeholder(None, (2, 2))),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_the_default_goes_to_what_has_no_dtype_of_its_own(make):
    assert make(sg.SameDiff()).dtype == "float32"
    assert make(sg.SameDiff(dtype="float64")).dtype == "float64"


def test_a_float64_graph_never_rounds_to_float32():
    sd = sg.SameDiff(dtype=np.float64)
    tenths = [0.1 * sd.linalg.eye(1), sd.var("w", 0.1), sd.where(np.array(True), 0.1, 0.0)]
    tenths.append(sd.var("u", shape=(), init=sg.Constant(0.1)))
    assert [tenth.eval().item() for tenth in tenths] == [0.1] * 4


def test_arrays_and_integers_keep_their_dtypes():
    sd = sg.SameDiff(dtype="float64")
    assert sd.var("w", np.ones(2, np.float32)).dtype == "float32"
    assert sd.constant("c", [1, 2]).dtype == sd.range(3).dtype == "int64"
    assert sd.where(np.array([True]), 1, 0).dtype == "int64"


def test_every_copy_keeps_the_default(tmp_path):
    sd = sg.SameDiff(dtype="float64")
    x = sd.placeholder("x", (2,))
    y = x * 2
    sd.save(tmp_path / "model")
    copies = [sd.dup(), sd.extract(x, y), copy.deepcopy(sd), pickle.loads(pickle.dumps(sd))]
    for twin in [*copies, sg.SameDiff.load(tmp_path / "model")]:
        assert twin.dtype == twin.linalg.eye(2).dtype == "float64"


@pytest.mark.parametrize("dtype", ["int32", "complex64", None])
def test_the_default_must_be_floating(dtype):
    with pytest.raises(sg.DataTypeError):
        sg.SameDiff(dtype=dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow", "mod", "lt", "ge", "eq"])
def test_a_numpy_scalar_acts_as_a_python_float_on_either_side(name, dtype):
    values, apply = np.array([0.1, 2], dtype), getattr(operator, name)
    x = sg.SameDiff().var("x", values)
    for result, expected in [
        (apply(x, np.float64(0.1)), apply(values, 0.1)),
        (apply(np.float64(0.1), x), apply(0.1, values)),
    ]:
        np.testing.assert_array_equal(result.eval(), expected, strict=True)


def test_a_numpy_scalar_keeps_its_dtype_beside_integers_and_an_array_always():
    sd = sg.SameDiff()
    assert (sd.placeholder("n", (2,), "int8") * np.float32(2)).dtype == "float32"
    assert (sd.placeholder("x", (2,)) * np.array(2.0)).dtype == "float64"


def test_a_numpy_scalar_keeps_its_dtype_as_a_carry():
    sd = sg.SameDiff()
    start = [np.float64(0.1), sd.var("x", 1.0)]
    total, _ = sd.while_loop(start, lambda a, b: b < 2, lambda a, b: [a + a, b + 1])
    assert total.eval().item() == 0.2
