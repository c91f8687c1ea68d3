"""One data-parallel step: workers sum over their shards, and the client's graph takes the step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from symgraph.autodiff import gradients
from symgraph.core.dtypes import FLOAT64, Array, accumulator
from symgraph.core.graph import Graph
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.elementwise import cast
from symgraph.ops.random import advanced
from symgraph.runtime.kernels import Backend
from symgraph.training.partitions import Partitions, Shard
from symgraph.training.replica import Replica
from symgraph.training.sharding import Sharding
from symgraph.training.step import Objective, join_state, outside_state, trained_positions


class SharedObjective:
    """The loss and gradients of a global batch. It holds for one revision of the graph."""

    def __init__(self, graph: Graph, partitions: Partitions, backend: Backend) -> None:
        import cloudpickle

        self._graph, self._partitions = graph, partitions
        columns = graph.select(list(partitions.columns))
        self.fed = [*columns, *graph.select(list(partitions.scalars))]
        self._sharding = sharding = Sharding(graph, columns, self.fed)
        self._trained = list(trained_positions(graph, self.fed))
        changing = (VariableType.VARIABLE, VariableType.STATE)
        self._stored = [v for v in graph.variables.values() if v.variable_type in changing]
        # The workers' answers enter the step's plan as state: for each sum, it and its gradients.
        self._sums = [
            [outside_state(graph, np.zeros(())), *(self._inlet(v) for v in self._trained)]
            for _ in (*sharding.terms, *sharding.by_row)
        ]
        self._states = {u.inputs[0]: self._inlet(u.inputs[0]) for u in graph.updates}
        pickled = cloudpickle.dumps((graph.sd, sharding, self._trained, self._stored, backend))
        self._replicas = [
            self._submit(number, Replica, pickled) for number in range(len(partitions.workers))
        ]

    def _inlet(self, like: SDVariable) -> SDVariable:
        return outside_state(self._graph, np.zeros(like.value.shape, accumulator(like.dtype)))

    def _submit(self, number: int, function: Callable[..., Any], *arguments: Any) -> Any:
        placement = self._partitions.placement(number)
        return self._partitions.client.submit(function, *arguments, pure=False, **placement)

    def gather(self, shards: Sequence[Shard]) -> dict[Any, Array]:
        """Run the shards, and give the feeds of the step. The graph does not change."""
        partitions, values = self._partitions, [variable.array for variable in self._stored]
        futures = [
            self._submit(
                number,
                Replica.shard,
                self._replicas[number % len(self._replicas)],
                *(partitions.futures[number], values, partitions.scalars, rows, seed, number),
            )
            for number, rows, seed in shards
        ]
        results, states = zip(*partitions.client.gather(futures), strict=True)
        with np.errstate(all="ignore"):  # the step's own guard reports what is not finite
            totals = (sum(a.astype(FLOAT64) for a in part) for part in zip(*results, strict=True))
            for inlets in self._sums:
                divisor = next(totals)
                for inlet in inlets:
                    total = next(totals)
                    if not np.isnan(divisor):
                        total = total / divisor if divisor else np.zeros_like(total)
                    inlet.array = np.array(total, inlet.dtype, order="C")
            counts = [shard.rows.stop - shard.rows.start for shard in shards]
            for state, inlet in self._states.items():
                moves = [moved[state.name] - state.array for moved in states]
                inlet.array = np.array(state.array + np.average(moves, 0, counts), inlet.dtype)
        pairs = zip(self._sharding.terms, self._sums, strict=False)
        return {term: inlets[0].value for term, inlets in pairs} | partitions.scalars

    def __call__(self, fed: Sequence[SDVariable]) -> Objective:
        """The chain rule, from the losses through the sums to the variables."""
        graph, trained, terms = self._graph, self._trained, self._sharding.terms
        losses = [loss for loss in graph.losses if loss not in self._sharding.by_row]
        parts = [cast(loss, FLOAT64).sum() for loss in losses]
        parts += [join_state(inlets[0]) for inlets in self._sums[len(terms) :]]
        loss = reduce(add, parts)
        slopes = gradients.gradients(graph, [*trained, *terms], [loss], [1], leaves=fed)
        found = [cast(slope, accumulator(slope.dtype)) for slope in slopes[: len(trained)]]
        for number, (_, *inlets) in enumerate(self._sums, len(trained)):
            for position, inlet in enumerate(map(join_state, inlets)):
                factor = cast(slopes[number], inlet.dtype) if number < len(slopes) else 1
                found[position] = found[position] + inlet * factor
        moved = {v: cast(join_state(inlet), v.dtype) for v, inlet in self._states.items()}
        if graph.generator is not None:
            moved[graph.generator] = advanced(graph.generator)
        return Objective(trained_positions(graph, self.fed), loss, found, moved)
