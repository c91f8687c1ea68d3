"""Rewritten convolutions and the layouts around them, against sums over taps in float64."""

import numpy as np
import pytest

import symgraph as sg
from symgraph.compiler.execute import region
from symgraph.ops.composites.convolution import Convolution
from symgraph.ops.primitives.windows import Slide


@pytest.fixture
def native(monkeypatch):
    """Fails a test in which NumPy takes over from native code."""
    monkeypatch.setattr(region, "Interpreter", None)


def reference(x, w, dy, slides, groups):
    """The output and both gradients, channels last. Without `dy`, only the output."""
    x, w = x.astype(float), w.astype(float).reshape(*w.shape[:-1], groups, -1)
    padded = np.pad(x, [(0, 0), *(s[3:] for s in slides), (0, 0)])
    counts = [s.positions(n) for s, n in zip(slides, x.shape[1:], strict=False)]
    y, dx, dw = 0, np.zeros_like(padded), np.zeros_like(w)
    for tap in np.ndindex(w.shape[:-3]):
        axes = zip(tap, slides, counts, strict=True)
        at = (..., *(np.s_[t * s.dilation :: s.stride] for t, s, _ in axes), slice(None))
        at_most = (..., *map(slice, counts), slice(None))
        taps = padded[at][at_most].reshape(-1, groups, w.shape[-3])
        y = y + np.einsum("ngc,cgo->ngo", taps, w[tap])
        if dy is not None:
            seeds = dy.reshape(len(taps), groups, -1)
            dw[tap] = np.einsum("ngc,ngo->cgo", taps, seeds)
            dx[at][at_most] += np.einsum("ngo,cgo->ngc", seeds, w[tap]).reshape(len(x), *counts, -1)
    inside = (np.s_[s.before : s.before + n] for s, n in zip(slides, x.shape[1:], strict=False))
    return y.reshape(len(x), *counts, -1), dx[:, *inside], dw.reshape(*w.shape[:-2], -1)


def same(kernel, stride=1, dilation=1):
    return Slide(kernel, stride, dilation, *[dilation * (kernel // 2)] * 2)


CASES = {
    "winograd": ((2, 12, 14, 32), 40, [same(3)] * 2, 1),
    "winograd, odd": ((3, 13, 9, 25), 27, [Slide(3, 1, 1, 0, 2), Slide(3)], 1),
    "winograd, one image": ((1, 47, 50, 32), 24, [same(3)] * 2, 1),
    "pointwise": ((2, 5, 7, 9), 17, [Slide(1)] * 2, 1),
    "pointwise, strided": ((2, 6, 7, 9), 17, [Slide(1, 2)] * 2, 1),
    "stem": ((2, 15, 14, 3), 16, [same(7, 2)] * 2, 1),
    "depthwise": ((2, 50, 40, 20), 20, [same(3), same(5)], 20),
    "depthwise, strided": ((2, 9, 10, 20), 20, [Slide(3, 2, 1, 0, 1)] * 2, 20),
    "multiplier": ((2, 9, 10, 16), 32, [same(3)] * 2, 16),
    "small groups": ((2, 9, 10, 32), 32, [same(3), same(3, 2)], 8),
    "large groups": ((2, 19, 10, 32), 48, [same(3)] * 2, 2),
    "dilated, 1-D": ((3, 70, 8), 9, [same(5, 1, 2)], 1),
    "overpadded": ((1, 20, 8), 8, [Slide(2, 1, 1, 3, 2)], 1),
    "3-D": ((1, 6, 7, 8, 4), 8, [same(3)] * 3, 1),
}


def convolution_graph(x, w, slides, groups, channels_first, is_known=True, is_constant=False):
    """Feeds and results are channels last either way."""
    sd, rank = sg.SameDiff(), x.ndim
    image = sd.placeholder(
        "x", x.shape if is_known else [*[None] * (rank - 1), x.shape[-1]], x.dtype
    )
    weights = (sd.constant if is_constant else sd.var)("w", w)
    if not channels_first:
        return sd, Convolution.of([image, weights], slides, False, groups)
    moved = image.permute([0, rank - 1, *range(1, rank - 1)])
    y = Convolution.of([moved, weights], slides, True, groups)
    return sd, y.permute([0, *range(2, rank), 1])


def arrays(case, dtype=np.float32):
    shape, outward, slides, groups = CASES[case]
    rng = np.random.default_rng(0)
    w = rng.standard_normal((*(s.kernel for s in slides), shape[-1] // groups, outward), dtype)
    x = rng.standard_normal(shape, dtype)
    counts = map(Slide.positions, slides, shape[1:])
    return x, w, rng.standard_normal((len(x), *counts, outward), dtype), slides, groups


def all_three(x, w, dy, *settings):
    sd, y = convolution_graph(x, w, *settings)
    loss = (y * sd.placeholder("dy", y.shape, y.dtype)).sum()
    outputs = [y, sd.grad(sd["x"], of=loss), sd.grad(sd["w"], of=loss)]
    return [*sd.compile(outputs)({"x": x, "dy": dy}).values()]


def assert_close(results, expected, tolerance):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


@pytest.mark.parametrize(
    ("channels_first", "is_known", "dtype"),
    [(True, True, np.float32), (False, True, np.float64), (True, False, np.float32)],
)
@pytest.mark.parametrize("case", CASES)
def test_a_convolution_and_its_gradients(native, case, channels_first, is_known, dtype):
    x, w, dy, *settings = arrays(case, dtype)
    results = all_three(x, w, dy, *settings, channels_first, is_known)
    assert_close(results, reference(x, w, dy, *settings), 16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("case", ["winograd", "depthwise", "small groups"])
def test_constant_weights(native, case):
    x, w, _, *settings = arrays(case)
    sd, y = convolution_graph(x, w, *settings, True, is_constant=True)
    assert_close(sd.compile([y])({"x": x}).values(), reference(x, w, None, *settings)[:1], 2e-6)


@pytest.mark.parametrize("value", [np.inf, np.nan])
@pytest.mark.parametrize("spoilt", range(3))
@pytest.mark.parametrize("case", ["winograd", "depthwise", "small groups"])
def test_what_is_not_finite_spreads_as_in_the_direct_sum(case, spoilt, value):
    *given, slides, groups = arrays(case)
    given[spoilt][0, 0, 0, 1] = value
    with np.errstate(invalid="ignore"):
        expected = reference(*given, slides, groups)
    for result, wanted in zip(all_three(*given, slides, groups, True), expected, strict=True):
        np.testing.assert_allclose(result, wanted, atol=2e-3)


def between(sd, h, kind):
    n, c, height, width = h.shape
    match kind:
        case "group norm":
            return sd.nn.layer_norm(h.reshape((n, 4, c // 4 * height * width))).reshape(h.shape)
        case "pooling":
            settings = {"padding": "same", "data_format": "NCHW"}
            return sd.cnn.avg_pooling2d(sd.cnn.max_pooling2d(h, 3, 2, **settings), 2, 1, **settings)
        case "shuffle":
            groups = h.reshape((n, 2, c // 2, height, width))
            return groups.permute([0, 2, 1, 3, 4]).reshape(h.shape)
        case "split and join":
            return sd.concat([h[:, 5:, ::-1], sd.math.tanh(h[:, :5])], 1)[:, :, 1:, ::2]
        case "gather":
            return sd.gather(h, [0, 0, 1, 4, 3], axis=2)
        case "gates":
            rows = sd.nn.softmax(h.reshape((n, c, height * width))).reshape(h.shape)
            return h * sd.nn.sigmoid(h.mean((2, 3), keepdims=True)) + rows * h.max(1, keepdims=True)
        case "uneven reshape":
            return (
                h.reshape((n, c * height, width))
                .reshape((n, height, c, width))
                .permute([0, 2, 1, 3])
            )


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize(
    "kind",
    ["group norm", "pooling", "shuffle", "split and join", "gather", "gates", "uneven reshape"],
)
def test_ops_between_convolutions_agree_with_the_interpreter(native, kind, is_known):
    rng, sd = np.random.default_rng(0), sg.SameDiff()
    data = rng.standard_normal((2, 12, 7, 10))
    x = sd.placeholder("x", data.shape if is_known else (None, 12, None, None), "float64")
    w = sd.var("w", rng.standard_normal((3, 3, 12, 12)) / 10)
    h = between(sd, Convolution.of([x, w], [same(3)] * 2, True, 1), kind)
    y = Convolution.of([h, w], [same(3)] * 2, True, 1)
    outputs = [h, y, *sd.grad([x, w], of=(y * y).sum())]
    expected = sd.output({x: data}, outputs).values()
    assert_close(sd.compile(outputs)({x: data}).values(), expected, 1e-12)


@pytest.mark.parametrize("channels_first", [True, False])
@pytest.mark.parametrize("case", ["winograd", "depthwise", "large groups"])
def test_inference_batch_norm_is_folded_into_the_weights(native, case, channels_first):
    x, w, _, slides, groups = arrays(case)
    mean, variance, gamma, beta = np.random.default_rng(1).uniform(1, 2, (4, w.shape[-1]))
    sd = sg.SameDiff()
    data = np.moveaxis(x, -1, 1) if channels_first else x
    y = Convolution.of(
        [sd.placeholder("x", data.shape), sd.constant("w", w)], slides, channels_first, groups
    )
    given = (sd.constant(None, v.astype(np.float32)) for v in (mean, variance, gamma, beta))
    function = sd.compile(
        [sd.nn.batch_norm(y, *given, axis=1 if channels_first else -1, epsilon=0)]
    )
    expected = (reference(x, w, None, slides, groups)[0] - mean) / variance**0.5 * gamma + beta
    expected = np.moveaxis(expected, -1, 1) if channels_first else expected
    assert_close(function({"x": data}).values(), [expected], 2e-6)
    assert "subtract" not in function.explain({"x": data})


def test_a_convolution_in_a_loop(native):
    x, w, _, slides, groups = arrays("winograd")
    w = w[..., :32] / 17
    sd = sg.SameDiff()
    weights = sd.var("w", w)

    def step(h, _):
        return Convolution.of([h, weights], slides, False, 1), h.sum()

    last, _ = sd.scan(step, sd.placeholder("x", x.shape), sd.range(3))
    expected = x
    for _ in range(3):
        expected = reference(expected, w, None, slides, groups)[0]
    assert_close(sd.compile([last])({"x": x}).values(), [expected], 2e-6)


def test_one_image_and_several_take_turns(native):
    x, w, _, *settings = arrays("winograd, odd")
    sd, y = convolution_graph(x, w, *settings, True, is_known=False)
    function = sd.compile([y])
    for batch in (x[:1], x, x[1:2], x[:2]):
        assert_close(
            function({"x": batch}).values(), reference(batch, w, None, *settings)[:1], 2e-6
        )
