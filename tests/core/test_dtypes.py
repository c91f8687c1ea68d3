"""Promotion, weak scalars and Python's operators, against NumPy."""

import itertools
import operator

import numpy as np
import pytest

import symgraph as sg
from tests.snapshots import unchanged

DTYPES = ["bool", "int8", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64"]
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor"]
OPERATORS += ["lt", "le", "gt", "ge"]
OTHERS = [True, 3, 2.5, np.float32(2), np.float64(2), np.int16(2), np.array([1, 2]), [1.5, 2.0]]


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_take_arrays_and_scalars_on_either_side(sd, name):
    function, expected = getattr(operator, name), {}
    # In NumPy 2.0, `**` takes a shortcut that makes bool ** 2.0 an int8.
    reference = np.power if name == "pow" else function
    for dtype, other, order in itertools.product(DTYPES, OTHERS, (1, -1)):
        array = np.array([1, 3]).astype(dtype)
        x = sd.constant(None, array)
        adapts = isinstance(other, np.floating) and array.dtype.kind == "f"  # unlike in NumPy
        try:
            value = reference(*[array, float(other) if adapts else other][::order])
        except TypeError:
            with pytest.raises(sg.DataTypeError):
                function(*[x, other][::order])
        else:
            expected[function(*[x, other][::order])] = value
    results = sd.output({}, list(expected))
    for variable, value in expected.items():
        assert variable.dtype == value.dtype, variable.op
        np.testing.assert_allclose(results[variable.name], value, rtol=1e-6, strict=True)


def test_mixed_dtypes_are_promoted(sd, run):
    arrays = {dtype: np.array([0, 1, 100]).astype(dtype) for dtype in DTYPES}
    inputs = {dtype: sd.placeholder(dtype, (3,), dtype) for dtype in DTYPES}
    pairs = list(itertools.combinations(DTYPES, 2))
    results = run(sd, arrays, [inputs[a] + inputs[b] for a, b in pairs])
    for (a, b), result in zip(pairs, results.values(), strict=True):
        np.testing.assert_array_equal(result, arrays[a] + arrays[b], strict=True)


@pytest.mark.parametrize(
    ("dtype", "formula"),
    [
        ("uint8", lambda x: x / 256),
        ("int8", lambda x: 1000 / x),
        ("uint8", lambda x: x < 256),
        ("uint8", lambda x: x > -1),
        ("uint64", lambda x: x > -1),
        ("int32", lambda x: x >= 2**40),
    ],
)
def test_a_scalar_need_not_fit_a_dtype_that_is_not_computed_in(sd, run, dtype, formula):
    array = np.array([1, 127], dtype)
    y = formula(sd.placeholder("x", (2,), dtype))
    np.testing.assert_array_equal(run(sd, {"x": array}, y)[y.name], formula(array), strict=True)


def test_a_size_need_not_fit_a_dtype_that_is_not_computed_in(sd, run):
    x = sd.placeholder("x", ("n",), "uint8")
    y = x / x.shape[0]
    assert run(sd, {x: np.full(512, 128)}, y)[y.name][0] == 0.25


def test_a_scalar_that_does_not_fit_is_refused(sd):
    x = sd.placeholder("x", (), "uint8")
    with unchanged(sd), pytest.raises(sg.DataTypeError, match="256 does not fit in uint8"):
        x + 256


def test_a_weak_scalar_keeps_its_precision(sd, run):
    y = sd.placeholder("x", (), "float64") * 0.1
    assert run(sd, {"x": 1}, y)[y.name] == 0.1


def test_scalars_that_python_finds_equal_stay_apart(sd, run):
    x, count = sd.placeholder("x", ()), sd.placeholder("count", (), "bool")
    outputs = [1 / (x * 0.0), 1 / (x * -0.0), count + True, count + 1, count + 1.0]
    results = list(run(sd, {x: 1, count: True}, outputs).values())
    assert [result.item() for result in results] == [np.inf, -np.inf, True, 2, 2]
    assert [result.dtype.kind for result in results] == list("ffbif")


@pytest.mark.parametrize(
    ("value", "trained", "fixed"),
    [
        (0.5, "float32", "float32"),
        ([[0.5, 1]], "float32", "float32"),
        (3, "float32", "int64"),
        (np.ones(2), "float64", "float64"),
        (np.float16(1), "float16", "float16"),
        (np.ones(2, ">f4"), "float32", "float32"),
    ],
)
def test_stored_dtypes(sd, value, trained, fixed):
    assert (sd.var(None, value).dtype, sd.constant(None, value).dtype) == (trained, fixed)


def test_float32_stays_float32_through_gradients(sd, run):
    x = sd.placeholder("x", ("n", 2))
    loss = sd.math.log(x.max(1) * 0.5 + 2).mean()
    results = run(sd, {x: [[1, 2], [4, 3]]}, [loss, sd.grad(x, loss)])
    assert {result.dtype.name for result in results.values()} == {"float32"}
    np.testing.assert_allclose(results["x-grad"], [[0, 1 / 12], [1 / 16, 0]], rtol=1e-6)
