"""Results are dicts by name that also take variables."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import symgraph as sg


def test_every_kind_of_run_takes_a_variable_as_a_key():
    sd = sg.SameDiff()
    x, w = sd.placeholder("x", (None,)), sd.var("w", 3.0)
    y, feeds = x * w, {x: np.array([1.0, 2.0])}
    sd.set_loss_variables(y)
    foreign = sg.SameDiff().var(y.name, 1.0)
    predicted = sd.predict(feeds, y, compiled=False)
    for results in [sd.output(feeds, y), sd.compile(y)(feeds), predicted]:
        assert isinstance(results, dict) and list(results) == [y.name]
        assert results[y].tolist() == [3, 6]
        for each in (results, results.copy(), copy.copy(results)):
            assert foreign not in each and each.get(foreign, 5) == each.pop(foreign, 5) == 5
            for look_up in (each.__getitem__, each.pop):
                with pytest.raises(sg.GraphError, match="belongs to another graph"):
                    look_up(foreign)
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


def test_a_variable_finds_its_own_result_after_names_change():
    sd = sg.SameDiff()
    a, b = sd.var("a", 1.0), sd.var("b", 2.0)
    results = sd.output({}, [a, b])
    a.name, b.name = "c", "a"
    assert (results[a], results[b], results["a"]) == (1, 2, 1)
    with pytest.raises(KeyError, match="'b' is of another variable"):
        results[sd.var("b", 3.0)]


def test_results_of_two_runs_can_be_merged():
    sd = sg.SameDiff()
    a, b = sd.var("a", 1.0), sd.var("b", 2.0)
    results, is_same = sd.output({}, a), a == b
    results.update(sd.output({}, b))
    assert (results[a], results[b], sd.output({}, is_same)[is_same]) == (1, 2, False)


def test_results_do_not_keep_their_graph():
    sd = sg.SameDiff()
    results, graph = sd.output({}, sd.var("a", 1.0)), weakref.ref(sd.graph)
    del sd
    gc.collect()
    assert graph() is None and results == {"a": 1}
