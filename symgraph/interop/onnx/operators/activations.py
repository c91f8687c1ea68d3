"""Activations, softmax and dropout."""

from collections.abc import Callable

from symgraph.core import sizes
from symgraph.core.dtypes import BOOL, FLOAT64
from symgraph.core.shapes import normalize_axis
from symgraph.core.variable import SDVariable
from symgraph.interop.onnx.node import OnnxNode, imports
from symgraph.ops.composites.activations import NAMED_ACTIVATIONS, ParametricRelu
from symgraph.ops.composites.random import drop, random_bits
from symgraph.ops.primitives.bounds import within
from symgraph.ops.primitives.elementwise import cast


def _celu(x: SDVariable, alpha: float) -> SDVariable:
    return x.sd.where(x > 0, x, alpha * x.sd.math.expm1(x.sd.where(x > 0, 0, x) / alpha))


def _shrink(x: SDVariable, bias: float, limit: float) -> SDVariable:
    return x.sd.where(x < -limit, x + bias, x.sd.where(x > limit, x - bias, 0))


ACTIVATIONS: dict[str, tuple[Callable[..., SDVariable], dict[str, float]]] = {
    name.title().replace("_", ""): entry
    for name, entry in NAMED_ACTIVATIONS.items()
    if name not in ("affine", "scaled_tanh")  # which are no operators of their own
} | {
    "Mish": (lambda x: x * x.sd.math.tanh(x.sd.nn.softplus(x)), {}),
    "HardSwish": (lambda x: x * x.sd.nn.hard_sigmoid(x), {}),
    "Swish": (lambda x, alpha: x * x.sd.nn.sigmoid(alpha * x), {"alpha": 1.0}),
    "Celu": (_celu, {"alpha": 1.0}),
    "Selu": (
        lambda x, alpha, gamma: gamma * x.sd.nn.elu(x, alpha),
        {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805},
    ),
    "Shrink": (_shrink, {"bias": 0.0, "lambd": 0.5}),
}
"""Each function, and the attributes that it takes after `x`, with their defaults."""


@imports(*ACTIVATIONS)
def activation(node: OnnxNode, x: SDVariable) -> SDVariable:
    function, defaults = ACTIVATIONS[node.kind]
    return function(x, *(node.attribute(*item) for item in defaults.items()))


@imports("PRelu")
def parametric_relu(node: OnnxNode, x: SDVariable, slope: SDVariable) -> SDVariable:
    return ParametricRelu.of(x, slope)


@imports("Gelu")
def gelu(node: OnnxNode, x: SDVariable) -> SDVariable:
    return node.sd.nn.gelu(x, approximate=node.choice("approximate", "none", "tanh") == "tanh")


def _class_axis(node: OnnxNode, x: SDVariable) -> tuple[int, bool]:
    """The axis, and whether all axes from it on count as one, as they do before opset 13."""
    flattens = node.opset < 13
    return normalize_axis(node.attribute("axis", 1 if flattens else -1), x.ndim), flattens


@imports("Softmax", "LogSoftmax")
def softmax(node: OnnxNode, x: SDVariable) -> SDVariable:
    axis, flattens = _class_axis(node, x)
    method = node.sd.nn.softmax if node.kind == "Softmax" else node.sd.nn.log_softmax
    return method(x, axis, flatten=flattens)


@imports("Hardmax")
def hardmax(node: OnnxNode, x: SDVariable) -> SDVariable:
    axis, flattens = _class_axis(node, x)
    rows = x.reshape((*x.shape[:axis], sizes.product(x.shape[axis:]))) if flattens else x
    return node.sd.math.is_max(rows, axis).reshape(x.shape)


@imports("Dropout")
def dropout(
    node: OnnxNode,
    x: SDVariable,
    ratio: SDVariable | None = None,
    training: SDVariable | None = None,
) -> list[SDVariable]:
    sd = node.sd
    # The draws come from the graph's generator; the standard fixes no stream for a seed.
    node.attribute("seed", None)
    node.attribute("ratio", None)  # before opset 12, which has no training mode
    known = False if training is None else node.target.numbers(training)
    if training is None or (known is not None and not known):
        return [x, sd.fill(x.shape, 1, BOOL if node.opset >= 10 else x.dtype)]
    rate = sd.where(training, 0.5 if ratio is None else ratio, 0)
    rate = within(cast(rate, FLOAT64), 0, 1, "the ratio")
    return drop(x, random_bits(sd.graph, x.shape), rate)
