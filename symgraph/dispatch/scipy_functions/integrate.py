"""The integrals of samples in `scipy.integrate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from scipy import integrate

from symgraph.core.dtypes import FLOAT64
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.arguments import as_floating, choose, entry, variables
from symgraph.dispatch.functions.calculus import diff, trapezoid
from symgraph.dispatch.table import NEAREST, implements
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import broadcast_to, move_axis

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

implements(integrate.trapezoid)(trapezoid)


def _intervals(
    sd: SameDiff, y: SDVariable, x: SDVariable | None, dx: Any, axis: int
) -> tuple[SDVariable, SDVariable, SDVariable]:
    """Along the last axis: the samples, the steps between them and the trapezoids' areas."""
    axis = normalize_axis(axis, y.ndim)
    y = move_axis(as_floating(y), axis, -1)
    means = (y[..., 1:] + y[..., :-1]) / 2
    if x is None:
        step = variables(sd, y, dx)[1]
        if step.ndim:
            raise ShapeError("dx must be one number: pass x for uneven steps")
        steps = broadcast_to(step, means.shape[-1:])
    elif x.ndim in (1, y.ndim):
        x = x if x.ndim == 1 else move_axis(x, axis, -1)
        steps = diff(sd, as_floating(expect_shape(x, (*x.shape[:-1], y.shape[-1]), "x")))
    else:
        raise ShapeError("x must be a vector, or have as many axes as y")
    return y, steps, steps * means


@entry(integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    sd: SameDiff,
    y: SDVariable,
    x: SDVariable | None = None,
    dx: Any = 1.0,
    axis: int = -1,
    initial: float | None = None,
) -> SDVariable:
    choose("initial", initial, (None, 0))
    totals = sd.cumsum(_intervals(sd, y, x, dx, axis)[2], -1)
    if initial is not None:
        totals = sd.nn.pad(totals, [(0, 0)] * (y.ndim - 1) + [(1, 0)])
    return move_axis(totals, -1, axis)


@entry(integrate.simpson)
def simpson(
    sd: SameDiff, y: SDVariable, x: SDVariable | None = None, *, dx: Any = 1.0, axis: int = -1
) -> SDVariable:
    """Over a step `h`, the area of `c * x**2` falls short of its trapezoid's by `c * h**3 / 6`.

    Each pair of steps has a parabola, and a step that is left over takes the last three samples'.
    """
    y, steps, areas = _intervals(sd, y, None if x is None else cast(x, FLOAT64), dx, axis)
    before, after = steps[..., :-1], steps[..., 1:]
    bends = diff(sd, diff(sd, y) / steps) / (before + after)
    index = sd.range(bends.shape[-1])
    starts_pair = (index % 2).eq(0)
    cubes = sd.where(starts_pair, before**3, 0) + after**3
    # Where two samples coincide, there is no parabola and the trapezoids stand.
    counts = (starts_pair | index.eq(y.shape[-1] - 3)) & before.neq(0) & after.neq(0)
    return areas.sum(-1) - sd.where(counts, bends * cubes, 0).sum(-1) / 6


_STEPS = "Write the steps of a method such as Runge-Kutta's with sd.scan, over a fixed grid."
_GRID = "Evaluate the integrand on a fixed grid, and use simpson or Gauss-Legendre weights."
NEAREST.update(dict.fromkeys([integrate.solve_ivp, integrate.odeint], _STEPS))
NEAREST.update(dict.fromkeys([integrate.quad, integrate.quad_vec, integrate.dblquad], _GRID))
