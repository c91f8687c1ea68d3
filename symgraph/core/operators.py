"""A variable's operators. `==` and `!=` are in `variable.py`, as they also tell identity."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core.complex_values import is_complex
from symgraph.core.node_maker import NodeMaker

if TYPE_CHECKING:
    from symgraph.core.variable import Operand, SDVariable


class Operators(NodeMaker):
    """A base of `SDVariable`."""

    __slots__ = ()

    def _arithmetic(self, op_name: str, left: Any, right: Any) -> SDVariable:
        """An op that is named after a ufunc, which stands in for it beside a complex value."""
        if type(left) is not type(right) and is_complex(right if left is self else left):
            return self.__array_ufunc__(getattr(np, op_name), "__call__", left, right)  # type: ignore[no-any-return]
        return self._apply(op_name, left, right)

    def __add__(self, other: Operand) -> SDVariable:
        return self._arithmetic("add", self, other)

    def __radd__(self, other: Operand) -> SDVariable:
        return self._arithmetic("add", other, self)

    def __sub__(self, other: Operand) -> SDVariable:
        return self._arithmetic("subtract", self, other)

    def __rsub__(self, other: Operand) -> SDVariable:
        return self._arithmetic("subtract", other, self)

    def __mul__(self, other: Operand) -> SDVariable:
        return self._arithmetic("multiply", self, other)

    def __rmul__(self, other: Operand) -> SDVariable:
        return self._arithmetic("multiply", other, self)

    def __truediv__(self, other: Operand) -> SDVariable:
        return self._arithmetic("divide", self, other)

    def __rtruediv__(self, other: Operand) -> SDVariable:
        return self._arithmetic("divide", other, self)

    def __floordiv__(self, other: Operand) -> SDVariable:
        return self._apply("floor_divide", self, other)

    def __rfloordiv__(self, other: Operand) -> SDVariable:
        return self._apply("floor_divide", other, self)

    def __mod__(self, other: Operand) -> SDVariable:
        return self._apply("remainder", self, other)

    def __rmod__(self, other: Operand) -> SDVariable:
        return self._apply("remainder", other, self)

    def __pow__(self, other: Operand) -> SDVariable:
        return self._arithmetic("power", self, other)

    def __rpow__(self, other: Operand) -> SDVariable:
        return self._arithmetic("power", other, self)

    def __matmul__(self, other: Operand) -> SDVariable:
        return self._arithmetic("matmul", self, other)

    def __rmatmul__(self, other: Operand) -> SDVariable:
        return self._arithmetic("matmul", other, self)

    def __and__(self, other: Operand) -> SDVariable:
        return self._apply("and", self, other)

    def __rand__(self, other: Operand) -> SDVariable:
        return self._apply("and", other, self)

    def __or__(self, other: Operand) -> SDVariable:
        return self._apply("or", self, other)

    def __ror__(self, other: Operand) -> SDVariable:
        return self._apply("or", other, self)

    def __xor__(self, other: Operand) -> SDVariable:
        return self._apply("xor", self, other)

    def __rxor__(self, other: Operand) -> SDVariable:
        return self._apply("xor", other, self)

    def __lshift__(self, other: Operand) -> SDVariable:
        return self._apply("left_shift", self, other)

    def __rlshift__(self, other: Operand) -> SDVariable:
        return self._apply("left_shift", other, self)

    def __rshift__(self, other: Operand) -> SDVariable:
        return self._apply("right_shift", self, other)

    def __rrshift__(self, other: Operand) -> SDVariable:
        return self._apply("right_shift", other, self)

    def __divmod__(self, other: Operand) -> tuple[SDVariable, SDVariable]:
        return self // other, self % other

    def __rdivmod__(self, other: Operand) -> tuple[SDVariable, SDVariable]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __lt__(self, other: Operand) -> SDVariable:
        return self._apply("less", self, other)

    def __le__(self, other: Operand) -> SDVariable:
        return self._apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> SDVariable:
        return self._apply("greater", self, other)

    def __ge__(self, other: Operand) -> SDVariable:
        return self._apply("greater_equal", self, other)

    def __neg__(self) -> SDVariable:
        return self._apply("negative", self)

    def __pos__(self) -> SDVariable:
        return self._apply("identity", self)

    def __abs__(self) -> SDVariable:
        return self._apply("abs", self)

    def __invert__(self) -> SDVariable:
        return self._apply("not", self)

    def __round__(self, ndigits: int | None = None) -> SDVariable:
        # Unlike Python's, the result stays floating, since no integer holds a NaN.
        return self._numpy(np.round, None, ndigits or 0)

    def eq(self, other: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each pair of elements is equal.

        Parameters
        ----------
        other : SDVariable or array_like
            What to compare with. The two broadcast.
        name : str, optional
            The result's name in the graph.
        """
        return self._apply("equal", self, other, name=name)

    def neq(self, other: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each pair of elements differs.

        Parameters
        ----------
        other : SDVariable or array_like
            What to compare with. The two broadcast.
        name : str, optional
            The result's name in the graph.
        """
        return self._apply("not_equal", self, other, name=name)
