"""Norms and measures of spread, as methods of `sd`."""

from __future__ import annotations

from symgraph.core.dtypes import (
    floating,
)
from symgraph.core.shapes import (
    Axes,
)
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.moments import Moments
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.functions import Sqrt
from symgraph.ops.primitives.sources import scalar_like


class StatisticsOps(Namespace):
    """`axis` defaults to all axes."""

    def norm1(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the absolute values."""
        x = self._floating(x)
        return abs(x).sum(axis, keepdims, name=name)

    def norm_max(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The largest absolute value."""
        x = self._floating(x)
        return abs(x).max(axis, keepdims, name=name)

    def squared_norm(
        self, x: Operand, axis: Axes = None, keepdims: bool = False, *, name: str | None = None
    ) -> SDVariable:
        """The sum of the squares."""
        x = self._floating(x)
        return self.dot(x, x, axis, keepdims, name=name)

    def variance(
        self,
        x: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        bias_corrected: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The variance; `bias_corrected` divides by `n - 1` instead of `n`."""
        x = self._floating(x)
        return self._named(cast(_variance(x, axis, keepdims, bias_corrected), x.dtype), name)

    def standard_deviation(
        self,
        x: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        bias_corrected: bool = False,
        name: str | None = None,
    ) -> SDVariable:
        """The square root of `variance`. Where it is 0, so is its gradient."""
        x = self._floating(x)
        variance = _variance(x, axis, keepdims, bias_corrected)
        return self._named(cast(Where.of(variance.eq(0), 0, Sqrt.of(variance)), x.dtype), name)

    def dot(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The sum of `x * y`."""
        x, y = self._variables(x, y)
        return (x * y).sum(axis, keepdims, name=name)

    def _floating(self, x: Operand) -> SDVariable:
        x = self._variable(x)
        return cast(x, floating(x.dtype))


def _variance(x: SDVariable, axis: Axes, keepdims: bool, bias_corrected: bool) -> SDVariable:
    moments = Moments(x, axis, keepdims)
    _, variance = moments.join(x.sd.graph, None)
    if not bias_corrected:
        return variance
    return variance * (scalar_like(variance, moments.count) / (moments.count - 1))
