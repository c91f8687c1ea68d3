"""`TrainingConfig`: what a training step does with the gradients."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Annotated

from symgraph.core.errors import InvalidArgumentError
from symgraph.training.settings import NonNegative, Settings, optional, positive
from symgraph.training.updaters import Updater


def _updater(value: object) -> Updater:
    if not isinstance(value, Updater) or type(value) is Updater:
        raise InvalidArgumentError(f"expected an updater such as sg.Adam(1e-3), not {value!r}")
    return value


class TrainingConfig(Settings):
    """A step clips the gradients, adds L1 and L2, runs the updater, and then decays the weights.

    `clip_value` bounds each element, and then `clip_norm` the 2-norm of all gradients together.
    """

    updater: Annotated[Updater, _updater]
    _: KW_ONLY
    l1: NonNegative = 0.0
    l2: NonNegative = 0.0
    weight_decay: NonNegative = 0.0
    clip_value: Annotated[float | None, optional(positive)] = None
    clip_norm: Annotated[float | None, optional(positive)] = None
