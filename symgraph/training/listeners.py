"""Hooks into `fit`."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symgraph.core.arguments import bool_argument
from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError, StorageError
from symgraph.core.journal import transaction
from symgraph.core.variable import SDVariable, VariableType
from symgraph.training.history import Epoch
from symgraph.training.settings import count, non_negative

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


class Listener:
    """Override any hook. `iteration_done` and `epoch_done` stop training by returning True."""

    def fit_started(self, sd: SameDiff) -> None:
        """Called with the graph `sd` before the first step."""

    def iteration_done(self, sd: SameDiff, iteration: int, loss: float) -> bool | None:
        """Called after each update. Returning True stops training.

        Parameters
        ----------
        sd
            The graph, with its new values.
        iteration
            Counts from 1, over all calls of `fit`.
        loss
            The loss from before this update.
        """
        return None

    def epoch_done(self, sd: SameDiff, epoch: Epoch) -> bool | None:
        """Called after each whole epoch and its validation. Returning True stops training.

        Parameters
        ----------
        sd
            The graph, with its new values.
        epoch
            Its `number`, from 1, its `loss`, and its `validation_loss` or None.
        """
        return None

    def fit_done(self, sd: SameDiff) -> None:
        """Called with the graph `sd` after the last step, unless `fit` raises."""


def _watched(epoch: Epoch) -> float:
    return epoch.loss if epoch.validation_loss is None else epoch.validation_loss


class EarlyStopping(Listener):
    """Stops `fit` when the validation loss, or without one the loss, no longer falls.

    Afterwards, `best` is the best epoch.

    Parameters
    ----------
    patience
        How many epochs in a row may fail to beat the best loss.
    min_delta
        An epoch must beat it by more than this.
    restore_best
        Whether the best epoch's variables and moving statistics come back at the end. The updater's
        state does not.
    """

    def __init__(
        self, patience: int = 5, *, min_delta: float = 0.0, restore_best: bool = True
    ) -> None:
        self.patience, self.min_delta = count(patience, "patience"), non_negative(min_delta)
        self.restore_best = bool_argument(restore_best)
        self.best: Epoch | None = None
        self._values: dict[SDVariable, Array | None] = {}
        self._waited = 0

    def fit_started(self, sd: SameDiff) -> None:
        self.best, self._values, self._waited = None, {}, 0

    def epoch_done(self, sd: SameDiff, epoch: Epoch) -> bool:
        self._waited += 1
        if _watched(epoch) < (_watched(self.best) - self.min_delta if self.best else math.inf):
            self.best, self._waited = epoch, 0
            if self.restore_best:  # an array that is held never changes, so it needs no copy
                changing = (VariableType.VARIABLE, VariableType.STATE)
                kept = [v for v in sd.variables if v.variable_type in changing]
                with sd.graph.journal.lock:
                    self._values = {variable: variable.array for variable in kept}
        return self._waited >= self.patience

    def fit_done(self, sd: SameDiff) -> None:
        _assign(sd, self._values)
        self._values = {}


@transaction
def _assign(sd: SameDiff, values: Mapping[SDVariable, Array | None]) -> None:
    for variable, array in values.items():
        if array is not None and variable in sd and variable is not sd.graph.generator:
            variable.value = array


class Checkpoint(Listener):
    """Saves the graph during `fit`.

    Parameters
    ----------
    path
        The file, in a folder that exists. `{epoch}` in its name becomes the epoch's number.
    every
        How many epochs lie between saves.
    best_only
        Saves only at a lower loss (of validation, if any) than it has saved yet, and than that of
        the model which the file already holds.
    """

    def __init__(
        self, path: str | os.PathLike[str], every: int = 1, *, best_only: bool = False
    ) -> None:
        self.path, self.every = Path(path), count(every, "every")
        self.best_only, self._best = bool_argument(best_only), math.inf
        self._found: dict[Path, float] = {}  # the losses of files that were there before

    def fit_started(self, sd: SameDiff) -> None:
        if not self.path.parent.is_dir():
            raise InvalidArgumentError(
                f"the folder for checkpoints, {self.path.parent}, is missing"
            )

    def epoch_done(self, sd: SameDiff, epoch: Epoch) -> None:
        if epoch.number % self.every or (self.best_only and not _watched(epoch) < self._best):
            return
        path = self.path.with_name(self.path.name.replace("{epoch}", str(epoch.number)))
        if self.best_only:
            if path not in self._found:
                self._found[path] = _saved_loss(sd, path)
            if self._found[path] <= _watched(epoch):
                return
        sd.save(path)
        self._best = _watched(epoch)


def _saved_loss(sd: SameDiff, path: Path) -> float:
    """The loss of the last epoch of the model in this file, or infinity if it holds none."""
    try:
        epochs = sd.load(path).trainer.history.records
    except (FileNotFoundError, StorageError):
        return math.inf
    return _watched(epochs[-1]) if epochs else math.inf


class ScoreListener(Listener):
    """Prints the loss every `every` iterations."""

    def __init__(self, every: int = 100) -> None:
        self.every = count(every, "every")

    def iteration_done(self, sd: SameDiff, iteration: int, loss: float) -> None:
        if iteration % self.every == 0:
            print(f"iteration {iteration}: loss {loss:.6g}")


class ProfilingListener(Listener):
    """Wall time: `first_step` includes compiling, and `epochs` has each epoch's seconds."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self.first_step, self.steps, self._later = 0.0, 0, 0.0
        self.epochs: list[float] = []
        self._step_began = self._epoch_began = time.perf_counter()

    def fit_started(self, sd: SameDiff) -> None:
        self._reset()

    def iteration_done(self, sd: SameDiff, iteration: int, loss: float) -> None:
        now = time.perf_counter()
        if self.steps:
            self._later += now - self._step_began
        else:
            self.first_step = now - self._step_began
        self.steps, self._step_began = self.steps + 1, now

    def epoch_done(self, sd: SameDiff, epoch: Epoch) -> None:
        now = time.perf_counter()
        self.epochs.append(now - self._epoch_began)
        self._step_began = self._epoch_began = now

    @property
    def mean_step(self) -> float:
        """The mean seconds of a step after the first, fetching its batch included."""
        return self._later / (self.steps - 1) if self.steps > 1 else math.nan

    def __repr__(self) -> str:
        return f"<{self.steps} steps: first {self.first_step:.3g} s, then {self.mean_step:.3g} s>"


def is_watched() -> bool:
    """Whether output goes to a terminal or a notebook, and not to a log."""
    stream = sys.stderr
    return stream is not None and (
        stream.isatty() or type(stream).__module__.startswith("ipykernel")
    )


class ProgressBar(Listener):
    def __init__(self, steps: int | None) -> None:
        from tqdm import tqdm

        self.bar: Any = tqdm(total=steps, unit="step")
        # Ctrl-C while tqdm draws would leave its global lock held, and block other threads' bars.
        self.bar.refresh = partial(self.bar.refresh, nolock=True)

    def iteration_done(self, sd: SameDiff, iteration: int, loss: float) -> None:
        self.bar.update()

    def epoch_done(self, sd: SameDiff, epoch: Epoch) -> None:
        text = f"epoch {epoch.number}, loss {epoch.loss:.4g}"
        if epoch.validation_loss is not None:
            text += f", validation {epoch.validation_loss:.4g}"
        self.bar.set_postfix_str(text, refresh=False)
