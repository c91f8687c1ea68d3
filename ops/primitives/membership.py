"""Which elements of one array occur in another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import BOOL, Array, DType
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import Primitive


class IsIn(Primitive):
    """Like `np.isin`."""

    opName = "is_in"
    arity = 2

    def __init__(self, x: Operand, candidates: Operand) -> None:
        super().__init__([x, candidates])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [BOOL]

    def exec(self, *arrays: Array) -> list[Array]:
        return [np.isin(arrays[0], arrays[1])]
