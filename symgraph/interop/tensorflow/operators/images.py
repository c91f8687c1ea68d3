"""Colours, resizing and boxes."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, INT64
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import Node, imports, imports_methods
from symgraph.ops.elementwise import cast

imports_methods(
    "image",
    {
        "AdjustContrastv2": "adjust_contrast",
        "AdjustHue": "adjust_hue",
        "AdjustSaturation": "adjust_saturation",
        "HSVToRGB": "hsv_to_rgb",
        "RGBToHSV": "rgb_to_hsv",
    },
)


@imports("ResizeNearestNeighbor", "ResizeBilinear", result="")
def resize(node: Node, x: SDVariable, size: SDVariable) -> SDVariable:
    """By default TensorFlow lines up the first pixels only, which `image_resize` never does."""
    sd, is_nearest = node.sd, node.kind == "ResizeNearestNeighbor"
    aligned, centred = (
        node.attribute("align_corners", False),
        node.attribute("half_pixel_centers", False),
    )
    x = x if is_nearest else cast(x, FLOAT32)
    for axis, count in zip((1, 2), node.builder.sizes(size), strict=True):
        scale = sd.scalar(x.shape[axis] - int(aligned)) / sd.scalar(
            sizes.maximum(count - int(aligned), 1)
        )
        places, last = (
            (cast(sd.range(count), FLOAT32) + 0.5 * centred) * scale,
            sd.scalar(x.shape[axis] - 1, INT64),
        )
        if is_nearest:
            x = sd.gather(x, sd.math.min(cast(places + 0.5 * aligned, INT64), last), axis)
            continue
        places = sd.math.max(places - 0.5 * centred, 0)
        low, high = (sd.gather(x, sd.math.min(cast(places, INT64) + i, last), axis) for i in (0, 1))
        x = low + (high - low) * (places % 1).reshape([count, *[1] * (3 - axis)])
    return x


@imports("ResizeArea", result="")
def resize_area(node: Node, x: SDVariable, size: SDVariable) -> SDVariable:
    node.choice("align_corners", False)
    return node.sd.image.image_resize(cast(x, FLOAT32), node.builder.sizes(size), method="area")


@imports("CropAndResize", result="")
def crop_and_resize(
    node: Node, x: SDVariable, boxes: SDVariable, indices: SDVariable, size: SDVariable
) -> SDVariable:
    return node.sd.image.crop_and_resize(
        cast(x, FLOAT32),
        boxes,
        indices,
        node.integers(size),
        method=node.choice("method", "bilinear", "nearest"),
        extrapolation_value=node.attribute("extrapolation_value", 0.0),
    )
