"""The methods of `SameDiff` that loop over data: `fit`, `predict` and `evaluate`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from symgraph.compiler.compiled import native_backend
from symgraph.core.arguments import bool_argument
from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.graph import Graph
from symgraph.core.shapes import as_integer
from symgraph.core.variable import SDVariable, VariableLike
from symgraph.ops.primitives.functions import Sigmoid
from symgraph.ops.primitives.views import Identity
from symgraph.runtime.function import Function
from symgraph.runtime.interpreter import Interpreter
from symgraph.runtime.kernels import Backend
from symgraph.runtime.results import Labels, Results
from symgraph.runtime.session import Session, outputs_planning
from symgraph.transforms.autodiff import gradients
from symgraph.transforms.planning import Plan, make_plan

if TYPE_CHECKING:
    from symgraph.training.averaging import MeanLosses
    from symgraph.training.data import Batches, Data
    from symgraph.training.distributed.partitions import Partitions
    from symgraph.training.evaluation import Evaluation
    from symgraph.training.history import History
    from symgraph.training.listeners import Listener
    from symgraph.training.trainer import Trainer, Updating
    from symgraph.training.training_step import TrainingStep
    from symgraph.training.updaters import TrainingConfig


def _backend(compiled: bool) -> Backend:
    return native_backend if bool_argument(compiled) else Interpreter


class Fitting:
    """Its methods import what they need, since training would be a third of `import symgraph`."""

    graph: Graph
    _session: Session

    @cached_property
    def trainer(self) -> Trainer:
        """The state of `fit`: its settings, counters and the updater's slots."""
        from symgraph.training.trainer import Trainer

        return vars(self).setdefault("trainer", Trainer(self.graph))  # type: ignore[no-any-return]  # one, if threads race

    def set_training_config(self, config: TrainingConfig) -> None:
        """Have `fit` use `config`, with its updater, regularisation and clipping.

        The counters go on, and so does the updater's state unless its class changes.
        """
        self.trainer.configure(config)

    def training_step(
        self,
        loss: VariableLike | Sequence[VariableLike],
        variables: VariableLike | Sequence[VariableLike],
        config: TrainingConfig,
        *,
        name: str | None = None,
        compiled: bool = True,
    ) -> TrainingStep:
        """A function `step(feeds)` that makes one update, and returns the loss.

        Any number may coexist, each with its own updater's state, counter and code.

        Parameters
        ----------
        loss
            What to minimise: a variable or several, whose elements are summed.
        variables
            The trainable variables to update, as variables, names or patterns.
        config
            The updater and the other settings, as for `fit`.
        name
            Keeps the step in `training_steps`, so that it is saved and copied with the graph.
        compiled
            False interprets the step.

        Examples
        --------
        >>> w = sd.var("w", 1.0)
        >>> step = sd.training_step(w * w, [w], sg.TrainingConfig(sg.Sgd(0.25)), compiled=False)
        >>> step({}), step({})
        (1.0, 0.25)
        """
        from symgraph.training.training_step import new_step

        graph = self.graph
        with graph.journal.lock:
            if name is not None and not isinstance(name, str):
                raise InvalidArgumentError(f"a name must be text, not a {type(name).__name__}")
            if name in self.training_steps and not graph.is_redefining:
                raise InvalidArgumentError(
                    f"a training step is already named {name!r}. Use sd.training_steps[{name!r}] "
                    "or, to start afresh, define it under `with sd.redefining():`"
                )
        step = new_step(graph, graph.select(loss), variables, config, compiled)
        if name is not None:
            with graph.journal.lock:
                graph.journal.set_item(self.training_steps, name, step)
        return step

    @property
    def training_steps(self) -> dict[str, TrainingStep]:
        """The steps that were given a name. `del` forgets one."""
        return self.trainer.steps

    def fit(
        self,
        data: Data,
        epochs: int = 1,
        batch_size: int | None = None,
        *,
        shuffle: bool = True,
        validation: Data | None = None,
        listeners: Listener | Sequence[Listener] = (),
        compiled: bool = True,
        progress: bool | None = None,
        client: Any = None,
    ) -> History:
        """Train the variables to lower the losses. A second call goes on from the first.

        Call `set_loss_variables` and `set_training_config` before it.

        Parameters
        ----------
        data
            A dict of arrays by variable or name, or a frame, which is cut into batches of rows. Or
            an iterable of such dicts, or a function that makes one, taken as it comes.
        epochs
            How many more passes to make over the data.
        batch_size
            The rows in a batch, 32 by default. The last batch may be short.
        shuffle
            Whether the rows of a dict or a frame get a new order in each epoch.
        validation
            Data whose loss is measured after each epoch, in inference mode.
        listeners
            One `Listener` or several, such as `EarlyStopping`.
        compiled
            False interprets each step, which starts sooner and runs slower.
        progress
            Whether to show a bar. None shows one in terminals and notebooks.
        client
            A Dask client, whose workers share each batch. `data` is then a dict of Dask arrays.

        Returns
        -------
        History
            The losses of these epochs.

        Examples
        --------
        >>> x, w = sd.placeholder("x", ("batch",)), sd.var("w", 0.0)
        >>> sd.set_loss_variables(((x - w) ** 2).mean())
        >>> sd.set_training_config(sg.TrainingConfig(sg.Sgd(0.5)))
        >>> sd.fit({x: np.array([1.0, 3.0])}, epochs=2, compiled=False, progress=False).loss
        [5.0, 1.0]
        """
        from symgraph.training.data import Batches
        from symgraph.training.distributed.partitions import Partitions
        from symgraph.training.groups import groups_of
        from symgraph.training.listeners import Listener, ProgressBar, is_watched
        from symgraph.training.settings import count

        graph, trainer, epochs = self.graph, self.trainer, count(epochs, "epochs", 0)
        shuffle, backend = bool_argument(shuffle), _backend(compiled)
        config = trainer.required_config()
        if config.groups:
            groups_of(graph, config)  # raises for a pattern that matches nothing
        gradients.losses(graph)  # raises if there are none
        hooks = list(listeners) if isinstance(listeners, Iterable) else [listeners]
        for hook in hooks:
            if not isinstance(hook, Listener):
                raise InvalidArgumentError(f"a listener must be an sg.Listener, not {hook!r}")
        if client is None:
            batches: Batches | Partitions = Batches(graph, data, batch_size, passes=epochs)
            updating: Updating = partial(trainer.local_updates, backend)
        else:
            batches = Partitions(graph, data, batch_size, client)
            updating = trainer.shared_updates(batches, backend)
        held_out = None
        if validation is not None:
            held_out = Batches(graph, validation, batch_size, passes=epochs)
            if held_out.is_table:  # a missing or misshapen array shows at once
                self._validation(backend).checked(next(held_out.epoch())[0])
        first = trainer.epoch
        with ExitStack() as stack:
            if is_watched() if progress is None else bool_argument(progress):
                bar = ProgressBar(batches.count and -(-batches.count // config.accumulate) * epochs)
                stack.enter_context(bar.bar)
                hooks.append(bar)
            for hook in hooks:
                hook.fit_started(graph.sd)
            for _ in range(epochs):
                loss = trainer.train_epoch(batches, shuffle, updating, hooks)
                if loss is None:
                    break
                checked = None if held_out is None else self._mean_loss(held_out, backend)
                epoch = trainer.record_epoch(loss, checked)
                stops = [hook.epoch_done(graph.sd, epoch) for hook in hooks]
                if any(stops):
                    break
            for hook in hooks:
                hook.fit_done(graph.sd)
        return trainer.history_since(first)

    def predict(
        self,
        data: Data,
        outputs: VariableLike | Sequence[VariableLike],
        batch_size: int = 256,
        *,
        compiled: bool = True,
    ) -> Results:
        """Run all rows of some data in batches, in inference mode.

        Parameters
        ----------
        data
            As for `fit`.
        outputs
            A variable or a name, or a list of them. Each has its rows on its first axis.
        batch_size
            How many rows run at once.
        compiled
            False interprets the graph.

        Returns
        -------
        dict
            The joined rows by name; a variable works as a key too. Where batches differ in length,
            zeros pad the shorter rows at their end.

        Examples
        --------
        >>> x = sd.placeholder("x", ("batch",))
        >>> y = 2 * x
        >>> sd.predict({x: np.arange(3)}, y, batch_size=2, compiled=False)[y].tolist()
        [0.0, 2.0, 4.0]
        """
        from symgraph.training import joining

        parts = self._by_batch(data, self.graph.select(outputs), batch_size, compiled)
        results = Results({name: joining.padded(arrays) for name, arrays in parts.items()})
        results.labels = Labels(self.graph, results)
        return results

    def evaluate(
        self,
        data: Data,
        output: VariableLike,
        labels: VariableLike,
        batch_size: int = 256,
        *,
        compiled: bool = True,
        ignore_label: int | None = None,
    ) -> Evaluation:
        """Classification, ROC and regression figures for a model's output.

        Parameters
        ----------
        data
            As for `fit`.
        output
            The predictions: scores with the classes on the last axis, the probability of class 1,
            class numbers, or the values of a regression.
        labels
            A variable, or a column of `data`: class numbers, one-hot rows or true values.
        batch_size
            How many rows run at once.
        compiled
            False interprets the graph.
        ignore_label
            Positions with this label are left out.

        Examples
        --------
        >>> scores = sd.placeholder("scores", ("batch", 2))
        >>> data = {"scores": np.eye(2), "truth": np.array([0, 0])}
        >>> sd.evaluate(data, scores, "truth", compiled=False).accuracy
        0.5
        """
        from symgraph.training import joining
        from symgraph.training.evaluation import Evaluation

        output = self.graph[output]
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

    def _validation(self, backend: Backend) -> Function:
        from symgraph.training.averaging import loss_results, total
        from symgraph.training.penalties import with_penalties

        graph, losses = self.graph, gradients.losses(self.graph)

        def planning(fed: Sequence[SDVariable]) -> tuple[Plan, list[str]]:
            terms = with_penalties(graph, losses, fed)
            results = {"loss": total(terms)} | loss_results(terms, fed, False)
            return make_plan(graph, fed, [*results.values()]), [*results]

        return self._session.function(("validation", losses), planning, backend)

    def _mean_loss(self, batches: Batches, backend: Backend) -> MeanLosses:
        from symgraph.training.averaging import MeanLosses

        function, mean = self._validation(backend), MeanLosses()
        for batch, rows in batches.epoch():
            mean.add(function(batch), rows, self.graph.losses)
        return mean

    def _by_batch(
        self,
        data: Data,
        outputs: Sequence[SDVariable],
        batch_size: int | None,
        compiled: bool,
        extra: str | None = None,
        may_flatten: bool = False,
    ) -> dict[str, list[Array]]:
        """The outputs for each batch, and the data's column `extra`, which is fed to nothing."""
        from symgraph.training import joining
        from symgraph.training.data import Batches

        planning, parts = outputs_planning(self.graph, outputs, False), dict[str, Any]()
        function = self._session.function(("predict", *outputs), planning, _backend(compiled))
        for batch, rows in Batches(self.graph, data, batch_size, extra=extra).epoch():
            passed = {} if extra is None else {extra: batch.pop(extra).copy()}
            results = function(batch)
            for output in outputs:
                array = results[output.name]
                joining.require_rows_first(output, array, batch, rows, may_flatten=may_flatten)
            for name, array in (results | passed).items():
                parts.setdefault(name, []).append(array)
        return parts
