"""Named sizes: their arithmetic, unification, and the checks at the feed."""

import itertools

import numpy as np
import pytest

import symgraph as sg
from symgraph.core import sizes
from tests.snapshots import unchanged


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: (a + b) * (a - b) + 3,
        lambda a, b: (2 * a + 3) // 2,
        lambda a, b: (a - 3 * b) // 2 % 3,
        lambda a, b: (a * b + b) // (a + 1),
        lambda a, b: (a - b) // -2,
        lambda a, b: 7 // (a + 1) + 7 % (b + 1) - (5 - a),
    ],
)
def test_arithmetic_agrees_with_integers(formula):
    size = formula(sizes.named("a"), sizes.named("b"))
    for a, b in itertools.product(range(5), repeat=2):
        assert sizes.substitute(size, {"a": a, "b": b}) == formula(a, b)


def test_shapes_are_inferred_in_terms_of_names(sd):
    x = sd.placeholder("x", ("batch", 4, None))
    batch, _, unnamed = x.shape
    assert x.shape == ("batch", 4, None)
    assert x.reshape((-1, 2, unnamed)).shape == (2 * batch, 2, unnamed)
    assert sd.concat([x, x, x[:, :1]], 1).shape == (batch, 9, unnamed)
    assert x.reshape((-1,)).reshape(("batch", -1)).shape == (batch, 4 * unnamed)


def test_equal_names_are_checked_at_the_feed(sd, run):
    total = sd.placeholder("x", ("n",)).sum() + sd.placeholder("y", ("n",)).sum()
    with pytest.raises(sg.ShapeError, match=r"'y' has shape \(3,\).*n is 2 in the feed for 'x'"):
        run(sd, {"x": [1, 2], "y": [1, 2, 3]}, [total])


def test_open_sizes_are_independent(sd, run):
    x = sd.placeholder("x", (None, -1), "int32")
    assert run(sd, {x: np.ones((2, 3), int)}, [x.sum(name="total")])["total"] == 6


def test_a_product_unifies_its_inner_sizes(sd):
    x, y = sd.placeholder("x", (2, None)), sd.placeholder("y", ("inner", 2))
    x @ y
    assert x.shape == (2, "inner")
    assert y.eval({y: np.ones((5, 2))}).shape == (5, 2)
    x @ np.ones((3, 1))
    assert x.shape == (2, 3) and y.shape == (3, 2)
    with pytest.raises(sg.ShapeError):
        y.eval({y: np.ones((5, 2))})


def test_a_failed_op_unifies_nothing(sd):
    x, y = sd.placeholder("x", (1, "n", 2)), sd.placeholder("y", (1, 5, 3))
    with unchanged(sd), pytest.raises(sg.ShapeError):
        sd.concat([x, y])


def test_broadcasting_is_settled_by_each_run(sd):
    a, b = sd.placeholder("a", ("m",)), sd.placeholder("b", ("n",))
    gradient = sd.grad(a, (a + b).sum())
    assert (a.shape, b.shape) == (("m",), ("n",))
    for function in (sd.compile(gradient), lambda feeds: sd.output(feeds, gradient)):
        for m, n, expected in [(1, 5, [5]), (2, 2, [1, 1]), (2, 1, [1, 1]), (1, 0, [0])]:
            assert function({a: np.ones(m), b: np.ones(n)})["a-grad"].tolist() == expected
        with pytest.raises(sg.ShapeError, match="do not broadcast"):
            function({a: np.ones(2), b: np.ones(3)})


def test_a_size_can_be_used_as_a_number(sd, run):
    x = sd.placeholder("x", ("n",))
    y = sd.identity(x / x.shape[0] + (x.shape[0] - 1), name="y")
    assert y.dtype == np.float32
    assert run(sd, {x: [2, 4]}, y)["y"].tolist() == [2, 3]


def test_a_size_is_read_from_a_feed_that_is_otherwise_unused(sd, run):
    x = sd.placeholder("x", ("n", 2))
    ones = sd.ones_like(x, name="ones")
    assert run(sd, {x: np.zeros((3, 2))}, ones)["ones"].shape == (3, 2)
    with pytest.raises(sg.FeedError, match="'x'"):
        run(sd, {}, ones)


def test_a_fed_intermediate_tells_the_sizes(sd, run):
    flat = sd.placeholder("x", ("n", 2)).reshape((-1,))
    rows = flat.reshape(("n", 2), name="rows")
    assert run(sd, {flat: np.arange(6)}, rows)["rows"].shape == (3, 2)
    with pytest.raises(sg.ShapeError):
        run(sd, {flat: np.arange(5)}, rows)


def test_a_fed_intermediate_may_have_a_size_made_of_several(sd, run):
    x = sd.placeholder("x", ("m", "n"))
    for joined in (x.reshape((-1,)), sd.concat([x[0], x[:, 0]]), x[0] + x[:, 0], x[0, 1:]):
        mean = joined.mean()
        assert run(sd, {joined: [1, 2, 6]}, mean)[mean.name] == 3


def test_a_condition_holds_even_if_its_op_is_simplified_away(sd, run):
    x = sd.placeholder("x", ("n",))
    y = x.reshape((-1, 2)).reshape((-1,))
    with pytest.raises(sg.ShapeError, match="reshape"):
        run(sd, {x: [1, 2, 3]}, y)


def test_a_condition_holds_even_if_only_the_gradient_or_a_size_of_its_op_is_needed(sd, run):
    a, b = sd.placeholder("a", ("m",)), sd.placeholder("b", ("n",))
    for y in (sd.ones_like(a + b), sd.grad(a, sd.broadcast_to(a, ("n",)).sum())):
        with pytest.raises(sg.ShapeError, match="broadcast"):
            run(sd, {a: [1, 2], b: [1, 2, 3]}, y)
