"""The `BatchNormalization` layer, after tfjs-layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core import edits
from symgraph.core.arguments import bool_argument, float_argument
from symgraph.core.builder import Builder
from symgraph.core.dtypes import accumulator, floating
from symgraph.core.errors import GraphError, InvalidArgumentError, ShapeError, about
from symgraph.core.shapes import as_integer, normalize_axis
from symgraph.core.variable import SDVariable, VariableType
from symgraph.ops.composites.moments import Moments
from symgraph.ops.composites.normalization import (
    BatchNorm,
    MovingAverage,
    TrainingBatchNorm,
    check_epsilon,
    unbiased_variance,
)
from symgraph.ops.primitives.modes import ByMode


def checked_momentum(momentum: float) -> float:
    if not 0 <= (momentum := float_argument(momentum)) <= 1:
        raise InvalidArgumentError(f"momentum must be in [0, 1], not {momentum}")
    return momentum


def track_statistics(
    op: TrainingBatchNorm, moving: Sequence[SDVariable], momentum: float, unbiased: bool
) -> None:
    """Move this mean and variance towards the batch's, in each training run that computes `op`."""
    graph = op.output.graph
    measured = list(Moments(op.arg(), op.other_axes).outputVariables())
    if unbiased:
        measured[1] = unbiased_variance(measured[1], op.arg(), op.other_axes)
    updates = [
        MovingAverage(*pair, op.output, momentum) for pair in zip(moving, measured, strict=True)
    ]
    for update in updates:
        update.outputVariable()
    graph.journal.set_attribute(graph, "updates", (*graph.updates, *updates))


class BatchNormalization:
    """Normalises over all axes but `axis`, and keeps moving statistics for inference.

    `layer(x)` is `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, with the batch's
    statistics in training runs and the moving ones otherwise. The variables are made at the first
    call, and later calls share them.

    Parameters
    ----------
    axis
        The axis of the channels, whose size must be known.
    momentum
        The share of the moving statistics that each training run keeps.
    epsilon
        Added to the variance.
    center, scale
        Whether there is a beta, and a gamma.
    name
        The scope of the layer's variables, as in "name/gamma".
    trainable
        Whether `fit` moves gamma and beta.
    unbiased
        Whether the moving variance follows the batch's times `n / (n - 1)`, as in PyTorch. The
        batch itself is still normalised by the biased one.

    Examples
    --------
    >>> layer = sg.BatchNormalization(momentum=0.5)
    >>> y = layer(sd.placeholder("x", ("batch", 1)))
    >>> results = sd.output({"x": [[1], [3]]}, y, training=True)
    >>> layer.moving_mean.value.tolist()
    [1.0]
    """

    def __init__(
        self,
        axis: int = -1,
        momentum: float = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        name: str | None = None,
        *,
        trainable: bool = True,
        unbiased: bool = False,
    ) -> None:
        self._trainable, self.unbiased = bool_argument(trainable), bool_argument(unbiased)
        self.axis, self.name = as_integer(axis, "axis"), name
        self.momentum, self.epsilon = checked_momentum(momentum), float_argument(epsilon)
        self.center, self.scale = bool_argument(center), bool_argument(scale)
        check_epsilon(self.epsilon)
        if name is not None and not isinstance(name, str):
            raise GraphError(f"a name must be text, not a {type(name).__name__}")
        self.gamma: SDVariable | None = None
        self.beta: SDVariable | None = None
        self.moving_mean: SDVariable | None = None
        self.moving_variance: SDVariable | None = None
        self._scope = ""

    @property
    def trainable(self) -> bool:
        """Whether `fit` moves gamma and beta. It has no bearing on the moving statistics."""
        made = [v.variable_type is VariableType.VARIABLE for v in self._parameters()]
        return any(made) if made else self._trainable

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self._trainable = bool_argument(trainable)
        if made := self._parameters():
            edits.convert_stored(made[0].graph, made, self._parameter_type())

    def _parameters(self) -> list[SDVariable]:
        return [variable for variable in (self.gamma, self.beta) if variable is not None]

    def _parameter_type(self) -> VariableType:
        return VariableType.VARIABLE if self._trainable else VariableType.CONSTANT

    def __call__(self, x: SDVariable, training: bool | None = None) -> SDVariable:
        """The normalised `x`, in its shape.

        Parameters
        ----------
        x
            A variable with the channels on the layer's axis.
        training
            Fixes whether the batch's statistics are used. None follows the run.
        """
        if not isinstance(x, SDVariable):
            raise GraphError(f"BatchNormalization takes a variable, not a {type(x).__name__}")
        with about(f"BatchNormalization({x.describe()})"):
            return x.graph.journal.run(self._call, x, training)

    def _call(self, x: SDVariable, training: bool | None) -> SDVariable:
        if self.moving_mean is None:
            self._build(x)
        with x.graph.scoped(self._scope):
            return self._apply(x, None if training is None else bool_argument(training))

    def _build(self, x: SDVariable) -> None:
        graph = x.graph
        channels = x.shape[normalize_axis(self.axis, x.ndim)]
        if not isinstance(channels, int):
            raise ShapeError(f"the number of channels, on axis {self.axis}, must be known")
        [base] = (
            graph.claim_names(None, "batch_normalization")
            if self.name is None
            else [graph.scope + self.name]
        )
        graph.journal.set_attribute(self, "_scope", f"{base}/")
        parts = (
            ("gamma", self._parameter_type(), 1, self.scale),
            ("beta", self._parameter_type(), 0, self.center),
            ("moving_mean", VariableType.STATE, 0, True),
            ("moving_variance", VariableType.STATE, 1, True),
        )
        with graph.scoped(self._scope):
            for name, variable_type, start, is_wanted in parts:
                if is_wanted:
                    array = np.full(channels, start, accumulator(floating(x.dtype)))
                    variable = graph.add_stored(name, variable_type, array)
                    graph.journal.set_attribute(self, name, variable)

    def _apply(self, x: SDVariable, training: bool | None) -> SDVariable:
        assert self.moving_mean is not None and self.moving_variance is not None
        graph, moving = x.graph, (self.moving_mean, self.moving_variance)
        modes, settings = [], dict[str, Any](epsilon=self.epsilon, axis=self.axis)
        if training is not False:
            op = TrainingBatchNorm(x, self.gamma, self.beta, **settings)
            modes.append(op.outputVariable())
            Builder(graph).run(op.spread, graph[moving[0]])  # refuses another number of channels
            track_statistics(op, moving, self.momentum, self.unbiased)
        if training is not True:
            modes.append(BatchNorm.of(x, *moving, self.gamma, self.beta, **settings))
        return ByMode.of(*modes) if training is None else modes[0]
