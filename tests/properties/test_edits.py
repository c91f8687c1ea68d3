"""Random edits between runs. What was planned or differentiated before must not go stale."""

from contextlib import suppress

import numpy as np
from hypothesis import given

import symgraph as sg
from tests.properties import steps
from tests.properties.examples import SEEDS, examples
from tests.properties.graphs import RandomGraph


def shift_by_a_weight(graph, x):
    """Its gradient rule only passes the gradient on, and so adds no node."""
    name = f"w{len(graph.values)}"
    stored = graph.pick([graph.sd.var, graph.sd.constant])(name, graph.generator.normal(size=()))
    graph.weights.append(stored)
    return x + stored


def assign(graph):
    for weight in graph.weights:
        weight.value = graph.generator.normal(size=())


def replace(graph):
    old = graph.pick(graph.values[1:])
    earlier = [v for v in graph.values[: graph.values.index(old)] if v.shape == old.shape]
    if earlier:
        graph.sd.replace_variable(old, 5 * graph.pick(earlier))


def fix_a_size(graph):
    """Adds an op that no output needs, which holds a named size to its value in the first run."""
    x = graph.values[0]
    if x.ndim:
        count = graph.real_shape(x.shape, graph.runs[0])[0]
        graph.sd.segment_sum(x, graph.sd.constant(None, np.zeros(count, "int64")), 1)


def outcome(function, feeds):
    """The results, or the kind of refusal."""
    try:
        return list(function(feeds).values())
    except sg.SymgraphError as error:
        return type(error)


def assert_same(actual, expected):
    if isinstance(actual, type) or isinstance(expected, type):
        assert actual is expected
    else:
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-9, strict=True)


def edited_graph(seed):
    ways = [shift_by_a_weight] * 3 + [steps.function, steps.arithmetic, steps.two_bodies]
    return RandomGraph(seed, 4, smooth=True, steps=ways)


@examples(12)
@given(SEEDS)
def test_a_function_that_ran_before_an_edit_equals_a_new_one(seed):
    graph = edited_graph(seed)
    sd, names = graph.sd, [y.name for y in graph.outputs]
    functions = [sd.compile(names), lambda feeds: sd.output(feeds, names)]
    for edit in [None, *graph.random.sample([assign, replace, fix_a_size], 3)]:
        if edit:
            edit(graph)
        twin = sd.dup()
        for feeds in graph.feeds:
            expected = outcome(lambda feeds, twin=twin: twin.output(feeds, names), feeds)
            for function in functions:
                assert_same(outcome(function, feeds), expected)


@examples(20)
@given(SEEDS)
def test_a_gradient_follows_a_replacement_or_forbids_it(seed):
    graph = edited_graph(seed)
    sd, x, y = graph.sd, graph.values[0], graph.values[-1]
    before = sd.grad(x, of=y, seed=1)
    with suppress(sg.GraphError):
        replace(graph)
    after = sd.grad(x, of=y * 1, seed=1)
    assert_same([before.eval(graph.feeds[0])], [after.eval(graph.feeds[0])])
