"""Activations, losses, layer norm and attention at the points where they are hard."""

import numpy as np
import pytest
from scipy import special

import symgraph as sg

NONE = sg.LossReduce.NONE


@pytest.mark.parametrize(
    "activation",
    [
        lambda sd, x: sd.nn.gelu(x),
        lambda sd, x: sd.nn.gelu(x, approximate=True),
        lambda sd, x: sd.nn.swish(x),
    ],
)
def test_gates_at_extremes(check, activation):
    data = [-np.inf, -1e30, 0, 1e30, np.inf]
    check(activation, data, [0, 0, 0, 1e30, np.inf], [0, 0, 0.5, 1, 1], "float32")


def test_elu_does_not_overflow(check):
    check(lambda sd, x: sd.nn.elu(x), [-1e4, 0, 1e4], [-1, 0, 1e4], [0, 1, 1])


def test_softsign_keeps_a_small_slope(check):
    check(lambda sd, x: sd.nn.softsign(x), [9999], [0.9999], [1e-8], "float32")


def test_sigmoid_cross_entropy_at_extreme_logits(check):
    def loss(sd, x):
        return sd.loss.sigmoid_cross_entropy(1.0, x, reduction=NONE)

    tail = np.exp(-20)
    check(loss, [-1e30, 20, np.inf], [1e30, tail, 0], [-1, -tail, 0], "float32")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sigmoid_cross_entropy", 0.25), ("huber_loss", 1), ("mean_squared_error", 2)],
)
def test_curvature_at_zero(sd, run, name, expected):
    x = sd.var("x", 0.0)
    curvature = sd.grad(x, of=sd.grad(x, of=getattr(sd.loss, name)(0.0, x)))
    assert run(sd, {}, [curvature])[curvature.name] == pytest.approx(expected)


def test_a_mean_of_squares_fits_float16(check):
    check(lambda sd, x: sd.loss.mean_squared_error(0, x), [300, 0, 0, 0], 22500, dtype="float16")


def test_a_zero_weight_drops_a_missing_label(check):
    def loss(sd, x):
        return sd.loss.mean_squared_error([1, np.nan], x, [1.0, 0.0])

    check(loss, [3, 5], 4, [4, 0])


def test_both_shapes_are_named(sd):
    with pytest.raises(sg.ShapeError, match=r"labels of shape \(3, 1\).*shape \(3,\)"):
        sd.loss.mean_squared_error(np.ones((3, 1)), np.ones(3))


def test_class_weights_and_an_ignored_label(check):
    def loss(sd, x):
        return sd.loss.sparse_softmax_cross_entropy(
            [1, -100, 0],
            x,
            class_weights=[1.0, 3.0],
            ignore_label=-100,
            reduction=sg.LossReduce.MEAN_BY_WEIGHT,
        )

    logits = np.array([[0.5, 1], [np.nan, 0], [2, -1]])
    p = special.softmax(logits, 1)
    slope = [0.75 * (p[0] - [0, 1]), [0, 0], 0.25 * (p[2] - [1, 0])]
    check(loss, logits, -0.75 * np.log(p[0, 1]) - 0.25 * np.log(p[2, 0]), slope)


def test_class_weights_of_one_hot_labels(check):
    def loss(sd, x):
        return sd.loss.softmax_cross_entropy(np.eye(2), x, class_weights=[1.0, 3.0], reduction=NONE)

    check(loss, np.zeros((2, 2)), np.log([2, 8]))


def test_every_label_ignored(check):
    def loss(sd, x):
        return sd.loss.sigmoid_cross_entropy([-1.0, -1.0], x, ignore_label=-1)

    check(loss, [1, 2], 0, [0, 0])


def test_layer_norm_far_from_zero(check):
    data = [[2**24 - 1, 2**24], [1e30, 1e30]]
    edge = 0.5 / np.sqrt(0.25 + 1e-5)
    check(lambda sd, x: sd.nn.layer_norm(x), data, [[-edge, edge], [0, 0]], dtype="float32")


def test_a_query_that_sees_no_key(check):
    def attention(sd, x):
        return sd.nn.dot_product_attention(x, x, x, [[False, False], [True, False]])

    check(attention, [[1e3], [-1e3]], [[0], [1e3]], [[1], [0]])
