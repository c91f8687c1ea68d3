"""`Trainer`: what training remembers between calls of `fit`, and the epochs that change it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError, SymgraphError
from symgraph.core.graph import Graph
from symgraph.runtime.function import Function, Recent
from symgraph.runtime.kernels import Backend
from symgraph.training.accumulation import EMPTY
from symgraph.training.averaging import MeanLosses
from symgraph.training.data import Batch, Batches
from symgraph.training.distributed.objective import SharedObjective
from symgraph.training.distributed.partitions import Partitions, Shard
from symgraph.training.history import Epoch, History, Terms
from symgraph.training.listeners import Listener
from symgraph.training.snapshot import (
    Snapshot,
    history_document,
    restored_history,
    restored_updater,
    updater_snapshot,
)
from symgraph.training.step import Goal
from symgraph.training.stepper import Stepper, without_rate
from symgraph.training.training_step import TrainingStep, restored_step

_SHUFFLING = 0  # shuffles are seeded by (0, epoch); other random streams by a single number
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
Updates: TypeAlias = Iterator[tuple[Mapping[str, Array], int]]
"""The results and the number of rows of each update, which is made when they are asked for."""
Updating: TypeAlias = Callable[[Iterable[tuple[Any, int]]], Updates]


class Trainer(Stepper):
    """A graph's training configuration, updater state, counters, history and named steps."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._epochs: list[tuple[Epoch, Terms]] = []
        self.steps: dict[str, TrainingStep] = {}

    @property
    def epoch(self) -> int:
        """How many epochs have been finished."""
        return len(self._epochs)

    @property
    def history(self) -> History:
        """The epochs of all calls of `fit`."""
        return self.history_since(0)

    def history_since(self, epoch: int) -> History:
        """Without the first `epoch` epochs."""
        kept = self._epochs[epoch:]
        return History(tuple(record for record, _ in kept), tuple(terms for _, terms in kept))

    def position(self) -> str:
        return f"{super().position()}, in epoch {self.epoch + 1}"

    def snapshot(self) -> Snapshot:
        """All that training needs to go on: a document that JSON can hold, and arrays."""
        graph = self.graph
        with graph.journal.lock:
            document, arrays = updater_snapshot(graph, self.config, self.iteration, self._slots)
            document |= history_document(self.history) | {"steps": []}
            for name, step in self.steps.items():
                if step.has_its_losses:
                    own, named = step.snapshot()
                    arrays |= {f"{len(document['steps'])}:{key}": a for key, a in named.items()}
                    document["steps"].append(own | {"name": name})
        return document, arrays

    def restore(self, document: Any, arrays: Mapping[str, Array]) -> None:
        """Take over a snapshot. A malformed one raises, and changes nothing."""
        try:
            arrays, steps = dict(arrays), {}
            for number, own in enumerate(document.get("steps", [])):
                keys = [key for key in arrays if key.startswith(f"{number}:")]
                named = {key.partition(":")[2]: arrays.pop(key) for key in keys}
                steps[str(own["name"])] = restored_step(self.graph, own, named)
            state = restored_updater(self.graph, document, arrays)
            history = restored_history(document)
        except SymgraphError:
            raise
        except _MALFORMED as error:
            raise InvalidArgumentError(f"the training state is malformed: {error!r}") from None
        self.config, self.iteration, self._slots = state
        self._epochs, self.steps = history, steps
        self._forget_plans()

    def train_epoch(
        self, data: Batches | Partitions, shuffle: bool, updating: Updating, hooks: list[Listener]
    ) -> MeanLosses | None:
        """The mean losses, or None if a listener stopped the epoch."""
        graph, mean = self.graph, MeanLosses()
        shuffler = partial(graph.random.generator, _SHUFFLING, self.epoch) if shuffle else None
        try:
            for results, rows in updating(data.epoch(shuffler)):
                mean.add(results, rows, graph.losses)
                if hooks:
                    loss = float(results["loss"])
                    stops = [hook.iteration_done(graph.sd, self.iteration, loss) for hook in hooks]
                    if any(stops):
                        return None
        finally:
            self._window = EMPTY  # an unfinished epoch starts again
        return mean

    def record_epoch(self, losses: MeanLosses, validation: MeanLosses | None) -> Epoch:
        checked = None if validation is None else validation.value
        epoch = Epoch(self.epoch + 1, losses.value, checked)
        terms = losses.terms, {} if validation is None else validation.terms
        self._epochs.append((epoch, terms))
        return epoch

    def local_updates(self, backend: Backend, batches: Iterable[tuple[Batch, int]]) -> Updates:
        self._window, waiting, epoch = EMPTY, 0, self.epoch
        for batch, rows in batches:
            self._set_rate(epoch)
            goal, waiting = Goal(self.graph.losses), waiting + rows
            if (results := self._take(goal, backend, batch)) is not None:
                yield results, waiting
                waiting = 0
        if waiting:
            yield self._finish(goal, backend, batch), waiting

    def shared_updates(self, partitions: Partitions, backend: Backend) -> Updating:
        graph = self.graph
        latest = Recent[tuple[SharedObjective, Function]](1)

        def prepared() -> tuple[SharedObjective, Function]:
            # A listener may edit the graph or the configuration between steps.
            config = without_rate(self.required_config())
            if config.accumulate > 1:
                raise InvalidArgumentError(
                    "accumulate does not work with a client: multiply batch_size by it instead"
                )
            key = graph.revision, graph.losses, config, id(self._slots)
            if key not in latest:
                objective = SharedObjective(graph, partitions, backend)
                latest.remember(key, (objective, self._step_function(objective, backend)))
            return latest[key]

        def updates(batches: Iterable[tuple[list[Shard], int]]) -> Updates:
            for shards, rows in batches:
                self._set_rate(self.epoch)
                objective, function = prepared()
                yield function(objective.gather(shards)), rows

        prepared()  # a loss that cannot be sharded is refused before any data is read
        partitions.load()
        return updates
