"""What a worker runs: the sums of one shard, and their gradients."""

import pickle
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core.dtypes import FLOAT64, Array
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.sources import Scalar
from symgraph.runtime.function import Function
from symgraph.training.averaging import total
from symgraph.transforms.autodiff.gradients import gradients
from symgraph.transforms.planning import Plan, make_plan


class Replica:
    """A copy of the model. Each call brings all values, so a lost replica is simply made anew."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled, self._lock = pickled, threading.Lock()
        sd, self._sharding, self._trained, self._stored, backend = pickle.loads(pickled)
        self._graph = sd.graph
        self._function = Function(sd.graph, self._plan, backend)

    def __reduce__(self) -> tuple[Any, ...]:
        return Replica, (self._pickled,)

    def _plan(self, fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
        graph, results = self._graph, []
        parts = [term.of_shard() for term in self._sharding.terms]
        parts += [(total([loss]), Scalar.of(1, FLOAT64, graph)) for loss in self._sharding.by_row]
        for value, divisor in parts:
            results += [divisor, value]
            results += gradients(graph, self._trained, [value], [1], leaves=fed)
        results += [statistic for pair in self._sharding.moments for statistic in pair]
        plan = make_plan(graph, fed, results, training=True)
        return plan, [*map(str, range(len(results)))]

    def shard(
        self,
        partition: dict[str, Array],
        values: list[Array],
        scalars: dict[str, Array],
        rows: slice,
        shuffling: int | None,
        stream: int,
    ) -> list[Array]:
        """For each sum its divisor, value and gradients; then each layer's mean and variance."""
        graph, chosen = self._graph, rows
        if shuffling is not None:
            length = len(next(iter(partition.values())))
            chosen = np.random.default_rng(shuffling).permutation(length)[rows]  # type: ignore[assignment]
        with self._lock:
            for variable, array in zip(self._stored, values, strict=True):
                variable.array = np.require(array, requirements=["C", "A"])
            if graph.generator is not None:
                own = np.random.default_rng([int(graph.generator.array), stream])
                graph.generator.array = np.array(own.integers(2**64, dtype=np.uint64))
            results = self._function({k: a[chosen] for k, a in partition.items()} | scalars)
            return [*results.values()]
