"""What a selection leaves out reaches no gradient, however the formula is spelled."""

import numpy as np
import pytest
from scipy.special import expit

import symgraph as sg


class Sine(sg.DynamicCustomOp):
    def __init__(self, x):
        super().__init__([x])

    def calculateOutputDataTypes(self, dtypes):
        return [dtypes[0]]

    def calculateOutputShape(self, shapes):
        return [shapes[0]]

    def exec(self, x):
        return [np.sin(x)]

    def doDiff(self, grads):
        return [grads[0] * self.sd.math.cos(self.arg())]


class FlippedSquare(Sine):
    """Its backward pass is a kernel too, and moves elements."""

    def exec(self, x):
        return [x[::-1] ** 2]

    def doDiff(self, grads):
        return [FlippedSquareBackward(self.arg(), grads[0]).outputVariable()]


class FlippedSquareBackward(Sine):
    def __init__(self, x, grad):
        sg.DynamicCustomOp.__init__(self, [x, grad])

    def exec(self, x, grad):
        return [2 * x * grad[::-1]]


class SafeRoot(sg.Composite):
    def __init__(self, x, w):
        super().__init__([x, w])

    def decompose(self, x, w):
        return [self.sd.where(x > 0, (self.sd.math.sqrt(x)[:, None] @ w[None, None])[:, 0], 0)]


def looped(sd, r, w):
    return sd.while_loop([0, r], lambda n, v: n < 1, lambda n, v: [n + 1, v * w])[1]


def normalised(sd, r, w):
    return sg.BatchNormalization(epsilon=0)((r * w)[:, None])[:, 0]


# Each is `r * w`, for a vector `r` and a scalar `w`.
PRODUCTS = {
    "plain": lambda sd, r, w: r * w,
    "dropout": lambda sd, r, w: sd.nn.dropout(r * w, 0.5),
    "batch norm": normalised,
    "matmul": lambda sd, r, w: r[:, None] @ w[None],
    "matmul from the left": lambda sd, r, w: w[None] @ r[None],
    "batched matmul": lambda sd, r, w: (r[:, None, None] @ w[None, None])[:, 0, 0],
    "einsum": lambda sd, r, w: sd.einsum("ij,j->i", r[:, None], w[None]),
    "convolution": lambda sd, r, w: sd.cnn.conv1d(r[None, None], w[None, None, None])[0, 0],
    "branch": lambda sd, r, w: sd.if_cond(w > 0, lambda: r * w, lambda: r),
    "while": looped,
    "scan over it": lambda sd, r, w: sd.scan(lambda c, v: (None, v * w), None, r)[1],
    "scan that captures it": lambda sd, r, w: sd.scan(
        lambda c, _: (c + r * w / 2, None), sd.zeros_like(r), length=2
    )[0],
    "solve for columns": lambda sd, r, w: sd.linalg.solve(1 / w[None, None], r[None])[0],
    "solve a batch": lambda sd, r, w: sd.linalg.solve(1 / r[:, None, None], w[None])[:, 0],
    "inverse": lambda sd, r, w: sd.linalg.matrix_inverse(1 / (r * w)[:, None, None])[:, 0, 0],
    "determinant": lambda sd, r, w: sd.linalg.matrix_determinant((r * w)[:, None, None]),
    "scatter_mul": lambda sd, r, w: sd.scatter_mul(sd.ones_like(r) * w, [0, 1], r),
    "scatter_max": lambda sd, r, w: sd.scatter_max(sd.zeros_like(r), [0, 1], r * w),
    "prod": lambda sd, r, w: sd.stack([r, sd.ones_like(r) * w], 1).prod(1),
    "cumprod": lambda sd, r, w: sd.cumprod(r, 0) * w,
    "a user's rule": lambda sd, r, w: sd.math.asin(Sine(r / 4).outputVariable()) * 4 * w,
}
SELECTIONS = {
    "where": lambda sd, x, y: sd.where(x > 0, y, 0),
    "slice": lambda sd, x, y: y[:1],
    "gather": lambda sd, x, y: y[[0]],
    "mask": lambda sd, x, y: y[x > 0],
}


def root_problem(size=2):
    sd = sg.SameDiff()
    x, w = sd.placeholder("x", (size,), "float64"), sd.var("w", np.array(3.0))
    return sd, x, w, sd.math.sqrt(x)


@pytest.mark.parametrize("size", [2, "n"])
@pytest.mark.parametrize("product", PRODUCTS)
def test_every_spelling_of_a_product(run, product, size):
    sd, x, w, r = root_problem(size)
    y = PRODUCTS[product](sd, r, w)
    outputs = []
    for select in SELECTIONS.values():
        slopes = sd.grad([x, w], of=select(sd, x, y).sum())
        outputs += [*slopes, sd.grad(x, of=slopes[0].sum() + slopes[1])]
    results = run(sd, {x: [4, -4]}, outputs).values()
    # The loss is w * sqrt(x[0]).
    expected = [[3 / 4, 0], 2, [-3 / 32 + 1 / 4, 0]] * len(SELECTIONS)
    for actual, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-12)


@pytest.mark.parametrize("product", PRODUCTS)
def test_a_nan_that_is_chosen_still_shows(product):
    sd, x, w, r = root_problem()
    loss = sd.where(x < 0, PRODUCTS[product](sd, r, w), 0).sum()
    assert np.isnan(sd.grad(x, of=loss).eval({x: [4, -4]})[1])


def test_a_users_backward_kernel(run):
    sd, x, _, r = root_problem(3)
    y = FlippedSquare(r).outputVariable()
    slopes = [sd.grad(x, of=sd.where(keep, y, 0).sum()) for keep in (x[::-1] > 0, x[::-1] < 5)]
    kept, spoiled = run(sd, {x: [4, 9, -4]}, slopes).values()
    np.testing.assert_allclose(kept, [1, 1, 0])
    np.testing.assert_allclose(spoiled, [1, 0, np.nan])


def test_a_where_inside_a_composite(run):
    sd, x, w, _ = root_problem()
    by_x, by_w = run(sd, {x: [4, -4]}, sd.grad([x, w], of=SafeRoot.of(x, w).sum())).values()
    assert by_x.tolist() == [0.75, 0] and by_w == 2


@pytest.mark.parametrize(
    "define",
    [
        lambda sd, x, r: sd.scan(lambda c, v: (c + sd.where(v[0] > 0, v[1], 0), None), 0.0, [x, r])[
            0
        ],
        lambda sd, x, r: sd.scan(
            lambda c, _: (c + sd.where(x > 0, r, 0).sum(), None), 0.0, length=1
        )[0],
        lambda sd, x, r: sum(
            sd.if_cond(x[i] > 0, lambda i=i: r[i], lambda: x[0] * 0) for i in (0, 1)
        ),
        lambda sd, x, r: r[0] + sd.while_loop(0.0, lambda c: c > 1, lambda c: c + r[1]),
        lambda sd, x, r: sd.scan(lambda c, _: (sd.math.sqrt(-c), c), r[0], length=1)[1].sum(),
        lambda sd, x, r: sd.cnn.conv1d(r[None, None], np.ones((1, 1, 1)), stride=2).sum(),
        lambda sd, x, r: sd.scan(lambda c, v: (c + v, c), 0.0, r)[1].sum(),
        lambda sd, x, r: sd.scan(lambda c, v: (c * v, c), 1.0, r)[1].sum(),
        lambda sd, x, r: sd.scan(lambda c, v: (c + sd.math.sqrt(v), c), 0.0, x)[1].sum(),
        lambda sd, x, r: sd.cumsum(r, exclusive=True).sum(),
        lambda sd, x, r: sd.cumprod(r, exclusive=True).sum(),
        lambda sd, x, r: sd.cumsum(r[::-1], exclusive=True, reverse=True).sum(),
        lambda sd, x, r: sd.cumprod(r[::-1], exclusive=True, reverse=True).sum(),
        lambda sd, x, r: r[0] + sd.cumsum(r[1:], exclusive=True).sum(),
        lambda sd, x, r: sd.linalg.triangular_solve(sd.stack([r, [0.0, 1.0]]), [-4.0, 0.0]).sum(),
    ],
)
def test_what_a_body_or_a_stride_leaves_out(run, define):
    sd, x, _, r = root_problem()
    [slope] = run(sd, {x: [4, -4]}, [sd.grad(x, of=define(sd, x, r))]).values()
    assert slope.tolist() == [0.25, 0]


def test_a_relu_stops_an_infinite_slope_behind_a_product(run):
    sd, x, w, r = root_problem()
    loss = sd.nn.relu(r[:, None] @ w[None] - 1).sum()
    [slope] = run(sd, {x: [4, 0]}, [sd.grad(x, of=loss)]).values()
    assert slope.tolist() == [0.75, 0]


def test_a_weight_of_zero_drops_a_row_of_nans(run):
    sd = sg.SameDiff()
    w = sd.var("w", np.array([2.0]))
    loss = sd.loss.mean_squared_error([0.0, 0.0], np.array([[3.0], [np.nan]]) @ w, [1.0, 0.0])
    [slope] = run(sd, {}, [sd.grad(w, of=loss)]).values()
    assert slope.tolist() == [36]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("hiding", ["keys", "both", "causal"])
def test_padding_under_multi_head_attention(run, hiding, bad):
    """The gradients are those of the sequence without its padding."""
    random = np.random.default_rng(0)
    data, weights = random.normal(size=(1, 3, 4)), random.normal(size=(4, 4, 4))

    def slopes(rows, valid):
        sd = sg.SameDiff()
        x, ws = sd.var("x", rows), [sd.var(None, w) for w in weights]
        mask = {"keys": valid[:, None], "both": valid[:, None] & valid[..., None]}.get(hiding)
        y = sd.nn.multi_head_dot_product_attention(
            x, x, x, *ws, mask, heads=2, causal=hiding == "causal"
        )
        y = y if hiding == "both" else sd.where(valid[..., None], y, 0)
        by_x, *by_weights = run(sd, {}, sd.grad([x, *ws], of=(y * y).sum())).values()
        assert not by_x[:, 3:].any()
        return [by_x[:, :3], *by_weights]

    padded = np.concatenate([data, np.full((1, 2, 4), bad)], 1)
    pairs = slopes(padded, np.arange(5)[None] < 3), slopes(data, np.ones((1, 3), bool))
    for actual, expected in zip(*pairs, strict=True):
        np.testing.assert_allclose(actual, expected, 1e-9, 1e-12)


@pytest.mark.parametrize(
    "define, slope",
    [
        (lambda sd, r, w: sd.loss.mean_squared_error(1.0, r, w), 2),
        (lambda sd, r, w: sd.loss.absolute_difference(1.0, r, w > 0), 1),
        (lambda sd, r, w: sd.loss.l2_loss(r, w, reduction=sg.LossReduce.NONE).sum(), 2),
        (lambda sd, r, w: sd.loss.sigmoid_cross_entropy([0, -1], r, ignore_label=-1), expit(2)),
        (
            lambda sd, r, w: sd.loss.sparse_softmax_cross_entropy(
                [0, -1], sd.stack([r, 2 * r], 1), ignore_label=-1
            ),
            expit(2),
        ),
        (
            lambda sd, r, w: sd.loss.sparse_softmax_cross_entropy(
                [0, 1], sd.stack([r, 2 * r], 1), class_weights=w
            ),
            expit(2),
        ),
    ],
)
def test_a_weight_of_zero_stops_an_infinite_slope(run, define, slope):
    sd, x, _, r = root_problem()
    w = sd.placeholder("weights", (2,), "float64")
    [result] = run(sd, {x: [4, 0], w: [1, 0]}, [sd.grad(x, of=define(sd, r, w))]).values()
    np.testing.assert_allclose(result, [slope / 4, 0])


@pytest.mark.parametrize("kind, at_zero", [("var", 3), ("constant", np.nan)])
def test_slopes_by_a_weight_of_zero(run, kind, at_zero):
    sd = sg.SameDiff()
    x, w = sd.var("x", [2.0, 3.0]), getattr(sd, kind)("w", [1.0, 0.0])
    loss = sd.loss.l2_loss(x, w)
    outputs = [sd.grad(w, of=loss), sd.grad(w, of=sd.grad(x, of=loss).sum())]
    np.testing.assert_array_equal([*run(sd, {}, outputs).values()], [[2, 4.5], [2, at_zero]])


@pytest.mark.parametrize(
    "name, shape, part",
    [
        *(("qr", shape, part) for shape in [(2, 2), (3, 2), (2, 3)] for part in (0, 1)),
        *(("lu", (3, 3), part) for part in (1, 2)),
        *(("svd", shape, part) for shape in [(3, 2), (2, 3)] for part in (0, 1, 2)),
        ("lstsq", (3, 2), slice(None)),
    ],
)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_in_a_batch(run, name, shape, part, bad):
    sd = sg.SameDiff()
    w = sd.var("w", np.random.default_rng(0).normal(size=shape))

    def define(x):
        return getattr(sd.linalg, name)(x, *[np.ones((3, 1))] * (name == "lstsq"))[part]

    batch, alone = define(w + np.array([0, bad])[:, None, None]), define(w)
    sd.set_loss_variables(sd.math.exp(alone).sum())
    sg.check_gradients(sd)
    outputs = [batch, alone, sd.grad(w, of=sd.math.exp(batch[0]).sum()), sd.grad(w)]
    both, first, slope, expected = run(sd, {}, outputs).values()
    assert np.isnan(both[1]).any()
    np.testing.assert_allclose(both[0], first, atol=1e-12)
    np.testing.assert_allclose(slope, expected, atol=1e-12)


@pytest.mark.parametrize("size", [3, "n"])
@pytest.mark.parametrize("options", [{"causal": True}, {"mask": np.tri(3, dtype=bool)[None]}])
def test_attention_stops_the_slope_of_a_row_that_only_other_queries_see(run, options, size):
    sd = sg.SameDiff()
    x = sd.placeholder("x", (2, size, 1), "float64")
    r = sd.math.sqrt(x)
    y = sd.nn.dot_product_attention(x * 0, r, r, **options)  # each query takes a plain mean
    loss = y[0, 1].sum() + y[1, 0].sum()
    [slope] = run(sd, {x: [[[4], [1], [0]], [[4], [0], [0]]]}, [sd.grad(x, of=loss)]).values()
    assert slope[..., 0].tolist() == [[0.125, 0.25, 0], [0.25, 0, 0]]
