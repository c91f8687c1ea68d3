"""Which elements of one array occur in another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symgraph.core.composite import Composite
from symgraph.core.dtypes import BOOL, Array, DType
from symgraph.core.errors import ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.indexing import Gather, TruePositions


class IsIn(DynamicCustomOp):
    """Like `np.isin`."""

    opName = "is_in"

    def __init__(self, x: Operand, candidates: Operand) -> None:
        super().__init__([x, candidates])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [BOOL]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [shapes[0]]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.isin(arrays[0], arrays[1])]


class ListDiff(Composite):
    """The elements of a vector that another array lacks, and their positions."""

    opName = "list_diff"
    has_data_dependent_shape = True

    def __init__(self, x: Operand, y: Operand) -> None:
        super().__init__([x, y])

    def prepare(self) -> None:
        if self.arg().ndim != 1:
            raise ShapeError("x must be a vector")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        positions = TruePositions.of(~IsIn.of(*inputs))
        return [Gather.of(inputs[0], positions), positions]
