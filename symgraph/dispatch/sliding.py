"""Sliding a kernel over an array, which the filters of SciPy have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import is_floating
from symgraph.core.errors import ShapeError
from symgraph.core.shapes import is_static
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.dispatch.functions.joining import pad
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import move_axis, reshape

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff


def correlated(
    sd: SameDiff,
    x: SDVariable,
    kernel: SDVariable,
    margins: Sequence[tuple[Extent, Extent]],
    mode: str = "constant",
    fill: Any = 0,
) -> SDVariable:
    """The kernel's products with each window of the last axes of `x`, padded as by `np.pad`."""
    if 0 in kernel.shape:
        raise ShapeError("the kernel is empty")
    dtype, rank = np.result_type(x.dtype, kernel.dtype), kernel.ndim
    x, kernel, lead = cast(x, dtype), cast(kernel, dtype), x.ndim - rank
    fill = fill if mode == "constant" else 0
    x = pad(sd, x, [(0, 0)] * lead + [*margins], mode, constant_values=fill)
    batch, lengths = x.shape[:lead], x.shape[lead:]
    counts = [length - width + 1 for length, width in zip(lengths, kernel.shape, strict=True)]
    if is_floating(dtype) and is_static(kernel.shape) and 1 <= rank <= 3:
        convolution = (sd.cnn.conv1d, sd.cnn.conv2d, sd.cnn.conv3d)[rank - 1]
        images = reshape(x, (sizes.product(batch), 1, *lengths))
        return reshape(convolution(images, kernel[..., None, None]), (*batch, *counts))
    for axis, (count, width) in enumerate(zip(counts, kernel.shape, strict=True), lead):
        windows = sd.gather(x, sd.range(count)[:, None] + sd.range(width), axis)
        x = move_axis(windows, axis + 1, -1)
    return cast((x * kernel).sum(tuple(range(-rank, 0))), dtype)
