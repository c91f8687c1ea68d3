"""`sd.make_trainable`: choosing which constants become trainable variables."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from symgraph.core import edits
from symgraph.core.dtypes import is_floating
from symgraph.core.errors import UnknownVariableError, suggestion
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction
from symgraph.core.variable import SDVariable, VariableLike, VariableType
from symgraph.editing.batch_norm import has_stored_statistics, separate_statistics
from symgraph.editing.roles import Roles, Use, forward_ops
from symgraph.training.groups import matching, with_operands

Patterns: TypeAlias = VariableLike | Sequence[VariableLike]


class Weights(list[SDVariable]):
    """The variables that `make_trainable` chose.

    `doubtful` has the constants that it left frozen though a gradient reaches them, by name, each
    with the reason.
    """

    def __init__(self, chosen: Iterable[SDVariable], doubtful: dict[str, str]) -> None:
        super().__init__(chosen)
        self.doubtful = doubtful

    def __repr__(self) -> str:
        lines = (f"\nleft frozen: {name!r}, as {why}" for name, why in self.doubtful.items())
        return super().__repr__() + "".join(lines)


def _matches(graph: Graph, patterns: Patterns) -> list[list[SDVariable]]:
    """The variables that each pattern names."""
    found = []
    for key in [patterns] if isinstance(patterns, str | SDVariable) else patterns:
        if not isinstance(key, str):
            found.append([graph[key]])
        elif matches := matching(graph, key):
            found.append(matches)
        else:
            raise UnknownVariableError(
                f"no variable matches {key!r}.{suggestion(key, graph.variables)}"
            )
    return found


@transaction
def make_trainable(graph: Graph, exclude: Patterns, include: Patterns | None) -> Weights:
    separate_statistics(graph, [*filter(has_stored_statistics, forward_ops(graph))])
    roles = Roles(graph)
    constants = [v for v in graph.variables.values() if v.variable_type is VariableType.CONSTANT]
    doubts = {
        v: roles.doubt(v) for v in constants if v.ndim and roles.uses[v] and v not in graph.folded
    }
    for v in filter(graph.stated_weights.__contains__, constants):
        if graph.stated_weights[v] and is_floating(v.dtype) and v not in graph.folded:
            doubts[v] = None
        elif v in doubts:
            doubts[v] = "its file does not mark it as trainable"
    weights = {v for v, doubt in doubts.items() if doubt is None}
    considered, chosen = set(constants), weights
    if include is not None:
        considered, chosen = set(), set()
        for named in _matches(graph, include):
            considered |= (reached := with_operands(named, roles.data))
            # A pattern that names only doubtful constants can only have meant them.
            is_insistent = all(v.variable_type is VariableType.CONSTANT for v in named)
            chosen |= reached & weights or (set(named) if is_insistent else set())
    for named in _matches(graph, exclude):
        considered -= with_operands(named, roles.data)
    frozen = {v for v in considered - chosen if not roles.uses[v] <= {Use.MEAN, Use.VARIANCE}}
    doubtful = {v.name: doubt for v, doubt in doubts.items() if doubt and v in frozen}
    result = Weights((v for v in constants if v in considered and v in chosen), doubtful)
    edits.convert_stored(graph, result, VariableType.VARIABLE)
    return result
