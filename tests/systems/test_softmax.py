"""Softmax and the cross-entropies: axis rules, extreme logits, weights and bad labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import symgraph as sg
from tests.systems.recordings import placeholders

INF, LN2 = np.inf, np.log(2)


def value_and_slope(run, logits, define, dtype="float64"):
    sd = sg.SameDiff()
    [z], feeds = placeholders(sd, z=np.array(logits, dtype))
    value = define(sd, z)
    return run(sd, feeds, [value, sd.grad(z, value.sum())]).values()


def dense(labels, **options):
    return lambda sd, z: sd.loss.softmax_cross_entropy(np.array(labels, z.dtype), z, **options)


def sparse(labels, **options):
    return lambda sd, z: sd.loss.sparse_softmax_cross_entropy(np.array(labels), z, **options)


@pytest.mark.parametrize(("flatten", "axes"), [(False, 1), (True, (1, 2))])
def test_both_axis_rules(flatten, axes, run):
    sd = sg.SameDiff()
    data, weights = np.random.default_rng(0).normal(size=(2, 2, 3, 4))
    z = sd.placeholder("z", ("batch", None, 4), "float64")
    p, logs = sd.nn.softmax(z, -2, flatten=flatten), sd.nn.log_softmax(z, 1, flatten=flatten)
    results = run(sd, {z: data}, [p, logs])
    assert_allclose(results[p.name], special.softmax(data, axes))
    assert_allclose(results[logs.name], special.log_softmax(data, axes))
    sd.set_loss_variables(((p + logs) * weights).sum())
    assert sg.check_gradients(sd, {z: data}) < 1e-7


@pytest.mark.parametrize(
    ("logits", "define", "loss", "slope"),
    [
        ([1e8, 1e8], dense([1, 0]), LN2, [-0.5, 0.5]),
        ([1e8, 1e8], sparse(0), LN2, [-0.5, 0.5]),
        ([0, 1000], lambda sd, z: -sd.math.log(sd.nn.softmax(z)[0]), 1000, [-1, 1]),
        ([0, 0, -INF], dense([1, 0, 0]), LN2, [-0.5, 0.5, 0]),
        ([0, 0, -INF], sparse(0), LN2, [-0.5, 0.5, 0]),
        ([0, 0], dense([2, 1]), 3 * LN2, [-0.5, 0.5]),
        ([0, 0], lambda sd, z: 3 * sparse(0)(sd, z), 3 * LN2, [-1.5, 1.5]),
        (
            [[0, 0], [-INF, -INF]],
            lambda sd, z: sd.nn.softmax(z)[0, 0],
            0.5,
            [[0.25, -0.25], [0, 0]],
        ),
        ([[0, 0], [-INF, -INF]], sparse([0, 1], weights=[1, 0]), LN2, [[-0.5, 0.5], [0, 0]]),
        ([[0, 0], [0, 5]], sparse([0, 1], weights=[0, 0]), 0, np.zeros((2, 2))),
        (np.zeros((0, 2)), sparse(np.zeros(0, int)), 0, np.zeros((0, 2))),
        (
            [0, np.log(3)],
            lambda sd, z: sd.loss.softmax_cross_entropy(sd.nn.softmax(z), z),
            0.5623351,
            [0.2059898, -0.2059898],
        ),
    ],
)
def test_difficult_losses(logits, define, loss, slope, run):
    results = value_and_slope(run, logits, define, "float32")
    for result, expected in zip(results, (loss, slope), strict=True):
        assert_allclose(result, np.array(expected, "float32"), rtol=1e-6, strict=True)


def test_a_masked_row_is_zeros_but_a_nan_stays(run):
    sd = sg.SameDiff()
    [z], feeds = placeholders(sd, z=np.array([[-INF, -INF], [np.nan, 0]]))
    p, total = run(sd, feeds, [sd.nn.softmax(z), sd.math.log_sum_exp(z, 1)]).values()
    assert_array_equal(p, [[0, 0], [np.nan, np.nan]])
    assert_array_equal(total, [-INF, np.nan])


@pytest.mark.parametrize(
    ("kind", "labels"), [(sparse, [[0, 0]]), (dense, [[[1, 1], [0, 0], [0, 0]]])]
)
def test_smoothing_counts_the_classes_on_their_own_axis(kind, labels, run):
    logits = np.array([[[2.0, 2], [0, 0], [0, 0]]])
    define = kind(labels, label_smoothing=0.1, axis=1, reduction=sg.LossReduce.NONE)
    losses, slope = value_and_slope(run, logits, define)
    assert_allclose(losses, [[0.3728781] * 2], rtol=1e-6)
    assert_allclose(slope, special.softmax(logits, 1) - (0.9 * (logits == 2) + 0.1 / 3))


@pytest.mark.parametrize(
    ("reduction", "factor"),
    [("NONE", [3, 0, 1]), ("SUM", 4), ("MEAN_BY_WEIGHT", 1), ("MEAN_BY_NONZERO_WEIGHT_COUNT", 2)],
)
def test_reductions(reduction, factor, run):
    define = sparse([0, 1, 0], weights=[3, 0, 1], reduction=sg.LossReduce[reduction])
    loss, _ = value_and_slope(run, np.zeros((3, 2)), define)
    assert_allclose(loss, np.multiply(factor, LN2))


@pytest.mark.parametrize("weight", [1e-9, 1e5])
def test_a_scalar_weight_beyond_float16(weight, run):
    define = sparse([0], weights=weight, reduction=sg.LossReduce.MEAN_BY_WEIGHT)
    loss, slope = value_and_slope(run, [[0, 0]], define, "float16")
    assert loss == np.float16(LN2)
    assert_array_equal(slope, [[-0.5, 0.5]])


@pytest.mark.parametrize("define", [dense([1, 0]), sparse(0)])
def test_hessian(define, run):
    _, row = value_and_slope(run, [0, 0], lambda sd, z: sd.grad(z, define(sd, z))[0])
    assert_allclose(row, [0.25, -0.25])


@pytest.mark.parametrize("label", [3, -1])
@pytest.mark.parametrize("wanted", ["loss", "gradient"])
def test_a_label_out_of_range_is_named(label, wanted, run):
    sd = sg.SameDiff()
    (labels, z), feeds = placeholders(sd, labels=np.array([0, label]), z=np.zeros((2, 3)))
    loss = sd.loss.sparse_softmax_cross_entropy(labels, z)
    with pytest.raises(sg.OutOfRangeError, match=f"label {label}"):
        run(sd, feeds, [loss if wanted == "loss" else sd.grad(z, loss)])


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (dense([1, 0, 0]), r"\(3,\).*\(3, 1\)"),
        (sparse([[0], [0], [0]]), r"\(3, 1\).*expected \(3,\)"),
        (sparse([0, 0, 0], weights=np.ones((3, 1))), r"\(3, 1\).*\(3,\)"),
        (sparse([0.0, 0.0, 0.0]), "must be integer"),
        (sparse([0, 0, 0], label_smoothing=2), "label_smoothing"),
        (sparse([0, 0, 0], reduction="sum"), "sg.LossReduce"),
    ],
)
def test_bad_arguments_change_nothing(define, message):
    sd = sg.SameDiff()
    z = sd.placeholder("z", (3, 1))
    with pytest.raises(sg.SymgraphError, match=message):
        define(sd, z)
    assert sd.variables == [z]
