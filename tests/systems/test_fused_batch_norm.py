"""ND4J's contract for FusedBatchNorm, tract's rules, and unfusing."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symgraph as sg
from symgraph.ops import FusedBatchNorm

X = np.random.default_rng(0).normal(2, 3, (2, 4, 5, 3))
SCALE, OFFSET = np.array([0.5, -2, 3]), np.array([1.0, 0, -1])
MEAN, VARIANCE = np.array([1.0, 2, 3]), np.array([4.0, 0.5, 9])


def normalised(x, epsilon=1e-3):
    return (x - x.mean((0, 1, 2))) / np.sqrt(x.var((0, 1, 2)) + epsilon) * SCALE + OFFSET


@pytest.fixture
def sd():
    sd = sg.SameDiff()
    sd.placeholder("x", ("batch", 4, 5, 3), "float64")
    for name, value in {"scale": SCALE, "offset": OFFSET, "m": MEAN, "v": VARIANCE}.items():
        sd.var(name, value)
    return sd


def test_names_and_argument_lists(sd):
    op = FusedBatchNorm(sd["x"], "scale", "offset")
    assert isinstance(op, sg.DynamicCustomOp)
    assert (op.opName, op.iArgs, op.tArgs, op.dArgs) == ("fused_batch_norm", [0, 1], [1e-3], [])
    assert op.tensorflowNames == ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
    assert op.onnxNames == ()
    assert op.has_rounding_errors
    names = [variable.name for variable in op.outputVariables()]
    assert names == ["fused_batch_norm", "fused_batch_norm:1", "fused_batch_norm:2"]


def test_flags_may_be_constants_or_their_names(sd):
    one, _ = sd.constant("one", 1), sd.constant("zero", 0)
    assert FusedBatchNorm(sd["x"], "scale", "offset", data_format=one).iArgs == [1, 1]
    y, _, _ = sd.nn.fused_batch_norm("x", "scale", "offset", "m", "v", is_training="zero")
    assert y.op.iArgs == [0, 0]
    with pytest.raises(sg.GraphError, match="another graph"):
        sd.nn.fused_batch_norm("x", "scale", "offset", is_training=sg.SameDiff().constant("c", 1))


@pytest.mark.parametrize(
    ("statistics", "options", "message"),
    [
        (("m", "v"), {}, "no mean or variance in training"),
        ((None, "v"), {}, "no mean or variance in training"),
        (("m",), {"is_training": 0}, "needs a mean and a variance"),
        ((), {"data_format": 2}, "must be 0 or 1"),
        ((), {"data_format": "NHWC"}, "0 for NHWC"),
        ((), {"is_training": "scale"}, "constant scalar"),
        ((), {"data_format": 1}, "'scale'.*each channel of 'x'"),
        ((), {"epsilon": -1}, "epsilon"),
        ((), {"dtype": "int32"}, "must be floating"),
    ],
)
def test_bad_arguments_change_nothing(sd, statistics, options, message):
    before = sd.summary()
    with pytest.raises(sg.SymgraphError, match=message):
        sd.nn.fused_batch_norm("x", "scale", "offset", *statistics, **options)
    assert sd.summary() == before


@pytest.mark.parametrize(
    ("given", "asked", "expected"),
    [
        ("float16", None, "float16"),
        ("float64", None, "float64"),
        ("int32", None, "float32"),
        ("float32", "float64", "float64"),
    ],
)
def test_one_dtype_for_all_outputs(given, asked, expected, run):
    sd, data = sg.SameDiff(), X.astype(given)
    op = FusedBatchNorm(sd.placeholder("x", X.shape, given), SCALE, OFFSET, dtype=asked)
    assert op.calculateOutputDataTypes([np.dtype(given)] * 3) == [np.dtype(expected)] * 3
    with pytest.raises(sg.DataTypeError, match="expected 3 input dtypes"):
        op.calculateOutputDataTypes([np.dtype(given)])
    y, *statistics = run(sd, {"x": data}, op.outputVariables()).values()
    assert {array.dtype for array in (y, *statistics)} == {np.dtype(expected)}
    assert_allclose(y, normalised(data.astype(float)), atol=32 * np.finfo(expected).eps)


def test_the_unbiased_factor_follows_the_batch_size(sd, run):
    _, _, variance = sd.nn.fused_batch_norm("x", "scale", "offset")
    for batch in (X, X[:1]):
        assert_allclose(
            run(sd, {"x": batch}, [variance])[variance.name], batch.var((0, 1, 2), ddof=1)
        )


def test_execute_fills_given_arrays():
    out = [np.empty(X.shape), np.empty(3), np.empty(3)]
    results = sg.execute(FusedBatchNorm(X, SCALE, OFFSET, epsilon=1e-12), out=out)
    assert all(result is array for result, array in zip(results, out, strict=True))
    assert_allclose(out[0], normalised(X, 1e-12), atol=1e-13)
    assert_allclose(out[1], X.mean((0, 1, 2)))


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize("statistics", [(), ("m", "v")])
def test_no_gradient_passes_through(sd, position, statistics):
    outputs = sd.nn.fused_batch_norm(
        "x", "scale", "offset", *statistics, is_training=not statistics
    )
    sd.set_loss_variables(outputs[position].sum())
    before = sd.summary()
    message = r"differentiation is not implemented.*sd\.nn\.batch_norm.*sd\.unfuse_batch_norm\(\)"
    for attempt in (
        lambda: outputs[0].op.doDiff(outputs),
        lambda: sd.grad("x"),
        lambda: sd.calculate_gradients({"x": X}),
    ):
        with pytest.raises(sg.UnsupportedOperationError, match=message):
            attempt()
    assert sd.summary() == before


def test_gradients_that_need_not_pass_through_work(sd, run):
    y, _, _ = sd.nn.fused_batch_norm("x", "scale", "offset")
    head = sd.var("head", np.ones(3))
    after = sd.grad(head, (y * y * head).sum())
    around = sd.grad("x", (sd.stop_gradient(y) * sd["x"]).sum())
    results = run(sd, {"x": X}, [after, around])
    assert_allclose(results[after.name], (normalised(X) ** 2).sum((0, 1, 2)))
    assert_allclose(results[around.name], normalised(X))


@pytest.mark.parametrize("statistics", [(), ("m", "v")])
def test_unfusing_keeps_names_and_values_and_gives_gradients(sd, statistics):
    y, outputs = sd["x"], []
    for name in ("first", "second"):
        outputs += sd.nn.fused_batch_norm(
            sd.math.tanh(y), "scale", "offset", *statistics, is_training=not statistics, name=name
        )
        y = outputs[-3]
    sd.set_loss_variables([sd.math.sin(output).sum() for output in outputs])
    names = [output.name for output in outputs]
    compiled = sd.compile(names)
    before = compiled({"x": X})
    sd.unfuse_batch_norm()
    assert not any(isinstance(variable.op, FusedBatchNorm) for variable in sd.variables)
    for after in (sd.output({"x": X}, names), compiled({"x": X})):
        for name in names:
            assert_allclose(after[name], before[name], atol=1e-12)
    assert sg.check_gradients(sd, {"x": X}) < 1e-5


def test_inference_returns_the_given_statistics(sd, run):
    outputs = sd.nn.fused_batch_norm("x", "scale", "offset", "m", "v", is_training=0)
    y, mean, variance = run(sd, {"x": X}, outputs).values()
    assert_allclose(y, (X - MEAN) / np.sqrt(VARIANCE + 1e-3) * SCALE + OFFSET)
    assert_array_equal([mean, variance], [MEAN, VARIANCE])


def open_inputs(sd, lengths, dtype="float32"):
    vectors = [sd.placeholder(f"v{i}", (length,)) for i, length in enumerate(lengths)]
    return sd.placeholder("x", (None, 8, 8, None), dtype), *vectors


@pytest.mark.parametrize("known", range(4))
def test_any_vector_tells_the_channels_to_all(known):
    sd = sg.SameDiff()
    x, *vectors = open_inputs(sd, [3 if i == known else None for i in range(4)])
    y, *statistics = sd.nn.fused_batch_norm(x, *vectors, is_training=0)
    assert y.shape == x.shape == (None, 8, 8, 3)
    assert {variable.shape for variable in (*vectors, *statistics)} == {(3,)}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("length", [4, 1])
def test_a_conflict_is_refused_at_definition_and_teaches_nothing(length, dtype):
    sd = sg.SameDiff()
    x, *vectors = open_inputs(sd, [3, None, length, None], dtype)
    with pytest.raises(sg.ShapeError, match=r"'v2' must .* each channel of 'x'"):
        sd.nn.fused_batch_norm(x, *vectors, is_training=0)
    assert x.shape == (None, 8, 8, None)


def test_open_channels_are_checked_at_the_feed(run):
    sd = sg.SameDiff()
    x, *vectors = open_inputs(sd, [None] * 4)
    y, _, _ = sd.nn.fused_batch_norm(x, *vectors, is_training=0)
    feeds = {x: np.ones((1, 8, 8, 2))} | dict.fromkeys(vectors, np.ones(2))
    assert_array_equal(run(sd, feeds, [y])[y.name], feeds[x])
    with pytest.raises(sg.ShapeError):
        run(sd, feeds | {vectors[2]: np.ones(1)}, [y])


def test_inference_needs_one_floating_dtype():
    sd = sg.SameDiff()
    with pytest.raises(sg.DataTypeError, match="one floating dtype"):
        sd.nn.fused_batch_norm(*open_inputs(sd, [3] * 4, "float64"), is_training=0)
