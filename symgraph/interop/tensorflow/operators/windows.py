"""Convolution and pooling."""

from collections.abc import Sequence
from typing import Any

from symgraph.core import sizes
from symgraph.core.dtypes import INT64
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.tensorflow.node import TensorFlowNode, imports
from symgraph.ops.composites.expectations import expect_shape
from symgraph.ops.primitives.elementwise import cast


def _spatial(layout: str, values: Sequence[Any], neutral: Any = 1) -> list[Any]:
    """Of one value for each axis, those of the spatial axes."""
    pairs = list(zip(layout, values, strict=True))
    if any(value != neutral for axis, value in pairs if axis in "NC"):
        raise UnsupportedOperationError("windows across the batch or channels are not supported")
    return [value for axis, value in pairs if axis not in "NC"]


def _window(node: TensorFlowNode, rank: int, dilations: str | None = None) -> dict[str, Any]:
    """The keyword arguments that our sliding ops share."""
    axes = "DHW"[-rank:]
    layout = node.choice("data_format", f"N{axes}C", f"NC{axes}")
    padding = node.choice("padding", "VALID", "SAME", "EXPLICIT").lower()
    widths = node.attribute("explicit_paddings", [])
    if padding == "explicit":
        padding = _spatial(layout, list(zip(widths[::2], widths[1::2], strict=True)), (0, 0))
    window = {
        "data_format": layout,
        "padding": padding,
        "stride": _spatial(layout, node.attribute("strides")),
    }
    if dilations:
        window["dilation"] = _spatial(layout, node.attribute(dilations, [1] * len(layout)))
    return window


@imports("Conv2D", "Conv3D")
def convolution(node: TensorFlowNode, x: SDVariable, w: SDVariable) -> SDVariable:
    rank = 2 if node.kind == "Conv2D" else 3
    window = _window(node, rank, "dilations")
    channels = x.shape[window["data_format"].index("C")]
    groups = channels // w.shape[-2]
    method = node.sd.cnn.conv2d if rank == 2 else node.sd.cnn.conv3d
    return method(x, w, groups=groups if isinstance(groups, int) else 1, **window)


@imports("DepthwiseConv2dNative")
def depthwise(node: TensorFlowNode, x: SDVariable, w: SDVariable) -> SDVariable:
    return node.sd.cnn.depth_wise_conv2d(x, w, **_window(node, 2, "dilations"))


@imports("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def transposed_convolution(
    node: TensorFlowNode, shape: SDVariable, w: SDVariable, x: SDVariable
) -> SDVariable:
    """The whole transposed convolution, cut or padded to the size that the node asks for."""
    rank = 2 if node.kind == "Conv2DBackpropInput" else 3
    window, wanted = _window(node, rank, "dilations"), node.target.sizes(shape)
    padding, layout = window.pop("padding"), window["data_format"]
    if len(wanted) != rank + 2:
        raise UnsupportedOperationError("input_sizes must have a size for each axis")
    groups = wanted[layout.index("C")] // w.shape[-2]
    # Cutting and padding would hide an `x` that no convolution of the wanted shape gives.
    expected = list(x.shape)
    for i, axis in enumerate(layout.index(letter) for letter in "DHW"[-rank:]):
        margin: Extent = -1
        if padding != "same":
            reach = (w.shape[i] - 1) * window["dilation"][i] + 1
            margin = (0 if padding == "valid" else sum(padding[i])) - reach
        expected[axis] = (wanted[axis] + margin) // window["stride"][i] + 1
    x = expect_shape(x, tuple(expected), "out_backprop")
    method = node.sd.cnn.deconv2d if rank == 2 else node.sd.cnn.deconv3d
    full = method(x, w, groups=groups if isinstance(groups, int) else 1, **window)
    key = [slice(None)] * x.ndim
    widths: list[tuple[Extent, Extent]] = [(0, 0)] * x.ndim
    for i, axis in enumerate(layout.index(letter) for letter in "DHW"[-rank:]):
        before: Extent = 0 if isinstance(padding, str) else padding[i][0]
        if padding == "same":
            before = sizes.maximum(full.shape[axis] - wanted[axis], 0) // 2
        key[axis] = slice(before, before + wanted[axis])
        widths[axis] = (0, sizes.maximum(before + wanted[axis] - full.shape[axis], 0))
    return node.sd.nn.pad(full, widths)[tuple(key)].reshape(wanted)


@imports("MaxPool", "AvgPool", "MaxPool3D", "AvgPool3D")
def pooling(node: TensorFlowNode, x: SDVariable) -> Any:
    rank = 3 if node.kind.endswith("3D") else 2
    window = _window(node, rank)
    method = getattr(node.sd.cnn, f"{node.kind[:3].lower()}_pooling{rank}d")
    return method(x, _spatial(window["data_format"], node.attribute("ksize")), **window)


@imports("MaxPoolWithArgmax")
def pooling_with_positions(node: TensorFlowNode, x: SDVariable) -> list[SDVariable]:
    sd, kernel = node.sd, _spatial("NHWC", node.attribute("ksize"))
    values, positions = sd.cnn.max_pool_with_argmax(x, kernel, **_window(node, 2))
    if node.attribute("include_batch_in_index", False):
        positions += sd.range(x.shape[0]).reshape([-1, 1, 1, 1]) * sizes.product(x.shape[1:])
    return [values, cast(positions, node.attribute("Targmax", INT64))]


@imports("ExtractImagePatches")
def patches(node: TensorFlowNode, x: SDVariable) -> SDVariable:
    window = _window(node, 2, "rates")
    kernel = _spatial(window.pop("data_format"), node.attribute("ksizes"))
    return node.sd.cnn.extract_image_patches(x, kernel, **window)
