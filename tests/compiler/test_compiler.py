"""The fuser on arrays large enough to be tiled and threaded, against NumPy in float64."""

import gc

import numpy as np
import pytest
from scipy import special

import symgraph as sg
from symgraph.compiler.ir.operations import OPERATIONS
from symgraph.compiler.llvm import machine
from symgraph.ops.primitives.functions import Cos, Sin


@pytest.fixture
def threads():
    yield sg.set_threads
    sg.set_threads(None)


@pytest.fixture
def compilations(monkeypatch):
    """Grows by one for each module that LLVM compiles."""
    made, original = [], machine.Library.__init__

    def counting(self, functions, target):
        made.append(functions)
        original(self, functions, target)

    monkeypatch.setattr(machine.Library, "__init__", counting)
    return made


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def compiled(build, *arrays, named=False):
    """`build(sd, *placeholders)` compiled and run on the arrays."""
    sd = sg.SameDiff()
    inputs = [
        sd.placeholder(f"x{i}", (None,) * a.ndim if named else a.shape, a.dtype)
        for i, a in enumerate(arrays)
    ]
    output = build(sd, *inputs)
    return sd.compile([output])(dict(zip(inputs, arrays, strict=True)))[output.name]


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((2003, 3), 1), ((3, 50_000), 1), ((1, 70_001), 1), ((37, 11, 131), 1), ((10, 9001), 0)],
)
def test_softmax_gradient_on_any_axis(shape, axis, named):
    x, seed = normal(*shape), normal(*shape, seed=1)
    result = compiled(
        lambda sd, x, seed: sd.grad(x, of=sd.nn.softmax(x, axis), seed=seed), x, seed, named=named
    )
    p = special.softmax(x.astype("float64"), axis)
    expected = p * (seed - (p * seed).sum(axis, keepdims=True))
    np.testing.assert_allclose(result, expected, atol=2e-6 * np.abs(expected).max())


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)])
@pytest.mark.parametrize("shape", [(3, 100_003, 5), (67, 131, 173)])
def test_float32_sums_do_not_drift(shape, axes, named):
    x = np.full(shape, 0.1, "float32")
    result = compiled(lambda sd, x: x.sum(axes), x, named=named)
    np.testing.assert_allclose(result, x.sum(axes, dtype="float64"), rtol=3e-6)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_any_thread_count_is_right_and_repeatable(threads, count):
    threads(count)
    x, w = normal(1531, 96), normal(96, 70, seed=1)
    sd = sg.SameDiff()
    weights = sd.var("w", w)
    y = sd.math.tanh(sd.placeholder("x", ("batch", 96)) @ weights)
    function = sd.compile([sd.grad(weights, of=(y * y).sum())])
    first, *later = (function({"x": x})["w-grad"] for _ in range(4))
    t = np.tanh(x.astype("float64") @ w)
    np.testing.assert_allclose(first, x.T @ (2 * t * (1 - t * t)), atol=1e-3)
    assert all(np.array_equal(first, result) for result in later)


def test_a_value_that_is_read_transposed_is_finished_first():
    x = normal(300, 300)
    result = compiled(lambda sd, x: (e := sd.math.exp(x)) + e.T + e[::-1] + e.sum(1), x)
    e = np.exp(x.astype("float64"))
    np.testing.assert_allclose(result, e + e.T + e[::-1] + e.sum(1), rtol=1e-5)


def test_a_new_batch_size_compiles_nothing(compilations):
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", ("batch", 24))
    w = sd.var("w", shape=(24, 7), init="xavier")
    labels = sd.placeholder("labels", ("batch",), "int64")
    logits = sg.BatchNormalization()(x @ w, training=True)
    outputs = [sd.grad(w, of=sd.loss.sparse_softmax_cross_entropy(labels, logits))]
    function = sd.compile(outputs)
    for index, batch in enumerate([5, 1, 4099, 0, 64]):
        feeds = {"x": normal(batch, 24), "labels": np.arange(batch) % 7}
        expected = sd.output(feeds, outputs)["w-grad"]
        np.testing.assert_allclose(function(feeds)["w-grad"], expected, atol=1e-5)
        if index == 0:
            compilations.clear()
    assert not compilations


def test_one_function_serves_each_way_of_broadcasting():
    sd = sg.SameDiff()
    a, b = sd.placeholder("a", (None,)), sd.placeholder("b", (None,))
    function = sd.compile([sd.grad(a, of=(a * b).sum())])
    for first, second, expected in [
        ([1], [1, 2, 3], [6]),
        ([1, 2], [3, 4], [3, 4]),
        ([1, 2], [5], [5, 5]),
    ]:
        assert function({a: first, b: second})["a-grad"].tolist() == expected


@pytest.mark.parametrize("bad", [4000, -4001, 2**62, -(2**63)])
def test_a_bad_index_in_any_thread_raises_and_the_function_goes_on(bad):
    sd = sg.SameDiff()
    table = sd.var("table", normal(4000, 64))
    indices = sd.placeholder("indices", (None,), "int64")
    rows = sd.gather(table, indices, name="rows")
    function = sd.compile([rows, sd.grad(table, of=rows.sum())])
    good = np.arange(3000)
    with pytest.raises(sg.OutOfRangeError, match=f"index {bad} "):
        function({indices: np.append(good, bad)})
    np.testing.assert_array_equal(function({indices: good})["rows"], table.value[:3000])


def test_large_results_are_reused_only_once_every_view_is_gone():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (100_000,))
    function = sd.compile([sd.identity(x + 1, name="y")])
    kept = [function({x: np.full(100_000, i)})["y"][5:].reshape(-1, 5).T for i in range(4)]
    gc.collect()
    for _ in range(3):
        function({x: np.full(100_000, 99)})
    assert [np.unique(view).tolist() for view in kept] == [[1], [2], [3], [4]]


def test_a_spelled_out_layer_norm_and_its_gradient_are_one_pass():
    sd = sg.SameDiff()
    x = sd.placeholder("x", (512, 256))
    centred = x - x.mean(-1, keepdims=True)
    y = centred / sd.math.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    report = sd.compile([sd.grad(x, of=sd.math.tanh(y).sum())]).explain({x: normal(512, 256)})
    assert report.count("kernel") == 1 and "not fused" not in report


def test_a_float16_feed_can_also_be_a_result():
    sd = sg.SameDiff()
    half, x = sd.placeholder("half", (2, 3), "float16"), sd.placeholder("x", (3,))
    feeds = {half: normal(2, 3, dtype="float16"), x: normal(3)}
    np.testing.assert_array_equal(sd.compile([x + 1, half])(feeds)["half"], feeds[half])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_running_products_and_their_gradient(axis):
    x = 1 + normal(9, 11, 13, dtype="float64") / 4
    result = compiled(lambda sd, x: sd.grad(x, of=sd.cumprod(x, axis).sum()), x)
    later = np.flip(np.flip(x.cumprod(axis), axis).cumsum(axis), axis)
    np.testing.assert_allclose(result, later / x)


def test_check_gradients_notices_a_fault_of_the_compiler(monkeypatch):
    sd = sg.SameDiff()
    sd.set_loss_variables(sd.math.sin(sd.var("x", np.array([0.5, 1.0]))).sum())
    assert sg.check_gradients(sd) < 1e-8
    monkeypatch.setitem(OPERATIONS, Cos, OPERATIONS[Sin])
    with pytest.raises(sg.GradientCheckError, match="the compiled gradient of 'x'"):
        sg.check_gradients(sd)
