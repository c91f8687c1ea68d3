"""Layers that rearrange, pad, crop and resize."""

import math
from typing import Any, Literal

from symgraph.core import sizes
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.shapes import with_size
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.description import leaves
from symgraph.interop.keras.table import Call, DataFormat, imports, per_axis, spatial_axes
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import move_axis, slice_axis

Interpolation = Literal["nearest", "bilinear", "bicubic"]


@imports("Flatten")
def flatten(call: Call, x: SDVariable, data_format: DataFormat = "channels_last") -> SDVariable:
    if data_format == "channels_first" and x.ndim > 2:
        x = move_axis(x, 1, x.ndim - 1)
    return x.reshape((x.shape[0], sizes.product(x.shape[1:])))


@imports("Reshape")
def reshape(call: Call, x: SDVariable, target_shape: list[Any]) -> SDVariable:
    # A free size comes from one example, so that an empty batch works too.
    stated = [-1 if size is None else size for size in target_shape]
    rest = sizes.product(x.shape[1:]) // math.prod(size for size in stated if size != -1)
    return x.reshape((x.shape[0], *(rest if size == -1 else size for size in stated)))


@imports("Permute")
def permute(call: Call, x: SDVariable, dims: list[int]) -> SDVariable:
    return x.permute([0, *dims])


@imports("RepeatVector")
def repeat_vector(call: Call, x: SDVariable, n: int) -> SDVariable:
    return call.sd.broadcast_to(x[:, None], (x.shape[0], n, x.shape[1]))


def _widths(x: SDVariable, value: Any, data_format: str) -> dict[int, list[int]]:
    """Before and after, for each spatial axis."""
    axes = spatial_axes(x, data_format)
    pairs = [leaves(value)] if len(axes) == 1 else per_axis(value, len(axes))
    return {axis: per_axis(pair, 2) for axis, pair in zip(axes, pairs, strict=True)}


@imports("ZeroPadding{}")
def zero_padding(
    call: Call, x: SDVariable, padding: Any = 1, data_format: DataFormat = "channels_last"
) -> SDVariable:
    widths: Any = _widths(x, padding, data_format)
    return call.sd.nn.pad(x, [tuple(widths.get(axis, (0, 0))) for axis in range(x.ndim)])


@imports("Cropping{}")
def cropping(
    call: Call, x: SDVariable, cropping: Any, data_format: DataFormat = "channels_last"
) -> SDVariable:
    for axis, (before, after) in _widths(x, cropping, data_format).items():
        x = slice_axis(x, axis, before, x.shape[axis] - before - after)
    return x


@imports("UpSampling{}")
def upsampling(
    call: Call,
    x: SDVariable,
    size: Any = 2,
    data_format: DataFormat = "channels_last",
    interpolation: Interpolation = "nearest",
) -> SDVariable:
    axes = spatial_axes(x, data_format)
    factors = dict(zip(axes, per_axis(size, len(axes)), strict=True))
    if interpolation != "nearest":
        height, width = (x.shape[axis] * factor for axis, factor in factors.items())
        return resizing(call, x, height, width, interpolation, data_format)
    for axis, factor in factors.items():
        spread = call.sd.expand_dims(x, axis + 1)
        spread = call.sd.broadcast_to(spread, with_size(spread.shape, axis + 1, factor))
        x = spread.reshape(with_size(x.shape, axis, x.shape[axis] * factor))
    return x


@imports("Resizing")
def resizing(
    call: Call,
    x: SDVariable,
    height: Extent,
    width: Extent,
    interpolation: Interpolation = "bilinear",
    data_format: DataFormat = "channels_last",
    fill_mode: Literal["constant"] = "constant",
    fill_value: float = 0.0,
) -> SDVariable:
    """Only `pad_to_aspect_ratio`, which is refused, would fill anything."""
    is_first, x = data_format == "channels_first", cast(x, call.dtype)
    x = move_axis(x, 1, 3) if is_first else x
    y = call.sd.image.image_resize(x, (height, width), method=interpolation)
    return move_axis(y, 3, 1) if is_first else y


@imports("CenterCrop")
def centre_crop(
    call: Call, x: SDVariable, height: int, width: int, data_format: DataFormat = "channels_last"
) -> SDVariable:
    for axis, length in zip(spatial_axes(x, data_format), (height, width), strict=True):
        size = x.shape[axis]
        if isinstance(size, int) and size < length:
            raise UnsupportedOperationError("a crop that is larger than the image is not supported")
        x = slice_axis(x, axis, (size - length) // 2, length)
    return cast(x, call.dtype)
