"""What a run accepts, and who owns the arrays that go in and come out."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import symgraph as sg

GRID = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_any_layout_or_container_is_accepted(sd):
    y = sd.math.mul(sd.placeholder("x", (2, 3)), 2, name="y")
    misaligned = np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1).reshape(2, 3)
    feeds = [GRID.tolist(), np.asfortranarray(GRID), GRID[::-1, ::-1], GRID.astype(">f4")]
    feeds += [np.broadcast_to(GRID[0], (2, 3)), GRID.astype(int), misaligned, np.ma.array(GRID)]
    compiled = sd.compile(y)
    for feed in feeds:
        for result in (y.eval({"x": feed}), compiled({"x": feed})["y"]):
            assert type(result) is np.ndarray
            np.testing.assert_array_equal(result, np.array(feed, np.float32) * 2, strict=True)


@pytest.mark.parametrize(
    ("dtype", "feed"), [("uint8", [0, 255]), ("float16", [np.inf, 1.5]), ("int32", [])]
)
def test_feeds_that_fit_are_cast(sd, run, dtype, feed):
    x = sd.placeholder("x", (None,), dtype)
    np.testing.assert_array_equal(run(sd, {x: feed}, x)["x"], np.array(feed, dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "feed"),
    [
        ("uint8", [256]),
        ("uint64", [-1]),
        ("int64", np.array([2**63], np.uint64)),
        ("int32", [1.0]),
        ("float32", [1e39]),
        ("float16", [70000]),
        ("bool", [1]),
        ("float32", ["1"]),
        ("float32", [1j]),
        ("float32", [None]),
        ("float32", np.ma.array([1.0], mask=[True])),
    ],
)
def test_feeds_that_would_change_are_refused(sd, run, dtype, feed):
    x = sd.placeholder("x", (1,), dtype)
    with pytest.raises(sg.DataTypeError, match="the feed for 'x'"):
        run(sd, {x: feed}, x)


@pytest.mark.parametrize("feeds", [[GRID], GRID, 3, "x", [("x", GRID)], []])
def test_feeds_must_be_a_mapping(sd, run, feeds):
    x = sd.placeholder("x", (2, 3))
    with pytest.raises(sg.FeedError, match="must be a dict"):
        run(sd, feeds, x)


def test_only_what_is_needed_runs(sd, run):
    x, other = sd.placeholder("x", ()), sd.placeholder("other", (2,))
    sd.gather(other, [5])
    assert run(sd, {x: 1, other: "not even an array"}, [-x]) == {"negative": -1}


def test_a_fed_intermediate_is_a_leaf(sd, run):
    hidden = sd.math.exp(sd.placeholder("x", ()))
    y = sd.math.log(hidden, name="y")
    assert run(sd, {hidden: 1}, y) == run(sd, {hidden: 1, "x": 5}, y) == {"y": 0}


def test_one_of_several_outputs_can_be_fed(sd, run):
    mean, variance = sd.math.moments(sd.placeholder("x", (2,)))
    y = sd.math.add(mean, variance, name="y")
    assert run(sd, {"x": [1, 5], mean: 100}, y) == {"y": 104}


def test_feeding_a_stored_variable_lasts_for_one_run(sd, run):
    y = sd.math.mul(sd.var("w", 2.0), sd.constant("c", 3.0), name="y")
    assert run(sd, {"w": 5, "c": 7}, y) == {"y": 35}
    assert run(sd, None, y) == {"y": 6}


def test_results_share_memory_with_nothing(sd, run):
    x, w, c = sd.placeholder("x", (2, 3)), sd.var("w", GRID), sd.constant("c", GRID)
    total = x + w
    outputs = [x, w, c, -c, x.T, total, +total, total.reshape((6,)), total[0], x + w]
    outputs += sd.grad([x, w], total.sum())
    feed = GRID.copy()
    first, second = (run(sd, {x: feed}, outputs) for _ in range(2))
    arrays = [feed, w.array, c.array, *first.values(), *second.values()]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))
    assert all(array.flags.writeable for array in first.values())
    np.testing.assert_array_equal(feed, GRID)


def test_reusing_memory_spares_values_that_are_still_needed(sd, run):
    def formula(x):
        y = x * 2
        flipped, row = y.T, y[0]
        return (y + flipped) * row - flipped

    array = np.arange(9.0).reshape(3, 3)
    y = formula(sd.placeholder("x", (3, 3), "float64"))
    np.testing.assert_array_equal(run(sd, {"x": array}, y)[y.name], formula(array))


def test_threads_get_their_serial_results_from_cold(sd):
    x = sd.placeholder("x", ("n",), "float64")
    sd.set_loss_variables((x * x).sum())
    compiled = sd.compile(sd.grad(x))

    def work(length):
        feeds = {x: np.arange(length)}
        return [compiled(feeds)["x-grad"].tolist(), sd.calculate_gradients(feeds, x)["x"].tolist()]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [
            [list(range(0, 2 * n, 2))] * 2 for n in range(16)
        ]


@pytest.mark.parametrize("wrap", [lambda row: [row, row], lambda row: ([1.0, 2.0], list(row))])
def test_masked_elements_are_refused_inside_lists_too(sd, wrap):
    x, rows = sd.placeholder("x", (2, 2)), wrap(np.ma.array([1.0, 2.0], mask=[False, True]))
    for use in (lambda: x.eval({x: rows}), lambda: x + rows, lambda: sd.var("w", list(rows))):
        with pytest.raises(sg.DataTypeError, match="masked"):
            use()
