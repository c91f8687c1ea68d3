"""Convolution and pooling. ONNX puts channels first, and weights as (out, in, *kernel)."""

from collections.abc import Sequence
from typing import Any

from symgraph.core import sizes
from symgraph.core.dtypes import INT64, accumulator
from symgraph.core.errors import ModelError
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.ops.composites import convolution as ops
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.sources import Arange
from symgraph.ops.primitives.views import along, slice_axis
from symgraph.ops.primitives.windows import Slide


def stated_slides(node: OnnxNode, kernel: Sequence[Any]) -> list[Slide]:
    """With the padding of `pads`."""
    rank = len(kernel)
    if list(node.attribute("kernel_shape", kernel)) != list(kernel):
        raise ModelError(f"kernel_shape differs from the weights' {tuple(kernel)}")
    pads = node.attribute("pads", [0] * 2 * rank)
    strides, dilations = (node.attribute(name, [1] * rank) for name in ("strides", "dilations"))
    columns = zip(kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)
    return [Slide(*column) for column in columns]


def _auto_pad(node: OnnxNode) -> str:
    mode = node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "")
    return str(mode or "NOTSET")


def _slides(node: OnnxNode, spatial: Shape, kernel: Sequence[Any]) -> list[Slide]:
    slides, mode = stated_slides(node, kernel), _auto_pad(node)
    if mode == "VALID":
        return [slide.unpadded for slide in slides]
    if mode != "NOTSET":
        slides = [slide.padded_to_keep(size) for slide, size in zip(slides, spatial, strict=True)]
    if mode == "SAME_LOWER":
        slides = [slide._replace(before=slide.after, after=slide.before) for slide in slides]
    return slides


def _kernel_first(weights: SDVariable) -> SDVariable:
    return weights.permute([*range(2, weights.ndim), 1, 0])


def convolution(
    node: OnnxNode, x: SDVariable, weights: SDVariable, bias: SDVariable | None = None
) -> SDVariable:
    inputs = [x, _kernel_first(weights), *([] if bias is None else [bias])]
    slides = _slides(node, x.shape[2:], weights.shape[2:])
    return ops.Convolution.of(inputs, slides, True, node.attribute("group", 1))


imports("Conv")(convolution)  # not as a decorator, so that the quantised ops see its type


@imports("ConvTranspose")
def transposed_convolution(
    node: OnnxNode, x: SDVariable, weights: SDVariable, bias: SDVariable | None = None
) -> SDVariable:
    slides, mode = stated_slides(node, weights.shape[2:]), _auto_pad(node)
    rank, stated = len(slides), node.attribute("output_shape", None)
    extras = node.attribute("output_padding", [0] * rank)
    bare = [slide.unpadded for slide in slides]
    full = [slide.least_size(count) for slide, count in zip(bare, x.shape[2:], strict=True)]
    widths: list[tuple[Extent, Extent]] = [(0, 0), (0, 0)]
    crops = []
    for axis, slide in enumerate(bare if mode == "VALID" else slides):
        length, before = full[axis] + extras[axis], slide.before
        wanted = length - before - slide.after
        if stated or mode.startswith("SAME"):
            wanted = stated[axis - rank] if stated else x.shape[2 + axis] * slide.stride
            total = sizes.maximum(length - wanted, 0)
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        widths.append((0, sizes.maximum(before + wanted - full[axis], 0)))
        crops.append((before, wanted))
    groups = node.attribute("group", 1)
    y = ops.TransposedConvolution.of([x, _kernel_first(weights)], bare, True, groups, tuple(full))
    if any(after != 0 for _, after in widths):
        y = node.sd.nn.pad(y, widths)
    for axis, crop in enumerate(crops, 2):
        y = slice_axis(y, axis, *crop)
    return y if bias is None else y + along(bias, 1, y.ndim)


def _pooling_slides(node: OnnxNode, x: SDVariable) -> tuple[list[Slide], list[Slide]]:
    """As stated, and with the further padding that `ceil_mode` needs."""
    slides = _slides(node, x.shape[2:], node.attribute("kernel_shape"))
    if not node.attribute("ceil_mode", 0) or _auto_pad(node).startswith("SAME"):
        return slides, slides
    widened = []
    for slide, size in zip(slides, x.shape[2:], strict=True):
        # No window starts in the padding at the end.
        most = (size + slide.before - 1) // slide.stride + 1
        count = sizes.minimum(slide.positions(size + slide.stride - 1), most)
        after = sizes.maximum(slide.after + slide.least_size(count) - size, 0)
        widened.append(slide._replace(after=after))
    return slides, widened


@imports("MaxPool")
def max_pool(node: OnnxNode, x: SDVariable) -> list[SDVariable]:
    _, slides = _pooling_slides(node, x)
    is_column_major = node.attribute("storage_order", 0)
    if not node.has_output(1):
        return [ops.MaxPooling.of(x, slides, True)]
    y, positions = ops.MaxPoolingWithArgmax(x, slides, True).outputVariables()
    examples = along(Arange.of(x.shape[0], INT64, node.sd.graph), 0, x.ndim)
    positions = positions + examples * sizes.product(x.shape[1:])
    if is_column_major:
        count = sizes.product(x.shape)
        numbers = Arange.of(count, INT64, node.sd.graph).reshape((*x.shape[:2], *x.shape[:1:-1]))
        numbers = numbers.permute([0, 1, *range(x.ndim - 1, 1, -1)])
        positions = node.sd.gather(numbers.reshape((count,)), positions)
    return [y, positions]


@imports("AveragePool")
def average_pool(node: OnnxNode, x: SDVariable) -> SDVariable:
    stated, slides = _pooling_slides(node, x)
    counts_padding = bool(node.attribute("count_include_pad", 0))
    if not counts_padding or stated == slides:
        return ops.AveragePooling.of(x, slides, True, counts_padding)
    # The stated padding counts, but not what `ceil_mode` adds.
    padded = node.sd.nn.pad(x, [(0, 0), (0, 0), *((s.before, s.after) for s in stated)])
    rest = [
        slide._replace(before=0, after=sizes.maximum(slide.after - own.after, 0))
        for slide, own in zip(slides, stated, strict=True)
    ]
    y = ops.AveragePooling.of(padded, rest, True, False)
    return y[(..., *(slice(s.positions(n)) for s, n in zip(slides, x.shape[2:], strict=True)))]


@imports("LpPool", "GlobalLpPool")
def lp_pool(node: OnnxNode, x: SDVariable) -> SDVariable:
    sd, power, axes = node.sd, node.attribute("p", 2), list(range(2, x.ndim))
    is_global, x = node.kind == "GlobalLpPool", cast(x, accumulator(x.dtype))
    windows = x if is_global else ops.ImageToColumns.of(x, _pooling_slides(node, x)[1], True)
    total = (abs(windows) ** power).sum(axes, keepdims=is_global)
    # The root has no finite slope at 0.
    return sd.where(total.eq(0), 0, sd.where(total.eq(0), 1, total) ** (1 / power))


@imports("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: OnnxNode, x: SDVariable) -> SDVariable:
    reduce = x.max if node.kind == "GlobalMaxPool" else x.mean
    return reduce(list(range(2, x.ndim)), keepdims=True)


@imports("MaxUnpool")
def max_unpool(
    node: OnnxNode, x: SDVariable, positions: SDVariable, output_shape: SDVariable | None = None
) -> SDVariable:
    sd, slides = node.sd, stated_slides(node, node.attribute("kernel_shape"))
    shape = (*x.shape[:2], *map(Slide.least_size, slides, x.shape[2:]))
    if output_shape is not None:
        shape = tuple(node.target.sizes(output_shape))
    zeros = sd.fill((sizes.product(shape),), 0, x.dtype)
    return sd.scatter_update(zeros, positions, x).reshape(shape)


@imports("Col2Im")
def columns_to_image(
    node: OnnxNode, columns: SDVariable, image_shape: SDVariable, block_shape: SDVariable
) -> SDVariable:
    sd, spatial = node.sd, node.target.sizes(image_shape)
    kernel, batch = node.target.sizes(block_shape), columns.shape[0]
    slides, channels = stated_slides(node, kernel), columns.shape[1] // sizes.product(kernel)
    counts = [slide.positions(size) for slide, size in zip(slides, spatial, strict=True)]
    y = columns.reshape((batch, channels, *kernel, *counts))
    if all(isinstance(size, int) for size in kernel):
        return ops.ColumnsToImage.of(y, slides, True, (batch, channels, *spatial))
    # A window whose size only a run can tell: add into place, one axis at a time.
    for axis, (slide, size, count) in enumerate(zip(slides, spatial, counts, strict=True), 2):
        other = 2 + len(slides)  # where this axis's positions are by now
        order = [a for a in range(y.ndim) if a != other]
        y = y.permute([*order[: axis + 1], other, *order[axis + 1 :]])
        within = Arange.of(slide.kernel, INT64, sd.graph)[:, None] * slide.dilation
        places = within + Arange.of(count, INT64, sd.graph) * slide.stride
        shape = (*y.shape[:axis], slide.before + size + slide.after, *y.shape[axis + 2 :])
        y = sd.scatter_add(sd.fill(shape, 0, y.dtype), places, y, axis)
        y = slice_axis(y, axis, slide.before, size)
    return y
