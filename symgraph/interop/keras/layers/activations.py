"""Activations, by name and as layers."""

from collections.abc import Callable, Sequence
from typing import Any

from symgraph.core.variable import SDVariable
from symgraph.interop.keras.table import (
    TABLE,
    Call,
    as_list,
    imports,
)


def _hard_sigmoid(x: SDVariable) -> SDVariable:
    return x.sd.nn.relu6(x + 3) / 6


def _gated(x: SDVariable) -> SDVariable:
    value, gate = x.sd.split(x, 2, -1)
    return value * x.sd.nn.sigmoid(gate)


ACTIVATIONS: dict[str, Callable[[SDVariable], SDVariable]] = {
    "linear": lambda x: x,
    "relu": lambda x: x.sd.nn.relu(x),
    "relu6": lambda x: x.sd.nn.relu6(x),
    "leaky_relu": lambda x: x.sd.nn.leaky_relu(x, 0.2),
    "elu": lambda x: x.sd.nn.elu(x),
    "celu": lambda x: x.sd.nn.elu(x),
    "selu": lambda x: x.sd.nn.selu(x),
    "gelu": lambda x: x.sd.nn.gelu(x),
    "gelu_new": lambda x: x.sd.nn.gelu(x, approximate=True),
    "silu": lambda x: x.sd.nn.swish(x),
    "swish": lambda x: x.sd.nn.swish(x),
    "mish": lambda x: x * x.sd.math.tanh(x.sd.nn.softplus(x)),
    "glu": _gated,
    "sigmoid": lambda x: x.sd.nn.sigmoid(x),
    "log_sigmoid": lambda x: x.sd.nn.log_sigmoid(x),
    "hard_sigmoid": _hard_sigmoid,
    "sparse_sigmoid": lambda x: (x.sd.nn.hard_tanh(x) + 1) / 2,
    "hard_silu": lambda x: x * _hard_sigmoid(x),
    "hard_swish": lambda x: x * _hard_sigmoid(x),
    "tanh": lambda x: x.sd.math.tanh(x),
    "hard_tanh": lambda x: x.sd.nn.hard_tanh(x),
    "tanh_shrink": lambda x: x - x.sd.math.tanh(x),
    "hard_shrink": lambda x: x.sd.where(abs(x) > 0.5, x, 0),
    "soft_shrink": lambda x: x - x.sd.math.clip_by_value(x, -0.5, 0.5),
    "softplus": lambda x: x.sd.nn.softplus(x),
    "squareplus": lambda x: (x + x.sd.math.sqrt(x * x + 4)) / 2,
    "sparse_plus": lambda x: x.sd.where(x < 1, x.sd.nn.relu(x + 1) ** 2 / 4, x),
    "softsign": lambda x: x.sd.nn.softsign(x),
    "exponential": lambda x: x.sd.math.exp(x),
    "softmax": lambda x: x.sd.nn.softmax(x),
    "log_softmax": lambda x: x.sd.nn.log_softmax(x),
}


def activation_name(value: Any) -> str:
    """A function of Keras's own may be written as an object. So is a user's, which is refused."""
    if not isinstance(value, dict):
        return str(value)
    module = str(value.get("module"))
    if value.get("class_name") == "function" and module.startswith(("keras.", "tf_keras.")):
        return str(value["config"])
    return f"{value.get('class_name')} {value.get('registered_name') or ''}".strip()


def is_activation_layer(value: Any) -> bool:
    """Whether an activation is one of Keras's own layers that have no weights."""
    return (
        isinstance(value, dict)
        and value.get("class_name") in ("ReLU", "LeakyReLU", "ELU", "ThresholdedReLU")
        and str(value.get("module", "keras")).partition(".")[0] in ("keras", "tf_keras")
    )


def activated(call: Call, x: SDVariable, activation: Any) -> SDVariable:
    if is_activation_layer(activation):
        entry = TABLE[activation["class_name"]]
        y: SDVariable = entry.function(call, x, **entry.accepted(activation["config"]))
        return y
    name = activation_name(activation)
    if name == "hard_sigmoid" and not call.target.is_keras3:
        return call.sd.math.clip_by_value(0.2 * x + 0.5, 0, 1)
    return ACTIVATIONS[name](x)


@imports("Activation", keeps_mask=True)
def activation_layer(call: Call, x: SDVariable, activation: Any = "linear") -> SDVariable:
    return activated(call, x, activation)


@imports("ReLU", keeps_mask=True)
def rectifier(
    call: Call, x: SDVariable, max_value: Any = None, negative_slope: Any = 0, threshold: Any = 0
) -> SDVariable:
    sd, slope, threshold = call.sd, float(negative_slope), float(threshold)
    if max_value == 6 and not slope and not threshold:
        return sd.nn.relu6(x)
    y = sd.where(x > threshold, x, 0) if threshold else sd.nn.relu(x)
    if max_value is not None:
        y = sd.math.clip_by_value(y, 0, float(max_value))
    return y - slope * sd.nn.relu(threshold - x) if slope else y


@imports("ThresholdedReLU", keeps_mask=True)
def thresholded(call: Call, x: SDVariable, theta: Any = 1.0) -> SDVariable:
    return call.sd.where(x > float(theta), x, 0)


@imports("LeakyReLU", keeps_mask=True)
def leaky(call: Call, x: SDVariable, alpha: Any = 0.3, negative_slope: Any = None) -> SDVariable:
    return call.sd.nn.leaky_relu(x, float(alpha if negative_slope is None else negative_slope))


@imports("ELU", keeps_mask=True)
def exponential_unit(call: Call, x: SDVariable, alpha: Any = 1.0) -> SDVariable:
    return call.sd.nn.elu(x, float(alpha))


@imports("PReLU", keeps_mask=True)
def parametric(call: Call, x: SDVariable, shared_axes: Any = ()) -> SDVariable:
    shape = [1 if axis in as_list(shared_axes) else x.shape[axis] for axis in range(1, x.ndim)]
    return call.sd.nn.relu(x) - call.weight("alpha", shape) * call.sd.nn.relu(-x)


def masked_softmax(
    x: SDVariable, axes: Sequence[int], mask: SDVariable | None, *, zeroes: bool
) -> SDVariable:
    """A row that is all masked is uniform in Keras 2, and `zeroes` makes it 0 as in Keras 3."""
    sd = x.sd
    x = x if mask is None else sd.where(mask, x, -1e9)
    if len(axes) == 1:
        y = sd.nn.softmax(x, axes[0])
    else:
        y = sd.math.exp(x - sd.math.log_sum_exp(x, tuple(axes), keepdims=True))
    return sd.where(mask, y, 0) if zeroes and mask is not None else y


@imports("Softmax", keeps_mask=True)
def softmax(call: Call, x: SDVariable, axis: Any = -1, mask: Any = None) -> SDVariable:
    return masked_softmax(x, as_list(axis), call.mask_of(x, mask), zeroes=call.target.is_keras3)
