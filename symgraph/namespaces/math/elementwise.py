"""The elementwise methods of `sd.math`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Literal

from symgraph.core.dtypes import BOOL
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.expressions import elementwise
from symgraph.ops.expressions.ranges import meshgrid
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives import arithmetic, functions, logic
from symgraph.ops.primitives.arithmetic import Add, Maximum, Square, TruncatedRemainder
from symgraph.ops.primitives.elementwise import Cast, cast
from symgraph.ops.primitives.functions import LogGamma, Polygamma, Relu, Tanh
from symgraph.ops.primitives.views import Identity


class ElementwiseOps(Namespace):
    """Each broadcasts and promotes its inputs as NumPy does."""

    def add(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x + y`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        return self._add(arithmetic.Add(x, y), name)

    def sub(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x - y`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        return self._add(arithmetic.Subtract(x, y), name)

    def mul(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x * y`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        return self._add(arithmetic.Multiply(x, y), name)

    def div(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x / y`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The dividend and the divisor.
        """
        return self._add(arithmetic.Divide(x, y), name)

    def floor_div(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x // y`, rounded down.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The dividend and the divisor.
        """
        return self._add(arithmetic.FloorDivide(x, y), name)

    def floor_mod(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x % y`, with the sign of `y`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The dividend and the divisor.

        Examples
        --------
        >>> sd.math.floor_mod([-7, 7], 3).eval().tolist()
        [2, 1]
        """
        return self._add(arithmetic.Remainder(x, y), name)

    def pow(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x ** y`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The base and the exponent.

        Examples
        --------
        >>> sd.math.pow([2.0, 3.0], 2).eval().tolist()
        [4.0, 9.0]
        """
        return self._add(arithmetic.Power(x, y), name)

    def max(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """The larger of each pair. A tie shares the gradient equally.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.

        Examples
        --------
        >>> sd.math.max([1.0, 5.0], 2.0).eval().tolist()
        [2.0, 5.0]
        """
        return self._add(arithmetic.Maximum(x, y), name)

    def min(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """The smaller of each pair. A tie shares the gradient equally.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        return self._add(arithmetic.Minimum(x, y), name)

    def neg(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`-x`."""
        return self._add(arithmetic.Negative(x), name)

    def abs(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The absolute value, whose slope at 0 is 0."""
        return self._add(arithmetic.Abs(x), name)

    def sign(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """-1, 0 or 1."""
        return self._add(arithmetic.Sign(x), name)

    def square(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x * x`."""
        return self._add(arithmetic.Square(x), name)

    def floor(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Rounds down."""
        return self._add(arithmetic.Floor(x), name)

    def ceil(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Rounds up."""
        return self._add(arithmetic.Ceil(x), name)

    def round(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Rounds to the nearest whole number, and halves to even."""
        return self._add(arithmetic.Round(x), name)

    def sqrt(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The square root."""
        return self._add(functions.Sqrt(x), name)

    def exp(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The exponential."""
        return self._add(functions.Exp(x), name)

    def expm1(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`exp(x) - 1`, accurate near 0."""
        return self._add(functions.Expm1(x), name)

    def log(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The natural logarithm."""
        return self._add(functions.Log(x), name)

    def log1p(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`log(1 + x)`, accurate near 0."""
        return self._add(functions.Log1p(x), name)

    def sin(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The sine."""
        return self._add(functions.Sin(x), name)

    def cos(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The cosine."""
        return self._add(functions.Cos(x), name)

    def tan(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The tangent."""
        return self._add(functions.Tan(x), name)

    def asin(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse sine."""
        return self._add(functions.Asin(x), name)

    def acos(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse cosine."""
        return self._add(functions.Acos(x), name)

    def atan(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse tangent."""
        return self._add(functions.Atan(x), name)

    def sinh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The hyperbolic sine."""
        return self._add(functions.Sinh(x), name)

    def cosh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The hyperbolic cosine."""
        return self._add(functions.Cosh(x), name)

    def tanh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The hyperbolic tangent."""
        return self._add(functions.Tanh(x), name)

    def asinh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse hyperbolic sine."""
        return self._add(functions.Asinh(x), name)

    def acosh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse hyperbolic cosine."""
        return self._add(functions.Acosh(x), name)

    def atanh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The inverse hyperbolic tangent."""
        return self._add(functions.Atanh(x), name)

    def erf(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The error function."""
        return self._add(functions.Erf(x), name)

    def erfc(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`1 - erf(x)`, accurate for large `x`."""
        return self._add(functions.Erfc(x), name)

    def atan2(self, y: Operand, x: Operand, *, name: str | None = None) -> SDVariable:
        """The angle of the point (x, y).

        Parameters
        ----------
        y, x : shapes that broadcast together
            The point's height and abscissa. The angle is in radians, from -pi to pi.
        """
        return self._add(functions.Atan2(y, x), name)

    def rsqrt(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`1 / sqrt(x)`."""
        return self.reciprocal(self.sqrt(x), name=name)

    def reciprocal(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`1 / x`."""
        return self.div(1, x, name=name)

    def is_nan(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each element is NaN."""
        return self._add(logic.IsNaN(x), name)

    def is_infinite(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each element is infinite."""
        return self._add(logic.IsInfinite(x), name)

    def is_finite(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """Whether each element is neither infinite nor NaN."""
        return self._add(logic.IsFinite(x), name)

    def and_(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """Whether both are true, that is, not 0.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        return self._add(logic.And(*(cast(self._variable(item), BOOL) for item in (x, y))), name)

    def or_(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """Whether either is true, that is, not 0.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        return self._add(logic.Or(*(cast(self._variable(item), BOOL) for item in (x, y))), name)

    def xor(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """Whether exactly one is true, that is, not 0.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        return self._add(logic.Xor(*(cast(self._variable(item), BOOL) for item in (x, y))), name)

    def mod(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """The remainder with the sign of `x`, as in C. `floor_mod` is Python's `%`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The dividend and the divisor.

        Examples
        --------
        >>> sd.math.mod([-7, 7], 3).eval().tolist()
        [-1, 1]
        """
        return self._add(TruncatedRemainder(x, y), name)

    def cube(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`x * x * x`."""
        x = self._variable(x)
        return self._named(x * x * x, name)

    def squared_difference(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`(x - y)**2`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        """
        x, y = self._variables(x, y)
        return self._add(Square(x - y), name)

    def step(self, x: Operand, cutoff: Operand = 0, *, name: str | None = None) -> SDVariable:
        """1 where `x` exceeds `cutoff` and 0 elsewhere, in the dtype of `x`.

        Parameters
        ----------
        x : any shape
            The values.
        cutoff : shape that broadcasts with `x`
            The threshold, at which the result is still 0.
        """
        x = self._variable(x)
        return self._add(Cast(x > cutoff, x.dtype), name)

    def rectified_tanh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """`max(0, tanh(x))`."""
        return self._add(Relu(Tanh.of(self._variable(x))), name)

    def rational_tanh(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """A rational approximation of `1.7159 * tanh(2 * x / 3)`."""
        return self._named(elementwise.rational_tanh(self._variable(x)), name)

    def lgamma(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The logarithm of the absolute value of the gamma function."""
        return self._add(LogGamma(x), name)

    def digamma(self, x: Operand, *, name: str | None = None) -> SDVariable:
        """The derivative of `lgamma`."""
        return self._add(Polygamma(x, 0), name)

    def polygamma(self, order: int, x: Operand, *, name: str | None = None) -> SDVariable:
        """The derivative of `digamma` of that order.

        Parameters
        ----------
        order : int
            From 0, which is `digamma` itself, to 170.
        x : any shape
            The values.
        """
        return self._add(Polygamma(x, order), name)

    def clip_by_value(
        self, x: Operand, low: Operand, high: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Like `np.clip`: where `low` exceeds `high`, the result is `high`.

        Parameters
        ----------
        x : any shape
            The values.
        low, high : shapes that broadcast with `x`
            The limits. An element exactly at one keeps its gradient.

        Examples
        --------
        >>> sd.math.clip_by_value([-2.0, 0.5, 3.0], 0, 1).eval().tolist()
        [0.0, 0.5, 1.0]
        """
        return self._named(elementwise.clip_by_value(*self._variables(x, low, high)), name)

    def merge_add(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """The sum of the parts.

        Parameters
        ----------
        parts : list
            At least one operand. They broadcast together.
        """
        return self._add(Identity(functools.reduce(Add.of, self._parts(parts))), name)

    def merge_avg(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """The mean of the parts.

        Parameters
        ----------
        parts : list
            At least one operand. They broadcast together.
        """
        dtype, terms = widened(*self._parts(parts))
        return self._add(Cast(functools.reduce(Add.of, terms) / len(terms), dtype), name)

    def merge_max(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """The largest of the parts.

        Parameters
        ----------
        parts : list
            At least one operand. They broadcast together.
        """
        return self._add(Identity(functools.reduce(Maximum.of, self._parts(parts))), name)

    def merge_max_index(self, parts: Sequence[Operand], *, name: str | None = None) -> SDVariable:
        """Which part is the first largest. A NaN counts as the largest, as in `sd.argmax`.

        Parameters
        ----------
        parts : list
            At least one operand. They broadcast together.
        """
        return self._named(elementwise.index_of_largest(self._parts(parts)), name)

    def _parts(self, parts: Sequence[Operand]) -> list[SDVariable]:
        if not isinstance(parts, list | tuple) or not parts:
            raise InvalidArgumentError("needs a list of at least one input")
        return self._variables(*parts)

    def meshgrid(
        self,
        vectors: Sequence[Operand],
        indexing: Literal["xy", "ij"] = "xy",
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The coordinate grids of the vectors, as in `np.meshgrid`.

        Parameters
        ----------
        vectors : list of vectors
            The coordinates along each axis.
        indexing : "xy" or "ij"
            With "ij", axis k of each grid follows vector k. "xy" swaps the first two axes.

        Examples
        --------
        >>> sd.math.meshgrid([[1, 2, 3], [4, 5]])[0].eval().tolist()
        [[1, 2, 3], [1, 2, 3]]
        """
        return self._all_named(meshgrid(self._parts(vectors), indexing), name)
