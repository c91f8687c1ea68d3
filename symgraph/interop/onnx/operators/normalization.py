"""Normalisation over the batch, a layer, an instance, groups or neighbouring channels."""

from __future__ import annotations

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT32, accumulator
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import Node, imports
from symgraph.ops.convolution import ImageToColumns
from symgraph.ops.elementwise import cast
from symgraph.ops.views import along
from symgraph.ops.windows import Slide


@imports("BatchNormalization")
def batch_normalization(
    node: Node,
    x: SDVariable,
    gamma: SDVariable,
    beta: SDVariable,
    mean: SDVariable,
    variance: SDVariable,
) -> list[SDVariable]:
    sd, epsilon = node.sd, node.attribute("epsilon", 1e-5)
    momentum = node.attribute("momentum", 0.9)
    axes = [1] if node.attribute("spatial", 1) else list(range(1, x.ndim))
    # Before opset 14, asking for the statistics is what selects training.
    is_training = node.attribute("training_mode", 0) if node.opset >= 14 else node.output_count > 1
    if not is_training:
        return [sd.nn.batch_norm(x, mean, variance, gamma, beta, epsilon=epsilon, axis=axes)]
    own_mean, own_variance = sd.math.moments(x, [a for a in range(x.ndim) if a not in axes])
    return [
        sd.nn.batch_norm(x, own_mean, own_variance, gamma, beta, epsilon=epsilon, axis=axes),
        mean * momentum + own_mean * (1 - momentum),
        variance * momentum + own_variance * (1 - momentum),
    ]


@imports("LayerNormalization")
def layer_normalization(
    node: Node, x: SDVariable, gamma: SDVariable, beta: SDVariable | None = None
) -> list[SDVariable]:
    sd, epsilon = node.sd, node.attribute("epsilon", 1e-5)
    first = normalize_axis(node.attribute("axis", -1), x.ndim)
    axes = list(range(first, x.ndim))
    if all(given is None or given.shape == x.shape[first:] for given in (gamma, beta)):
        y = sd.nn.layer_norm(x, gamma, beta, epsilon=epsilon, axis=axes)
    else:
        y = sd.nn.layer_norm(x, epsilon=epsilon, axis=axes) * gamma
        y = y if beta is None else y + beta
    if node.output_count == 1:
        return [y]
    mean, variance = sd.math.moments(x, axes, keepdims=True)
    return [y, cast(mean, FLOAT32), cast(sd.math.rsqrt(variance + epsilon), FLOAT32)]


@imports("InstanceNormalization", "GroupNormalization")
def group_normalization(
    node: Node, x: SDVariable, gamma: SDVariable, beta: SDVariable
) -> SDVariable:
    has_groups = node.kind == "GroupNormalization"
    groups = node.attribute("num_groups") if has_groups else x.shape[1]
    rows = x.reshape((x.shape[0], groups, x.shape[1] // groups * sizes.product(x.shape[2:])))
    y = node.sd.nn.layer_norm(rows, epsilon=node.attribute("epsilon", 1e-5))
    if not has_groups or node.opset >= 21:  # before, gamma and beta have one value a group
        y = y.reshape(x.shape)
    return (y * along(gamma, 1, y.ndim) + along(beta, 1, y.ndim)).reshape(x.shape)


@imports("LpNormalization")
def lp_normalization(node: Node, x: SDVariable) -> SDVariable:
    function = node.sd.norm2 if node.choice("p", 2, 1) == 2 else node.sd.norm1
    norm = function(x, node.attribute("axis", -1), keepdims=True)
    return x / node.sd.where(norm.eq(0), 1, norm)


@imports("LRN")
def local_response_normalization(node: Node, x: SDVariable) -> SDVariable:
    # Unlike in `sd.cnn`, the window may be even.
    size, x = node.attribute("size"), cast(x, accumulator(x.dtype))
    squares = (x * x).reshape((*x.shape[:2], sizes.product(x.shape[2:])))
    slide = Slide(size, before=(size - 1) // 2, after=size // 2)
    mean = ImageToColumns.of(squares, [slide], False).mean(2).reshape(x.shape)
    base: SDVariable = node.attribute("bias", 1.0) + node.attribute("alpha", 1e-4) * mean
    return x * base ** -float(node.attribute("beta", 0.75))
