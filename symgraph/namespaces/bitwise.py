"""`sd.bitwise`."""

from numpy.typing import DTypeLike

from symgraph.core.dtypes import as_dtype
from symgraph.core.shapes import Axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.bits import BitsHammingDistance, Rotate
from symgraph.ops.primitives import logic
from symgraph.ops.primitives.logic import BitCast
from symgraph.ops.primitives.views import Identity


class Bitwise(Namespace):
    """Elementwise operations on the bits of integers."""

    def and_(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x & y`."""
        return self._add(logic.And(x, y), name)

    def or_(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x | y`."""
        return self._add(logic.Or(x, y), name)

    def xor(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x ^ y`."""
        return self._add(logic.Xor(x, y), name)

    def not_(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`~x`."""
        return self._add(logic.Not(x), name)

    def left_shift(self, x: Operand, count: Operand, *, name: str | None = None) -> SDVariable:
        """Shifts towards the high bits, filling with zeros."""
        return self._add(logic.LeftShift(x, count), name)

    def right_shift(self, x: Operand, count: Operand, *, name: str | None = None) -> SDVariable:
        """Shifts towards the low bits. A signed integer keeps its sign."""
        return self._add(logic.RightShift(x, count), name)

    def left_shift_cyclic(
        self, x: Operand, count: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Rotates towards the high bits, within the dtype of `x`."""
        return self._add(Rotate(x, count, is_left=True), name)

    def right_shift_cyclic(
        self, x: Operand, count: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Rotates towards the low bits, within the dtype of `x`."""
        return self._add(Rotate(x, count, is_left=False), name)

    def bits_hamming_distance(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """How many bits differ, as int64."""
        return self._add(BitsHammingDistance(x, y, axis, keepdims), name)

    def bitcast(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> SDVariable:
        """The same bits, read as another dtype of the same width."""
        x = self._variable(x)
        return self._add(Identity(x) if x.dtype == as_dtype(dtype) else BitCast(x, dtype), name)
