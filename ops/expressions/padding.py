"""Padding, in the modes of `np.pad`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.sizes import Extent, Size
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.primitives.arithmetic import Maximum, Minimum
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import Pad, slice_axis

Widths = Extent | Sequence[Extent] | Sequence[Sequence[Extent]]

_MODES = ("constant", "reflect", "symmetric", "edge")


def pad(x: SDVariable, widths: Widths, mode: str, value: float) -> SDVariable:
    if mode not in _MODES:
        raise InvalidArgumentError(f"mode must be one of {_MODES}, not {mode!r}")
    if value and mode != "constant":
        raise InvalidArgumentError(f"a value needs the mode 'constant', not {mode!r}")
    pairs = width_pairs(widths, x.ndim)
    starts = [before for before, _ in pairs]
    shape = [before + size + after for (before, after), size in zip(pairs, x.shape, strict=True)]
    if mode == "constant" or tuple(shape) == x.shape:
        return Pad.of(x, starts, [1] * x.ndim, shape, value)
    for axis, size in enumerate(x.shape):
        if shape[axis] != size:
            if size == 0:
                raise ShapeError(f"axis {axis} is empty, so only the mode 'constant' can pad it")
            positions = Arange.of(shape[axis], "int64", x.graph) - starts[axis]
            x = Gather.of(x, _sources(positions, size, mode), axis)
    return x


def width_pairs(widths: Widths, rank: int) -> list[list[Extent]]:
    try:
        pairs: Any = np.broadcast_to(np.array(widths, object), (rank, 2)).tolist()
    except ValueError:
        raise ShapeError(
            f"widths must be a number, a pair, or a pair for each of {rank} axes, not {widths!r}"
        ) from None
    for width in (width for pair in pairs for width in pair):
        if not (isinstance(width, Size) or (isinstance(width, int | np.integer) and width >= 0)):
            raise InvalidArgumentError(f"a width must be a whole number from 0 up, not {width!r}")
    return [[width if isinstance(width, Size) else int(width) for width in pair] for pair in pairs]


def _sources(positions: SDVariable, size: Extent, mode: str) -> SDVariable:
    """The element that each position repeats, however far outside the axis it lies."""
    if mode == "edge":
        return Minimum.of(Maximum.of(positions, 0), size - 1)
    period = sizes.maximum(2 * size - 2 if mode == "reflect" else 2 * size, 1)
    phase = positions % period
    return Minimum.of(phase, -phase + (period if mode == "reflect" else period - 1))


def cropped(x: SDVariable, cuts: Sequence[Sequence[Extent]], first_axis: int = 0) -> SDVariable:
    """The inverse of `pad`, by a (before, after) pair for each axis from `first_axis` on."""
    for axis, (before, after) in enumerate(cuts, first_axis):
        if (before, after) != (0, 0):
            x = slice_axis(x, axis, before, x.shape[axis] - before - after)
    return x
