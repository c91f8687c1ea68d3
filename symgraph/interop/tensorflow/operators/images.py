"""Colours, resizing and boxes."""

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, INT32
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import TensorFlowNode, imports, imports_methods
from symgraph.interop.tensorflow.operators.indexing import checked_indices
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.resampling import box_coordinates, crop
from symgraph.ops.expressions.interpolation import resample, source_coordinates
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast

imports_methods("image", AdjustHue="adjust_hue", AdjustSaturation="adjust_saturation")
imports_methods("image", AdjustContrastv2="adjust_contrast")
imports_methods("image", HSVToRGB="hsv_to_rgb", RGBToHSV="rgb_to_hsv")


@imports("ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic", result="")
def resize(node: TensorFlowNode, x: SDVariable, size: SDVariable) -> SDVariable:
    """By default TensorFlow lines up the first pixels only, which `image_resize` never does."""
    sd, is_nearest = node.sd, node.kind == "ResizeNearestNeighbor"
    aligned = node.attribute("align_corners", False)
    centred = node.attribute("half_pixel_centers", False)
    if aligned and centred:
        raise ModelError("align_corners and half_pixel_centers exclude each other")
    x, counts = x if is_nearest else cast(x, FLOAT32), node.target.sizes(size)
    if tuple(counts) == x.shape[1:3]:
        return x
    is_positive = checked(size > 0, "the new height and width must be above 0")
    for axis, count in zip((1, 2), counts, strict=True):
        # In float32 and in this order, ties fall to the same pixel as in TensorFlow.
        spans = x.shape[axis] - int(aligned), sizes.maximum(count - int(aligned), 1)
        scale = provided(sd.scalar(spans[0], FLOAT32) / sd.scalar(spans[1], FLOAT32), is_positive)
        transform = "tf_half_pixel_for_nn" if is_nearest else "half_pixel"
        steps, transform = cast(sd.range(count), FLOAT32), transform if centred else "asymmetric"
        places = source_coordinates(transform, steps, x.shape[axis], (scale, 1))
        places = sd.math.floor(places) if is_nearest and not aligned else places
        if node.kind == "ResizeBicubic":
            # TensorFlow looks its weights up in a table, with 1,024 steps to a pixel.
            places = sd.math.round(places * 1024) / 1024
            x = resample(x, axis, places, "cubic", -0.5 if centred else -0.75, centred)
        else:
            method = "nearest" if is_nearest else "linear"
            x = resample(x, axis, places, method, adds_difference=True)
    return x


@imports("ResizeArea", result="")
def resize_area(node: TensorFlowNode, x: SDVariable, size: SDVariable) -> SDVariable:
    node.choice("align_corners", False)
    return node.sd.image.image_resize(cast(x, FLOAT32), node.target.sizes(size), method="area")


@imports("CropAndResize", result="")
def crop_and_resize(
    node: TensorFlowNode, x: SDVariable, boxes: SDVariable, indices: SDVariable, size: SDVariable
) -> SDVariable:
    """TensorFlow's float32 rounding also decides which samples lie inside the image."""
    boxes, samples = expect_shape(boxes, (*indices.shape, 4), "the boxes"), []
    for axis, (length, count) in enumerate(zip(x.shape[1:3], node.target.sizes(size), strict=True)):
        places = box_coordinates(boxes, axis, length, count)
        samples.append((places, (places >= 0) & (places <= length - 1)))
    method = node.choice("method", "bilinear", "nearest")
    fill = node.attribute("extrapolation_value", 0.0)
    return crop(cast(x, FLOAT32), checked_indices(indices, x.shape[0]), samples, method, fill)


@imports("NonMaxSuppression", *(f"NonMaxSuppressionV{n}" for n in (2, 3, 4, 5)), result="")
def non_max_suppression(
    node: TensorFlowNode,
    boxes: SDVariable,
    scores: SDVariable,
    most: SDVariable,
    *settings: SDVariable,
) -> list[SDVariable]:
    """Each version adds a setting or a result to those of the one before."""
    sd, [limit] = node.sd, node.target.sizes(most)
    given = [float(node.integers(setting)) for setting in settings]
    defaults = [node.attribute("iou_threshold", 0.5), float("-inf"), 0.0]
    overlap, least, softness = given + defaults[len(given) :]
    if softness:
        raise UnsupportedOperationError("soft_nms_sigma must be 0")
    chosen = sd.image.non_max_suppression(
        boxes, scores, limit, iou_threshold=overlap, score_threshold=least
    )
    [count], results = chosen.shape, [cast(chosen, INT32)]
    if node.kind.endswith("V5"):
        results.append(scores[chosen])
    if node.attribute("pad_to_max_output_size", False):
        results = [sd.nn.pad(x, [(0, limit - count)]).reshape([limit]) for x in results]
    return [*results, sd.scalar(count, INT32)] if node.kind.endswith(("V4", "V5")) else results
