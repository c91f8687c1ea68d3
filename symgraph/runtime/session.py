"""The functions that a graph runs, cached by what was asked."""

from collections.abc import Hashable, Sequence

from symgraph.core.arguments import bool_argument
from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable
from symgraph.runtime.function import Function, Planning, Recent
from symgraph.runtime.interpreter import Interpreter
from symgraph.runtime.kernels import Backend
from symgraph.transforms.autodiff.gradients import gradients
from symgraph.transforms.planning import Plan, make_plan


def outputs_planning(graph: Graph, outputs: Sequence[SDVariable], training: bool) -> Planning:
    training = bool_argument(training)

    def planning(fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
        plan = make_plan(
            graph, fed, graph.select(outputs), training=training, updates_state=training
        )
        return plan, [output.name for output in outputs]

    return planning


def gradients_planning(
    graph: Graph, losses: Sequence[SDVariable], wrt: Sequence[SDVariable], training: bool
) -> Planning:
    """The gradient nodes exist only while the plan is made, so none can go stale."""
    training = bool_argument(training)

    def planning(fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
        results = gradients(graph, wrt, losses, [1] * len(losses), leaves=fed)
        return make_plan(graph, fed, results, training=training), [v.name for v in wrt]

    return planning


class Session:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._functions = Recent[Function](64)

    def function(
        self, key: Hashable, planning: Planning, backend: Backend = Interpreter
    ) -> Function:
        """`key` must tell what `planning` plans."""
        found = self._functions.get((key, backend))
        return found or self._functions.remember(
            (key, backend), Function(self.graph, planning, backend)
        )
