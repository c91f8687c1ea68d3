"""Ops that depend on whether a run is training."""

from __future__ import annotations

from collections.abc import Sequence

from symgraph.core import sizes
from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import DType
from symgraph.core.errors import DataTypeError, ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.elementwise import Where, cast
from symgraph.ops.sources import scalar_like


class ByMode(DynamicCustomOp):
    """One input in training and the other in inference. Planning picks, so the other never runs."""

    opName = "by_mode"

    def __init__(self, training: Operand, inference: Operand) -> None:
        super().__init__([training, inference])

    def branch(self, training: bool) -> SDVariable:
        return self.inputs[0 if training else 1]

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        if dtypes[0] != dtypes[1]:
            raise DataTypeError("the two modes differ in dtype")
        return [dtypes[0]]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        if len(shapes[0]) != len(shapes[1]):
            raise ShapeError("the two modes differ in rank")
        return [tuple(map(self.unify, *shapes))]


class MovingAverage(Composite):
    """The next value of `state`. As a graph's update, it applies when `trigger` is computed."""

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
