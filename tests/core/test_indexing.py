"""`x[key]` against NumPy."""

import itertools

import numpy as np
import pytest
from numpy import s_

import symgraph as sg

ARRAY = np.arange(24.0).reshape(2, 3, 4)
ROWS = np.array([True, False, True])
KEYS = [
    *(1, -2, (), ..., None, True, False, np.int8(1), np.array(1), [], [1, 1, -2]),
    s_[1, -1, 2],
    s_[:, None, ::-1, None],
    s_[..., 1 : 2**63 - 1 : 2],
    s_[:, [[0], [2]], [1, -1]],
    s_[[1, 0], :, [3, 3]],
    s_[0, :, [1, 2]],
    s_[:, 0, [1, 2]],
    s_[:, [0], None, [1]],
    s_[:, [0, 1], ..., [1, 2]],
    s_[:, ROWS],
    s_[1, ROWS, 1:],
    s_[:, ROWS, [0, 3]],
    s_[..., True, 1],
    ARRAY % 5 == 0,
    ARRAY[:, :, 0] > 5,
    ARRAY < 0,
]


@pytest.mark.parametrize("shape", [ARRAY.shape, ("a", "b", "c")], ids=["static", "named"])
def test_values_and_gradients(run, shape):
    for key in KEYS:
        sd = sg.SameDiff()
        x = sd.placeholder("x", shape, "float64")
        y = x[key]
        results = run(sd, {x: ARRAY}, [y, sd.grad(x, (y * y).sum())])
        np.testing.assert_array_equal(results[y.name], ARRAY[key], str(key), strict=True)
        uses = np.bincount(np.ravel(ARRAY[key]).astype(int), minlength=ARRAY.size)
        np.testing.assert_array_equal(results["x-grad"], 2 * ARRAY * uses.reshape(ARRAY.shape))


def test_every_slice_of_every_length(sd):
    bounds = [None, -5, -2, -1, 0, 1, 3, 5]
    slices = [slice(*triple) for triple in itertools.product(bounds, bounds, [1, 2, -1, -3])]
    named, static = sd.placeholder("named", ("n",)), sd.constant("static", np.arange(4))
    outputs = [named[key] for key in slices]
    for length in range(6):
        results = sd.output({named: np.arange(length)}, outputs).values()
        assert [r.tolist() for r in results] == [list(range(length))[key] for key in slices]
    results = sd.output({}, [static[key] for key in slices]).values()
    assert [r.tolist() for r in results] == [list(range(4))[key] for key in slices]


def test_sizes_as_bounds_and_indices(sd, run):
    def keys(n):
        return [s_[: n // 2], s_[n - 3 :], s_[-n:], s_[n::-1], n - 1, n - 3, -n]

    x = sd.placeholder("x", ("n",))
    outputs = [x[key] for key in keys(x.shape[0])]
    for length in (2, 5):
        results = run(sd, {x: np.arange(length)}, outputs).values()
        assert [r.tolist() for r in results] == [list(range(length))[key] for key in keys(length)]


def test_a_computed_mask_gives_each_run_its_own_size(sd):
    x = sd.placeholder("x", (4,))
    mean = x[x > 0].mean(name="mean")
    outputs = [mean, sd.grad(x, mean)]
    for function in (sd.compile(outputs), lambda feeds: sd.output(feeds, outputs)):
        for feed, value, slopes in [
            ([1, -1, 3, 0], 2, [0.5, 0, 0.5, 0]),
            ([1, 2, 3, 6], 3, [0.25] * 4),
        ]:
            results = function({x: feed})
            assert (results["mean"], results["x-grad"].tolist()) == (value, slopes)


def test_two_uses_of_one_mask_fit_together(sd, run):
    x = sd.placeholder("x", (3,))
    mask = x > 0
    y = x[mask] @ (x + 1)[mask] + (x[mask] * x[mask]).sum()
    results = run(sd, {x: [1, -1, 2]}, [y, sd.grad(x, y)])
    assert (results[y.name], results["x-grad"].tolist()) == (13, [5, 0, 9])


def test_masks_that_select_different_counts_do_not_broadcast(sd, run):
    x = sd.placeholder("x", (5,))
    with pytest.raises(sg.ShapeError, match="broadcast"):
        run(sd, {x: [1, 1, 1, -1, -1]}, x[x > 0] + x[x < 0])


@pytest.mark.parametrize("key", [2, -3, [0, 2], s_[[0], [3]], s_[0, [-4]], s_[:, :, 4]], ids=str)
def test_an_index_out_of_range_is_refused_by_the_run(sd, run, key):
    y = sd.placeholder("x", ("a", "b", "c"))[key]
    with pytest.raises(sg.OutOfRangeError, match="out of range"):
        run(sd, {"x": ARRAY}, y)


def test_iterating_needs_a_known_length(sd):
    assert [row.eval().tolist() for row in sd.constant("c", ARRAY)] == ARRAY.tolist()
    with pytest.raises(sg.ShapeError):
        list(sd.placeholder("x", ("n",)))
