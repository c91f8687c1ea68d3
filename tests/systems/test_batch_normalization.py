"""The layer's variables, modes and state, and batch norm on difficult data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symgraph as sg
from tests.systems.recordings import placeholders

BATCH = np.array([[1.0], [2], [3], [4]])


def define(training=None, dtype="float64", channels=1, **options):
    sd = sg.SameDiff()
    layer = sg.BatchNormalization(**{"momentum": 0.9, "epsilon": 1e-5, "name": "bn"} | options)
    return sd, layer, layer(sd.placeholder("x", ("batch", channels), dtype), training)


def state(layer):
    return [layer.moving_mean.value.item(), layer.moving_variance.value.item()]


def test_variables_are_made_at_the_first_call():
    assert sg.BatchNormalization().gamma is None
    sd, _, _ = define(channels=2)
    stored = {
        v.name: (v.variable_type.name, v.value.tolist())
        for v in sd.variables
        if v.variable_type in (sg.VariableType.VARIABLE, sg.VariableType.STATE)
    }
    assert stored == {
        "bn/gamma": ("VARIABLE", [1, 1]),
        "bn/beta": ("VARIABLE", [0, 0]),
        "bn/moving_mean": ("STATE", [0, 0]),
        "bn/moving_variance": ("STATE", [1, 1]),
    }


def test_unnamed_layers_get_their_own_variables_and_a_name_clash_raises():
    sd, _, y = define()
    first, second = sg.BatchNormalization(), sg.BatchNormalization()
    with sd.name_scope("block"):
        second(first(y))
    assert first.gamma.name == "block/batch_normalization/gamma"
    assert second.gamma.name == "block/batch_normalization_1/gamma"
    with pytest.raises(sg.GraphError, match="'bn/gamma' is taken"):
        sg.BatchNormalization(name="bn")(y)


@pytest.mark.parametrize("fixed", [None, False, True])
@pytest.mark.parametrize("training", [False, True])
def test_mode_and_state(fixed, training, run):
    sd, layer, y = define(fixed)
    uses_batch = training if fixed is None else fixed
    mean, variance = (2.5, 1.25) if uses_batch else (0, 1)
    results = run(sd, {"x": BATCH}, [y, layer.moving_mean], training)
    assert_allclose(results[y.name], (BATCH - mean) / np.sqrt(variance + 1e-5))
    assert results["bn/moving_mean"] == 0, "outputs see the state from before the run"
    assert_allclose(state(layer), [0.25, 1.025] if uses_batch and training else [0, 1])


def test_only_a_layer_that_runs_moves_its_state(run):
    sd, layer, y = define()
    loss = (y * y * y).sum()
    sd.set_loss_variables(loss)
    assert list(sd.calculate_gradients({"x": BATCH}, training=True)) == ["bn/gamma", "bn/beta"]
    sg.check_gradients(sd, {"x": BATCH}, training=True)
    run(sd, {"x": BATCH}, [sd["x"] + 1], training=True)
    run(sd, {"x": BATCH, y: BATCH}, [loss], training=True)
    assert state(layer) == [0, 1]
    run(sd, {"x": BATCH}, sd.grad(["x", "bn/gamma"]), training=True)
    assert_allclose(state(layer), [0.25, 1.025])


def test_a_failed_run_or_an_empty_batch_leaves_the_state(run):
    sd, layer, y = define()
    picked = sd.gather(y, sd.placeholder("index", (), "int64"))
    with pytest.raises(sg.OutOfRangeError):
        run(sd, {"x": BATCH, "index": 4}, [picked], training=True)
    assert run(sd, {"x": BATCH[:0]}, [y], training=True)[y.name].shape == (0, 1)
    assert state(layer) == [0, 1]


def test_updates_chain_in_order_of_definition(run):
    sd, layer, first = define()
    second = layer(sd["x"] + 2)
    run(sd, {"x": [[0], [2]]}, [second, first], training=True)
    assert_allclose(layer.moving_mean.value, [0.39])


@pytest.mark.parametrize(
    "options", [{"momentum": 1.5}, {"epsilon": -1}, {"axis": 1.0}, {"center": "no"}, {"name": 3}]
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(sg.SymgraphError):
        sg.BatchNormalization(**options)


@pytest.mark.parametrize(("shape", "message"), [((2, None), "must be known"), ((2,), "axis 1")])
def test_a_failed_first_call_builds_nothing(shape, message):
    sd, layer = sg.SameDiff(), sg.BatchNormalization(axis=1)
    with pytest.raises(sg.ShapeError, match=message):
        layer(sd.placeholder("x", shape))
    assert layer.moving_mean is None
    assert len(sd.variables) == 1


@pytest.mark.parametrize("training", [None, False, True])
@pytest.mark.parametrize("affine", [False, True])
def test_a_built_layer_keeps_its_channels_and_graph(training, affine):
    sd, layer, _ = define(center=affine, scale=affine)
    with pytest.raises(sg.ShapeError, match="each channel of 'wide'"):
        layer(sd.placeholder("wide", (2, 3), "float64"), training)
    with pytest.raises(sg.GraphError, match="another graph"):
        layer(sg.SameDiff().placeholder("x", (2, 1), "float64"), training)


STEPS = [-1.3416354, -0.4472118, 0.4472118, 1.3416354]


@pytest.mark.parametrize(
    ("column", "dtype", "epsilon", "expected"),
    [
        (10000 + np.arange(4), "float32", 1e-5, STEPS),
        (np.full(100, 1e10), "float32", 1e-5, 0),
        (np.full(7, 12345.678), "float32", 1e-5, 0),
        ([-300, 300] * 35000, "float16", 1e-5, [-1, 1] * 35000),
        ([-0.001, 0.001], "float64", 1e-8, [-0.9950372, 0.9950372]),
    ],
    ids=["offset", "huge constant", "constant", "half", "tiny epsilon"],
)
def test_difficult_channels(column, dtype, epsilon, expected, run):
    sd, layer, y = define(dtype=dtype, channels=2, epsilon=epsilon)
    x = sd["x"]
    by_hand = sd.nn.batch_norm(x, *sd.math.moments(x, 0), epsilon=epsilon)
    results = run(sd, {x: np.transpose([column, column])}, [y, by_hand], training=True)
    for result in results.values():
        assert result.dtype == dtype
        assert_allclose(result[:, 1], expected, rtol=1e-6)
    assert layer.moving_variance.dtype == np.result_type(dtype, "float32")
    assert np.isfinite(layer.moving_variance.value).all()


def test_one_sample(run):
    sd, layer, y = define(channels=3)
    layer.gamma.value, layer.beta.value = [2, 3, 4], [5, 6, 7]
    slope = sd.grad("x", (y * y).sum())
    results = run(sd, {"x": [[1, -2, 3]]}, [y, slope], training=True)
    assert_array_equal(list(results.values()), [[[5, 6, 7]], [[0, 0, 0]]])
    assert_allclose(layer.moving_variance.value, 0.9)


def test_gradient_through_the_batch_statistics(run):
    sd, layer, y = define()
    layer.gamma.value = [2]
    slopes = sd.grad(["x", layer.gamma], y[0, 0])
    by_x, by_gamma = run(sd, {"x": [[1], [2], [4]]}, slopes, training=True).values()
    assert_allclose(by_x[:, 0], [0.4581646, -0.68724, 0.2290754], rtol=1e-6)
    assert_allclose(by_gamma, [-1.0690415], rtol=1e-6)


def test_given_statistics_on_an_inner_axis(run):
    sd = sg.SameDiff()
    inputs, feeds = placeholders(
        sd,
        x=np.arange(8.0).reshape(1, 2, 2, 2),
        mean=np.array([0.0, 10]),
        variance=np.array([0.75, 3.75]),
        gamma=np.array([3.0, 4]),
    )
    y = sd.nn.batch_norm(*inputs, epsilon=0.25, axis=1)
    value, *slopes = run(sd, feeds, [y, *sd.grad(inputs, y.sum())]).values()
    assert_allclose(value.ravel(), [0, 3, 6, 9, -12, -10, -8, -6])
    expected = [3] * 4 + [2] * 4, [-12, -8], [-9, 4.5], [6, -9]
    for slope, wanted in zip(slopes, expected, strict=True):
        assert_allclose(slope.ravel(), wanted)


@pytest.mark.parametrize("bad", [1e20, np.nan])
def test_a_run_never_stores_statistics_that_are_not_finite(run, bad):
    sd = sg.SameDiff()
    y = sg.BatchNormalization(name="bn")(sd.placeholder("x", (2, 1)))
    with pytest.raises(sg.NonFiniteError, match="'bn/moving_"):
        run(sd, {"x": [[0], [bad]]}, [y], training=True)
    assert (sd["bn/moving_mean"].value, sd["bn/moving_variance"].value) == (0, 1)
