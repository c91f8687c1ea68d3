"""One update from several batches: each adds to the loss's sums, and to their gradients."""

from collections.abc import Mapping, Sequence
from contextvars import copy_context
from typing import Any, NamedTuple

import numpy as np

from symgraph.core.builder import private
from symgraph.core.dtypes import FLOAT64, Array, accumulator, is_floating
from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.losses import weighted
from symgraph.ops.primitives.elementwise import cast
from symgraph.runtime.function import Function
from symgraph.runtime.kernels import Backend
from symgraph.training.averaging import divisor, loss_results, total
from symgraph.training.penalties import with_penalties
from symgraph.training.row_sums import RowSums
from symgraph.training.step import Goal, Objective, outside_state, trained_positions
from symgraph.transforms.autodiff import gradients
from symgraph.transforms.autodiff.reach import reached
from symgraph.transforms.planning import Plan, make_plan


class Window(NamedTuple):
    """The batches since the last update. No array of `totals` is ever written into."""

    batches: int
    totals: Mapping[str, Array]

    def added(self, results: Mapping[str, Array]) -> "Window":
        if self.batches:
            quiet = copy_context()  # the step reports what is not finite
            quiet.run(np.seterr, all="ignore")
            results = {
                key: np.asarray(quiet.run(np.add, array, self.totals[key]))
                for key, array in results.items()
            }
        return Window(self.batches + 1, results)


EMPTY = Window(0, {})


class Accumulation:
    """For one revision of the graph, and one set of fed variables.

    The loss is a function of its terms, whose slopes are known only after the last batch. So each
    term keeps gradients of its own until then.
    """

    def __init__(self, graph: Graph, goal: Goal, keys: Sequence[Any], backend: Backend) -> None:
        self._graph, self._fed = graph, graph.select(keys)
        losses = with_penalties(graph, goal.losses, self._fed)
        self._sums = private(lambda _: RowSums(losses, self._fed))(graph)
        self._positions = trained_positions(graph, goal, self._fed)
        self.gather = Function(graph, self._plan_gathering, backend)
        # Inlets are state through which a window's totals enter the step's plan.
        self._inlets: dict[str, SDVariable] = {}
        self._sources: list[list[SDVariable]] = []
        for number, term in enumerate(self._sums.terms):
            found = reached(graph, [term], [*self._positions], self._fed)
            self._sources.append([v for v in self._positions if v in found])
            for key in (f"value/{number}", f"weight/{number}"):
                self._inlets[key] = outside_state(graph, np.zeros(()))
            for variable in self._sources[-1]:
                like = np.broadcast_to(np.zeros((), accumulator(variable.dtype)), _shape(variable))
                self._inlets[f"gradient/{number}/{variable.name}"] = outside_state(graph, like)

    def _plan_gathering(self, fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
        graph, results = self._graph, []
        for term, sources in zip(self._sums.terms, self._sources, strict=True):
            weight = self._sums.weight(term)
            found = gradients.gradients(graph, sources, [term], [1], leaves=fed) if sources else []
            wide = [cast(gradient, accumulator(gradient.dtype)) for gradient in found]
            # A mean of nothing may be NaN, which `weighted` leaves out.
            results += [weighted(total([term]), weight), weight]
            results += [weighted(gradient, cast(weight, gradient.dtype)) for gradient in wide]
        return make_plan(graph, fed, results, training=True, updates_state=True), [*self._inlets]

    def gathered(self, window: Window, feeds: Any) -> Window:
        """The window with one more batch. Layers update their state, and no weight changes."""
        return window.added(self.gather(feeds))

    def fits(self, window: Window) -> bool:
        """Whether the window's totals are of these terms and variables."""
        kinds = {key: (inlet.shape, inlet.dtype) for key, inlet in self._inlets.items()}
        return kinds == {key: (array.shape, array.dtype) for key, array in window.totals.items()}

    def stepped(self, window: Window, feeds: Any, step: Function) -> dict[str, Array]:
        """The results of `step` for the whole window. `feeds` are those of its last batch."""
        feeds, totals = dict(feeds), dict(window.totals)
        for number, (term, mean) in enumerate(self._sums.terms.items()):
            count = 1.0 if mean is None else float(totals[f"weight/{number}"])
            totals[f"weight/{number}"] = np.array(count)
            value = np.array(float(totals[f"value/{number}"]) / count if count else 0.0)
            totals[f"value/{number}"] = value
            if not term.ndim:
                feeds[term] = value.astype(term.dtype)
        try:
            for key, inlet in self._inlets.items():
                inlet.array = totals[key]
            return step(feeds)
        finally:
            for inlet in self._inlets.values():
                inlet.array = np.broadcast_to(np.zeros((), inlet.dtype), _shape(inlet))

    def __call__(self, fed: Sequence[SDVariable]) -> Objective:
        """The chain rule, from the losses through the terms to the variables."""
        inlets, terms, trained = self._inlets, [*self._sums.terms], [*self._positions]
        values = [inlets[f"value/{n}"] if term.ndim else term for n, term in enumerate(terms)]
        stand_ins = dict(zip(terms, values, strict=True))
        losses = [stand_ins.get(loss, loss) for loss in self._sums.losses]
        loss = total(losses)
        sources = [*trained, *(value for value in values if is_floating(value.dtype))]
        derivatives = gradients.gradients(self._graph, sources, [loss], [1], leaves=fed)
        slopes = dict(zip(sources, derivatives, strict=True))
        found = {v: cast(slopes[v], accumulator(v.dtype)) for v in trained}
        divisors = {}
        for number, (term, value) in enumerate(stand_ins.items()):
            weight = inlets[f"weight/{number}"]
            if self._sums.terms[term] is term:
                divisors[term] = weight
            for variable in self._sources[number]:
                factor = cast(slopes[value], FLOAT64) / (weight + weight.eq(0))
                inlet = inlets[f"gradient/{number}/{variable.name}"]
                found[variable] += weighted(inlet, cast(factor, inlet.dtype))
        parts = loss_results(
            losses, self._fed, True, lambda m: divisors[m] if m in divisors else divisor(m)
        )
        return Objective(self._positions, loss, [*found.values()], {}, parts)


def _shape(stored: SDVariable) -> tuple[int, ...]:
    return stored._stored().shape
