"""`Trainer`: what training remembers between calls of `fit`, and the steps that change it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import GraphError, InvalidArgumentError, SymgraphError
from symgraph.core.graph import Graph
from symgraph.core.journal import without_collection
from symgraph.runtime.function import Function, Recent
from symgraph.runtime.kernels import Backend
from symgraph.training.averaging import MeanLoss
from symgraph.training.data import Batch, Batches
from symgraph.training.distributed.objective import SharedObjective
from symgraph.training.distributed.partitions import Partitions, Shard
from symgraph.training.history import Epoch, History
from symgraph.training.listeners import Listener
from symgraph.training.schedules import rate_at
from symgraph.training.snapshot import restored, snapshot
from symgraph.training.step import (
    ObjectiveOf,
    Slots,
    local_objective,
    outside_state,
)
from symgraph.training.step_function import StepFunction
from symgraph.training.updaters import TrainingConfig

_SHUFFLING = 0  # shuffles are seeded by (0, epoch); other random streams by a single number
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
Step: TypeAlias = Callable[[Any], Mapping[str, Array]]


def _without_rate(config: TrainingConfig) -> TrainingConfig:
    return replace(config, updater=replace(config.updater, learning_rate=0.0))


class Trainer:
    """A graph's training configuration, updater state, counters and history."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.config: TrainingConfig | None = None
        self.iteration = 0  # how many steps have been taken
        self._epochs: list[Epoch] = []
        self._slots: Slots = {}
        self._rate = outside_state(graph, np.zeros(()))  # state, so a new rate needs no new plan
        self._step: Function | None = None
        self._step_key: object = None

    @property
    def epoch(self) -> int:
        """How many epochs have been finished."""
        return len(self._epochs)

    @property
    def history(self) -> History:
        """The epochs of all calls of `fit`."""
        return History(tuple(self._epochs))

    def history_since(self, epoch: int) -> History:
        """Without the first `epoch` epochs."""
        return History(tuple(self._epochs[epoch:]))

    def configure(self, config: TrainingConfig) -> None:
        """The counters go on, and so does the updater's state unless its class changes."""
        if not isinstance(config, TrainingConfig):
            raise InvalidArgumentError(f"expected sg.TrainingConfig(updater=...), not {config!r}")
        with self.graph.state_lock:
            old = self.config
            if old is None or _without_rate(old) != _without_rate(config):
                self._step = None
            if old is None or type(old.updater) is not type(config.updater):
                self._slots = {}
            self.config = config

    def required_config(self) -> TrainingConfig:
        if self.config is None:
            raise GraphError(
                "call sd.set_training_config(sg.TrainingConfig(updater=...)) before fit"
            )
        return self.config

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """All that training needs to go on: a document that JSON can hold, and arrays."""
        with self.graph.journal.lock:
            return snapshot(self.graph, self.config, self.iteration, self._epochs, self._slots)

    def restore(self, document: Any, arrays: Mapping[str, Array]) -> None:
        """Take over a snapshot. A malformed one raises, and changes nothing."""
        try:
            state = restored(self.graph, document, arrays)
        except SymgraphError:
            raise
        except _MALFORMED as error:
            raise InvalidArgumentError(f"the training state is malformed: {error!r}") from None
        self.config, self.iteration, self._epochs, self._slots = state
        self._step = None

    def train_epoch(
        self, batches: Batches | Partitions, shuffle: bool, step: Step, hooks: list[Listener]
    ) -> float | None:
        """The mean loss, or None if a listener stopped the epoch."""
        graph, epoch, mean = self.graph, self.epoch, MeanLoss()
        shuffler = partial(graph.random.generator, _SHUFFLING, epoch) if shuffle else None
        for batch, rows in batches.epoch(shuffler):
            self._set_rate(epoch)
            results = step(batch)
            mean.add(results, rows)
            if hooks:
                loss = float(results["loss"])
                stops = [hook.iteration_done(graph.sd, self.iteration, loss) for hook in hooks]
                if any(stops):
                    return None
        return mean.value

    def record_epoch(self, loss: float, validation_loss: float | None) -> Epoch:
        self._epochs.append(epoch := Epoch(self.epoch + 1, loss, validation_loss))
        return epoch

    def local_step(self, backend: Backend, batch: Batch) -> dict[str, Array]:
        graph = self.graph
        if self._step is None or self._step_key != (graph.losses, backend):
            self._step = self._step_function(partial(local_objective, graph), backend)
            self._step_key = graph.losses, backend
            return without_collection(self._step)(batch)  # compiling makes many objects
        return self._step(batch)

    def shared_step(self, partitions: Partitions, backend: Backend) -> Step:
        graph = self.graph
        latest = Recent[tuple[SharedObjective, Function]](1)

        def prepared() -> tuple[SharedObjective, Function]:
            # A listener may edit the graph or the configuration between steps.
            config = _without_rate(self.required_config())
            key = graph.revision, graph.losses, config, id(self._slots)
            if key not in latest:
                objective = SharedObjective(graph, partitions, backend)
                latest.remember(key, (objective, self._step_function(objective, backend)))
            return latest[key]

        def step(shards: list[Shard]) -> dict[str, Array]:
            objective, function = prepared()
            return function(objective.gather(shards))

        prepared()  # a loss that cannot be sharded is refused before any data is read
        partitions.load()
        return step

    def _set_rate(self, epoch: int) -> None:
        try:
            rate = rate_at(self.required_config().updater.learning_rate, self.iteration, epoch)
        except OverflowError:
            rate = math.inf
        if not 0 <= rate < math.inf:
            raise InvalidArgumentError(f"the learning rate after {self.iteration} steps is {rate}")
        self._rate.array = np.array(rate, np.float64)

    def _step_function(self, objective: ObjectiveOf, backend: Backend) -> Function:
        return StepFunction(self, objective, self._rate, self._slots, backend)
