"""State that only training runs update."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.sources import scalar_like


class MovingAverage(Composite):
    """The next value of `state`. Only runs that compute `trigger`, the layer's output, store it."""

    opName = "moving_average"
    momentum = Argument[float]("tArgs")

    def __init__(self, state: Operand, batch: Operand, trigger: Operand, momentum: float) -> None:
        super().__init__([state, batch, trigger], tArgs=[momentum])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        state, batch, trigger = inputs
        moved = cast(state - (state - batch) * (1 - self.momentum), state.dtype)
        # An empty batch has no statistics; its NaNs would stay in the average for good.
        is_measured = scalar_like(state, sizes.product(trigger.shape)) > 0
        return [Where.of(is_measured, moved, state)]
