"""Resizing, and sampling at given places."""

from __future__ import annotations

import functools
import itertools
import operator

import numpy as np

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, FLOAT64, INT64, accumulator, floating, is_floating
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import Node, imports
from symgraph.interop.onnx.operators.convolution import stated_slides
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.composites.resampling import keys_weight, resample
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.indexing import CheckRow
from symgraph.ops.primitives.segments import size_to_hold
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


def _size(node: Node, value: SDVariable) -> Extent:
    return node.builder.sizes(cast(node.sd.math.floor(value), INT64))[0]


def _is_whole(node: Node, scale: SDVariable) -> bool:
    known = node.builder.numbers(scale)
    return known is not None and float(known).is_integer()


def _scaled(node: Node, size: Extent, scale: SDVariable) -> Extent:
    if _is_whole(node, scale):
        return size * _size(node, scale)  # keeps a named size
    # In float32, 10 * 0.7 is 7, as the model's author meant.
    return _size(node, cast(scale, FLOAT32) * node.sd.scalar(size, FLOAT32))


def _targets(
    node: Node, before: list[Extent], scales: SDVariable | None, wanted: SDVariable | None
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
        stays = sd.all(node.builder.size_vector(after).eq(node.builder.size_vector(before)))
        return [
            (count, scale if _is_whole(node, scale) else sd.where(stays, 1, scale))
            for count, scale in zip(after, factors, strict=True)
        ]
    after = node.builder.sizes(wanted)
    ratios = [sd.scalar(new, FLOAT64) / old for new, old in zip(after, before, strict=True)]
    if policy == "stretch":
        return list(zip(after, ratios, strict=True))
    scale = functools.reduce(sd.math.min if policy == "not_larger" else sd.math.max, ratios)
    return [(_size(node, scale * size + 0.5), scale) for size in before]


def _coordinates(
    mode: str, size: Extent, count: Extent, scale: SDVariable, region: list[SDVariable]
) -> SDVariable:
    """In the dtype of `scale`. The order of the arithmetic is onnxruntime's, to round alike."""
    sd, dtype = scale.sd, scale.dtype
    steps, last = Arange.of(count, dtype, sd), sd.scalar(count - 1, dtype)
    if mode == "asymmetric":
        return steps / scale
    if mode == "align_corners":
        return steps * (size - 1) / sd.math.max(last, 1)
    if mode == "tf_crop_and_resize":
        start, end = (cast(edge, dtype) for edge in region)
        spread = start * (size - 1) + steps * (end - start) * (size - 1) / sd.math.max(last, 1)
        return sd.where(last > 0, spread, 0.5 * (start + end) * (size - 1))
    if mode == "half_pixel_symmetric":
        offset = sd.scalar(size, dtype) / 2 * (1 - (last + 1) / (scale * size))
        return cast(offset + (cast(steps, FLOAT64) + 0.5) / scale - 0.5, dtype)
    centres = (steps + 0.5) / scale
    if mode == "pytorch_half_pixel":
        return sd.where(last > 0, centres - 0.5, 0)
    return centres if mode == "tf_half_pixel_for_nn" else centres - 0.5


def _kernel(distance: SDVariable, method: str, slope: float) -> SDVariable:
    sd = distance.sd
    if method == "linear":
        return sd.math.max(1 - distance, 0)
    far = sd.where(distance < 2, keys_weight(distance, False, slope), 0)
    return sd.where(distance <= 1, keys_weight(distance, True, slope), far)


def _antialiased(
    node: Node, x: SDVariable, axis: int, coordinates: SDVariable, scale: SDVariable, method: str
) -> SDVariable:
    """When shrinking, the kernel is stretched so that every element counts."""
    sd, scale = node.sd, node.sd.math.min(scale, 1)
    radius = _size(node, sd.math.ceil((1 if method == "linear" else 2) / scale))
    places = sd.math.floor(coordinates)[:, None] + Arange.of(2 * radius, FLOAT64, sd) - radius + 1
    distances = abs(places - coordinates[:, None]) * scale
    weights = _kernel(distances, method, node.attribute("cubic_coeff_a", -0.75))
    positions = sd.math.min(sd.math.max(places, 0), x.shape[axis] - 1)
    if node.attribute("exclude_outside", 0):
        weights = sd.where(positions.eq(places), weights, 0)
    weights = cast(weights / weights.sum(1, keepdims=True), x.dtype)
    weights = weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis))
    return (sd.gather(x, cast(positions, INT64), axis) * weights).sum(axis + 1)


def _rounded(coordinates: SDVariable, rounding: str) -> SDVariable:
    # As in onnxruntime, a coordinate within a millionth of a half is a tie.
    math, coordinates = coordinates.sd.math, cast(coordinates, FLOAT64)
    half = 0.5 + 1e-6 if rounding.startswith("round") else 0.0
    if rounding in ("floor", "round_prefer_ceil"):
        return math.floor(coordinates + half)
    return math.ceil(coordinates - half)


@imports("Resize", "Upsample")
def resize(node: Node, x: SDVariable, *_optional: object) -> SDVariable:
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
        scales = node.builder.constant(np.array(node.attribute("scales")))
    targets = _targets(node, [x.shape[axis] for axis in axes], scales, node.input(3))
    crops, outside = mode == "tf_crop_and_resize", []
    if method != "nearest":
        x = cast(x, accumulator(floating(dtype)))
    for index, (axis, (count, scale)) in enumerate(zip(axes, targets, strict=True)):
        size, known = x.shape[axis], node.builder.numbers(scale)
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
            x = _antialiased(node, x, axis, coordinates, scale, method)
        else:
            x = resample(
                x,
                axis,
                coordinates,
                method,
                cubic_coefficient=slope,
                exclude_outside=bool(excludes),
            )
    if outside:
        x = sd.where(functools.reduce(operator.or_, outside), fill, x)
    if is_floating(x.dtype) and dtype.kind in "iu":
        limits = np.iinfo(dtype)
        x = sd.math.clip_by_value(sd.math.round(x), float(limits.min), float(limits.max))
    return x


def _padded(place: SDVariable, size: Extent, padding: str, aligns: bool) -> SDVariable:
    """The coordinate within the axis that stands for `place`."""
    math = place.sd.math
    if padding == "reflection":
        low, span = (0.0, sizes.maximum(size - 1, 1)) if aligns else (-0.5, size)
        place = span - abs((place - low) % (2 * span) - span) + low
    return math.min(math.max(place, 0), size - 1)


def sample(
    x: SDVariable,
    examples: SDVariable,
    coordinates: list[SDVariable],
    method: str,
    padding: str,
    aligns: bool = False,
) -> SDVariable:
    """(batch, channels, *spatial) at places that broadcast together. Channels come last."""
    sd, taps = x.sd, []
    for place, size in zip(coordinates, x.shape[2:], strict=True):
        if padding != "zeros" and method != "cubic":
            place = _padded(place, size, padding, aligns)
        base = sd.math.round(place) if method == "nearest" else sd.math.floor(place)
        fraction, own = place - base, []
        for offset in {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}[method]:
            distance = fraction - offset if offset <= 0 else offset - fraction
            if method == "cubic":
                weight = keys_weight(distance, offset in (0, 1), -0.75)
            else:
                weight = 1 - distance if method == "linear" else sd.ones_like(base)
            position = _padded(base + offset, size, padding, aligns)
            own.append((cast(position, INT64), weight, position.eq(base + offset)))
        taps.append(own)
    pixels = move_axis(x, 1, x.ndim - 1)
    pixels = pixels.reshape((sizes.product(pixels.shape[:-1]), x.shape[1]))
    terms = []
    for corner in itertools.product(*taps):
        index, (positions, weights, insides) = examples, zip(*corner, strict=True)
        for position, size in zip(positions, x.shape[2:], strict=True):
            index = index * size + position
        weight = functools.reduce(operator.mul, weights)
        term = sd.gather(pixels, index) * cast(weight, x.dtype)[..., None]
        if padding == "zeros":  # a weight of 0 would turn an infinite border pixel into NaN
            term = sd.where(functools.reduce(operator.and_, insides)[..., None], term, 0)
        terms.append(term)
    return functools.reduce(operator.add, terms)


@imports("GridSample")
def grid_sample(node: Node, x: SDVariable, grid: SDVariable) -> SDVariable:
    method = node.choice("mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
    padding = node.choice("padding_mode", "zeros", "border", "reflection")
    grid = expect_shape(grid, (x.shape[0], *grid.shape[1:-1], x.ndim - 2), "the grid")
    aligns, coordinates = bool(node.attribute("align_corners", 0)), []
    for axis, size in enumerate(x.shape[2:]):
        share = cast(grid[..., -1 - axis], accumulator(grid.dtype)) + 1
        coordinates.append(share / 2 * (size - 1) if aligns else (share * size - 1) / 2)
    examples = along(Arange.of(x.shape[0], INT64, node.sd), 0, x.ndim - 1)
    x = cast(x, accumulator(floating(x.dtype)))
    y = sample(x, examples, coordinates, method.removeprefix("bi"), padding, aligns)
    return move_axis(y, y.ndim - 1, 1)


@imports("AffineGrid")
def affine_grid(node: Node, theta: SDVariable, size: SDVariable) -> SDVariable:
    sd, spatial = node.sd, node.builder.sizes(size)[2:]
    rank, aligns = len(spatial), node.attribute("align_corners", 0)
    theta = theta.reshape((theta.shape[0], *[1] * rank, rank, rank + 1))
    grid = theta[..., rank]
    for axis, count in enumerate(spatial):
        doubled = 2 * Arange.of(count, accumulator(theta.dtype), sd)
        places = doubled / sizes.maximum(count - 1, 1) if aligns else (doubled + 1) / count
        grid = grid + theta[..., rank - 1 - axis] * along(places - 1, 1 + axis, rank + 2)
    return grid


@imports("RoiAlign")
def roi_align(node: Node, x: SDVariable, boxes: SDVariable, examples: SDVariable) -> SDVariable:
    sd, ratio = node.sd, node.attribute("sampling_ratio", 0)
    if node.choice("mode", "avg", "max") == "max":
        raise UnsupportedOperationError("the mode 'max' is not implemented")
    shifts = (
        node.opset >= 16
        and node.choice("coordinate_transformation_mode", "half_pixel", "output_half_pixel")
        == "half_pixel"
    )
    boxes = boxes * node.attribute("spatial_scale", 1.0) - (0.5 if shifts else 0.0)
    coordinates, weights = [], []
    # The axes are (box, row, column, sample's row, sample's column).
    for axis, name in enumerate(("output_height", "output_width")):
        count, size = node.attribute(name, 1), x.shape[2 + axis]
        start, end = (along(boxes[:, column - axis], 0, 5) for column in (1, 3))
        step = (end - start if shifts else sd.math.max(end - start, 1)) / count
        samples = sd.fill(step.shape, ratio, step.dtype) if ratio > 0 else sd.math.ceil(step)
        divisor = sd.math.max(samples, 1)
        most = ratio if ratio > 0 else size_to_hold(cast(divisor, INT64).reshape((-1,)) - 1)
        bins = along(Arange.of(count, step.dtype, sd), 1 + axis, 5)
        within = along(Arange.of(most, step.dtype, sd), 3 + axis, 5)
        place = start + (bins + (within + 0.5) / divisor) * step
        coordinates.append(place)
        weights.append(
            sd.where((within < samples) & (place >= -1) & (place <= size), 1 / divisor, 0)
        )
    values = sample(
        x,
        along(CheckRow.of(examples, x.shape[0], is_label=True), 0, 5),
        coordinates,
        "linear",
        "border",
    )
    return (values * (weights[0] * weights[1])[..., None]).sum([3, 4]).permute([0, 3, 1, 2])


@imports("DeformConv")
def deformable_convolution(
    node: Node,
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
    coordinates = [
        offsets[axis]
        + along(Arange.of(slide.kernel, x.dtype, sd) * slide.dilation, 1 + axis, 1 + 2 * rank)
        + along(Arange.of(counts[axis], x.dtype, sd) * slide.stride - slide.before, axis, rank)
        for axis, slide in enumerate(stated_slides(node, kernel))
    ]
    examples = along(Arange.of(rows, INT64, sd), 0, 1 + 2 * rank)
    images = x.reshape((rows, channels // offset_groups, *x.shape[2:]))
    windows = sample(images, examples, coordinates, "linear", "zeros")
    if mask is not None:
        windows = windows * mask.reshape((rows, *kernel, *counts, 1))
    depth, out = sizes.product(weights.shape[1:]), weights.shape[0]
    windows = move_axis(windows, windows.ndim - 1, 1)
    windows = windows.reshape((batch, groups, depth, sizes.product(counts)))
    y = (weights.reshape((groups, out // groups, depth)) @ windows).reshape((batch, out, *counts))
    return y if bias is None else y + along(bias, 1, y.ndim)
