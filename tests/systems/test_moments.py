"""ND4J's contract for NormalizeMoments, and the accuracy of moments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symgraph as sg
from symgraph.ops import NormalizeMoments
from tests.systems.recordings import placeholders


def test_names_and_argument_lists():
    op = NormalizeMoments(2, np.ones(3), np.ones(3))
    assert (op.opName, op.tArgs, op.iArgs) == ("normalize_moments", [0.0], [])
    assert (op.tensorflowNames, op.onnxNames) == (("normalize_moments",), ())
    assert NormalizeMoments(2, np.ones(3), np.ones(3), 1.5).tArgs == [1.5]


@pytest.mark.parametrize(("sums", "expected"), [("float32", "float32"), ("int64", "float64")])
def test_an_integer_count_gives_floats(sums, expected):
    op = NormalizeMoments(np.int64(4), np.array([10], sums), np.array([30], sums), shift=100)
    mean, variance = sg.execute(op)
    assert (mean.item(), variance.item()) == (102.5, 1.25)
    assert mean.dtype == variance.dtype == expected


@pytest.mark.parametrize("count", [70000, 70000.0])
def test_a_count_beyond_float16(count):
    mean, variance = sg.execute(NormalizeMoments(count, np.float16([17504]), np.float16([35008])))
    assert mean.dtype == variance.dtype == np.float16
    assert_allclose([mean, variance], [[0.25], [0.4375]], rtol=1e-3)


def test_output_dtypes_need_no_graph():
    op = NormalizeMoments(2, np.ones(3), np.ones(3))
    dtypes = [np.dtype(name) for name in ("int32", "float32", "float32")]
    assert op.calculateOutputDataTypes(dtypes) == dtypes[1:]
    with pytest.raises(sg.DataTypeError, match="expected 3"):
        op.calculateOutputDataTypes(dtypes[1:])


def test_the_two_sums_have_one_shape():
    sd = sg.SameDiff()
    sums = sd.placeholder("sums", (None,))
    with pytest.raises(sg.ShapeError, match="must have one shape"):
        sd.math.normalize_moments(4, sums, sd.placeholder("column", (3, 1)))
    mean, variance = sd.math.normalize_moments(4, sums, sd.placeholder("squares", (3,)))
    assert mean.shape == variance.shape == (3,)


def test_counts_may_differ_by_channel(run):
    sd = sg.SameDiff()
    inputs, feeds = placeholders(
        sd, counts=np.array([2, 4]), sums=np.array([4.0, 10]), squares=np.array([10.0, 30])
    )
    results = run(sd, feeds, sd.math.normalize_moments(*inputs))
    assert_allclose(list(results.values()), [[2, 2.5], [1, 1.25]])


@pytest.mark.parametrize(
    "data",
    [
        np.float32(10000) + np.arange(4, dtype="float32"),
        np.float32(2**24) + np.array([0, 2, 2], "float32"),
        np.full(100, 1e10, "float32"),
        np.full(7, 12345.678, "float32"),
        np.full(1001, 1.2e30, "float32"),
        np.full(1000, 2.0**127, "float32"),
        np.tile(np.array([-300, 500], "float16"), 35000),
    ],
)
def test_moments_do_not_cancel_or_overflow(data, run):
    sd = sg.SameDiff()
    [x], feeds = placeholders(sd, x=data)
    mean, variance = run(sd, feeds, sd.math.moments(x, 0)).values()
    assert mean.dtype == variance.dtype == np.float32
    assert_allclose(mean, data.astype(float).mean(), rtol=2e-7)
    assert_allclose(variance, data.astype(float).var(), rtol=1e-5)


def test_output_shapes_need_no_graph():
    op = NormalizeMoments(2, np.ones(3), np.ones(3))
    assert op.calculateOutputShape([(), (5,), (5,)]) == [(5,), (5,)]
