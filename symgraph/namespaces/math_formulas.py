"""The elementwise methods of `sd.math` beyond the elementary functions."""

from __future__ import annotations

from symgraph.core.dtypes import BOOL
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.activations import clip
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives import logic
from symgraph.ops.primitives.arithmetic import Square, TruncatedRemainder
from symgraph.ops.primitives.elementwise import Cast, cast
from symgraph.ops.primitives.functions import Relu, Tanh
from symgraph.ops.primitives.gamma import LogGamma, Polygamma


class Formulas(Namespace):
    """Truth values, special functions and short formulas."""

    def and_(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """Whether both are true, that is, not 0."""
        return self._add(logic.And(*(cast(self._variable(item), BOOL) for item in (x, y))), name)

    def or_(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """Whether either is true, that is, not 0."""
        return self._add(logic.Or(*(cast(self._variable(item), BOOL) for item in (x, y))), name)

    def xor(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """Whether exactly one is true, that is, not 0."""
        return self._add(logic.Xor(*(cast(self._variable(item), BOOL) for item in (x, y))), name)

    def mod(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """The remainder with the sign of `x`, as in C. `floor_mod` is Python's `%`."""
        return self._add(TruncatedRemainder(x, y), name)

    def cube(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x * x * x`."""
        x = self._variable(x)
        return self._named(x * x * x, name)

    def squared_difference(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`(x - y)**2`."""
        x, y = self._variables(x, y)
        return self._add(Square(x - y), name)

    def step(self, x: Operand, cutoff: Operand = 0, *, name: str | None = None) -> SDVariable:
        """1 where `x` exceeds `cutoff` and 0 elsewhere, in the dtype of `x`."""
        x = self._variable(x)
        return self._add(Cast(x > cutoff, x.dtype), name)

    def rectified_tanh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`max(0, tanh(x))`."""
        return self._add(Relu(Tanh.of(self._variable(x))), name)

    def rational_tanh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """A rational approximation of `1.7159 * tanh(2 * x / 3)`."""
        dtype, [x] = widened(self._variable(x))
        # Beyond the clip the result no longer changes, and the fourth power would overflow.
        y = clip(x * (2 / 3), -1e5, 1e5)
        size = abs(y)
        factor = 1 + size * (1 + 1.41645 * y * y)
        return self._add(Cast(1.7159 * y * factor / (1 + size * factor), dtype), name)

    def lgamma(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The logarithm of the absolute value of the gamma function."""
        return self._add(LogGamma(x), name)

    def digamma(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The derivative of `lgamma`."""
        return self._add(Polygamma(x, 0), name)

    def polygamma(self, order: int, x: Operand, *, name: str | None = None) -> SDVariable:
        """The derivative of `digamma` of that order."""
        return self._add(Polygamma(x, order), name)
