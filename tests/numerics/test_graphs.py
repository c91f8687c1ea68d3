"""Hard cases that need state, edits or more than one input."""

import numpy as np
import pytest

import symgraph as sg


def test_moving_statistics_chain(sd, run):
    x, layer = sd.placeholder("x", (None, 1), "float64"), sg.BatchNormalization(momentum=0.9)
    run(sd, {x: [[1]]}, [layer(x), layer(x + 2)][::-1], training=True)
    assert np.allclose([layer.moving_mean.value, layer.moving_variance.value], [[0.39], [0.81]])


def test_losses_of_different_shapes_are_refused(sd):
    with pytest.raises(sg.ShapeError, match=r"\(3, 1\).*\(3,\)"):
        sd.loss.softmax_cross_entropy(np.ones((3, 1)), np.ones(3))


def test_an_unknown_length_may_broadcast(sd, run):
    a, b = (sd.placeholder(name, (None,)) for name in "ab")
    slopes = sd.grad([a, b], of=(a + b).sum())
    assert run(sd, {a: [1], b: np.ones(5)}, slopes)[slopes[0].name].tolist() == [5]
    assert not np.shares_memory(*run(sd, {a: np.ones(5), b: np.ones(5)}, slopes).values())


def test_an_index_past_the_end_is_an_error(sd, run):
    index = sd.placeholder("index", (1,), "int64")
    with pytest.raises(sg.OutOfRangeError):
        run(sd, {index: [3]}, [sd.gather(sd.var("x", np.ones(3)), index)])


@pytest.mark.parametrize(
    ("step", "length", "slope"), [(lambda y: y + 1, 1200, 1), (lambda y: y + y, 60, 2**60)]
)
def test_deep_graphs(sd, run, step, length, slope):
    y = x = sd.var("x", np.array(1.0))
    for _ in range(length):
        y = step(y)
    gradient = sd.grad(x, of=y)
    assert run(sd, {}, [gradient])[gradient.name] == slope


def test_gradients_follow_edits(sd):
    w = sd.var("w", 3.0)
    sd.set_loss_variables(square := w * w)
    assert sd.calculate_gradients({})["w"] == 6
    sd.set_loss_variables(square, 5 * w)
    assert sd.calculate_gradients({})["w"] == 11
    w.value = 4
    assert sd.calculate_gradients({})["w"] == 13


def test_a_probability_can_be_differentiated_by_and_fed(sd, run):
    p = sd.nn.softmax(sd.var("z", np.zeros(2)))
    slope = sd.grad(p, of=-sd.math.log(p)[0])
    assert run(sd, {}, [slope])[slope.name].tolist() == [-2, 0]
    assert run(sd, {p: [0.25, 0.75]}, [slope])[slope.name].tolist() == [-4, 0]


@pytest.mark.parametrize("left", [(3,), (2, 3), (2, 1, 2, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 4), (2, 3, 4)])
def test_guarded_products_match_finite_differences(sd, left, right):
    rng = np.random.default_rng(0)
    y = sd.math.sin(sd.var("a", rng.normal(size=left))) @ sd.var("b", rng.normal(size=right))
    sd.set_loss_variables(sd.where(y > 0, y * y, 0).sum())
    assert sg.check_gradients(sd, {}) < 1e-6
