"""Rotating and comparing the bits of integers."""

import numpy as np

from symgraph.core.arguments import Argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import INT64, require_kind
from symgraph.core.shapes import Axes, as_tuple
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.logic import BitCount, LeftShift, RightShift
from symgraph.ops.primitives.reductions import OverAxes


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
