"""`==` and `!=` are elementwise as values, and tell identity to lists and dicts."""

import pickle

import numpy as np
import pytest

import symgraph as sg
from tests.snapshots import unchanged


def test_they_are_elementwise(sd, run):
    x, y = sd.var("x", [0.0, 1.0, 2.0]), sd.var("y", [0.0, 5.0, 2.0])
    mask, same = x != 0, x == y
    outputs = {
        (x + 1) * mask: [0, 2, 3],
        same: [1, 0, 1],
        ~same & (x != y): [0, 1, 0],
        (x == y).sum(): 2,
        sd.where(x != y, x, 7): [7, 1, 7],
        np.array([0, 1, 0]) == x: [1, 1, 0],
        x == [0, 0, 2]: [1, 0, 1],
        np.float32(1) != x: [1, 0, 1],
        x == x: [1, 1, 1],
        same == mask: [0, 0, 1],
    }
    results = run(sd, {}, list(outputs))
    for variable, expected in outputs.items():
        assert results[variable.name].tolist() == expected


def test_a_size_compares_on_either_side(sd):
    x = sd.placeholder("x", ("n",), "int64")
    for same in (x == x.shape[0], x.shape[0] == x):
        assert same.eval({x: [1, 2]}).tolist() == [False, True]


def test_their_truth_is_identity_and_adds_no_node(sd):
    x, y, other = sd.var("x", [1.0]), sd.var("y", [1.0, 2.0, 3.0]), sg.SameDiff().var("x", 1.0)
    with unchanged(sd):
        assert x == x and x != y and [y, other, x].index(x) == 2 and x not in [y, None, "x"]
        assert {x: 1, y: 2}[y] == 2
    assert (x * (x not in [y])).eval() == 1
    with pytest.raises(sg.DataTypeError, match="no truth value"):
        bool(x == 0)
    with pytest.raises(sg.GraphError, match="another graph"):
        (x == other).sum()


def test_a_comparison_outlives_the_body_or_the_failure_that_first_used_it(sd):
    x, y = sd.var("x", 1.0), sd.var("y", 1.0)
    same = x == y
    with pytest.raises(sg.ShapeError):
        sd.matmul(same, x)
    inside = sd.if_cond(x > 0, lambda: same * x, lambda: x)
    assert inside.eval() == 1 and same.eval() and not same.eval({same: False})
    assert pickle.loads(pickle.dumps(same)).eval()


def test_a_composite_or_a_condition_may_return_one(sd):
    class Same(sg.Composite):
        def decompose(self, x, y):
            return [x == y]

    x, y = sd.var("x", 0.0), sd.var("y", 3.0)
    assert not Same([x, y]).outputVariable().eval()
    assert sd.while_loop(x, lambda v: v != y, lambda v: v + 1).eval() == 3
