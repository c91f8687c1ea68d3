"""Convolution and pooling, in one to three dimensions."""

from typing import Any, Literal

from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.layers.activations import activated
from symgraph.interop.keras.table import Call, DataFormat, imports, per_axis, spatial_axes
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import along, slice_axis

Padding = Literal["valid", "same"]


def _layout(x: SDVariable, data_format: str) -> str:
    axes = "DHW"[2 - x.ndim :]
    return f"NC{axes}" if data_format == "channels_first" else f"N{axes}C"


def channels_of(x: SDVariable, data_format: str) -> Extent:
    return x.shape[1 if data_format == "channels_first" else -1]


def convolved(
    x: SDVariable,
    kernel: SDVariable,
    bias: SDVariable | None,
    data_format: str,
    padding: Any = "valid",
    strides: Any = 1,
    dilation: Any = 1,
    groups: Extent = 1,
) -> SDVariable:
    rank = x.ndim - 2
    strides, dilation = per_axis(strides, rank), per_axis(dilation, rank)
    if padding == "causal":
        padding = [((kernel.shape[0] - 1) * dilation[0], 0)]
    y: SDVariable = getattr(x.sd.cnn, f"conv{rank}d")(
        cast(x, kernel.dtype),
        kernel,
        bias,
        stride=strides,
        padding=padding,
        dilation=dilation,
        groups=groups,
        data_format=_layout(x, data_format),
    )
    return y


@imports("Conv{}", "DepthwiseConv{}", "SeparableConv{}")
def convolution(
    call: Call,
    x: SDVariable,
    kernel_size: Any,
    filters: int = 0,
    strides: Any = 1,
    padding: Literal["valid", "same", "causal"] = "valid",
    data_format: DataFormat = "channels_last",
    dilation_rate: Any = 1,
    groups: int = 1,
    depth_multiplier: int = 1,
    activation: Any = "linear",
    use_bias: bool = True,
) -> SDVariable:
    kind, channels = call.layer.kind, channels_of(x, data_format)
    window, sliding = per_axis(kernel_size, x.ndim - 2), (padding, strides, dilation_rate)
    if kind.startswith("Conv"):
        kernel = call.weight("kernel", (*window, channels // groups, filters))
        bias = call.weight_if(use_bias, "bias", (filters,))
        return activated(
            call, convolved(x, kernel, bias, data_format, *sliding, groups), activation
        )
    is_separable, depth = kind.startswith("Separable"), channels * depth_multiplier
    name = "kernel" if call.target.is_keras3 and not is_separable else "depthwise_kernel"
    kernel = call.weight(name, (*window, channels, depth_multiplier)).reshape((*window, 1, depth))
    if is_separable:
        x = convolved(x, kernel, None, data_format, *sliding, channels)
        kernel = call.weight("pointwise_kernel", (*[1] * len(window), depth, filters))
        y = convolved(x, kernel, call.weight_if(use_bias, "bias", (filters,)), data_format)
    else:
        bias = call.weight_if(use_bias, "bias", (depth,))
        y = convolved(x, kernel, bias, data_format, *sliding, channels)
    return activated(call, y, activation)


@imports("Conv{}Transpose")
def transposed_convolution(
    call: Call,
    x: SDVariable,
    filters: int,
    kernel_size: Any,
    strides: Any = 1,
    padding: Padding = "valid",
    output_padding: Any = None,
    data_format: DataFormat = "channels_last",
    dilation_rate: Any = 1,
    groups: Literal[1] = 1,
    activation: Any = "linear",
    use_bias: bool = True,
) -> SDVariable:
    """The whole transposed convolution, cut or padded to Keras's size."""
    rank = x.ndim - 2
    window, strides, dilations, extras = (
        per_axis(value, rank) for value in (kernel_size, strides, dilation_rate, output_padding)
    )
    kernel = call.weight("kernel", (*window, filters, channels_of(x, data_format)))
    y: SDVariable = getattr(call.sd.cnn, f"deconv{rank}d")(
        x, kernel, stride=strides, dilation=dilations, data_format=_layout(x, data_format)
    )
    for i, axis in enumerate(spatial_axes(x, data_format)):
        reach = (window[i] - 1) * dilations[i] + 1
        if extras[i] is None:
            growth = strides[i] - reach if padding == "same" else max(strides[i] - reach, 0)
        else:
            growth = extras[i] - (reach // 2 * 2 if padding == "same" else 0)
        before, length = max(-growth, 0) // 2, y.shape[axis] + growth
        if growth > 0:
            y = call.sd.nn.pad(y, [(0, growth * (other == axis)) for other in range(y.ndim)])
        elif growth:
            y = slice_axis(y, axis, before, length)
    if use_bias:
        axis = 1 if data_format == "channels_first" else y.ndim - 1
        y = y + along(call.weight("bias", (filters,)), axis, y.ndim)
    return activated(call, y, activation)


@imports("MaxPooling{}", "AveragePooling{}")
def pooling(
    call: Call,
    x: SDVariable,
    pool_size: Any = 2,
    strides: Any = None,
    padding: Padding = "valid",
    data_format: DataFormat = "channels_last",
) -> Any:
    rank, kind = x.ndim - 2, "max" if call.layer.kind.startswith("Max") else "avg"
    return getattr(call.sd.cnn, f"{kind}_pooling{rank}d")(
        x,
        per_axis(pool_size, rank),
        stride=per_axis(strides or pool_size, rank),
        padding=padding,
        data_format=_layout(x, data_format),
    )


@imports("GlobalMaxPooling{}", "GlobalAveragePooling{}")
def global_pooling(
    call: Call,
    x: SDVariable,
    data_format: DataFormat = "channels_last",
    keepdims: bool = False,
    mask: Any = None,
) -> SDVariable:
    sd, axes = call.sd, tuple(spatial_axes(x, data_format))
    if "Max" in call.layer.kind:
        return sd.max(x, axes, keepdims)
    mask = call.mask_of(x, mask)
    # TensorFlow.js and the layers for images take no notice of a mask.
    if mask is None or x.ndim != 3 or call.target.is_tfjs:
        return sd.mean(x, axes, keepdims)
    shares = sd.expand_dims(cast(mask, x.dtype), 3 - axes[0])
    return sd.sum(x * shares, axes, keepdims) / sd.sum(shares, axes, keepdims)
