"""`Trainer`: the loops of `fit`, `predict` and `evaluate`."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from symgraph.compiler.compiled import native_backend
from symgraph.core.arguments import bool_argument
from symgraph.core.dtypes import Array
from symgraph.core.errors import GraphError, InvalidArgumentError, NonFiniteError
from symgraph.core.graph import Graph
from symgraph.core.shapes import as_integer
from symgraph.core.variable import SDVariable, VariableLike, VariableType
from symgraph.ops.primitives.functions import Sigmoid
from symgraph.ops.primitives.views import Identity
from symgraph.runtime.function import Function, Planning, Recent
from symgraph.runtime.interpreter import Interpreter
from symgraph.runtime.kernels import Backend
from symgraph.runtime.session import outputs_planning
from symgraph.training import joining
from symgraph.training.averaging import LossParts, MeanLoss, total
from symgraph.training.config import TrainingConfig
from symgraph.training.data import Batch, Batches, Data
from symgraph.training.distributed.objective import SharedObjective
from symgraph.training.distributed.partitions import Partitions, Shard
from symgraph.training.evaluation import Evaluation
from symgraph.training.history import Epoch, History
from symgraph.training.listeners import Listener, ProgressBar, is_watched
from symgraph.training.schedules import rate_at
from symgraph.training.settings import count
from symgraph.training.snapshot import TrainingState, restored, snapshot
from symgraph.training.step import (
    BAD_LOSS,
    FINE,
    at_risk,
    outside_state,
    plan_step,
)
from symgraph.transforms.autodiff import gradients
from symgraph.transforms.planning import Plan, make_plan

_SHUFFLING = 0  # with the epoch it makes a pair, which no other user of the seed has
_Step: TypeAlias = Callable[[Any], Mapping[str, Array]]


def _backend(compiled: bool) -> Backend:
    return native_backend if compiled else Interpreter


def _without_rate(config: TrainingConfig) -> TrainingConfig:
    return replace(config, updater=replace(config.updater, learning_rate=0.0))


class Trainer:
    """A graph's training configuration, updater state, counters and history."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._state = TrainingState()
        self._rate = outside_state(graph, np.zeros(()))  # state, so a new rate needs no new plan
        self._step: Function | None = None
        self._step_key: object = None
        self._functions = Recent[Function](16)

    @property
    def config(self) -> TrainingConfig | None:
        return self._state.config

    @property
    def iteration(self) -> int:
        """How many steps have been taken."""
        return self._state.iteration

    @property
    def epoch(self) -> int:
        """How many epochs have been finished."""
        return len(self._state.epochs)

    @property
    def history(self) -> History:
        """The epochs of all calls of `fit`."""
        return History(tuple(self._state.epochs))

    def configure(self, config: TrainingConfig) -> None:
        """The counters go on, and so does the updater's state unless its class changes."""
        if not isinstance(config, TrainingConfig):
            raise InvalidArgumentError(f"expected sg.TrainingConfig(updater=...), not {config!r}")
        with self.graph.state_lock:
            old = self.config
            if old is None or _without_rate(old) != _without_rate(config):
                self._step = None
            if old is None or type(old.updater) is not type(config.updater):
                self._state.slots = {}
            self._state.config = config

    def snapshot(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """All that training needs to go on: a document that JSON can hold, and arrays."""
        with self.graph.journal.lock:
            return snapshot(self.graph, self._state)

    def restore(self, document: Any, arrays: Mapping[str, Array]) -> None:
        """Take over a snapshot. A malformed one raises, and changes nothing."""
        self._state, self._step = restored(self.graph, document, arrays), None

    # Training

    def fit(
        self,
        data: Data,
        epochs: int,
        batch_size: int | None,
        shuffle: bool,
        validation: Data | None,
        listeners: Listener | Iterable[Listener],
        compiled: bool,
        progress: bool | None,
        client: Any = None,
    ) -> History:
        graph, epochs = self.graph, count(epochs, "epochs", 0)
        shuffle, compiled = bool_argument(shuffle), bool_argument(compiled)
        self._required_config()
        gradients.losses(graph)
        hooks = list(listeners) if isinstance(listeners, Iterable) else [listeners]
        for hook in hooks:
            if not isinstance(hook, Listener):
                raise InvalidArgumentError(f"a listener must be an sg.Listener, not {hook!r}")
        batches: Batches | Partitions
        step: _Step
        if client is None:
            batches = Batches(graph, data, batch_size, passes=epochs)
            step = partial(self._local_step, compiled)
        else:
            batches = Partitions(graph, data, batch_size, client)
            step = self._shared_steps(batches, compiled)
        held_out = None
        if validation is not None:
            held_out = Batches(graph, validation, batch_size, passes=epochs)
            if held_out.is_table:  # a missing or misshapen array shows at once
                self._validation(compiled).checked(next(held_out.epoch())[0])
        first = self.epoch
        with ExitStack() as stack:
            if is_watched() if progress is None else bool_argument(progress):
                bar = ProgressBar(batches.count and batches.count * epochs)
                stack.enter_context(bar.bar)
                hooks.append(bar)
            for hook in hooks:
                hook.fit_started(graph.sd)
            for _ in range(epochs):
                loss = self._train_epoch(batches, shuffle, step, hooks)
                if loss is None:
                    break
                checked = None if held_out is None else self._mean_loss(held_out, compiled)
                self._state.epochs.append(epoch := Epoch(self.epoch + 1, loss, checked))
                stops = [hook.epoch_done(graph.sd, epoch) for hook in hooks]
                if any(stops):
                    break
            for hook in hooks:
                hook.fit_done(graph.sd)
        return History(tuple(self._state.epochs[first:]))

    def _required_config(self) -> TrainingConfig:
        if self._state.config is None:
            raise GraphError(
                "call sd.set_training_config(sg.TrainingConfig(updater=...)) before fit"
            )
        return self._state.config

    def _train_epoch(
        self,
        batches: Batches | Partitions,
        shuffle: bool,
        step: _Step,
        hooks: list[Listener],
    ) -> float | None:
        """The mean loss, or None if a listener stopped the epoch."""
        graph, epoch, mean = self.graph, self.epoch, MeanLoss()
        shuffler = graph.random.generator(_SHUFFLING, epoch) if shuffle else None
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

    def _local_step(self, compiled: bool, batch: Batch) -> dict[str, Array]:
        graph = self.graph
        if self._step is None or self._step_key != (graph.losses, compiled):
            self._step = Function(graph, self._plan, _backend(compiled), self._accept)
            self._step_key = graph.losses, compiled
        return self._step(batch)

    def _shared_steps(self, partitions: Partitions, compiled: bool) -> _Step:
        graph, backend = self.graph, _backend(compiled)
        latest = Recent[tuple[SharedObjective, Function]](1)

        def prepared() -> tuple[SharedObjective, Function]:
            # A listener may edit the graph or the configuration between steps.
            key = graph.revision, graph.losses, _without_rate(self._required_config())
            if key not in latest:
                objective = SharedObjective(graph, partitions, backend)
                planning = partial(self._plan, objective=objective)
                latest.remember(key, (objective, Function(graph, planning, backend, self._accept)))
            return latest[key]

        def step(shards: list[Shard]) -> dict[str, Array]:
            objective, function = prepared()
            return function(objective.gather(shards))

        prepared()  # a loss that cannot be sharded is refused before any data is read
        partitions.load()
        return step

    def _set_rate(self, epoch: int) -> None:
        iteration = self._state.iteration
        try:
            rate = rate_at(self._required_config().updater.learning_rate, iteration, epoch)
        except OverflowError:
            rate = math.inf
        if not 0 <= rate < math.inf:
            raise InvalidArgumentError(f"the learning rate after {iteration} steps is {rate}")
        self._rate.array = np.array(rate, np.float64)

    def _plan(
        self, fed: Sequence[SDVariable], objective: SharedObjective | None = None
    ) -> tuple[Plan, list[str]]:
        return plan_step(
            self.graph, fed, self._required_config(), self._rate, self._state.slots, objective
        )

    def _accept(self, results: Sequence[Array]) -> None:
        """Runs in the transaction that stores a step's values, so the counter moves with them."""
        state, fault = self._state, int(results[1])
        if fault != FINE:
            cause = f"the loss is {results[0]}"
            if fault != BAD_LOSS:
                variable = at_risk(self.graph)[fault]
                is_trained = variable.variable_type is VariableType.VARIABLE
                cause = (
                    f"{'the gradient or the update' if is_trained else 'the next value'} of "
                    f"{variable.name!r} (defined at {variable.line}) is not finite"
                )
            raise NonFiniteError(
                f"{cause} at iteration {state.iteration + 1}, in epoch {self.epoch + 1}. That step "
                "changed nothing. Look for NaN or huge values in the data, or lower the "
                "learning rate"
            )
        self.graph.journal.set_attribute(state, "iteration", state.iteration + 1)

    # Inference

    def _function(self, key: Hashable, planning: Planning, compiled: bool) -> Function:
        key = key, bool_argument(compiled)
        return self._functions.get(key) or self._functions.remember(
            key, Function(self.graph, planning, _backend(compiled))
        )

    def _validation(self, compiled: bool) -> Function:
        graph, losses = self.graph, gradients.losses(self.graph)

        def planning(fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
            results = LossParts(losses, fed, False).results() or {"loss": total(losses)}
            return make_plan(graph, fed, [*results.values()]), [*results]

        return self._function(("validation", losses), planning, compiled)

    def _mean_loss(self, batches: Batches, compiled: bool) -> float:
        function, mean = self._validation(compiled), MeanLoss()
        for batch, rows in batches.epoch():
            mean.add(function(batch), rows)
        return mean.value

    def _by_batch(
        self,
        data: Data,
        outputs: Sequence[SDVariable],
        batch_size: int | None,
        compiled: bool,
        extra: str | None = None,
        *,
        may_flatten: bool = False,
    ) -> dict[str, list[Array]]:
        """The outputs for each batch, and its column `extra`."""
        planning = outputs_planning(self.graph, outputs, False)
        function, parts = self._function(tuple(outputs), planning, compiled), dict[str, Any]()
        for batch, rows in Batches(self.graph, data, batch_size, extra=extra).epoch():
            passed = {} if extra is None else {extra: batch.pop(extra).copy()}
            results = function(batch)
            for output in outputs:
                array = results[output.name]
                joining.require_rows_first(output, array, batch, rows, may_flatten=may_flatten)
            for name, array in (results | passed).items():
                parts.setdefault(name, []).append(array)
        return parts

    def predict(
        self, data: Data, outputs: Sequence[SDVariable], batch_size: int | None, compiled: bool
    ) -> dict[str, Array]:
        parts = self._by_batch(data, outputs, batch_size, compiled)
        return {name: joining.padded(arrays) for name, arrays in parts.items()}

    def evaluate(
        self,
        data: Data,
        output: SDVariable,
        labels: VariableLike,
        batch_size: int | None,
        compiled: bool,
        ignore_label: int | None,
    ) -> Evaluation:
        if ignore_label is not None:
            ignore_label = as_integer(ignore_label, "ignore_label")
        outputs, extra = [output], None
        if isinstance(labels, str) and not self.graph.has(labels):
            name = extra = labels
        else:
            outputs.append(self.graph[labels])
            name = outputs[1].name
        parts = self._by_batch(data, outputs, batch_size, compiled, extra, may_flatten=True)
        declared = None if ignore_label is None else output.shape
        source = output.op
        while isinstance(source, Identity):
            source = source.arg().op
        return Evaluation(
            *joining.paired(parts[output.name], parts[name], declared),
            ignore_label=ignore_label,
            from_logits=False if isinstance(source, Sigmoid) else None,
        )
