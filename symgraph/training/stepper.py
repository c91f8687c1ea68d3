"""`Stepper`: an updater with its state, and the plans of its steps."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import GraphError, InvalidArgumentError, NonFiniteError
from symgraph.core.graph import Graph
from symgraph.core.journal import without_collection
from symgraph.runtime.function import Function, Recent
from symgraph.runtime.kernels import Backend
from symgraph.training.accumulation import EMPTY, Accumulation
from symgraph.training.schedules import rate_at
from symgraph.training.step import Goal, ObjectiveOf, Slots, local_objective, outside_state
from symgraph.training.step_function import StepFunction
from symgraph.training.updaters import TrainingConfig


def without_rate(config: TrainingConfig) -> TrainingConfig:
    return replace(config, updater=replace(config.updater, learning_rate=0.0))


class Stepper:
    """What `fit` and a `TrainingStep` have in common."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.config: TrainingConfig | None = None
        self.iteration = 0  # how many updates have been made
        self._slots: Slots = {}
        self._window = EMPTY
        self._rate = outside_state(graph, np.zeros(()))  # state, so a new rate needs no new plan
        self._forget_plans()

    def _forget_plans(self) -> None:
        self._step: Function | None = None
        self._step_key: object = None
        self._accumulations = Recent[tuple[Accumulation, Function]](4)

    def configure(self, config: TrainingConfig) -> None:
        """Use `config` from now on. The updater's state goes on, unless its class changes."""
        if not isinstance(config, TrainingConfig):
            raise InvalidArgumentError(f"expected sg.TrainingConfig(updater=...), not {config!r}")
        with self.graph.state_lock:
            old = self.config
            if old is None or without_rate(old) != without_rate(config):
                self._forget_plans()
            if old is None or type(old.updater) is not type(config.updater):
                self._slots = {}
            self.config = config

    def required_config(self) -> TrainingConfig:
        """The configuration in use. It raises if none has been set."""
        if self.config is None:
            raise GraphError(
                "call sd.set_training_config(sg.TrainingConfig(updater=...)) before fit"
            )
        return self.config

    def position(self) -> str:
        """Where the coming update is, for messages."""
        return f"iteration {self.iteration + 1}"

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

    def _whole_step(self, goal: Goal, backend: Backend) -> Function:
        if self._step is None or self._step_key != (goal, backend):
            self._step = self._step_function(partial(local_objective, self.graph, goal), backend)
            self._step_key = goal, backend
        return self._step

    def _accumulation(
        self, goal: Goal, backend: Backend, feeds: Mapping[Any, Any]
    ) -> tuple[Accumulation, Function]:
        key = self.graph.revision, goal, backend, *feeds
        if key not in self._accumulations:
            accumulation = Accumulation(self.graph, goal, [*feeds], backend)
            step = self._step_function(accumulation, backend)
            self._accumulations.remember(key, (accumulation, step))
        return self._accumulations[key]

    def _take(self, goal: Goal, backend: Backend, feeds: Any) -> dict[str, Array] | None:
        """Take in one batch. If that makes an update, these are its results."""
        count = self.required_config().accumulate
        if count == 1 and not self._window.batches:
            known, step = self._step, self._whole_step(goal, backend)
            # Compiling makes many objects.
            return step(feeds) if step is known else without_collection(step)(feeds)
        accumulation, _ = self._accumulation(goal, backend, feeds)
        if self._window.batches and not accumulation.fits(self._window):
            self._window = EMPTY
            raise GraphError(
                "the loss or its variables changed between batches that accumulate, so those "
                "batches were dropped: edit the graph after an update"
            )
        self._window = accumulation.gathered(self._window, feeds)
        return self._finish(goal, backend, feeds) if self._window.batches >= count else None

    def _finish(self, goal: Goal, backend: Backend, feeds: Any) -> dict[str, Array]:
        """Update from the batches so far, of which `feeds` was the last. A failure drops them."""
        accumulation, step = self._accumulation(goal, backend, feeds)
        window, self._window = self._window, EMPTY
        try:
            return accumulation.stepped(window, feeds, step)
        except NonFiniteError as error:
            error.add_note(
                f"The {window.batches} accumulated batches are dropped. Any may be the cause."
            )
            raise
