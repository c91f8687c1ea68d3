"""Rounding floats to a coarser grid, with a gradient that passes as if nothing were rounded."""

import numpy as np

from symgraph.core.dtypes import FLOAT32
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.activations import clip
from symgraph.ops.composites.elementwise import StraightThrough
from symgraph.ops.primitives.arithmetic import Floor
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.logic import BitCast, RightShift


def fake_quantized(
    x: SDVariable, low: SDVariable, high: SDVariable, first: int, last: int
) -> SDVariable:
    """`x` on the levels `first` to `last`, which span `low` to `high` but move so that 0 is one.

    Where `x` lies outside the levels, the gradient goes to the bound that it passes.
    """
    step, density = (high - low) / (last - first), (last - first) / (high - low)
    zero = Floor.of(clip(first - low / step, first, last) + 0.5)
    bottom, top = (first - zero) * step, (last - zero) * step
    below, above = x < bottom, x > top
    within = Where.of(below, bottom, Where.of(above, top, x))
    levels = Floor.of((within - bottom) * density - (zero - first) + 0.5)
    # A range that training has not measured yet is all zero.
    value = Where.of(low.eq(0) & high.eq(0), 0, levels * step)
    return StraightThrough.of(value, Where.of(below, low, Where.of(above, high, x)))


def nearest_bfloat16(x: SDVariable) -> SDVariable:
    """As float32, of which bfloat16 is the upper half. Ties go to the even neighbour."""
    x = cast(x, FLOAT32)
    bits = BitCast.of(x, np.dtype(np.uint32))
    rounded = (bits + 0x7FFF + (RightShift.of(bits, 16) & 1)) & 0xFFFF0000
    return StraightThrough.of(Where.of(x.eq(x), BitCast.of(rounded, FLOAT32), x), x)
