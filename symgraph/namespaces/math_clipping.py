"""The clipping methods of `sd.math`."""

from __future__ import annotations

import math

from symgraph.core import sizes
from symgraph.core.shapes import Axes, normalize_axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.norms import Norm2
from symgraph.ops.expressions.widening import widened
from symgraph.ops.primitives import logic
from symgraph.ops.primitives.bounds import within
from symgraph.ops.primitives.elementwise import Cast, Where, cast


class Clipping(Namespace):
    """Limits on values and on norms. What is exactly at a limit passes its gradient on."""

    def _limit_norm(
        self, x: Operand, limit: Operand, axis: Axes, name: str | None, *, per_element: bool
    ) -> SDVariable:
        x, limit = self._variable(x), self._variable(limit)
        dtype, [x] = widened(x)
        limit = cast(within(limit, 0, math.inf, "the limit"), x.dtype)
        norm = Norm2.of(x, axis, True)
        if per_element:
            norm = norm / sizes.product(x.shape[i] for i in normalize_axes(axis, x.ndim))
        is_over = norm > limit
        factor = Where.of(is_over, limit, 1) / Where.of(is_over, norm, 1)
        return self._add(Cast(x * factor, dtype), name)

    def clip_by_value(
        self, x: Operand, low: Operand, high: Operand, *, name: str | None = None
    ) -> SDVariable:
        """Like `np.clip`: where `low` exceeds `high`, the result is `high`."""
        x, low, high = self._variables(x, low, high)
        raised = Where.of((x < low) | logic.IsNaN.of(low), low, x)
        return self._add(Where((raised > high) | logic.IsNaN.of(high), high, raised), name)

    def clip_by_norm(
        self, x: Operand, limit: Operand, axis: Axes = None, *, name: str | None = None
    ) -> SDVariable:
        """Scales `x` down where its Euclidean norm over `axis` exceeds `limit`."""
        return self._limit_norm(x, limit, axis, name, per_element=False)

    def clip_by_avg_norm(
        self, x: Operand, limit: Operand, axis: Axes = None, *, name: str | None = None
    ) -> SDVariable:
        """Scales `x` down where its norm, divided by the number of elements, exceeds `limit`."""
        return self._limit_norm(x, limit, axis, name, per_element=True)
