"""Checking that a call leaves a graph as it was."""

from contextlib import contextmanager


def snapshot(sd):
    graph = sd.graph
    return {
        "variables": {
            v.name: (v, v.variable_type, v.dtype, v.shape, v.op, v.op and v.op.inputs)
            for v in sd.variables
        },
        "order": [v.name for v in sd.variables],
        "values": {v.name: v.array.tobytes() for v in sd.variables if v.array is not None},
        "sizes": (dict(graph.sizes.sources), dict(graph.sizes.unified)),
        "next names": dict(graph.name_counts),
        "rest": (graph.losses, graph.updates, graph.random, graph.scope, graph.revision),
    }


@contextmanager
def unchanged(sd):
    before = snapshot(sd)
    yield
    assert snapshot(sd) == before
