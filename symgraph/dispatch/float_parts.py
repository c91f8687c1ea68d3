"""The ufuncs that work on a float's sign, exponent and last bit."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from symgraph.core.dtypes import FLOAT64, INT64
from symgraph.core.operands import as_variables
from symgraph.core.variable import Operand, SDVariable
from symgraph.dispatch.ufuncs import loop_dtypes, register, register_formulas
from symgraph.ops.primitives.elementwise import cast

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def _bits(sd: SameDiff, x: SDVariable) -> SDVariable:
    return sd.bitwise.bitcast(x, f"i{x.dtype.itemsize}")


def _copy_sign(sd: SameDiff, x: SDVariable, model: SDVariable) -> SDVariable:
    return sd.where((_bits(sd, x) < 0) ^ (_bits(sd, model) < 0), -x, x)


def _scaled(sd: SameDiff, x: SDVariable, exponent: SDVariable) -> SDVariable:
    """`x * 2**exponent` in float64, by thirds, since the power alone may overflow."""
    exponent = sd.math.clip_by_value(cast(exponent, INT64), -3000, 3000)
    third = exponent // 3
    factor = 2 ** cast(third, FLOAT64)
    return x * factor * factor * 2 ** cast(exponent - 2 * third, FLOAT64)


def _ldexp(sd: SameDiff, *operands: Operand) -> SDVariable:
    # Apart, so that a Python exponent stays an integer.
    x, exponent = (as_variables(sd.graph, [operand])[0] for operand in operands)
    dtype = loop_dtypes(np.ldexp, [x, exponent])[-1]
    return cast(_scaled(sd, x, exponent), dtype)


def _frexp(sd: SameDiff, x: SDVariable) -> tuple[SDVariable, SDVariable]:
    is_regular = sd.math.is_finite(x) & x.neq(0)
    size = sd.where(is_regular, abs(cast(x, FLOAT64)), 0.5)
    # The nearest power of two is the exponent or one less, however the logarithm rounds.
    nearest = cast(sd.math.round(sd.math.log(size) / math.log(2)), INT64)
    exponent = nearest + (_scaled(sd, size, -nearest) >= 1)
    return _scaled(sd, x, -exponent), exponent


def _next_after(sd: SameDiff, *operands: Operand) -> SDVariable:
    inputs = as_variables(sd.graph, operands)
    x, goal = map(cast, inputs, loop_dtypes(np.nextafter, inputs))
    bits, is_zero = _bits(sd, abs(x)), x.eq(0)
    bits = sd.where(is_zero | (goal > x).eq(x > 0), bits + 1, bits - 1)
    neighbour = _copy_sign(sd, sd.bitwise.bitcast(bits, x.dtype), sd.where(is_zero, goal, x))
    neighbour = sd.where(x.eq(goal) | sd.math.is_nan(goal), goal, neighbour)
    # Bits have no slope, so the result is written as a step from `x`.
    moved = sd.where(sd.math.is_infinite(x), neighbour, x + sd.stop_gradient(neighbour - x))
    return sd.where(neighbour.eq(0) & ~sd.math.is_nan(x), x * 0, moved)


def _spacing(sd: SameDiff, x: SDVariable) -> SDVariable:
    x = cast(x, loop_dtypes(np.spacing, [x])[0])
    # NumPy steps away from zero, except in float16, where it steps up.
    goal = math.inf if x.dtype.itemsize == 2 else sd.where(x < 0, -math.inf, abs(x) + math.inf)
    return sd.where(sd.math.is_finite(x), sd.stop_gradient(_next_after(sd, x, goal) - x), math.nan)


register(np.ldexp, _ldexp)
register(np.nextafter, _next_after)
register(np.spacing, _spacing)
register_formulas(
    {np.signbit: lambda sd, x: _bits(sd, x) < 0, np.copysign: _copy_sign, np.frexp: _frexp}
)
