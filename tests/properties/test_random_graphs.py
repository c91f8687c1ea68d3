"""Properties of random graphs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from symgraph.runtime.function import Function
from symgraph.transforms.planning import make_plan
from tests.properties import steps
from tests.properties.examples import LENGTHS, SEEDS, examples
from tests.properties.graphs import ROWS, RandomGraph
from tests.properties.pressure import guarded_memory, tiny_tiles


def with_gradients(graph):
    return [*graph.outputs, *graph.sd.grad(graph.float_inputs, of=graph.loss())]


def assert_agrees_with_interpreter(graph, function, outputs):
    for feeds in graph.feeds:
        expected, actual = graph.sd.output(feeds, outputs), function(feeds)
        tolerance = graph.tolerance(feeds)
        for name, array in expected.items():
            scale = float(np.abs(array[np.isfinite(array)]).max(initial=1))
            np.testing.assert_allclose(
                actual[name], array, rtol=0, atol=tolerance * scale, err_msg=name, strict=True
            )


def assert_compiles_right(graph):
    outputs = with_gradients(graph) if graph.chance(0.7) else graph.outputs
    with guarded_memory():
        assert_agrees_with_interpreter(graph, graph.sd.compile(outputs), outputs)


@examples(8)
@given(SEEDS, LENGTHS, st.sampled_from([64, 512, 4096]))
def test_compiled_equals_interpreted_in_tiny_tiles(seed, length, tile_bytes):
    with tiny_tiles(tile_bytes):
        assert_compiles_right(RandomGraph(seed, length))


@examples(4)
@given(SEEDS, LENGTHS)
def test_compiled_equals_interpreted_on_large_arrays(seed, length):
    assert_compiles_right(RandomGraph(seed, length, large=True))


@examples(2)
@given(SEEDS, LENGTHS)
def test_compiled_equals_interpreted_with_many_tiles_in_each_part(seed, length):
    with tiny_tiles(2048):
        assert_compiles_right(RandomGraph(seed, length, large=True))


@examples(12)
@given(SEEDS)
def test_compiled_equals_interpreted_under_long_windows_and_slices(seed):
    mostly_long = [steps.far_slice, steps.window, steps.frames] * 20 + steps.STEPS
    assert_compiles_right(RandomGraph(seed, 3, long=True, steps=mostly_long))


@examples(2)
@given(SEEDS)
def test_compiled_equals_interpreted_under_selections_on_rows_of_every_length(seed):
    selections = [steps.select, steps.select, steps.kink, steps.arithmetic]
    for length in ROWS:
        shape = [2 + length % 3, length]
        assert_compiles_right(RandomGraph(seed + length, 3, first_shape=shape, steps=selections))


@examples(15)
@given(SEEDS)
def test_loops_and_branches_equal_plain_ops(seed):
    graph = RandomGraph(seed, 2, smooth=True, steps=[steps.two_bodies])
    x, pairs = graph.values[0], graph.equal_pairs
    slopes = [[graph.sd.grad(x, of=(y * y).sum()) for y in pair] for pair in pairs]
    for feeds in graph.feeds:
        for pair in (*pairs, *slopes):
            actual, expected = graph.sd.output(feeds, pair).values()
            np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)


@examples(15)
@given(SEEDS, LENGTHS)
def test_gradients_equal_finite_differences(seed, length):
    graph, step = RandomGraph(seed, length, smooth=True), 1e-6
    loss = graph.loss()
    gradients = graph.sd.grad(graph.float_inputs, of=loss)
    for feeds in graph.feeds:
        results = graph.sd.output(feeds, gradients)
        for x, gradient in zip(graph.float_inputs, gradients, strict=True):
            direction = graph.generator.standard_normal(feeds[x.name].shape)
            above, below = (
                loss.eval(feeds | {x.name: feeds[x.name] + shift * direction})
                for shift in (step, -step)
            )
            terms = results[gradient.name] * direction
            tolerance = 1e-6 * (1 + np.abs(terms).sum()) + 1e-8 * abs(above)
            assert abs(terms.sum() - (above - below) / (2 * step)) <= tolerance, x.name


@examples(15)
@given(SEEDS, LENGTHS)
def test_inferred_shapes_and_dtypes_are_the_real_ones(seed, length):
    graph = RandomGraph(seed, length)
    variables = [*graph.values, *with_gradients(graph)]
    for run, feeds in zip(graph.runs, graph.feeds, strict=True):
        results = graph.sd.output(feeds, variables)
        for variable in variables:
            array = results[variable.name]
            assert array.shape == graph.real_shape(variable.shape, run), variable.name
            assert array.dtype == variable.dtype, variable.name


@examples(15)
@given(SEEDS, LENGTHS)
def test_an_optimised_plan_equals_the_unoptimised_one(seed, length):
    graph = RandomGraph(seed, length)
    outputs, store = with_gradients(graph), graph.values[0].graph

    def planning(fed):
        return make_plan(store, fed, outputs, optimise=False), [y.name for y in outputs]

    assert_agrees_with_interpreter(graph, Function(store, planning), outputs)
