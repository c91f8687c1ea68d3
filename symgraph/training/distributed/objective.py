"""One data-parallel step: workers sum over their shards, and the client's graph takes the step."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from itertools import zip_longest
from typing import Any

import numpy as np

from symgraph.core.builder import private
from symgraph.core.dtypes import FLOAT64, Array, accumulator, is_floating
from symgraph.core.errors import SymgraphError
from symgraph.core.graph import Graph
from symgraph.core.origin import user_line
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.losses import weighted
from symgraph.ops.composites.random import advanced
from symgraph.ops.primitives.elementwise import cast
from symgraph.runtime.kernels import Backend
from symgraph.training.averaging import loss_results, total
from symgraph.training.distributed.partitions import Partitions, Shard
from symgraph.training.distributed.pooling import Pooling, pooled_moments
from symgraph.training.distributed.replica import Replica
from symgraph.training.distributed.sharding import Sharding
from symgraph.training.step import Goal, Objective, outside_state, trained_positions
from symgraph.transforms.autodiff import gradients


class SharedObjective:
    """The loss and gradients of a global batch. It holds for one revision of the graph."""

    def __init__(self, graph: Graph, partitions: Partitions, backend: Backend) -> None:
        import cloudpickle

        self._graph, self._partitions = graph, partitions
        columns = graph.select(list(partitions.columns))
        self.fed = [*columns, *graph.select(list(partitions.scalars))]
        self._sharding = sharding = private(Sharding)(graph, columns, self.fed)
        self._trained = list(trained_positions(graph, Goal(graph.losses), self.fed))
        changing = (VariableType.VARIABLE, VariableType.STATE)
        self._stored = [v for v in graph.variables.values() if v.variable_type in changing]
        # Inlets are state through which the workers' results enter the step's plan. Each sum has
        # one for its value, and one for its gradient by each trained variable.
        self._sums = [
            [outside_state(graph, np.zeros(())), *(self._inlet(v) for v in self._trained)]
            for _ in (*sharding.terms, *sharding.by_row)
        ]
        self._divisors = {
            term.reduction: outside_state(graph, np.zeros(())) for term in sharding.terms
        }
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
        with self._graph.journal.lock:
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
        try:
            answers = partitions.client.gather(futures)
        except SymgraphError as error:
            if error.line not in {variable.line for variable in self._graph.variables.values()}:
                error.line = user_line()  # in place of one in the worker's own code
            raise
        rows = [shard.rows.stop - shard.rows.start for shard in shards]
        # The step reports what is not finite. A context of its own keeps this setting from leaking.
        quiet = copy_context()
        quiet.run(np.seterr, all="ignore")
        return quiet.run(self._pooled, zip(*answers, strict=True), rows) | partitions.scalars

    def _pooled(self, answers: Iterator[Sequence[Array]], rows: list[int]) -> dict[Any, Array]:
        """Fill the inlets from each of `Replica.shard`'s results, which come for all shards."""
        feeds = dict[Any, Array]()
        for term, (summed, *inlets) in zip_longest(self._sharding.terms, self._sums):
            divisors, values = np.array(next(answers)), np.array(next(answers))
            count = divisors.sum() if term is not None and term.is_mean else 1.0
            value, slopes = (Pooling.SUM if term is None else term.pooling).combine(values, count)
            summed.array = np.array(value, FLOAT64)
            for inlet in inlets:
                pairs = zip(slopes, next(answers), strict=True)
                parts = (slope * part.astype(FLOAT64) for slope, part in pairs if slope)
                inlet.array = np.array(sum(parts, np.zeros_like(inlet.array)), inlet.dtype)
            if term is not None:
                feeds[term.variable] = summed.array.astype(term.variable.dtype)
                self._divisors[term.reduction].array = np.array(count, FLOAT64)
        for pair in self._sharding.moments:
            means, variances = np.array(next(answers), FLOAT64), np.array(next(answers), FLOAT64)
            for variable, array in zip(pair, pooled_moments(means, variances, rows), strict=True):
                feeds[variable] = np.asarray(array, variable.dtype)
        return feeds

    def __call__(self, fed: Sequence[SDVariable]) -> Objective:
        """The chain rule, from the losses through the sums to the variables."""
        graph, trained = self._graph, self._trained
        terms = [term.variable for term in self._sharding.terms]
        summed = dict(zip(self._sharding.by_row, self._sums[len(terms) :], strict=True))
        losses = [summed[loss][0] if loss in summed else loss for loss in self._sharding.losses]
        loss = total(losses)
        sources = [*trained, *(term for term in terms if is_floating(term.dtype))]
        derivatives = gradients.gradients(graph, sources, [loss], [1], leaves=fed)
        slopes = dict(zip(sources, derivatives, strict=True))
        found = [cast(slopes[variable], accumulator(variable.dtype)) for variable in trained]
        for term, (_, *inlets) in zip_longest(terms, self._sums):
            for position, inlet in enumerate(inlets):
                if term in slopes:  # a term that `where` leaves out may have a NaN gradient
                    inlet = weighted(inlet, cast(slopes[term], inlet.dtype))
                found[position] = found[position] + inlet
        parts = loss_results(losses, self.fed, True, self._divisors.__getitem__)
        positions = trained_positions(graph, Goal(graph.losses), self.fed)
        return Objective(positions, loss, found, self._moved(), parts)

    def _moved(self) -> dict[SDVariable, SDVariable]:
        """The next random state, and the next moving statistics from the batch's fed moments."""
        graph, moved = self._graph, dict[SDVariable, SDVariable]()
        for output in self._sharding.updates:
            assert output.op is not None
            state, measured, _ = output.op.inputs
            # The layer's output, which only tells that the batch has rows, stays on the workers.
            update = output.op.copy([moved.get(state, state), measured, measured])
            moved[state] = update.outputVariable()
        if graph.generator is not None:
            moved[graph.generator] = advanced(graph.generator)
        return moved
