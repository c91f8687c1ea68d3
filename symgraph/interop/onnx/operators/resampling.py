"""Resizing, and sampling at given places."""

import functools
import operator

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, FLOAT64, INT64, accumulator, floating, is_floating
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.interop.onnx.operators.convolution import stated_slides
from symgraph.ops.composites.resampling import grid_sample, roi_align
from symgraph.ops.expressions import interpolation
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import along, move_axis

_TRANSFORMATIONS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)


def _size(node: OnnxNode, value: SDVariable) -> Extent:
    return node.target.sizes(cast(node.sd.math.floor(value), INT64))[0]


def _is_whole(node: OnnxNode, scale: SDVariable) -> bool:
    known = node.target.numbers(scale)
    return known is not None and float(known).is_integer()


def _scaled(node: OnnxNode, size: Extent, scale: SDVariable) -> Extent:
    if _is_whole(node, scale):
        return size * _size(node, scale)  # keeps a named size
    # In float32, 10 * 0.7 is 7, as the model's author meant.
    return _size(node, cast(scale, FLOAT32) * node.sd.scalar(size, FLOAT32))


def _targets(
    node: OnnxNode, before: list[Extent], scales: SDVariable | None, wanted: SDVariable | None
) -> list[tuple[Extent, SDVariable]]:
    """The new size and the scale of each axis."""
    sd = node.sd
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if wanted is None or wanted.shape == (0,):
        if scales is None:
            raise ModelError("either scales or sizes must be given")
        is_valid = checked(scales > 0, "the scales must be above 0")
        factors = cast(provided(scales, is_valid), FLOAT64).reshape((len(before),))
        after = [_scaled(node, size, scale) for size, scale in zip(before, factors, strict=True)]
        # onnxruntime and PyTorch copy an image whose shape stays, also under a scale of 1.01.
        stays = sd.all(node.target.size_vector(after).eq(node.target.size_vector(before)))
        return [
            (count, scale if _is_whole(node, scale) else sd.where(stays, 1, scale))
            for count, scale in zip(after, factors, strict=True)
        ]
    after = node.target.sizes(wanted)
    ratios = [sd.scalar(new, FLOAT64) / old for new, old in zip(after, before, strict=True)]
    if policy == "stretch":
        return list(zip(after, ratios, strict=True))
    scale = functools.reduce(sd.math.min if policy == "not_larger" else sd.math.max, ratios)
    return [(_size(node, scale * size + 0.5), scale) for size in before]


def _coordinates(
    mode: str, size: Extent, count: Extent, scale: SDVariable, region: list[SDVariable]
) -> SDVariable:
    """In the dtype of `scale`. The order of the arithmetic is onnxruntime's, to round alike."""
    steps = Arange.of(count, scale.dtype, scale.graph)
    last = scale.sd.scalar(count - 1, scale.dtype)
    if mode != "tf_crop_and_resize":
        return interpolation.source_coordinates(mode, steps, size, (1, scale))
    start, end = (cast(edge, scale.dtype) for edge in region)
    spread = start * (size - 1) + steps * (end - start) * (size - 1) / scale.sd.math.max(last, 1)
    return scale.sd.where(last > 0, spread, 0.5 * (start + end) * (size - 1))


def _rounded(coordinates: SDVariable, rounding: str) -> SDVariable:
    # As in onnxruntime, a coordinate within a millionth of a half is a tie.
    math, coordinates = coordinates.sd.math, cast(coordinates, FLOAT64)
    half = 0.5 + 1e-6 if rounding.startswith("round") else 0.0
    if rounding in ("floor", "round_prefer_ceil"):
        return math.floor(coordinates + half)
    return math.ceil(coordinates - half)


@imports("Resize", "Upsample")
def resize(node: OnnxNode, x: SDVariable, *_optional: object) -> SDVariable:
    sd, dtype, is_old = node.sd, x.dtype, node.opset < 11 or node.kind == "Upsample"
    method = node.choice("mode", "nearest", "linear", "cubic")
    mode = (
        "asymmetric" if is_old else node.choice("coordinate_transformation_mode", *_TRANSFORMATIONS)
    )
    rounding = node.choice(
        "nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    )
    slope, fill = node.attribute("cubic_coeff_a", -0.75), node.attribute("extrapolation_value", 0.0)
    excludes, antialias = node.attribute("exclude_outside", 0), node.attribute("antialias", 0)
    axes = [normalize_axis(axis, x.ndim) for axis in node.attribute("axes", range(x.ndim))]
    scales = node.input(1 if is_old else 2)
    if node.opset < 9:
        scales = node.target.constant(np.array(node.attribute("scales")))
    targets = _targets(node, [x.shape[axis] for axis in axes], scales, node.input(3))
    crops, outside = mode == "tf_crop_and_resize", []
    if method != "nearest":
        x = cast(x, accumulator(floating(dtype)))
    for index, (axis, (count, scale)) in enumerate(zip(axes, targets, strict=True)):
        size, known = x.shape[axis], node.target.numbers(scale)
        is_stretched = (
            node.input(3) is not None and "keep_aspect_ratio_policy" not in node.attributes
        )
        if count == size and (known == 1 or (known is None and is_stretched)) and not crops:
            continue
        region = list(cast(node.inputs[1], FLOAT64).reshape((2, -1))[:, index]) if crops else []
        # A choice of pixel is made in float32, the type of the scales. There 1 / 0.2 is 5, while in
        # float64 the same scale gives 4.9999999. Only the weights of a blend gain from float64.
        coordinates = _coordinates(mode, size, count, cast(scale, FLOAT32), region)
        if crops:
            outside.append(along((coordinates < 0) | (coordinates > size - 1), axis, x.ndim))
        if method != "nearest":
            coordinates = _coordinates(mode, size, count, scale, region)
        if method == "nearest" and is_old:
            down, up = _rounded(coordinates, "floor"), _rounded(coordinates, "ceil")
            coordinates = sd.where(scale < 1, up, down)
        elif method == "nearest":
            coordinates = _rounded(coordinates, rounding)
        if antialias and method != "nearest":
            scale = sd.math.min(scale, 1)
            radius = _size(node, sd.math.ceil((1 if method == "linear" else 2) / scale))
            x = interpolation.resample_smoothly(
                x, axis, coordinates, method, slope, excludes, scale, radius
            )
        else:
            x = interpolation.resample(x, axis, coordinates, method, slope, excludes)
    if outside:
        x = sd.where(functools.reduce(operator.or_, outside), fill, x)
    if is_floating(x.dtype) and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        x = sd.math.clip_by_value(sd.math.round(x), float(limits.min), float(limits.max))
    return x


@imports("GridSample")
def sample_grid(node: OnnxNode, x: SDVariable, grid: SDVariable) -> SDVariable:
    method = node.choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
    method = f"bi{method}" if method in ("linear", "cubic") else method
    padding, aligns = node.attribute("padding_mode", "zeros"), node.attribute("align_corners", 0)
    return move_axis(grid_sample(move_axis(x, 1, -1), grid, method, padding, aligns), -1, 1)


@imports("AffineGrid")
def affine_grid(node: OnnxNode, theta: SDVariable, size: SDVariable) -> SDVariable:
    sd, spatial = node.sd, node.target.sizes(size)[2:]
    rank, aligns = len(spatial), node.attribute("align_corners", 0)
    theta = theta.reshape((theta.shape[0], *[1] * rank, rank, rank + 1))
    grid = theta[..., rank]
    for axis, count in enumerate(spatial):
        doubled = 2 * Arange.of(count, accumulator(theta.dtype), sd.graph)
        places = doubled / sizes.maximum(count - 1, 1) if aligns else (doubled + 1) / count
        grid = grid + theta[..., rank - 1 - axis] * along(places - 1, 1 + axis, rank + 2)
    return grid


@imports("RoiAlign")
def align_regions(
    node: OnnxNode, x: SDVariable, boxes: SDVariable, indices: SDVariable
) -> SDVariable:
    if node.choice("mode", "avg", "max") == "max":
        raise UnsupportedOperationError("the mode 'max' is not implemented")
    mode = node.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel")
    aligned = node.opset >= 16 and mode == "half_pixel"
    shape = [node.attribute(name, 1) for name in ("output_height", "output_width")]
    scale, ratio = node.attribute("spatial_scale", 1.0), node.attribute("sampling_ratio", 0)
    y = roi_align(move_axis(x, 1, -1), boxes, indices, shape, scale, ratio, aligned)
    return move_axis(y, -1, 1)


@imports("DeformConv")
def deformable_convolution(
    node: OnnxNode,
    x: SDVariable,
    weights: SDVariable,
    offsets: SDVariable,
    bias: SDVariable | None = None,
    mask: SDVariable | None = None,
) -> SDVariable:
    sd, kernel, counts = node.sd, weights.shape[2:], offsets.shape[2:]
    groups, offset_groups = node.attribute("group", 1), node.attribute("offset_group", 1)
    (batch, channels), rank = x.shape[:2], len(kernel)
    rows = batch * offset_groups
    offsets = move_axis(offsets.reshape((rows, *kernel, rank, *counts)), 1 + rank, 0)
    coordinates = []
    for axis, slide in enumerate(stated_slides(node, kernel)):
        within = Arange.of(slide.kernel, x.dtype, sd.graph) * slide.dilation
        starts = Arange.of(counts[axis], x.dtype, sd.graph) * slide.stride - slide.before
        place = offsets[axis] + along(within, 1 + axis, 1 + 2 * rank)
        coordinates.append(place + along(starts, axis, rank))
    examples = along(Arange.of(rows, INT64, sd.graph), 0, 1 + 2 * rank)
    images = x.reshape((rows, channels // offset_groups, *x.shape[2:]))
    windows = interpolation.sample(
        move_axis(images, 1, -1), examples, coordinates, "linear", "zeros"
    )
    if mask is not None:
        windows = windows * mask.reshape((rows, *kernel, *counts, 1))
    depth, out = sizes.product(weights.shape[1:]), weights.shape[0]
    windows = move_axis(windows, windows.ndim - 1, 1)
    windows = windows.reshape((batch, groups, depth, sizes.product(counts)))
    y = (weights.reshape((groups, out // groups, depth)) @ windows).reshape((batch, out, *counts))
    return y if bias is None else y + along(bias, 1, y.ndim)
