"""Formulas written the obvious way, at the points where they are hard. Values are derived."""

from functools import reduce
from operator import add

import numpy as np
import pytest
from numpy import inf, log, nan

import symgraph as sg


def cases(*rows):
    return pytest.mark.parametrize("case", rows, ids=[str(i) for i in range(len(rows))])


def normalised(sd, x, gamma=None, epsilon=1e-5):
    return sd.nn.batch_norm(x, *sd.math.moments(x, 0), gamma, epsilon=epsilon)


def by_hand(sd, x):
    return sd.math.exp(x - x.max()) / sd.math.exp(x - x.max()).sum()


def entropy(labels, **options):
    return lambda s, x: s.loss.softmax_cross_entropy(np.asarray(labels, x.dtype), x, **options)


SPREAD = [[-1.3416354], [-0.4472118], [0.4472118], [1.3416354]]
FIRST = np.array([1.0, 0.0])


@cases(
    (normalised, 10000 + np.arange(4)[:, None], SPREAD, None, "float32"),
    (lambda s, x: s.math.moments(x)[1], 10000 + np.arange(4), 1.25, None, "float32"),
    (normalised, np.full((100, 2), 1e10), 0, None, "float32"),
    (normalised, np.full((7, 2), 12345.678), 0, None, "float32"),
    (lambda s, x: normalised(s, x) * np.arange(3), [[1, 2, 3]], 0, 0),
    (normalised, [[-300], [300]], [[-1], [1]], None, "float16"),
    (normalised, [[-300], [300]] * 35000, [[-1], [1]] * 35000, None, "float16"),
    (lambda s, x: normalised(s, x, epsilon=1e-8)[1], [[-0.001], [0.001]], 0.9950372),
    (lambda s, x: normalised(s, x, 2.0)[0], [[1], [2], [4]], -2.138083,
     [[0.4581646], [-0.68724], [0.2290754]]),
    (lambda s, x: s.nn.batch_norm(x, FIRST[::-1] * 10, 1.0, epsilon=0, axis=1).reshape((8,)),
     np.arange(8).reshape(1, 2, 2, 2), [0, 1, 2, 3, -6, -5, -4, -3], 1),
    (lambda s, x: s.math.sqrt(s.math.moments(x)[1]), [3, 3, 3], 0, 0),
    (lambda s, x: s.math.moments(x)[1] ** 0.5, [1, 5], 2, [-0.5, 0.5]),
    (lambda s, x: s.math.sqrt(((x - x.mean()) ** 2).mean()), [3, 3], 0, 0),
)  # fmt: skip
def test_batch_norm(check, case):
    check(*case)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@cases(
    lambda s, x: s.nn.softmax(x)[0],
    lambda s, x: s.nn.softmax(x).reshape((1, -1))[0, 0],
    lambda s, x: s.nn.softmax(x).cast_to("float64")[0],
    lambda s, x: s.concat([s.nn.softmax(x), x], 0)[0],
    lambda s, x: s.where(x < 1, s.nn.softmax(x), 1)[0],
    lambda s, x: (s.nn.softmax(x) * FIRST).sum(),
    lambda s, x: (s.one_hot(s.argmin(x), 2) * s.nn.softmax(x)).sum(),
    lambda s, x: s.nn.softmax(x)[:1].mean(),
    lambda s, x: by_hand(s, x)[0],
)
def test_log_of_a_vanishing_probability(check, case, dtype):
    check(lambda s, x: -s.math.log(case(s, x)), [0, 1000], 1000, [-1, 1], dtype)


@cases(
    (entropy([1, 0]), [1e8, 1e8], log(2), [-0.5, 0.5], "float32"),
    (entropy([1, 0, 0]), [0, 0, -inf], log(2), [-0.5, 0.5, 0]),
    (lambda s, x: -(np.eye(3)[0] * s.math.log(s.nn.softmax(x))).sum(), [0, 0, -inf], log(2),
     [-0.5, 0.5, 0]),
    (lambda s, x: (-s.nn.log_softmax(x) * s.nn.softmax(x)).sum(), [0, 0, -inf], log(2), 0),
    (lambda s, x: (FIRST * s.nn.log_softmax(x)).sum(), [0, nan], nan, nan),
    (lambda s, x: s.math.log((s.nn.softmax(x) * np.array([3, -1])).sum()), [0, 0], 0, [1, -1]),
    (lambda s, x: s.nn.softmax(x)[0, 0], [[0, 0], [-inf, -inf]], 0.5, [[0.25, -0.25], [0, 0]]),
    (lambda s, x: s.math.log_sum_exp(x), [-inf, -inf], -inf),
    (by_hand, [-inf, -inf], 0, 0),
    (lambda s, x: s.nn.softmax(x), [0, nan], nan),
    (entropy([[[1, 1], [0, 0], [0, 0]]], axis=1, label_smoothing=0.1),
     [[[2, 2], [0, 0], [0, 0]]], 0.3728781),
    (entropy([3, 1]), [0, 0], 4 * log(2), [-1, 1]),
    (lambda s, x: 3 * entropy([1, 0])(s, x), [0, 0], 3 * log(2), [-1.5, 1.5]),
    (lambda s, x: s.grad(x, of=entropy([1, 0])(s, x))[0], [0, 0], -0.5, [0.25, -0.25]),
    (lambda s, x: s.loss.softmax_cross_entropy(s.nn.softmax(x), x), [0, log(3)], None,
     [0.2059898, -0.2059898]),
)  # fmt: skip
def test_softmax_and_losses(check, case):
    check(*case)


@cases(
    (lambda s, x: s.where(x >= 0, x, s.math.sqrt(-x)), [4, -4], [4, 2], [1, -0.25]),
    (lambda s, x: s.where(x < 2000, x, s.math.exp(x)), 1000, 1000, 1),
    (lambda s, x: s.where(x < 0, s.math.sqrt(x), x), -1, nan, nan),
    (lambda s, x: s.where(x > 0, x * s.math.log(x), 0), [0, 1], 0, [0, 1]),
    (lambda s, x: s.grad(x, of=s.where(x > 0, x * s.math.log(x), 0).sum()), [0, 1], [0, 1], [0, 1]),
    (lambda s, x: s.nn.relu(s.math.log(x)), [0, 2], [0, log(2)], [0, 0.5]),
    (lambda s, x: s.where(FIRST > 0, np.array([[1, 2], [nan, inf]]) @ x, 0), [1, 1], [3, 0],
     [1, 2]),
    (lambda s, x: s.where(FIRST > 0, np.array([[nan, 2], [1, 1]]) @ x, 0), [1, 1], [nan, 0],
     [nan, 2]),
    (lambda s, x: s.where(FIRST[:, None] > 0, s.math.sqrt(x) @ np.ones((1, 2)), 0), [[4], [-1]],
     [[2, 2], [0, 0]], [[0.5], [0]]),
    (lambda s, x: s.where(FIRST > 0, normalised(s, x, epsilon=0), 0), [[1, 5], [3, 5]],
     [[-1, 0], [1, 0]], 0),
    (lambda s, x: s.where(FIRST[:, None] > 0,
                          s.nn.batch_norm(np.array([[2], [nan]]), 0.0, 1.0, x, epsilon=0), 0),
     [3], [[6], [0]], [2]),
    (lambda s, x: (x ** np.arange(3.0)).sum(), 0, 1, 1),
    (lambda s, x: 0**x, 2, 0, 0),
    (lambda s, x: s.grad(x, of=x[0] ** x[1])[0], [4, 0], 0, [0, 0.25]),
    (lambda s, x: s.grad(x, of=x[0] ** x[1])[1], [4, 0], log(4), [0.25, log(4) ** 2]),
    (lambda s, x: s.norm2(x), [0, 0], 0, 0),
    (lambda s, x: s.norm2(x) ** 2, [0, 0], 0, 0),
    (lambda s, x: x / s.norm2(x), [3e30, 4e30], [0.6, 0.8], None, "float32"),
    (lambda s, x: x / s.norm2(x), [3e-30, 4e-30], [0.6, 0.8], None, "float32"),
    (lambda s, x: x.max(), [3, 3, 1], 3, [0.5, 0.5, 0]),
    (lambda s, x: s.math.max(x, x), 2, 2, 1),
    (lambda s, x: s.nn.softplus(x), 0, log(2), 0.5),
    (lambda s, x: s.nn.sigmoid(x), -100, 0, 0, "float32"),
    (lambda s, x: s.math.log(s.nn.sigmoid(x)), -200, -200, 1, "float32"),
    (lambda s, x: s.math.log(1 + s.math.exp(x)), 200, 200, 1, "float32"),
    (lambda s, x: s.math.log(1 - 1 / (s.math.exp(-x) + 1)), 200, -200, -1, "float32"),
    (lambda s, x: s.math.log(1 - s.math.tanh(x) ** 2), [0, 0.5, -50],
     -2 * log(np.cosh([0, 0.5, -50])), -2 * np.tanh([0, 0.5, -50])),
    (lambda s, x: s.gather(x, [0, 0, 2, -1]) * np.arange(1, 5), [1, 1, 1], [1, 2, 3, 4], [3, 0, 7]),
    (lambda s, x: x.prod(), [2, 0, 5], 0, [0, 10, 0]),
    (lambda s, x: s.cumprod(x, 0), [2, 0, 5], [2, 0, 0], [1, 12, 0]),
    (lambda s, x: s.grad(x, of=x.prod())[0], [0, 0, 5], 0, [0, 5, 0]),
    (lambda s, x: s.math.log(x.max() * x.mean() * 0.5), [2, 2], log(2), 0.5, "float32"),
)  # fmt: skip
def test_gradients(check, case):
    check(*case)


@cases(
    (lambda s, x: -s.math.log((1 - x) + 1e-9), 1, 20.723267, None, "float32"),
    (lambda s, x: x * 0, [inf, nan], nan),
    (lambda s, x: s.math.sqrt(x**2), -3, 3, -1),
    (lambda s, x: s.stack([1 / (x * 0.0), 1 / (x * -0.0)]), 1, [inf, -inf]),
    (lambda s, x: x.sum(-1) - x.sum(-2), [[1, 2], [3, 4]], [-1, 1]),
    (lambda s, x: s.nn.softmax(x).sum(), np.zeros((0, 3)), 0, np.zeros((0, 3))),
    (lambda s, x: x * x, np.broadcast_to([1.0, 2.0], (1, 2)).T, [[1], [4]], [[2], [4]]),
)
def test_rewrites_keep_the_meaning(check, case):
    check(*case)


@pytest.mark.parametrize("label", [3, -1])
def test_a_bad_label_is_named(sd, run, label):
    labels = sd.placeholder("labels", (1,), "int64")
    loss = sd.loss.sparse_softmax_cross_entropy(labels, np.zeros((1, 3)))
    with pytest.raises(sg.OutOfRangeError, match=f"label.*{label}"):
        run(sd, {labels: [label]}, [loss])


@cases(
    (lambda s, x: s.math.log(s.nn.sigmoid(x[0]) + s.nn.sigmoid(x[1])), [-900, -900],
     log(2) - 900, 0.5),
    (lambda s, x: s.math.log(s.math.exp(x)[0] + s.nn.sigmoid(x[1])), [-900, -900],
     log(2) - 900, 0.5),
    (lambda s, x: s.math.log(reduce(add, [s.math.exp(x[i]) for i in range(70)])), [900] * 70,
     900 + log(70), 1 / 70),
    (lambda s, x: s.math.log(-x.prod()), [1e-200, -1e-200], 2 * log(1e-200), [1e200, -1e200]),
    (lambda s, x: s.math.log(-x.prod()), [1, 2], nan),
    (lambda s, x: s.math.log(x.prod() ** 2), [1e-200, -1e-200], 4 * log(1e-200), [2e200, -2e200]),
    (lambda s, x: s.math.log(s.math.square(x.prod())), [1e-200, -1e-200], 4 * log(1e-200)),
    (lambda s, x: s.math.log(x.prod() ** -1.5), [1e-200, 1e-200], -3 * log(1e-200), -1.5e200),
    (lambda s, x: s.math.log(x.prod() ** 3), [1, -2], nan),
    (lambda s, x: s.math.log(x.prod() ** 0), [0, 2], 0),
    (lambda s, x: s.math.sqrt(x @ x), [0, 0], 0, 0),
    (lambda s, x: (x @ x) ** 0.5, [3, 4], 5, [0.6, 0.8]),
    (lambda s, x: s.math.sqrt(x @ x), [[1, 1], [0, 4]], np.sqrt([[1, 5], [0, 16]])),
    (lambda s, x: s.math.log(s.nn.softmax(x) @ FIRST), [0, 900], -900, [1, -1]),
    (lambda s, x: s.math.log(s.nn.softmax(x) @ FIRST[:, None]), [[0, 900], [0, 0]],
     [[-900], [-log(2)]], [[1, -1], [0.5, -0.5]]),
    (lambda s, x: s.math.log(FIRST @ s.nn.softmax(x, axis=0)), [[0, 0], [900, 0]],
     [-900, -log(2)], [[1, 0.5], [-1, -0.5]]),
    (lambda s, x: s.math.log(s.nn.softmax(x) @ np.diag([1.0, 2])), [0, 900], [-900, log(2)]),
    (lambda s, x: 3 * s.math.exp(x) / (1 + s.math.exp(x)), [900, 0], [3, 1.5], [0, 0.75]),
    (lambda s, x: -s.math.exp(x) * x / 2 / (s.math.exp(x) + 1), [900], -450, -0.5),
    (lambda s, x: 3 * s.math.exp(x) / s.math.exp(x).sum(), [900, 900], 1.5, 0),
    (lambda s, x: s.math.log1p(-s.math.tanh(x) ** 2), [900, 0], [log(4) - 1800, 0], [-2, 0]),
)  # fmt: skip
def test_other_spellings(check, case):
    check(*case)
