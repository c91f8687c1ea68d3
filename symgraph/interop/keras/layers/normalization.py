"""Normalisation by a batch, an example or stored statistics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.core.shapes import normalize_axes, normalize_axis
from symgraph.core.variable import SDVariable, VariableType
from symgraph.interop.keras.description import Weight
from symgraph.interop.keras.layers.merging import unit_length
from symgraph.interop.keras.table import Call, as_list, imports
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.reductions import AllTrue
from symgraph.ops.primitives.views import along
from symgraph.training.batch_normalization import BatchNormalization


def _sorted_axes(x: SDVariable, axis: Any) -> tuple[int, ...]:
    return tuple(sorted(normalize_axes(tuple(as_list(axis)), x.ndim)))


def _spread(weight: SDVariable, x: SDVariable, axes: Sequence[int]) -> SDVariable:
    return weight.reshape([size if axis in axes else 1 for axis, size in enumerate(x.shape)])


@imports("BatchNormalization", keeps_mask=True)
def batch_normalization(
    call: Call,
    x: SDVariable,
    axis: Any = -1,
    momentum: float = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    mask: Any = None,
) -> SDVariable:
    layer, target, axes = call.layer, call.target, _sorted_axes(x, axis)
    if len(axes) != 1:
        raise UnsupportedOperationError(f"statistics for several axes, {axes}, are not supported")
    training = call.training if layer.is_trainable else False
    steps = call.mask_of(x, mask)
    difference = "leaves masked steps out of a batch's statistics"
    if layer.state.get("is_time_distributed"):
        # No step passes. The condition depends on the input, so that only a run can raise.
        steps, difference = x < x, "has statistics for each step within TimeDistributed"
    if target.is_keras3 and training is not False and steps is not None:
        message = f"Keras 3 {difference}, which is not supported in training {layer.path!r}"
        whole = provided(x, checked(AllTrue.of(steps), message))
        x = whole if training else ByMode.of(whole, x)
    if "normalization" not in layer.state:
        # Unlike other weights, these take memory before the file's are matched with them.
        channels = x.shape[axes[0]]
        target.stored_elements -= channels if isinstance(channels, int) else 0
        if target.stored_elements < 0:
            raise ModelError("the file has too few weights for it")
        # Only Keras 2's fused kernel, for images and volumes, corrects the variance.
        is_fused = x.ndim in (4, 5) and axes[0] in (1, x.ndim - 1) and call.dtype != np.float64
        layer.state["normalization"] = BatchNormalization(
            axes[0],
            momentum,
            epsilon,
            center,
            scale,
            layer.path,
            trainable=layer.is_trainable,
            unbiased=is_fused and not (target.is_keras3 or target.is_tfjs),
        )
    normalization = layer.state["normalization"]
    with call.sd.graph.scoped(""):
        y: SDVariable = normalization(x, training)
    for name in ("gamma", "beta", "moving_mean", "moving_variance"):
        if (variable := getattr(normalization, name)) is not None:
            is_trainable = variable.variable_type is VariableType.VARIABLE
            layer.weights.setdefault(name, Weight(variable, is_trainable))
    return y


@imports("LayerNormalization", keeps_mask=True)
def layer_normalization(
    call: Call,
    x: SDVariable,
    axis: Any = -1,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    rms_scaling: bool = False,
) -> SDVariable:
    sd, axes = call.sd, _sorted_axes(x, axis)
    shape = [x.shape[axis] for axis in axes]
    if rms_scaling:
        # Despite its name, this option divides by the deviation from the mean.
        gain = _spread(call.weight("gamma", shape), x, axes)
        return x * sd.math.rsqrt(sd.variance(x, axes, keepdims=True) + epsilon) * gain
    gamma, beta = call.weight_if(scale, "gamma", shape), call.weight_if(center, "beta", shape)
    return sd.nn.layer_norm(x, gamma, beta, epsilon=epsilon, axis=axes)


@imports("RMSNormalization")
def rms_normalization(
    call: Call, x: SDVariable, axis: Any = -1, epsilon: float = 1e-6
) -> SDVariable:
    axes = _sorted_axes(x, axis)
    gain = _spread(call.weight("scale", [x.shape[axis] for axis in axes]), x, axes)
    return x * call.sd.math.rsqrt(call.sd.mean(x * x, axes, keepdims=True) + epsilon) * gain


@imports("GroupNormalization", keeps_mask=True)
def group_normalization(
    call: Call,
    x: SDVariable,
    groups: int = 32,
    axis: int = -1,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    mask: Any = None,
) -> SDVariable:
    if not call.target.is_keras3 and call.mask_of(x, mask) is not None:
        raise UnsupportedOperationError("statistics under a mask are not supported")
    axis = normalize_axis(axis, x.ndim)
    channels = x.shape[axis]
    count = channels if groups == -1 else groups
    grouped = x.reshape((*x.shape[:axis], count, channels // count, *x.shape[axis + 1 :]))
    within = tuple(other for other in range(1, grouped.ndim) if other != axis)
    y = call.sd.nn.layer_norm(grouped, epsilon=epsilon, axis=within).reshape(x.shape)
    if scale:
        y = y * along(call.weight("gamma", (channels,)), axis, x.ndim)
    return y + along(call.weight("beta", (channels,)), axis, x.ndim) if center else y


@imports("UnitNormalization", keeps_mask=True)
def unit_normalization(call: Call, x: SDVariable, axis: Any = -1) -> SDVariable:
    return unit_length(x, axis)


@imports("Normalization", keeps_mask=True)
def normalization(
    call: Call,
    x: SDVariable,
    axis: Any = (),
    mean: Any = None,
    variance: Any = None,
    invert: bool = False,
) -> SDVariable:
    """The statistics are weights if the layer adapts, and options if they were given."""
    sd, axes, x = call.sd, _sorted_axes(x, axis), cast(x, call.dtype)
    shape = [x.shape[axis] for axis in axes]
    if mean is None:
        mean, variance = (call.weight(name, shape, is_fixed=True) for name in ("mean", "variance"))
        call.weight("count", (), is_fixed=True)
    else:
        mean, variance = map(call.constant, (mean, variance))
    centre, variance = (
        _spread(v, x, axes) if v.shape == tuple(shape) else v for v in (mean, variance)
    )
    deviation = sd.math.max(sd.math.sqrt(variance), 1e-7)
    y: SDVariable = x * deviation + centre if invert else (x - centre) / deviation
    return y
