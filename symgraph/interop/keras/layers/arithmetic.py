"""Arithmetic between layers: Keras 3's ops, and the functions of Keras 2's `TFOpLambda`."""

import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from symgraph.core.dtypes import as_dtype
from symgraph.core.variable import SDVariable
from symgraph.interop.keras.layers.activations import ACTIVATIONS
from symgraph.interop.keras.table import (
    Call,
    as_list,
    imports,
)
from symgraph.ops.primitives.elementwise import cast
from symgraph.ops.primitives.views import move_axis


def _tensor(call: Call, value: Any, like: Any = None) -> SDVariable:
    """A constant takes the dtype of the tensor that it meets."""
    if isinstance(value, SDVariable):
        return value
    array = np.array(value)
    if isinstance(like, SDVariable) and (like.dtype.kind == "f" or array.dtype.kind != "f"):
        return call.target.constant(array.astype(like.dtype))
    return call.constant(array) if array.dtype.kind == "f" else call.target.constant(array)


def _unary(function: Callable[[SDVariable], SDVariable], *kinds: str) -> None:
    imports(*kinds)(lambda call, x: function(x))


def _binary(function: Callable[[SDVariable, SDVariable], SDVariable], *kinds: str) -> None:
    def entry(call: Call, x: Any, y: Any = None, b: Any = None, x2: Any = None) -> SDVariable:
        [y] = (value for value in (y, b, x2) if value is not None)
        return function(_tensor(call, x, y), _tensor(call, y, x))

    imports(*kinds)(entry)


def _reduction(method: str, *kinds: str) -> None:
    def entry(call: Call, x: SDVariable, axis: Any = None, keepdims: bool = False) -> Any:
        axes = None if axis is None else tuple(as_list(axis))
        return getattr(call.sd, method)(x, axes, keepdims)

    imports(*kinds)(entry)


def _from_math(name: str) -> Callable[..., Any]:
    return lambda *operands: getattr(operands[0].sd.math, name)(*operands)


for _name in (
    *("abs", "ceil", "cos", "cosh", "erf", "exp", "expm1", "floor", "log", "log1p", "reciprocal"),
    *("rsqrt", "sign", "sin", "sinh", "sqrt", "square", "tan", "tanh"),
):
    _unary(
        _from_math(_name), f"ops.{_name.title()}", f"ops.{_name.capitalize()}", f"tf.math.{_name}"
    )
for _name in ("relu", "relu6", "selu", "silu", "sigmoid", "softplus", "softsign"):
    _unary(ACTIVATIONS[_name], f"ops.{_name.title()}", f"tf.nn.{_name}", f"tf.math.{_name}")
_unary(ACTIVATIONS["hard_sigmoid"], "ops.HardSigmoid")
_unary(ACTIVATIONS["hard_silu"], "ops.HardSilu")
_unary(ACTIVATIONS["log_sigmoid"], "ops.LogSigmoid", "tf.math.log_sigmoid")
_unary(abs, "ops.Absolute")
_unary(operator.neg, "ops.Negative", "tf.math.negative")
_unary(operator.invert, "ops.LogicalNot", "tf.math.logical_not")
_unary(lambda x: x, "tf.identity", "tf.convert_to_tensor")
_unary(lambda x: x.sd.stop_gradient(x), "ops.StopGradient", "tf.stop_gradient")

_binary(operator.add, "ops.Add", "tf.math.add", "tf.__operators__.add")
_binary(operator.sub, "ops.Subtract", "tf.math.subtract")
_binary(operator.mul, "ops.Multiply", "tf.math.multiply")
_binary(operator.truediv, "ops.Divide", "ops.TrueDivide", "tf.math.truediv", "tf.math.divide")
_binary(operator.floordiv, "ops.FloorDivide", "tf.math.floordiv", "tf.compat.v1.floor_div")
_binary(operator.mod, "ops.Mod", "tf.math.floormod", "tf.math.mod")
_binary(operator.pow, "ops.Power", "tf.math.pow")
_binary(operator.matmul, "ops.Matmul")
_binary(operator.gt, "ops.Greater", "tf.math.greater")
_binary(operator.ge, "ops.GreaterEqual", "tf.math.greater_equal")
_binary(operator.lt, "ops.Less", "tf.math.less")
_binary(operator.le, "ops.LessEqual", "tf.math.less_equal")
_binary(operator.and_, "ops.LogicalAnd", "tf.math.logical_and")
_binary(operator.or_, "ops.LogicalOr", "tf.math.logical_or")
_binary(SDVariable.eq, "ops.Equal", "tf.math.equal")
_binary(SDVariable.neq, "ops.NotEqual", "tf.math.not_equal")
_binary(_from_math("max"), "ops.Maximum", "tf.math.maximum")
_binary(_from_math("min"), "ops.Minimum", "tf.math.minimum")
_binary(_from_math("squared_difference"), "tf.math.squared_difference")

for _name in ("sum", "mean", "max", "min", "prod", "any", "all"):
    _reduction(_name, f"ops.{_name.title()}", f"tf.math.reduce_{_name}")
_reduction("variance", "ops.Var", "tf.math.reduce_variance")
_reduction("standard_deviation", "ops.Std", "tf.math.reduce_std")


@imports("tf.linalg.matmul")
def product(
    call: Call, a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False
) -> SDVariable:
    left, right = (
        move_axis(x, x.ndim - 1, x.ndim - 2) if is_transposed else x
        for x, is_transposed in (
            (_tensor(call, a, b), transpose_a),
            (_tensor(call, b, a), transpose_b),
        )
    )
    return left @ right


@imports("ops.Softmax", "tf.nn.softmax")
def softmax(call: Call, x: SDVariable, axis: int = -1) -> SDVariable:
    return call.sd.nn.softmax(x, axis)


@imports("ops.LogSoftmax", "tf.nn.log_softmax")
def log_softmax(call: Call, x: SDVariable, axis: int = -1) -> SDVariable:
    return call.sd.nn.log_softmax(x, axis)


@imports("ops.Gelu", "tf.nn.gelu")
def gelu(call: Call, x: SDVariable, approximate: bool = False) -> SDVariable:
    return call.sd.nn.gelu(x, approximate=approximate)


@imports("ops.LeakyRelu", "tf.nn.leaky_relu")
def leaky(call: Call, x: SDVariable, alpha: float = 0.2, negative_slope: Any = None) -> SDVariable:
    return call.sd.nn.leaky_relu(x, alpha if negative_slope is None else negative_slope)


@imports("ops.Elu", "tf.nn.elu")
def exponential_unit(call: Call, x: SDVariable, alpha: float = 1.0) -> SDVariable:
    return call.sd.nn.elu(x, alpha)


@imports("ops.Clip")
def clip(call: Call, x: SDVariable, x_min: float, x_max: float) -> SDVariable:
    return call.sd.math.clip_by_value(x, x_min, x_max)


@imports("tf.clip_by_value")
def clip_by_value(call: Call, x: SDVariable, clip_value_min: Any, clip_value_max: Any) -> Any:
    return clip(call, x, clip_value_min, clip_value_max)


@imports("ops.Where", "tf.where")
def where(call: Call, condition: SDVariable, x: Any, y: Any) -> SDVariable:
    return call.sd.where(condition, _tensor(call, x, y), _tensor(call, y, x))


@imports("ops.Cast", "tf.cast")
def converted(call: Call, x: SDVariable, dtype: str) -> SDVariable:
    return cast(x, as_dtype(dtype))


@imports("ops.ZerosLike", "ops.OnesLike", "tf.zeros_like", "tf.ones_like")
def filled(call: Call, x: SDVariable, dtype: Any = None) -> SDVariable:
    return call.sd.fill(x.shape, "ones" in call.layer.kind.lower(), dtype or x.dtype)


@imports("ops.GetItem", "tf.__operators__.getitem")
def item(call: Call, x: SDVariable, key: Any = None, slice_spec: Any = None) -> SDVariable:
    return x[tuple(as_list(slice_spec if key is None else key))]


@imports("tf.compat.v1.shape", "tf.shape")
def shape_of(call: Call, x: SDVariable, out_type: str = "int32") -> SDVariable:
    return call.target.size_vector(x.shape, as_dtype(out_type))


@imports("ops.Reshape", "tf.reshape")
def reshape(call: Call, x: SDVariable, newshape: Any = None, shape: Any = None) -> SDVariable:
    target, entries = call.target, []
    for size in as_list(shape if newshape is None else newshape):
        entries += target.entries(size) if isinstance(size, SDVariable) else [size]
    return target.reshaped(x, entries)


@imports("ops.BroadcastTo")
def broadcast(call: Call, x: SDVariable, shape: list[Any]) -> SDVariable:
    stated = [x.shape[i - len(shape)] if size is None else size for i, size in enumerate(shape)]
    return call.sd.broadcast_to(x, stated)


@imports("ops.Transpose", "tf.compat.v1.transpose", "tf.transpose")
def transpose(call: Call, x: SDVariable, axes: Any = None, perm: Any = None) -> SDVariable:
    return x.permute(axes or perm or list(reversed(range(x.ndim))))


@imports("ops.ExpandDims", "tf.expand_dims")
def expand(call: Call, x: SDVariable, axis: int) -> SDVariable:
    return call.sd.expand_dims(x, axis)


@imports("ops.Squeeze", "tf.compat.v1.squeeze", "tf.squeeze")
def squeeze(call: Call, x: SDVariable, axis: Any = None) -> SDVariable:
    axes = [i for i, size in enumerate(x.shape) if size == 1] if axis is None else as_list(axis)
    return call.sd.squeeze(x, tuple(axes))


@imports("ops.Concatenate", "tf.concat", "ops.Stack", "tf.stack")
def joined(call: Call, parts: Any, axis: int = 0) -> SDVariable:
    join = call.sd.stack if call.layer.kind.endswith("tack") else call.sd.concat
    return join([_tensor(call, part, as_list(parts)[0]) for part in as_list(parts)], axis)


@imports("ops.Split", "tf.split")
def split(
    call: Call,
    x: SDVariable,
    indices_or_sections: Any = None,
    num_or_size_splits: Any = None,
    axis: int = 0,
) -> list[SDVariable]:
    parts = indices_or_sections or num_or_size_splits
    if isinstance(indices_or_sections, list):
        bounds = [0, *indices_or_sections, x.shape[axis]]
        parts = [end - start for start, end in pairwise(bounds)]
    return list(call.sd.split(x, parts, axis))
