"""Matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from symgraph.core.dtypes import Array, DType
from symgraph.core.errors import ShapeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand


class MatMul(DynamicCustomOp):
    """Like `np.matmul`: leading axes broadcast, and a vector counts as one row or column."""

    opName = "matmul"

    def __init__(self, left: Operand, right: Operand) -> None:
        super().__init__([left, right])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        return [np.result_type(*dtypes)]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        left, right = shapes
        if not left or not right:
            raise ShapeError("a scalar has no matrix product: use *")
        self.unify(left[-1], right[-2:][0], "the inner sizes differ")
        return [self.broadcast(left[:-2], right[:-2]) + left[-2:-1] + right[1:][-1:]]

    def exec(self, *arrays: Array) -> list[Array]:
        left, right = arrays
        if left.ndim > 2 and right.ndim == 2:  # one large product beats many small ones
            rows = left.reshape(math.prod(left.shape[:-1]), left.shape[-1])
            return [(rows @ right).reshape(*left.shape[:-1], right.shape[1])]
        return [left @ right]
