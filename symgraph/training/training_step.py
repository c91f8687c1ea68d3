"""What `sd.training_step` returns: an optimiser of its own, for a loop that the user writes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.compiler.compiled import native_backend
from symgraph.core.arguments import bool_argument
from symgraph.core.dtypes import Array
from symgraph.core.errors import FeedError, GraphError, InvalidArgumentError
from symgraph.core.graph import Graph
from symgraph.core.variable import Feeds, SDVariable, VariableLike, VariableType
from symgraph.runtime.function import Function
from symgraph.runtime.interpreter import Interpreter
from symgraph.training.accumulation import Window
from symgraph.training.groups import groups_of, weights_named
from symgraph.training.schedules import counts_epochs
from symgraph.training.settings import count
from symgraph.training.snapshot import Snapshot, restored_updater, updater_snapshot
from symgraph.training.step import Goal, trained_positions
from symgraph.training.stepper import Stepper
from symgraph.training.updaters import TrainingConfig
from symgraph.transforms.autodiff import gradients

if TYPE_CHECKING:
    from symgraph.compiler.profiling import KernelProfile


class TrainingStep(Stepper):
    """An optimiser with its own state, as `sd.training_step` makes it.

    `step(feeds)` updates its variables. `iteration` counts the updates, for its schedule.

    Parameters
    ----------
    graph, goal
        The graph, and its losses with the variables to update.
    config, compiled
        As for `sd.training_step`.
    """

    def __init__(self, graph: Graph, goal: Goal, config: TrainingConfig, compiled: bool) -> None:
        super().__init__(graph)
        gradients.require_floating(goal.losses)
        self._goal = goal
        self._backend = native_backend if bool_argument(compiled) else Interpreter
        self.configure(config)

    def configure(self, config: TrainingConfig) -> None:
        """Use `config` from now on. The updater's state goes on, unless its class changes."""
        if isinstance(config, TrainingConfig) and counts_epochs(config.updater.learning_rate):
            raise InvalidArgumentError(
                "a training step has no epochs, so its schedule must go by iteration"
            )
        super().configure(config)

    def __call__(self, feeds: Feeds | None = None) -> float | None:
        """Run `feeds` in training mode, update, and return the loss from before the update.

        With `accumulate`, only the last batch of each update gives a loss, that of them all. The
        others give None.
        """
        with self.graph.state_lock:
            self._set_rate(0)
            results = self._take(self._goal, self._backend, _checked(feeds))
        return None if results is None else float(results["loss"])

    def _inspected(self, feeds: Feeds | None) -> Function:
        if self._backend is not native_backend:
            raise GraphError("this step has no kernels, since it was made with compiled=False")
        if self.required_config().accumulate == 1:
            return self._whole_step(self._goal, self._backend)
        return self._accumulation(self._goal, self._backend, _checked(feeds))[0].gather

    def explain(self, feeds: Feeds | None = None) -> str:
        """What is fused for these `feeds`, as for a compiled function."""
        from symgraph.compiler.report import describe

        prepared, _, sizes = self._inspected(feeds).checked(feeds)
        return describe(prepared.run, sizes)

    def profile(self, feeds: Feeds | None = None) -> KernelProfile:
        """The time of each kernel on `feeds`, as for a compiled function. It makes no update."""
        from symgraph.compiler.profiling import profile

        with self.graph.state_lock:
            self._set_rate(0)
            function = self._inspected(feeds)
            prepared, arguments, sizes = function.checked(feeds)
            return profile(prepared.run, function.with_stored(arguments, prepared.plan), sizes)

    @property
    def has_its_losses(self) -> bool:
        """False once an edit has taken one of them out of the graph."""
        return all(map(self.graph.has, self._goal.losses))

    def snapshot(self) -> Snapshot:
        """All that the step needs to go on: a document that JSON can hold, and arrays."""
        graph, goal, window = self.graph, self._goal, self._window
        document, arrays = updater_snapshot(graph, self.config, self.iteration, self._slots)
        document |= {
            "losses": [loss.name for loss in graph.select(goal.losses)],
            "variables": [v.name for v in goal.variables or () if graph.has(v)],
            "compiled": self._backend is native_backend,
            "batches": window.batches,
        }
        return document, arrays | {_WAITING + key: a for key, a in window.totals.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        with self.graph.state_lock, self.graph.journal.lock:
            for name, step in self.graph.sd.training_steps.items():
                if step is self:  # its state travels with the graph
                    return _named_step, (self.graph, name)
            return restored_step, (self.graph, *self.snapshot())


_WAITING = "accumulated/"


def _checked(feeds: Feeds | None) -> Feeds:
    if feeds is not None and not isinstance(feeds, Mapping):
        kind = type(feeds).__name__
        raise FeedError(f"feeds must be a dict of arrays by variable or name, not a {kind}")
    return {} if feeds is None else feeds


def _named_step(graph: Graph, name: str) -> TrainingStep:
    return graph.sd.training_steps[name]


def restored_step(graph: Graph, document: Any, arrays: Mapping[str, Array]) -> TrainingStep:
    totals = {
        key.removeprefix(_WAITING): np.require(array, requirements=["C", "A"])
        for key, array in arrays.items()
        if key.startswith(_WAITING)
    }
    others = {key: array for key, array in arrays.items() if not key.startswith(_WAITING)}
    config, iteration, slots = restored_updater(graph, document, others)
    losses, variables = (tuple(graph.select(document[key])) for key in ("losses", "variables"))
    if config is None or not losses:
        raise ValueError("a training step lacks its configuration or its loss")
    step = TrainingStep(graph, Goal(losses, variables), config, document["compiled"])
    step.iteration, step._slots = iteration, slots
    step._window = Window(count(document["batches"], "the number of batches", 0), totals)
    return step


def new_step(
    graph: Graph,
    losses: Sequence[SDVariable],
    keys: VariableLike | Sequence[VariableLike],
    config: TrainingConfig,
    compiled: bool,
) -> TrainingStep:
    variables: list[SDVariable] = []
    for key in [keys] if isinstance(keys, str | SDVariable) else keys:
        if isinstance(key, str) and not graph.has(key):
            variables += weights_named(graph, key)
        elif graph[key].variable_type is VariableType.VARIABLE:
            variables.append(graph[key])
        else:
            raise GraphError(
                f"{graph[key].name!r} (defined at {graph[key].line}) is not trainable: "
                "give a variable from sd.var, or one that sd.convert_to_variables has converted"
            )
    if not losses:
        raise InvalidArgumentError("a training step needs a loss")
    goal = Goal(tuple(dict.fromkeys(losses)), tuple(variables))
    step = TrainingStep(graph, goal, config, compiled)
    # Mistakes show at this line, and not at the first step.
    groups_of(graph, config)
    trained_positions(graph, goal, [])
    return step
