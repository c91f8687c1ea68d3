"""Taking variables out of the named graph, along with what their ops had settled about sizes."""

from __future__ import annotations

from collections.abc import Collection
from itertools import takewhile
from typing import TYPE_CHECKING

from symgraph.core.builder import Builder
from symgraph.core.shapes import symbols_of
from symgraph.core.tracing import ancestors, topological_order
from symgraph.core.variable import SDVariable

if TYPE_CHECKING:
    from symgraph.core.graph import Graph


def drop(variable: SDVariable) -> None:
    """Take out a variable, and all that is computed from it."""
    graph, dropped = variable.graph, set(variable.op.outputs if variable.op else [variable])
    for op in topological_order(graph.variables.values()):
        if not dropped.isdisjoint(op.inputs):
            dropped.update(op.outputs)
    # A node that was defined after a size was fixed may have the number built in.
    earlier = takewhile(lambda v: v not in dropped or v.op is None, graph.variables.values())
    kept = set(graph.variables.values()).difference(earlier, dropped)
    freed = _declared_symbols(dropped) - _declared_symbols([v for v in kept if v.op])
    remove(graph, dropped)
    if freed := freed & graph.sizes.unified.keys():
        for symbol in freed:
            graph.journal.remove_item(graph.sizes.unified, symbol)
        infer_again(graph)  # the remaining ops unify once more what they need equal


def _declared_symbols(variables: Collection[SDVariable]) -> set[str]:
    return symbols_of(v.declared_shape for v in ancestors(variables) if v.op is None)


def remove(graph: Graph, dropped: set[SDVariable]) -> None:
    """Take out variables that none of the others need."""
    change = graph.journal.set_attribute
    change(graph, "variables", {n: v for n, v in graph.variables.items() if v not in dropped})
    for variable in dropped:
        change(variable, "builder", Builder.closed())
    kept = {g: d for g, d in graph.derivations.items() if g not in dropped}
    change(graph, "derivations", {g: d.mapped(lambda s: s - dropped) for g, d in kept.items()})
    change(graph, "folded", {v: None for v in graph.folded if v not in dropped})
    stated = {v: is_weight for v, is_weight in graph.stated_weights.items() if v not in dropped}
    change(graph, "stated_weights", stated)
    regularizers = {v: r for v, r in graph.regularizers.items() if dropped.isdisjoint((v, r))}
    change(graph, "regularizers", regularizers)
    change(graph, "losses", tuple(loss for loss in graph.losses if loss not in dropped))
    change(graph, "updates", tuple(op for op in graph.updates if op.output not in dropped))
    change(graph, "generator", None if graph.generator in dropped else graph.generator)
    graph.sizes.forget_unused(list(graph.variables.values()))
    graph.revise()


def infer_again(graph: Graph) -> None:
    """Bring the type of every computed variable up to date with those of the leaves."""
    change = graph.journal.set_attribute
    for op in topological_order(graph.variables.values()):
        twin, shapes = op.copy(op.inputs), [output.declared_shape for output in op.outputs]
        with op.blamed():
            Builder(graph, op.origin).run(twin.join, graph, None, shapes)
        change(op, "conditions", tuple(dict.fromkeys((*op.conditions, *twin.conditions))))
        if op.bodies:
            change(op, "bodies", twin.bodies)
        for output, inferred in zip(op.outputs, twin.outputs, strict=True):
            change(output, "_dtype", inferred.dtype)
            change(output, "_shape", inferred.shape)
    graph.revise()
