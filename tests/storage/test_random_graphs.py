"""Random graphs and their gradients give the same bits after loading."""

from hypothesis import given

import symgraph as sg
from symgraph.storage import model
from tests.properties.graphs import RandomGraph
from tests.properties.test_random_graphs import LENGTHS, SEEDS, examples, with_gradients


@examples(10)
@given(SEEDS, LENGTHS)
def test_a_loaded_graph_computes_the_same(seed, length):
    graph, loaded = RandomGraph(seed, length), sg.SameDiff()
    names = [output.name for output in with_gradients(graph)]
    model.restore(loaded, *model.snapshot(graph.sd))
    assert [*map(repr, loaded.variables)] == [*map(repr, graph.sd.variables)]
    for feeds in graph.feeds:
        results = loaded.output(feeds, names)
        for name, expected in graph.sd.output(feeds, names).items():
            assert results[name].tobytes() == expected.tobytes(), name
