"""What an imported model asks of training besides its loss: `graph.regularizers`."""

from collections.abc import Collection, Sequence

from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.graph import Graph
from symgraph.core.tracing import topological_order
from symgraph.core.variable import SDVariable, VariableType
from symgraph.transforms.autodiff.reach import reached


def _in_force(
    graph: Graph, losses: Sequence[SDVariable], fed: Sequence[SDVariable]
) -> dict[SDVariable, SDVariable | str]:
    """Those of the results and trainable weights that the losses use, but do not yet include."""
    if not graph.regularizers:
        return {}
    used = {*losses, *(x for op in topological_order(losses, fed) for x in op.inputs)} - {*fed}
    kinds = VariableType.VARIABLE, VariableType.ARRAY
    return {
        subject: term
        for subject, term in graph.regularizers.items()
        if subject in used and subject.variable_type in kinds and term not in used
    }


def with_penalties(
    graph: Graph, losses: Sequence[SDVariable], fed: Sequence[SDVariable]
) -> tuple[SDVariable, ...]:
    terms = _in_force(graph, losses, fed).values()
    return *losses, *dict.fromkeys(term for term in terms if isinstance(term, SDVariable))


def require_honoured(
    graph: Graph,
    losses: Sequence[SDVariable],
    fed: Sequence[SDVariable],
    trained: Collection[SDVariable],
) -> None:
    """Refuse to train a weight that the model's own framework would move differently."""
    for subject, term in _in_force(graph, losses, fed).items():
        if isinstance(term, str):
            for weight in filter(reached(graph, [subject], trained, fed).__contains__, trained):
                raise UnsupportedOperationError(
                    f"{weight.name!r} cannot be trained, since {term}. "
                    "Or freeze it with sd.convert_to_constants"
                )
