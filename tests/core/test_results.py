"""Results are dicts by name that also take variables."""

import pickle

import numpy as np
import pytest

import symgraph as sg


def test_every_kind_of_run_takes_a_variable_as_a_key():
    sd = sg.SameDiff()
    x, w = sd.placeholder("x", (None,)), sd.var("w", 3.0)
    y, feeds = x * w, {x: np.array([1.0, 2.0])}
    sd.set_loss_variables(y)
    predicted = sd.predict(feeds, y, compiled=False)
    for results in [sd.output(feeds, y), sd.compile(y)(feeds), predicted]:
        assert isinstance(results, dict) and list(results) == [y.name]
        assert results[y].tolist() == [3, 6]
    assert sd.calculate_gradients(feeds)[w] == 3


def test_the_other_lookups_agree():
    sd = sg.SameDiff()
    a, b = sd.var("a", 1.0), sd.var("b", 2.0)
    results = sd.output({}, a)
    assert a in results and b not in results
    assert (results.get(a), results.get(b, 5)) == (1, 5)
    assert results.copy()[a] == pickle.loads(pickle.dumps(results))[a] == 1
    for key in (b, "b"):
        with pytest.raises(KeyError, match="'b' is not among the results"):
            results[key]
    assert results.pop(a) == 1 and results == {}
