"""The losses of a run of epochs."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from symgraph.core.extras import require_extra


class Epoch(NamedTuple):
    number: int
    """Counted from 1, over all calls of `fit`."""
    loss: float
    validation_loss: float | None


Terms: TypeAlias = tuple[dict[str, float], dict[str, float]]
"""An epoch's value of each loss variable by name, in training and in validation."""


def _by_name(epochs: list[dict[str, float]]) -> dict[str, list[float | None]]:
    names = dict.fromkeys(name for terms in epochs for name in terms)
    return {name: [terms.get(name) for terms in epochs] for name in names}


@dataclass(frozen=True)
class History:
    """The losses of some epochs, as `fit` returns them.

    Each loss is averaged over an epoch's batches: a mean by its divisor, the rest by rows.

    Parameters
    ----------
    records
        Each epoch's number, loss and validation loss.
    term_records
        Each epoch's value of each loss variable by name, in training and in validation.
    """

    records: tuple[Epoch, ...] = ()
    term_records: tuple[Terms, ...] = field(default=(), compare=False)

    @property
    def epochs(self) -> list[int]:
        """The epochs' numbers, counted from 1 over all calls of `fit`."""
        return [record.number for record in self.records]

    @property
    def loss(self) -> list[float]:
        """Each epoch's training loss, without the L1 and L2 penalties."""
        return [record.loss for record in self.records]

    @property
    def validation_loss(self) -> list[float | None]:
        """None for an epoch that had no validation data."""
        return [record.validation_loss for record in self.records]

    @property
    def terms(self) -> dict[str, list[float | None]]:
        """Each loss variable's part of `loss`, by name. None for an epoch that did not have it."""
        return _by_name([training for training, _ in self.term_records])

    @property
    def validation_terms(self) -> dict[str, list[float | None]]:
        """Likewise for `validation_loss`."""
        return _by_name([validation for _, validation in self.term_records])

    def plot(self, axes: Any = None) -> Any:
        """Draw the losses on matplotlib `axes`, new ones by default, and return the axes."""
        if axes is None:
            require_extra("matplotlib", "viz", "plotting")
            from matplotlib import pyplot

            axes = pyplot.subplots()[1]
        axes.plot(self.epochs, self.loss, marker=".", label="training")
        if any(loss is not None for loss in self.validation_loss):
            axes.plot(self.epochs, self.validation_loss, marker=".", label="validation")
        axes.set(xlabel="epoch", ylabel="loss")
        axes.locator_params(axis="x", integer=True)
        axes.legend()
        return axes

    def __repr__(self) -> str:
        last = f", last loss {self.loss[-1]:.4g}" if self.records else ""
        return f"<History: {len(self.records)} epochs{last}>"
