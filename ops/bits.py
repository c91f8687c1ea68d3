"""Ops on the bits that represent a number."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import BOOL, INT64, Array, DType, require_kind
from symgraph.core.errors import DataTypeError
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Axes, as_tuple
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.elementwise import Elementwise, cast
from symgraph.ops.logic import LeftShift, RightShift
from symgraph.ops.reductions import OverAxes


class Rotate(Composite):
    """A shift in which the bits that leave at one end enter at the other."""

    opName = "rotate_bits"
    index_inputs = (1,)
    is_left = Argument[bool]("bArgs")

    def __init__(self, x: Operand, count: Operand, is_left: bool) -> None:
        super().__init__([x, count], bArgs=[is_left])

    def prepare(self) -> None:
        require_kind(self.arg(0).dtype, "iu", "x")
        require_kind(self.arg(1).dtype, "iu", "the count")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = inputs[0].dtype
        bits, count = (cast(item, np.dtype(f"u{dtype.itemsize}")) for item in inputs)
        left, right = (count, -count) if self.is_left else (-count, count)
        last = 8 * dtype.itemsize - 1
        return [cast(LeftShift.of(bits, left & last) | RightShift.of(bits, right & last), dtype)]


class BitCount(Elementwise):
    """How many bits are set, in the input's dtype."""

    opName = "bit_count"

    def signature(self, dtypes: Sequence[DType]) -> Sequence[DType]:
        require_kind(dtypes[0], "iu", "x")
        return [dtypes[0]] * 2

    def compute(self, *arrays: Array) -> Array:
        [x] = arrays
        return np.asarray(np.bitwise_count(x.view(f"u{x.itemsize}")), x.dtype)


class BitsHammingDistance(OverAxes, Composite):
    """How many bits differ."""

    opName = "bits_hamming_distance"

    def __init__(self, x: Operand, y: Operand, axis: Axes = None, keepdims: bool = False) -> None:
        axes = () if axis is None else as_tuple(axis)
        Composite.__init__(self, [x, y], iArgs=axes, bArgs=[keepdims, axis is None])

    def prepare(self) -> None:
        """The axes are those of the broadcast inputs, so the sum checks them."""

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        counts = cast(BitCount.of(inputs[0] ^ inputs[1]), INT64)
        return [counts.sum(None if self.over_all else self.axes, self.keepdims)]


class BitCast(DynamicCustomOp):
    """The same bits as another dtype of the same width."""

    opName = "bitcast"
    dtype = Argument[DType]("dArgs")

    def __init__(self, x: Operand, dtype: DTypeLike) -> None:
        super().__init__([x], dArgs=[dtype])

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> list[DType]:
        if BOOL in (dtypes[0], self.dtype) or dtypes[0].itemsize != self.dtype.itemsize:
            raise DataTypeError(f"{dtypes[0]} and {self.dtype} must be numbers of the same width")
        return [self.dtype]

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> list[Shape]:
        return [shapes[0]]

    def exec(self, *arrays: Array) -> list[Array]:
        return [arrays[0].copy().view(self.dtype)]
