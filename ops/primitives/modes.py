"""Ops that depend on whether a run is training."""

from collections.abc import Sequence

from symgraph.core.dtypes import DType
from symgraph.core.errors import DataTypeError, ShapeError
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive


class ByMode(Primitive):
    """One input in training and the other in inference. Planning picks, so the other never runs."""

    opName = "by_mode"
    arity = 2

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
