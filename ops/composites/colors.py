"""Colour spaces and adjustments, over a last axis of three channels."""

from typing import ClassVar

import numpy as np

from symgraph.core.composite import Composite
from symgraph.core.dtypes import Array, accumulator, require_kind
from symgraph.core.errors import ShapeError
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.arithmetic import Maximum, Minimum
from symgraph.ops.primitives.base import unify_shapes
from symgraph.ops.primitives.elementwise import cast, gate
from symgraph.ops.primitives.views import Concat, slice_axis

Channels = tuple[SDVariable, ...]

_LUMA = [0.299, 0.587, 0.114]
_YIQ = np.array(
    [_LUMA, [0.59590059, -0.27455667, -0.32134392], [0.21153661, -0.52273617, 0.31119955]]
)
_YUV = np.array(
    [_LUMA, [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
)


class Recoloring(Composite):
    """Maps each pixel alone. Any inputs after the images are scalars."""

    def __init__(self, images: Operand, *amounts: Operand) -> None:
        super().__init__([images, *amounts])

    def prepare(self) -> None:
        images, *amounts = self.inputs
        require_kind(images.dtype, "f", "images")
        unify_shapes(self, images.shape[-1:], (3,), "the last axis must hold three channels")
        if any(amount.ndim for amount in amounts):
            raise ShapeError("the amount of an adjustment must be a scalar")

    def recolor(self, channels: Channels, *amounts: SDVariable) -> Channels:
        raise self._missing("recolor(channels, *amounts)")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        dtype = inputs[0].dtype
        images, *amounts = (cast(item, accumulator(dtype)) for item in inputs)
        channels = tuple(slice_axis(images, images.ndim - 1, i, 1) for i in range(3))
        return [cast(Concat.of(self.recolor(channels, *amounts), -1), dtype)]


class LinearRecoloring(Recoloring):
    matrix: ClassVar[Array]

    def recolor(self, channels: Channels, *amounts: SDVariable) -> Channels:
        first, second, third = channels
        return tuple(first * a + second * b + third * c for a, b, c in self.matrix.tolist())


class RgbToYiq(LinearRecoloring):
    opName = "rgb_to_yiq"
    matrix = _YIQ


class YiqToRgb(LinearRecoloring):
    opName = "yiq_to_rgb"
    matrix = np.linalg.inv(_YIQ)


class RgbToYuv(LinearRecoloring):
    opName = "rgb_to_yuv"
    matrix = _YUV


class YuvToRgb(LinearRecoloring):
    opName = "yuv_to_rgb"
    matrix = np.linalg.inv(_YUV)


def _ratio(top: SDVariable, bottom: SDVariable) -> SDVariable:
    """0 where `bottom` is not positive, with a finite gradient there."""
    is_degenerate = bottom <= 0
    return gate(is_degenerate, 0, top / gate(is_degenerate, 1, bottom))


def _hue_chroma_value(channels: Channels) -> Channels:
    red, green, blue = channels
    value = Maximum.of(Maximum.of(red, green), blue)
    chroma = value - Minimum.of(Minimum.of(red, green), blue)
    sixths = gate(
        red.eq(value),
        _ratio(green - blue, chroma),
        gate(green.eq(value), _ratio(blue - red, chroma) + 2, _ratio(red - green, chroma) + 4),
    )
    return gate(sixths < 0, sixths + 6, sixths) / 6, chroma, value


def _red_green_blue(hue: SDVariable, chroma: SDVariable, value: SDVariable) -> Channels:
    phases = ((hue * 6 + shift) % 6 for shift in (5, 3, 1))
    return tuple(
        value - chroma * Maximum.of(Minimum.of(Minimum.of(phase, 4 - phase), 1), 0)
        for phase in phases
    )


class RgbToHsv(Recoloring):
    opName = "rgb_to_hsv"

    def recolor(self, channels: Channels, *amounts: SDVariable) -> Channels:
        hue, chroma, value = _hue_chroma_value(channels)
        return hue, _ratio(chroma, value), value


class HsvToRgb(Recoloring):
    opName = "hsv_to_rgb"

    def recolor(self, channels: Channels, *amounts: SDVariable) -> Channels:
        hue, saturation, value = channels
        return _red_green_blue(hue, saturation * value, value)


class AdjustHue(Recoloring):
    opName = "adjust_hue"

    def recolor(self, channels: Channels, *amounts: SDVariable) -> Channels:
        hue, chroma, value = _hue_chroma_value(channels)
        return _red_green_blue(hue + amounts[0], chroma, value)


class AdjustSaturation(Recoloring):
    opName = "adjust_saturation"

    def recolor(self, channels: Channels, *amounts: SDVariable) -> Channels:
        _, chroma, value = _hue_chroma_value(channels)
        factor = Maximum.of(amounts[0], 0)
        # Scaling each channel's distance from the largest needs no hue, which grey lacks.
        factor = gate(chroma * factor > value, _ratio(Maximum.of(value, 0), chroma), factor)
        return tuple(value - (value - channel) * factor for channel in channels)
