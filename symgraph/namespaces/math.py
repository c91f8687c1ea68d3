"""`sd.math`."""

from __future__ import annotations

from symgraph.core.shapes import Axes, normalize_axis
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.math_clipping import Clipping
from symgraph.namespaces.math_distances import Distances
from symgraph.namespaces.math_formulas import Formulas
from symgraph.namespaces.math_merging import Merging
from symgraph.namespaces.math_searching import Searching
from symgraph.namespaces.math_statistics import Statistics
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.composites.moments import Moments, NormalizeMoments, SufficientStatistics
from symgraph.ops.composites.softmax import LogSumExp
from symgraph.ops.primitives import arithmetic, functions, logic
from symgraph.ops.primitives.indexing import CheckRow


class Math(Clipping, Distances, Formulas, Merging, Searching, Statistics):
    """Elementwise mathematics, which broadcasts and promotes as NumPy does, and statistics."""

    def add(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x + y`."""
        return self._add(arithmetic.Add(x, y), name)

    def sub(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x - y`."""
        return self._add(arithmetic.Subtract(x, y), name)

    def mul(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x * y`."""
        return self._add(arithmetic.Multiply(x, y), name)

    def div(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x / y`."""
        return self._add(arithmetic.Divide(x, y), name)

    def floor_div(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x // y`, rounded down."""
        return self._add(arithmetic.FloorDivide(x, y), name)

    def floor_mod(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x % y`, with the sign of `y`."""
        return self._add(arithmetic.Remainder(x, y), name)

    def pow(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """`x ** y`."""
        return self._add(arithmetic.Power(x, y), name)

    def max(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """The larger of each pair. A tie shares the gradient equally."""
        return self._add(arithmetic.Maximum(x, y), name)

    def min(self, x: Operand, y: Operand, *, name: str | None = None) -> SDVariable:
        """The smaller of each pair. A tie shares the gradient equally."""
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
        """The angle of the point (x, y)."""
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

    def embedding_lookup(
        self, table: Operand, indices: Operand, *, name: str | None = None
    ) -> SDVariable:
        """The rows of `table` at `indices`. Unlike in `sd.gather`, a negative index is an error."""
        table = self._variable(table)
        rows = table.shape[normalize_axis(0, table.ndim)]
        return self._add(Gather(table, CheckRow.of(self._variable(indices), rows, True)), name)

    def log_sum_exp(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """`log(sum(exp(x)))` without overflow; -inf for a fully masked row."""
        return self._add(LogSumExp(x, axis, keepdims), name)

    def moments(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> tuple[SDVariable, ...]:
        """The mean and the biased variance, in float32 or wider."""
        return Moments(x, axis, keepdims).join(self.graph, name)

    def sufficient_statistics(
        self,
        x: Operand,
        axis: Axes = None,
        shift: float = 0.0,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The count, and the sum and the sum of squares of `x - shift`."""
        return SufficientStatistics(x, axis, shift, keepdims).join(self.graph, name)

    def normalize_moments(
        self,
        counts: Operand,
        mean_ss: Operand,
        variance_ss: Operand,
        shift: float = 0.0,
        *,
        name: str | None = None,
    ) -> tuple[SDVariable, ...]:
        """The mean and variance from `sufficient_statistics`. The variance is not clamped at 0."""
        return NormalizeMoments(counts, mean_ss, variance_ss, shift).join(self.graph, name)
