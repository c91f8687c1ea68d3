import numpy as np
import pytest

import symgraph as sg

ONES = np.ones((200, 500), "float32")


def dropping(seed=0, **options):
    sd = sg.SameDiff(seed=seed)
    x = sd.placeholder("x", ("batch", 500))
    return sd, x, sd.nn.dropout(x, 0.25, name="y", **options)


def test_masks_are_independent_and_at_the_rate(run):
    sd, x, y = dropping()
    outputs = [y, sd.nn.dropout(x, 0.25)]
    masks = [mask for _ in range(2) for mask in run(sd, {x: ONES}, outputs, True).values()]
    assert np.unique(masks).tolist() == [0, np.float32(4 / 3)]
    masks += [np.roll(masks[0], 1, axis) for axis in (0, 1)]
    # Five standard deviations, for 100,000 elements.
    assert np.allclose(np.mean(masks, (1, 2)), 1, atol=0.01)
    assert np.allclose(np.corrcoef(np.reshape(masks, (6, -1))), np.eye(6), atol=0.016)


def test_the_gradient_has_the_mask_of_its_own_run(run):
    sd, x, y = dropping()
    value, slope = run(sd, {x: ONES}, [y, sd.grad(x, of=y.sum())], True).values()
    assert np.array_equal(value, slope)


def test_the_seed_decides_on_both_back_ends():
    first = dropping()[0].output({"x": ONES}, "y", training=True)["y"]
    assert np.array_equal(first, dropping()[0].compile("y", training=True)({"x": ONES})["y"])
    assert not np.array_equal(first, dropping(1)[0].output({"x": ONES}, "y", training=True)["y"])


@pytest.mark.parametrize(
    ("fixed", "training", "draws"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_only_a_run_that_draws_advances_the_generator(run, fixed, training, draws):
    sd, x, y = dropping(training=fixed)
    before = sd["random_state"].value
    assert (run(sd, {x: ONES}, [y], training)["y"].min() == 0) == draws
    assert (sd["random_state"].value != before) == draws


def test_the_gradient_checker_holds_the_mask_still():
    sd, x, y = dropping()
    sd.set_loss_variables((y * y).sum())
    assert sg.check_gradients(sd, {x: ONES[:1]}, training=True) < 1e-5
