"""The distances and similarities of `sd.math`, and clipping by norm."""

from __future__ import annotations

from symgraph.core.shapes import Axes
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops.composites.moments import Norm2
from symgraph.ops.expressions import statistics
from symgraph.ops.expressions.widening import nonzero, widened
from symgraph.ops.primitives.arithmetic import Maximum
from symgraph.ops.primitives.elementwise import Cast


class DistanceOps(Namespace):
    """A distance broadcasts `x` and `y` together, and compares them over `axis`."""

    def cosine_similarity(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """The cosine of the angle between `x` and `y`; 0 if either is all zeros.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        axis : int or tuple of int, optional
            The axes along which the two are compared; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.

        Examples
        --------
        >>> sd.math.cosine_similarity([[2.0, 0.0], [0.0, 4.0]], [1.0, 0.0], axis=1).eval().tolist()
        [1.0, 0.0]
        """
        dtype, [x, y] = widened(*self._variables(x, y))
        return self._add(Cast(statistics.cosine_similarity(x, y, axis, keepdims), dtype), name)

    def cosine_distance(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`1 - cosine_similarity(x, y)`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        axis : int or tuple of int, optional
            The axes along which the two are compared; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        dtype, [x, y] = widened(*self._variables(x, y))
        return self._add(Cast(1 - statistics.cosine_similarity(x, y, axis, keepdims), dtype), name)

    def euclidean_distance(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`sqrt(sum((x - y)**2))`, whose slope at 0 is 0.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        axis : int or tuple of int, optional
            The axes along which the two are compared; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.

        Examples
        --------
        >>> sd.math.euclidean_distance([[3.0, 4.0], [0.0, 1.0]], 0.0, axis=1).eval().tolist()
        [5.0, 1.0]
        """
        dtype, [x, y] = widened(*self._variables(x, y))
        return self._add(Cast(Norm2.of(x - y, axis, keepdims), dtype), name)

    def manhattan_distance(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`sum(abs(x - y))`.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        axis : int or tuple of int, optional
            The axes along which the two are compared; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        dtype, [x, y] = widened(*self._variables(x, y))
        return self._add(Cast(abs(x - y).sum(axis, keepdims), dtype), name)

    def hamming_distance(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """How many elements differ.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        axis : int or tuple of int, optional
            The axes along which the two are compared; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        x, y = self._variables(x, y)
        return x.neq(y).sum(axis, keepdims, name=name)

    def jaccard_distance(
        self,
        x: Operand,
        y: Operand,
        axis: Axes = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> SDVariable:
        """`1 - sum(min(x, y)) / sum(max(x, y))`; 0 if both are all zeros.

        Parameters
        ----------
        x, y : shapes that broadcast together
            The operands.
        axis : int or tuple of int, optional
            The axes along which the two are compared; by default all.
        keepdims : bool
            Whether the reduced axes stay, with size 1.
        """
        dtype, [x, y] = widened(*self._variables(x, y))
        union = Maximum.of(x, y).sum(axis, keepdims)
        return self._add(Cast(abs(x - y).sum(axis, keepdims) / nonzero(union), dtype), name)

    def clip_by_norm(
        self, x: Operand, limit: Operand, axis: Axes = None, *, name: str | None = None
    ) -> SDVariable:
        """Scales `x` down where its Euclidean norm over `axis` exceeds `limit`.

        Parameters
        ----------
        x : any shape
            The values. The result has this shape.
        limit : scalar
            The largest norm that is left as it is.
        axis : int or tuple of int, optional
            The axes of each norm; by default all.

        Examples
        --------
        >>> sd.math.clip_by_norm([6.0, 8.0], 5.0).eval().tolist()
        [3.0, 4.0]
        """
        x, limit = self._variable(x), self._variable(limit)
        return self._named(statistics.clip_by_norm(x, limit, axis, per_element=False), name)

    def clip_by_avg_norm(
        self, x: Operand, limit: Operand, axis: Axes = None, *, name: str | None = None
    ) -> SDVariable:
        """Scales `x` down where its norm, divided by the number of elements, exceeds `limit`.

        Parameters
        ----------
        x : any shape
            The values. The result has this shape.
        limit : scalar
            The largest norm per element that is left as it is.
        axis : int or tuple of int, optional
            The axes of each norm; by default all.
        """
        x, limit = self._variable(x), self._variable(limit)
        return self._named(statistics.clip_by_norm(x, limit, axis, per_element=True), name)
