"""Which elements of one array occur in another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import BOOL, Array, DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand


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
