"""Slices, pads, rolls and triangles in the forms that read best, which only display takes."""

from __future__ import annotations

from fractions import Fraction
from typing import TYPE_CHECKING, Any

from symgraph.core.dtypes import FLOAT64
from symgraph.core.sizes import Extent, Shape
from symgraph.symbolic.formulas.algebra.arithmetic import Algebra
from symgraph.symbolic.formulas.algebra.polynomials import (
    ONE,
    Polynomial,
    Tensor,
    added,
    free_sizes,
    only_factor,
    scaled,
)
from symgraph.symbolic.formulas.reading.calls import Call
from symgraph.symbolic.formulas.reading.pieces import cut_axes, piece

if TYPE_CHECKING:
    from symgraph.symbolic.formulas.reading.lowering import Lowering


class MoveRules:
    """Each rule gives None where the op is best left whole."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering, self.algebra = lowering, lowering.algebra

    def lower(self, op: Any, x: Tensor, shape: Shape) -> Polynomial | None:
        match op.opName:
            case "slice":
                return self._slice(op, x, shape)
            case "pad":
                return None if op.fill else self._pad(op, x, shape)
            case "roll":
                return self._roll(x, op.axis, op.shift)
        return self._linear(op, x, shape)

    def _slice(self, op: Any, x: Tensor, shape: Shape) -> Polynomial | None:
        result: Polynomial | None = x.polynomial
        for axis in free_sizes(x.polynomial):
            grid = self.lowering.extent(op.starts[axis]), shape[axis]
            if op.steps[axis] != 1:
                return None
            if result and grid != (0, x.shape[axis]):
                result = piece(self.algebra, result, axis, *grid)
        return result

    def _pad(self, op: Any, x: Tensor, shape: Shape) -> Polynomial | None:
        """A single row goes where a position has its index. Any other pad is linear."""
        algebra, cut = self.algebra, cut_axes(x.shape, shape)
        if not x.polynomial:
            return {}
        if all(x.shape[a] == 1 if a in cut else op.steps[a] == 1 for a in range(len(shape))):
            place = ONE
            for axis in cut:
                start = algebra.size(self.lowering.extent(op.starts[axis]))
                is_there = algebra.function("equal", algebra.positions(axis, shape[axis]), start)
                place = algebra.times(place, is_there)
            return self.lowering.elementwise.where(place, x.polynomial, {}, is_gate=False)
        return self._linear(op, x, shape)

    def _linear(self, op: Any, x: Tensor, shape: Shape) -> Polynomial | None:
        """With the number that all terms share in front."""
        scales = [*x.polynomial.values()]
        scale = (
            self.algebra.multiple(x.polynomial) if scales[1:] else next(iter(scales), Fraction(1))
        )
        if scale == 1 or any(abs(own) != abs(scale) for own in scales):
            return None
        unit = Tensor(scaled(x.polynomial, 1 / scale), x.shape)
        return scaled(self.lowering.opaque(op, [unit], [shape], [], [FLOAT64])[0].polynomial, scale)

    def _roll(self, x: Tensor, axis: int, shift: Extent) -> Polynomial:
        """Term by term, so that two rolls along one axis become one."""
        terms, axes = [], tuple(a for a, size in enumerate(x.shape) if size != 1)
        for monomial, scale in x.polynomial.items():
            inner: Polynomial = {monomial: Fraction(1)}
            total, factor = shift, only_factor(inner)
            if factor and factor[0].kind == "op" and factor[1:] == (axes, 1):
                call = factor[0].detail
                own = dict(call.settings)
                is_roll = call.is_built_in and (call.name, call.shape) == ("roll", x.shape)
                if is_roll and own["axis"] == axis:
                    inner, total = factor[0].arguments[0], shift + own["shift"]
            if total != 0 and axis in free_sizes(inner):
                settings = (("axis", axis), ("shift", total))
                call = Call("roll", settings, (x.shape,), x.shape, None, False)
                inner = self.lowering.whole("op", x.shape, inner, detail=call).polynomial
            terms.append(scaled(inner, scale))
        return added(*terms)

    def triangle(self, name: str, sides: list[Polynomial], shape: Shape) -> Polynomial | None:
        """NumPy's `tri` or its negation, if rows and columns are compared by position."""
        if self.lowering.is_for_running or name not in (
            "less",
            "less_equal",
            "greater",
            "greater_equal",
        ):
            return None
        difference = Tensor(added(sides[0], scaled(sides[1], -1)), shape)
        if not (found := _diagonal_offset(self.algebra, difference)):
            return None
        is_lower = name.startswith("less") == (found[0] == 1)
        k = found[1] - (is_lower != name.endswith("equal"))
        call = Call("tri", (("k", k),) if k else (), (), shape, None, True)
        lower = self.lowering.whole("op", shape, detail=call).polynomial
        return lower if is_lower else self.algebra.negation(lower)


def _diagonal_offset(algebra: Algebra, difference: Tensor) -> tuple[int, int] | None:
    """`sign` and `k`, if entry (i, j) of this matrix is `sign * (j - i - k)`."""
    polynomial, shape = difference
    if len(shape) != 2 or len(polynomial) > 3 or len(free_sizes(polynomial)) != 2:
        return None
    offsets = added(algebra.positions(1, shape[1]), scaled(algebra.positions(0, shape[0]), -1))
    for sign in (1, -1):
        rest = added(offsets, scaled(polynomial, -sign))
        if set(rest) <= {()} and (k := rest.get((), Fraction(0))).denominator == 1:
            return sign, int(k)
    return None
