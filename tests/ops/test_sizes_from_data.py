"""Ops on `sd` whose sizes come from the values of variables, and gradients at ties."""

import numpy as np
import pytest

import symgraph as sg

X = np.array([1.0, 4.0, 4.0])
CASES = {
    "segment_sum": (lambda sd, x, i: sd.segment_sum(x, i), [4, 0, 5]),
    "range": (lambda sd, x, i: sd.range(i[1], 5, i[0]), [0, 2, 4]),
    "fill": (lambda sd, x, i: sd.fill([i[0]], 7), [7, 7]),
    "slice": (lambda sd, x, i: sd.slice(x, [i[1]], [i[0]]), [1, 4]),
    "top_k": (lambda sd, x, i: sd.top_k(x, i[0])[1], [1, 2]),
    "sequence_mask": (lambda sd, x, i: sd.sequence_mask(i), [[1, 1], [0, 0], [1, 1]]),
    "partition": (lambda sd, x, i: sd.dynamic_partition(x, i, 3)[2], [1, 4]),
    "stitch": (lambda sd, x, i: sd.dynamic_stitch([i], [x]), [4, 0, 4]),
    "gradient": (lambda sd, x, i: sd.grad(x, of=sd.segment_max(x, i * 0).sum()), [0, 0.5, 0.5]),
}


@pytest.mark.parametrize("name", CASES)
def test_interpreted_and_compiled(name):
    build, expected = CASES[name]
    sd = sg.SameDiff()
    result = build(sd, sd.placeholder("x", ("n",), "float64"), sd.placeholder("i", ("n",), "int64"))
    feeds = {"x": X, "i": np.array([2, 0, 2])}
    assert result.eval(feeds).tolist() == expected
    assert sd.compile([result])(feeds)[result.name].tolist() == expected


def test_labels_that_share_a_size_found_from_data_need_no_feed(run):
    sd = sg.SameDiff()
    labels, x = sd.placeholder("labels", ("kept",)), sd.placeholder("x", (3,))
    kept = x[x > 0]
    sd.loss.mean_squared_error(labels, kept)
    assert [*run(sd, {x: [1, -1, 3]}, [kept.mean()]).values()] == [2]
