"""`sd.bitwise`."""

from __future__ import annotations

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
        """`x & y`.

        `x` and `y` are integers or bools, and broadcast against each other.
        """
        return self._add(logic.And(x, y), name)

    def or_(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x | y`.

        `x` and `y` are integers or bools, and broadcast against each other.
        """
        return self._add(logic.Or(x, y), name)

    def xor(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x ^ y`.

        `x` and `y` are integers or bools, and broadcast against each other.
        """
        return self._add(logic.Xor(x, y), name)

    def not_(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`~x`."""
        return self._add(logic.Not(x), name)

    def left_shift(self, x: Operand, count: Operand, *, name: str | None = None) -> SDVariable:
        """Shifts towards the high bits, filling with zeros.

        The integers `x` move by `count` bits. The two broadcast against each other.
        """
        return self._add(logic.LeftShift(x, count), name)

    def right_shift(self, x: Operand, count: Operand, *, name: str | None = None) -> SDVariable:
        """Shifts towards the low bits. A signed integer keeps its sign.

        The integers `x` move by `count` bits. The two broadcast against each other.
        """
        return self._add(logic.RightShift(x, count), name)

    def left_shift_cyclic(
        self, x: Operand, count: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Rotates towards the high bits, within the dtype of `x`.

        The integers `x` move by `count` bits, modulo their width, and the bits that leave at one
        end enter at the other. The two broadcast against each other.
        """
        return self._add(Rotate(x, count, is_left=True), name)

    def right_shift_cyclic(
        self, x: Operand, count: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Rotates towards the low bits, within the dtype of `x`.

        The integers `x` move by `count` bits, modulo their width, and the bits that leave at one
        end enter at the other. The two broadcast against each other.
        """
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
        """How many bits differ, as int64.

        Parameters
        ----------
        x, y : variable or array
            Integers, which broadcast against each other.
        axis : int or sequence of int, optional
            The axes to reduce; all by default.
        keepdims : bool
            Whether those axes stay, with size 1.

        Examples
        --------
        >>> int(sd.bitwise.bits_hamming_distance([0b101, 0], [0b110, 1]).eval())
        3
        """
        return self._add(BitsHammingDistance(x, y, axis, keepdims), name)

    def bitcast(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> SDVariable:
        """The same bits, read as another dtype of the same width.

        The result has the shape of `x`, and the given `dtype`.

        Examples
        --------
        >>> hex(sd.bitwise.bitcast(np.float32(1), "int32").eval())
        '0x3f800000'
        """
        x = self._variable(x)
        return self._add(Identity(x) if x.dtype == as_dtype(dtype) else BitCast(x, dtype), name)
