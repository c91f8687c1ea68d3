"""An epoch's loss is that of all its data, however the batches were cut."""

import numpy as np
import pytest
from scipy.special import log_softmax

import symgraph as sg

RANDOM = np.random.default_rng(0)
X, LABELS = RANDOM.normal(size=(7, 3)), np.array([0, 1, -1, -1, 2, -1, 1])
WEIGHTS, CLASS_WEIGHTS = np.array([3, 1, 0, 0, 0.5, 0, 2]), np.array([1.0, 5.0, 0.25])
DATA = {"x": X, "labels": LABELS, "weights": WEIGHTS}
EACH, KEPT = -log_softmax(X, 1)[range(7), LABELS], LABELS >= 0
ENTROPY, SQUARES = EACH[KEPT].mean(), np.average(X[:, 0] ** 2, weights=WEIGHTS)
BY_WEIGHT = sg.LossReduce.MEAN_BY_WEIGHT


def entropy(sd, **options):
    return sd.loss.sparse_softmax_cross_entropy(sd["labels"], sd["z"], ignore_label=-1, **options)


def summed(sd):
    return (sd["z"][:, 0] ** 2 * sd["weights"]).sum()


def by_hand(sd):
    count = sd["weights"].sum()
    return sd.where(count > 0, summed(sd) / count, 0)


CASES = {
    "ignored": (entropy, ENTROPY),
    "sample weights": (
        lambda sd: entropy(sd, weights=sd["weights"]),
        (EACH * WEIGHTS).sum() / KEPT.sum(),
    ),
    "class weights": (
        lambda sd: entropy(sd, class_weights=CLASS_WEIGHTS, reduction=BY_WEIGHT),
        np.average(EACH[KEPT], weights=CLASS_WEIGHTS[LABELS[KEPT]]),
    ),
    "several": (
        lambda sd: [1 - 0.3 * entropy(sd) / sd["w"] + sd["w"] ** 2, sd["z"].mean(), by_hand(sd)],
        2 - 0.3 * ENTROPY + X.mean() + SQUARES,
    ),
    "guarded": (lambda sd: summed(sd) / sd.math.max(sd["weights"].sum(), 0.1), SQUARES),
    "two means": (
        lambda sd: (sd["z"][:, 0] ** 2 * sd["weights"]).mean() / (sd["weights"].mean() + 1e-12),
        SQUARES,
    ),
    "root": (lambda sd: -2 * sd.math.sqrt((sd["z"] ** 2).mean()), -2 * np.sqrt((X**2).mean())),
    "mean of a scalar": (lambda sd: (2 * entropy(sd).mean() + 1).sum(), 2 * ENTROPY + 1),
    "root of a scalar's mean": (lambda sd: entropy(sd).mean() ** 0.5, ENTROPY**0.5),
    "by a size": (lambda sd: sd["z"].sum() / 3 / sd["z"].shape[0], X.mean()),
}


def model(loss, shape=("n", 3)):
    sd = sg.SameDiff()
    sd.placeholder("labels", shape[:-1], "int64")
    sd.placeholder("weights", shape[:-1], "float64")
    x = sd.placeholder("x", shape, "float64")
    sd.rename_variable(x * sd.var("w", np.array(1.0)), "z")
    sd.set_loss_variables(loss(sd))
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0)))
    return sd


@pytest.mark.parametrize(
    ("name", "compiled"), [*((name, False) for name in CASES), ("ignored", True), ("several", True)]
)
def test_any_batch_size(name, compiled):
    loss, expected = CASES[name]
    sd = model(loss)
    for size in (1, 2, 5, 7):
        history = sd.fit(DATA, 1, size, validation=DATA, compiled=compiled)
        assert history.loss + history.validation_loss == pytest.approx([expected] * 2)


def test_a_batch_whose_mean_is_nan_for_lack_of_labels():
    sd = model(lambda sd: summed(sd) / sd["weights"].sum())
    history = sd.fit([DATA], 1, 2, validation=DATA, compiled=False)
    assert history.validation_loss == pytest.approx([SQUARES])


def test_batches_of_different_lengths():
    sd = model(lambda sd: (sd["z"] ** 2).mean(), ("n", "length", 3))
    batches = [{"x": X[:6].reshape(2, 3, 3)}, {"x": X[6:].reshape(1, 1, 3)}]
    history = sd.fit(batches, validation=batches, compiled=False)
    assert history.loss + history.validation_loss == pytest.approx([(X**2).mean()] * 2)


def test_a_sum_is_averaged_by_rows():
    history = model(lambda sd: sd["z"].sum()).fit(DATA, 1, 5, shuffle=False, compiled=False)
    assert history.loss == pytest.approx([(5 * X[:5].sum() + 2 * X[5:].sum()) / 7])
