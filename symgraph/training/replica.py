"""What a worker runs: the sums of one shard, and their gradients."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.autodiff.gradients import gradients
from symgraph.core.dtypes import FLOAT64, Array
from symgraph.core.variable import SDVariable
from symgraph.ops.elementwise import cast
from symgraph.runtime.function import Function
from symgraph.runtime.plan import Plan
from symgraph.runtime.planner import make_plan
from symgraph.training.sharding import fraction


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
        with graph.journal.trial(), graph.scoped("\0shard/"):
            parts = [*map(fraction, self._sharding.terms)]
            parts += [(cast(loss, FLOAT64).sum(), None) for loss in self._sharding.by_row]
            for total, divisor in parts:
                results += [graph.sd.scalar(np.nan, FLOAT64) if divisor is None else divisor, total]
                results += gradients(graph, self._trained, [total], [1], leaves=fed)
            plan = make_plan(graph, fed, results, training=True, updates_state=True)
            return plan, [*map(str, range(len(results)))]

    def shard(
        self,
        partition: dict[str, Array],
        values: list[Array],
        scalars: dict[str, Array],
        rows: slice,
        shuffling: int | None,
        stream: int,
    ) -> tuple[list[Array], dict[str, Array]]:
        """For each sum its divisor (NaN for none), value and gradients; and the moved state."""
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
            states = {update.inputs[0] for update in graph.updates}
            return [*results.values()], {state.name: state.array for state in states}
