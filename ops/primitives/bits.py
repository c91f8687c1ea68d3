"""Ops on the bits that represent a number."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import BOOL, Array, DType, require_kind
from symgraph.core.errors import DataTypeError
from symgraph.core.variable import Operand
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.elementwise import Elementwise


class BitCount(Elementwise):
    """How many bits are set, in the input's dtype."""

    opName = "bit_count"

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "iu", "x")
        return [dtypes[0]] * 2

    def compute(self, *arrays: Array) -> Array:
        [x] = arrays
        return np.asarray(np.bitwise_count(x.view(f"u{x.itemsize}")), x.dtype)


class BitCast(Primitive):
    """The same bits as another dtype of the same width."""

    opName = "bitcast"
    dtype = Argument[DType]("dArgs")

    def __init__(self, x: Operand, dtype: DTypeLike) -> None:
        super().__init__([x], dArgs=[dtype])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        if BOOL in (dtypes[0], self.dtype) or dtypes[0].itemsize != self.dtype.itemsize:
            raise DataTypeError(f"{dtypes[0]} and {self.dtype} must be numbers of the same width")
        return [self.dtype]

    def exec(self, *arrays: Array) -> list[Array]:
        return [arrays[0].copy().view(self.dtype)]
