"""Accumulated batches count as one large batch."""

import numpy as np
import pytest

import symgraph as sg

RANDOM = np.random.default_rng(0)
DATA = {"x": RANDOM.normal(size=(23, 3)), "y": RANDOM.normal(size=23)}
DATA["mask"] = np.r_[np.zeros(4), RANDOM.integers(0, 2, 19)]  # the first batch counts for nothing
LOSSES = {
    "mean": lambda sd, e, mask: [(e * e).mean() + (sd["w"] ** 2).sum()],
    "sum": lambda sd, e, mask: [(e * e).sum(), e * mask],
    "weighted": lambda sd, e, mask: [sd.loss.mean_squared_error(0 * e, e, weights=mask), e.mean()],
    "quotient": lambda sd, e, mask: [(e * e * mask).sum() / mask.sum()],
    "root": lambda sd, e, mask: [sd.math.sqrt((e * e).mean())],
    "count": lambda sd, e, mask: [(e * e).sum() / sd.shape(e)[0]],
    "two stages": lambda sd, e, mask: [((sd["x"] * sd["w"]) ** 2).mean(0).sum()],
}


def model(losses, **options):
    sd = sg.SameDiff()
    x = sd.placeholder("x", ("batch", 3), "float64")
    y, mask = (sd.placeholder(name, ("batch",), "float64") for name in ("y", "mask"))
    sd.set_loss_variables(losses(sd, x @ sd.var("w", np.array([1.0, 2, 3])) - y, mask))
    rate = sg.CosineSchedule(0.01, 4)
    sd.set_training_config(sg.TrainingConfig(sg.Nesterovs(rate), l2=0.1, **options))
    return sd


@pytest.mark.parametrize("name", LOSSES)
def test_three_batches_equal_one_of_thrice_the_size(name):
    small, large = model(LOSSES[name], accumulate=3, clip_norm=9), model(LOSSES[name], clip_norm=9)
    histories = [
        sd.fit(DATA, 2, size, shuffle=False, compiled=name == "weighted" and sd is small)
        for sd, size in ((small, 4), (large, 12))
    ]
    np.testing.assert_allclose(small["w"].value, large["w"].value, rtol=1e-12)
    np.testing.assert_allclose(histories[0].loss, histories[1].loss, rtol=1e-12)
    assert small.trainer.iteration == 4


def test_the_remainder_makes_a_smaller_update():
    sd = model(lambda sd, e, mask: (e * e).mean())
    sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.1), accumulate=4))
    sd.fit(DATA, batch_size=5, shuffle=False, compiled=False)
    w = np.array([1.0, 2, 3])
    for rows in (slice(20), slice(20, None)):
        x, y = DATA["x"][rows], DATA["y"][rows]
        w -= 0.1 * 2 * x.T @ (x @ w - y) / len(x)
    np.testing.assert_allclose(sd["w"].value, w)


@pytest.mark.parametrize(
    "losses",
    [
        lambda sd, e, mask: e.max(),
        lambda sd, e, mask: (e / mask.sum()).sum(),
        lambda sd, e, mask: ((sd["x"] * sd["w"]).mean(0) ** 2).sum(),
    ],
)
def test_a_loss_that_does_not_add_up_is_refused(losses):
    with pytest.raises(sg.GraphError, match="cannot be accumulated"):
        model(losses, accumulate=2).fit(DATA, compiled=False)


def test_a_bad_batch_drops_its_whole_update():
    sd, fresh = (model(LOSSES["mean"], accumulate=2) for _ in range(2))
    with pytest.raises(sg.NonFiniteError):
        sd.fit([DATA | {"y": DATA["y"] * np.nan}, DATA], compiled=False)
    for each in (sd, fresh):
        each.fit([DATA, DATA], compiled=False)
    np.testing.assert_array_equal(sd["w"].value, fresh["w"].value)


def test_rows_that_are_centred_on_their_batch_are_refused():
    sd = model(lambda sd, e, mask: [((e - e.mean()) ** 2).mean()], accumulate=2)
    with pytest.raises(sg.GraphError, match="combines rows with a total"):
        sd.fit(DATA, batch_size=4)
