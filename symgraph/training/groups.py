"""Which weights a pattern names, and so which group's settings each weight has."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import TypeAlias

from symgraph.core.errors import UnknownVariableError, suggestion
from symgraph.core.graph import Graph
from symgraph.core.names import INNER_SCOPE
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.training.updaters import Group, TrainingConfig
from symgraph.transforms.autodiff import gradients

Groups: TypeAlias = dict[SDVariable, Group]


def matching(graph: Graph, pattern: str) -> list[SDVariable]:
    """The variable of that name, or else all that the pattern matches."""
    if graph.has(pattern):
        return [graph[pattern]]
    return [v for name, v in graph.variables.items() if fnmatchcase(name, pattern)]


def with_operands(named: Iterable[SDVariable], data: Collection[SDVariable]) -> set[SDVariable]:
    """These variables, and the stored ones that their ops use, perhaps transposed or the like."""
    found = set(named)
    pending = list(found)
    while pending:
        op = pending.pop().op
        for variable in op.inputs if op else ():
            is_part = variable not in data or INNER_SCOPE in variable.name
            if is_part and variable not in found:
                found.add(variable)
                pending.append(variable)
    return found


def weights_named(graph: Graph, pattern: str) -> list[SDVariable]:
    """The trainable variables that match or, if none does, those that the matching ops use.

    Ops come second since their default names, such as "add_1", match many a pattern by chance.
    """
    named, trainable = matching(graph, pattern), gradients.trainable(graph)
    found = set(named)
    if found.isdisjoint(trainable):
        data = {v for v in graph.variables.values() if v.variable_type is VariableType.PLACEHOLDER}
        for op in topological_order(graph.variables.values()):
            if not data.isdisjoint(op.inputs):
                data.update(op.outputs)
        found = with_operands(named, data)
    weights = [variable for variable in trainable if variable in found]
    # A pattern for frozen weights is no mistake: they may be trained later.
    if not weights and not any(v.variable_type is VariableType.CONSTANT for v in named):
        hint = suggestion(pattern, {variable.name: variable for variable in trainable})
        raise UnknownVariableError(f"the pattern {pattern!r} matches no weight.{hint}")
    return weights


def groups_of(graph: Graph, config: TrainingConfig) -> Groups:
    """For each trainable variable, the first group that names it, or one that changes nothing."""
    groups = dict.fromkeys(gradients.trainable(graph), Group())
    for pattern, group in reversed(config.groups):
        groups |= dict.fromkeys(weights_named(graph, pattern), group)
    return groups
