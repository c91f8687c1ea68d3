"""Fourier transforms along any axis, of any length, and of frames. The last axis holds parts."""

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, accumulator, floating
from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.expressions.matrices import offsets
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.fourier import FourierTransform
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import Pad, move_axis, slice_axis


def fourier(
    x: SDVariable, length: Extent | None, axis: int, inverse: bool, onesided: bool
) -> SDVariable:
    """With `onesided`, the spectrum has no negative frequencies, and the signal is real."""
    dtype, gives_real, last = floating(x.dtype), inverse and onesided, x.ndim - 2
    if length is None:
        length = 2 * (x.shape[axis] - 1) if gives_real else x.shape[axis]
    if isinstance(length, int) and length < 1:
        raise ShapeError(f"a Fourier transform cannot have {length} points")
    half, x = length // 2 + 1, move_axis(cast(x, accumulator(dtype)), axis, last)
    x = slice_axis(x, last, 0, sizes.minimum(x.shape[last], half if gives_real else length))
    if gives_real:  # a frequency also stands for its mirror image, unless it is its own
        doubled = 2 * Arange.of(x.shape[last], INT64, x.graph)[:, None]
        x = x * cast(Where.of(doubled.eq(0) | doubled.eq(length), 1, 2), x.dtype)
    if x.shape[last] != length:
        x = Pad.of(x, [0] * x.ndim, [1] * x.ndim, with_size(x.shape, last, length))
    # A short transform is faster as a product with that of the identity, which plans fold.
    width = length * x.shape[-1]
    is_short = isinstance(width, int) and width <= 256
    signals = (
        offsets(x.graph, width, width).eq(0).reshape((width, *x.shape[last:])) if is_short else x
    )
    y = FourierTransform.of(cast(signals, x.dtype), inverse)
    if onesided:
        y = y[..., :1] if inverse else slice_axis(y, y.ndim - 2, 0, half)
    if is_short:
        product = x.reshape((*x.shape[:last], width)) @ y.reshape((width, -1))
        y = product.reshape(x.shape[:last] + y.shape[1:])
    return cast(move_axis(y, last, axis), dtype)


def short_time_fourier(
    x: SDVariable, length: Extent, hop: Extent, window: SDVariable | None, onesided: bool
) -> SDVariable:
    """From (..., time, parts) to (..., frames, frequencies, 2)."""
    if isinstance(hop, int) and hop < 1:
        raise InvalidArgumentError(f"the hop must be at least 1, not {hop}")
    # Slicing the positions refuses a frame that is longer than the signal.
    steps = slice_axis(Arange.of(x.shape[-2], INT64, x.graph), 0, 0, length)
    starts = Arange.of((x.shape[-2] - length) // hop + 1, INT64, x.graph) * hop
    frames = Gather.of(x, starts[:, None] + steps, x.ndim - 2)
    if window is not None:
        frames = frames * expect_shape(window, (length,), "the window")[:, None]
    return fourier(frames, length, frames.ndim - 2, False, onesided)
